// Package gate judges the results of a run and chooses the exit code.
//
// A command that produces cases uses it in four steps:
//
//	var flags gate.Flags
//	flags.Register(cmd.Flags()) // the gate flags and --out
//	flags.RegisterShard(cmd.Flags())
//
//	// In RunE, before anything is sent. Every error is exit code 4.
//	run, err := flags.Start(verdict.FromReplay, selected)
//
//	for _, c := range selected { // from any number of goroutines
//		if run.InShard(c.ID) {
//			run.Add(replayOne(c))
//		}
//	}
//
//	return conclude(cmd, run) // package main: Finish, print, exit code
//
// selected lists the cases of all shards. Each needs an ID. Give its Digest and
// the recorded side of its Outcome too, and a wrong baseline or --verify-fix is
// refused by Start instead of after the run. Give its Operation, and the verdict
// has a plan, which [Run.Plan] returns at once.
//
// A case given to [Run.Add] has its Findings, Rules, LatencyMS, Digest, Outcome
// and masked Exchanges. One that got no response has a [verdict.NoResponse]
// finding. Exchanges go straight to --out and are never held in memory.
//
// A load test starts with [verdict.FromLoadTest] and calls [Run.Answered] or
// [Run.Unanswered] for each request instead of Add.
//
// After Ctrl-C, stop sending, add no result for the requests that it cancelled,
// and conclude as usual: conclude calls [Run.Interrupt] if the command's context
// is done. For a failure of the whole run, call [Run.Problem] and conclude, or
// just return an error, which leaves --out with no verdict. Finish itself exits
// 4 if a selected case has no result, or if no request was answered.
//
// To print something else than conclude does, call [Run.Finish], report.Text
// and exit(v.Gate.ExitCode).
package gate
