package main

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/natefinch/atomic"
	"github.com/spf13/cobra"

	"github.com/retake/retake/cmd/retake/internal/convert"
	"github.com/retake/retake/internal/printable"
)

func exportCommand() *cobra.Command {
	var out string
	var force bool
	cmd := &cobra.Command{
		Use:   "export FILE|DIR... [-o OUT]",
		Short: "Write the HTTP calls in recordings as one HAR file",
		Long: `Write the HTTP calls and inbound requests in recordings as one HAR 1.2 file, for
a browser's network panel or a proxy. With no -o it goes to stdout.`,
		Example: `  retake export testdata/TestForecast.take -o forecast.har`,
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			paths, err := findRecordings(args)
			if err != nil {
				return err
			}
			if _, err := convert.CheckOutput(out, force, paths...); err != nil {
				return err
			}
			info, _ := debug.ReadBuildInfo() // every module build has it
			archive, err := convert.Export(paths, info.Main.Version)
			if err != nil {
				return err
			}
			var leftOut []string
			for _, kind := range slices.Sorted(maps.Keys(archive.LeftOut)) {
				leftOut = append(leftOut, amount(archive.LeftOut[kind], kind+" event"))
			}
			if leftOut != nil {
				progress(cmd, "left out, as HAR holds only HTTP: %s", strings.Join(leftOut, ", "))
			}
			if out == "" {
				_, err := cmd.OutOrStdout().Write(archive.JSON)
				return err
			}
			if err := os.MkdirAll(filepath.Dir(out), 0o777); err != nil {
				return err
			}
			if err := atomic.WriteFile(out, bytes.NewReader(archive.JSON)); err != nil {
				return fmt.Errorf("writing %s: %w", out, err)
			}
			return emit(cmd, archive, func(w io.Writer) {
				fmt.Fprintf(w, "wrote %s to %s\n", amount(archive.Entries, "call"), printable.Line(out))
			})
		},
	}
	cmd.Flags().StringVarP(&out, "output", "o", "", "write to the file `OUT`")
	cmd.Flags().BoolVar(&force, "force", false, "replace the file if it exists")
	return cmd
}
