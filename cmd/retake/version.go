package main

import (
	"fmt"
	"io"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/retake/retake/internal/verdict"
)

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version of retake",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			version := "(devel)"
			if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
				version = info.Main.Version
			}
			data := map[string]any{"version": version, "go": runtime.Version(), "verdict_format": verdict.Version}
			return emit(cmd, data, func(w io.Writer) {
				fmt.Fprintf(w, "retake %s %s %s/%s\n", version, runtime.Version(), runtime.GOOS, runtime.GOARCH)
			})
		},
	}
}
