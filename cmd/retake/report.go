package main

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/retake/retake/cmd/retake/internal/gate"
	"github.com/retake/retake/cmd/retake/internal/report"
	"github.com/retake/retake/internal/printable"
	"github.com/retake/retake/internal/verdict"
)

// A reportFormat is one kind of report and where its flag sends it.
type reportFormat struct {
	flag, name, what string
	render           func(io.Writer, *verdict.Verdict) error
	path             string
}

func reportCommand() *cobra.Command {
	formats := []*reportFormat{
		{flag: "html", name: "report.html", what: "HTML page", render: report.HTML},
		{flag: "junit", name: "junit.xml", what: "JUnit XML", render: report.JUnit},
		{flag: "markdown", name: "summary.md", what: "Markdown summary", render: report.Markdown},
	}
	cmd := &cobra.Command{
		Use:   "report DIR",
		Short: "Write a verdict as an HTML page, JUnit XML and Markdown",
		Long: `Write report.html, junit.xml and summary.md into DIR, a folder that --out or
RETAKE_OUT filled. With any of the flags, write only those reports.

The exit code is 0 once they are written, whatever the verdict.`,
		Example: `  retake report out
  retake report out --markdown - >> "$GITHUB_STEP_SUMMARY"`,
		Args: needFolders,
		RunE: func(cmd *cobra.Command, dirs []string) error {
			if len(dirs) > 1 {
				return usagef("a report is of one folder; merge these first with retake gate --out DIR")
			}
			return writeReports(cmd, dirs[0], formats)
		},
	}
	for _, f := range formats {
		cmd.Flags().StringVar(&f.path, f.flag, "", "write the "+f.what+" to `FILE` (- for stdout)")
	}
	return cmd
}

func writeReports(cmd *cobra.Command, dir string, formats []*reportFormat) error {
	if chosen := slices.DeleteFunc(slices.Clone(formats), func(f *reportFormat) bool { return f.path == "" }); len(chosen) > 0 {
		formats = chosen
	}
	folder := dir
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		folder = filepath.Dir(dir)
	}
	files, taken := map[string]string{}, map[string]string{}
	if wantsJSON(cmd) {
		taken["-"] = "json"
	}
	for _, f := range formats {
		path := filepath.Clean(cmp.Or(f.path, filepath.Join(folder, f.name)))
		if taken[path] != "" {
			return usagef("--%s and --%s both write to %s", taken[path], f.flag, path)
		}
		files[f.flag], taken[path] = path, f.flag
	}

	v, err := verdict.Load(dir)
	if err == nil && v.Result == "" { // go test does not judge its results
		v, err = new(gate.Flags).Judge([]string{dir})
	}
	if err != nil {
		return err
	}
	for _, f := range formats {
		var b bytes.Buffer
		if err := f.render(&b, v); err != nil {
			return err
		}
		if path := files[f.flag]; path == "-" {
			_, err = b.WriteTo(cmd.OutOrStdout())
		} else if err = os.MkdirAll(filepath.Dir(path), 0o777); err == nil {
			err = os.WriteFile(path, b.Bytes(), 0o666)
		}
		if err != nil {
			return err
		}
	}
	return emit(cmd, map[string]any{"result": v.Result, "files": files}, func(w io.Writer) {
		for _, f := range formats {
			if taken["-"] == "" {
				fmt.Fprintln(w, printable.Line(files[f.flag]))
			}
		}
	})
}
