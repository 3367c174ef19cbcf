package main

// This file is what every command shares. A command's RunE:
//
//   - prints its data with emit, and anything else with progress;
//   - stops when cmd.Context() is done, which is on Ctrl-C or SIGTERM;
//   - returns nil for exit code 0, exit(code) for any code with no message,
//     usagef(...) for a wrong command line, or any other error. The last two
//     are printed and exit 4.

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/retake/retake/internal/printable"
	"github.com/retake/retake/internal/verdict"
)

const rootHelp = `Record what a Go program asks of the outside world, replay it offline, and gate
a release on the result.

Exit codes (the highest that applies wins):
  0  pass
  1  divergence, failed test or unmet requirement
  2  fix not confirmed
  3  new or collateral mismatch
  4  usage or operational error`

// interruptible returns a context that the first Ctrl-C or SIGTERM cancels.
// A second one ends the process.
func interruptible() (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

// execute runs a command line and returns its exit code.
func execute(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	root := &cobra.Command{Use: "retake", Long: rootHelp, SilenceErrors: true, SilenceUsage: true}
	root.PersistentFlags().Bool("json", false, "print the result as JSON")
	root.AddCommand(commands()...)
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	running := false // until then, every error is about the command line
	root.PersistentPreRun = func(*cobra.Command, []string) { running = true }

	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return verdict.ExitPass
	}
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	message := strings.TrimSpace(err.Error())
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		message = "interrupted"
	}
	fmt.Fprintf(stderr, "retake: %s\n", printable.Text(message))
	if _, usage := errors.AsType[usageError](err); usage || !running {
		fmt.Fprintf(stderr, "Run '%s --help' for usage.\n", cmd.CommandPath())
	}
	if wantsJSON(cmd) || !running && slices.Contains(args, "--json") {
		_ = writeJSON(stdout, map[string]any{"error": message, "exit_code": verdict.ExitError}) // already failing
	}
	return verdict.ExitError
}

type exitCode int

func (c exitCode) Error() string { return "exit code " + strconv.Itoa(int(c)) }

// exit returns the error that ends the command with code and prints nothing.
func exit(code int) error {
	if code == verdict.ExitPass {
		return nil
	}
	return exitCode(code)
}

type usageError struct{ error }

// usagef returns an error about the command line; a pointer to the help follows it.
func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func wantsJSON(cmd *cobra.Command) bool {
	on, _ := cmd.Flags().GetBool("json")
	return on
}

// emit prints a command's result on stdout: data under --json, and otherwise
// whatever text writes, which must pass recorded text through printable.
func emit(cmd *cobra.Command, data any, text func(w io.Writer)) error {
	if wantsJSON(cmd) {
		return writeJSON(cmd.OutOrStdout(), data)
	}
	w := bufio.NewWriter(cmd.OutOrStdout())
	text(w)
	return w.Flush()
}

func writeJSON(w io.Writer, data any) error {
	enc := json.NewEncoder(w)
	enc.SetEscapeHTML(false)
	enc.SetIndent("", "  ")
	return enc.Encode(data)
}

// progress prints a line on stderr, free of control codes.
func progress(cmd *cobra.Command, format string, args ...any) {
	fmt.Fprintln(cmd.ErrOrStderr(), printable.Text(fmt.Sprintf(format, args...)))
}

// splitAtDash separates the arguments before "--" from those after it.
func splitAtDash(cmd *cobra.Command, args []string) (before, after []string) {
	if at := cmd.ArgsLenAtDash(); at >= 0 {
		return args[:at], args[at:]
	}
	return args, nil
}
