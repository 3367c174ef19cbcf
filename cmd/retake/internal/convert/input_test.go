package convert_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retake/retake/cmd/retake/internal/convert"
)

func TestFileSavedAgainImportsTheSame(t *testing.T) {
	for _, name := range []string{"shop.yaml", "shop.har", "report.instance"} {
		clean := contentOf(t, filepath.Join("testdata", name))
		indented := bytes.NewBufferString(strings.ReplaceAll(clean, "\n    ", "\n"))
		if name != "shop.yaml" {
			indented.Reset()
			require.NoError(t, json.Indent(indented, []byte(clean), "", "\t"))
		}
		want := contentOf(t, importText(t, clean).Written[0])
		for _, saved := range []string{
			strings.ReplaceAll(clean, "\n", "\r\n"), "\ufeff" + clean, "\n" + clean + "\n\n", indented.String(), string(gzipped(t, clean)),
		} {
			assert.Equal(t, want, contentOf(t, importText(t, saved).Written[0]), name)
		}
	}
}

// refusal returns the error for a file, which must leave nothing behind.
func refusal(t *testing.T, content string) string {
	t.Helper()
	out := t.TempDir()
	results, err := convert.Import(t.Context(), write(t, "in", content), out, convert.Options{})
	require.NoError(t, err)
	left, err := os.ReadDir(out)
	require.NoError(t, err)
	assert.Empty(t, left, "from %q", content)
	return results[0].Error
}

func TestBadInput(t *testing.T) {
	laughs := "version: 2\na0: &a0 [x, x]\n"
	for i := range 70 {
		laughs += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	wide := "version: 2\nbig: &big " + strings.Repeat("x", 1<<16) + "\ninteractions:\n" +
		strings.Repeat("- {request: {url: 'http://a/', body: *big}, response: {code: 200}}\n", 200)
	cassette := contentOf(t, "testdata/shop.yaml")
	for _, c := range []struct{ content, want string }{
		{"", "empty"},
		{"some notes", "unknown format"},
		{"\x89PNG\x00", "unknown format"},
		{`{"openapi": "3.1"}`, "unknown format"},
		{"\xff\xfe{\x00", "UTF-16"},
		{"version: 2\n# caf\xe9\n", "line 2 is not UTF-8"},
		{"version https://git-lfs.github.com/spec/v1\n", "Git LFS"},
		{"version: 2\n<<<<<<< HEAD\n", "line 2: unresolved merge conflict"},
		{"version: 3\ninteractions: []", "format 3"},
		{cassette + cassette, "second YAML document"},
		{laughs + "interactions: *a70", "aliases"},
		{wide, "aliases"},
		{"version: 2\ninteractions: &self [*self]", "aliases"},
		{`{"format": "codeinstances/1"}`, "only codeinstances/0"},
		{strings.Replace(cassette, "POST", "PO ST", 1), "not an HTTP method"},
		{strings.Replace(contentOf(t, "testdata/report.instance"), `"http"`, `"smtp"`, 1), `call 1: its kind is "smtp"`},
		{`{"log": {}}`, "no list of entries"},
		{`{"log": {"entries": 3}}`, "log.entries cannot be a JSON number"},
		{harOf("", "", `, "content": {"encoding": "base64", "text": "<!>"}`), "entry 1: its response body is marked as base64"},
		{"httprr trace v2\n", "only v1"},
		{"httprr trace v1\n-1 5\n", "two sizes"},
		{strings.ReplaceAll(trace, "\n", "\r\n"), "CRLF"},
		{strings.ReplaceAll(trace, "\r\n", "\n"), "line endings"},
		{string(gzipped(t, trace)[:40]), "gzip stream is cut off"},
	} {
		assert.Contains(t, refusal(t, c.content), c.want)
	}
}

func TestCutFileIsRefused(t *testing.T) {
	cassette := contentOf(t, "testdata/shop.yaml")
	for _, content := range []string{
		cassette[:strings.Index(cassette, "status: 201")+len("status: 201")], // by here the call is whole
		strings.TrimSpace(contentOf(t, "testdata/shop.har")),
		strings.TrimSpace(contentOf(t, "testdata/report.instance")),
	} {
		for size := len(content) - 1; size > 0; size -= 7 {
			assert.Regexp(t, "cut off|unknown format|empty", refusal(t, content[:size]), "%q", content[:size])
		}
	}
	assert.Contains(t, refusal(t, trace[:len(trace)-1]), "call 3: it has")
}
