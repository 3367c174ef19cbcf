// Package retake records what a Go program asks of the outside world (HTTP,
// SQL, the clock, randomness, any function) and replays it in go test, failing
// on any divergence.
//
// This package is only an overview. Start with replay.Run.
//
//   - [github.com/retake/retake/replay] runs tests against recordings.
//   - [github.com/retake/retake/record] records outside tests: a service's
//     traffic, or a whole program.
//   - [github.com/retake/retake/transport] wraps an HTTP transport.
//   - [github.com/retake/retake/hook] has the clock, randomness and
//     function calls, and [github.com/retake/retake/hook/sqlhook] wraps a
//     database driver.
//   - [github.com/retake/retake/compare] has the rules that relax a
//     comparison.
//
// The retake command, in cmd/retake, records and replays programs, replays
// traffic against a service, gates releases and imports other tools' files.
package retake
