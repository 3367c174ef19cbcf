//go:build !unix

package gotest

import "os/exec"

// interruptTogether has nothing to do: a console sends Ctrl-C to every process.
func interruptTogether(*exec.Cmd) {}
