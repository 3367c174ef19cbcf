package main

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/retake/retake/cmd/retake/internal/prune"
	"github.com/retake/retake/internal/printable"
)

func pruneCommand() *cobra.Command {
	var result struct {
		Unused  []string `json:"unused"`
		Deleted bool     `json:"deleted"`
	}
	cmd := &cobra.Command{
		Use:   "prune [PACKAGES...] [-- go test flags]",
		Short: "List the recordings that no test uses",
		Long: `Replay every test of the packages (default ./...), and list the recordings in
their testdata folders that were not used. A recording is kept if its test was
skipped or is behind a build tag, or if the source names it. A run that is
filtered or fails is refused.`,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			packages, flags := splitAtDash(cmd, args)
			if len(packages) == 0 {
				packages = []string{"./..."}
			}
			if result.Unused, err = prune.Unused(cmd.Context(), packages, flags); err != nil {
				return err
			}
			for i, path := range result.Unused {
				if result.Unused[i] = relativeID(path); result.Deleted {
					if err := os.Remove(path); err != nil {
						return err
					}
				}
			}
			switch {
			case len(result.Unused) == 0:
				progress(cmd, "no recording is unused")
			case result.Deleted:
				progress(cmd, "deleted:")
			default:
				progress(cmd, "unused; --delete removes them:")
			}
			return emit(cmd, result, func(w io.Writer) {
				for _, path := range result.Unused {
					fmt.Fprintln(w, printable.Line(path))
				}
			})
		},
	}
	cmd.Flags().BoolVar(&result.Deleted, "delete", false, "delete them")
	return cmd
}
