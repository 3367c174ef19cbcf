package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/retake/retake/internal/policy"
	"github.com/retake/retake/internal/session"
	"github.com/retake/retake/internal/verdict"
)

func diffCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "diff A B",
		Short: "Compare two recordings under the rules in retake.yaml",
		Long: `Compare the calls, answers and outputs of two recordings by meaning. "Recorded"
is A and "replayed" is B. Dates, timings and request ids do not count. Exit 1 if
they differ.`,
		Args: cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			p, err := policy.Load(".")
			if err != nil {
				return err
			}
			result, err := session.CompareFiles(args[0], args[1], session.Config{}.WithPolicy(p))
			if err != nil {
				return err
			}
			for i := range result.Findings {
				result.Findings[i].Next = "" // that advice is for a failed replay
			}
			summary := struct {
				Matched     bool              `json:"matched"`
				Divergences []verdict.Finding `json:"divergences"`
				Notes       []verdict.Finding `json:"notes,omitempty"`
			}{len(result.Findings) == 0, append([]verdict.Finding{}, result.Findings...), result.Notes}
			err = emit(cmd, summary, func(w io.Writer) {
				if summary.Matched {
					fmt.Fprintln(w, "no differences")
				}
				if all := append(result.Findings, verdict.AsNotes(result.Notes)...); len(all) > 0 {
					fmt.Fprintln(w, verdict.Describe(all))
				}
			})
			if err != nil || summary.Matched {
				return err
			}
			return exit(verdict.ExitFail)
		},
	}
}
