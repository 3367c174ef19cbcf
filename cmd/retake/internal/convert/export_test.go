package convert_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retake/retake/cmd/retake/internal/convert"
	"github.com/retake/retake/internal/testkit"
	"github.com/retake/retake/replay"
)

func export(t *testing.T, path string) string {
	t.Helper()
	archive, err := convert.Export([]string{path}, "v1")
	require.NoError(t, err)
	requireValidHAR(t, archive.JSON)
	return string(archive.JSON)
}

// required lists the members that HAR 1.2 requires of each object, each with
// the first byte of its type in JSON, and optional the others that are written.
var (
	pair     = `name" value"`
	required = map[string]string{
		"": "log{", "log": `version" creator{ entries[`, "creator": `name" version"`,
		"entries":  `startedDateTime" time0 request{ response{ cache{ timings{`,
		"request":  `method" url" httpVersion" cookies[ headers[ queryString[ headersSize0 bodySize0`,
		"response": `status0 statusText" httpVersion" cookies[ headers[ content{ redirectURL" headersSize0 bodySize0`,
		"content":  `size0 mimeType"`, "postData": `mimeType" text"`, "timings": "send0 wait0 receive0",
		"cookies": pair, "headers": pair, "queryString": pair,
	}
	optional = map[string]string{"request": "postData{", "content": `text" encoding" comment"`}
)

func requireValidHAR(t *testing.T, data []byte) {
	var check func(name string, value json.RawMessage)
	check = func(name string, value json.RawMessage) {
		var items []json.RawMessage
		var members map[string]json.RawMessage
		switch value[0] {
		case '[':
			require.NoError(t, json.Unmarshal(value, &items))
			for _, item := range items {
				check(name, item)
			}
		case '{':
			require.NoError(t, json.Unmarshal(value, &members))
			var found []string
			for member, v := range members {
				if kind := string(v[0]); member[0] != '_' {
					if strings.Contains("-123456789", kind) {
						kind = "0"
					}
					found = append(found, member+kind)
					check(member, v)
				}
			}
			require.Subset(t, found, strings.Fields(required[name]), name)
			require.Subset(t, strings.Fields(required[name]+" "+optional[name]), found, name)
		default:
			if name == "startedDateTime" {
				require.NoError(t, json.Unmarshal(value, new(time.Time)))
			}
		}
	}
	check("", data)
}

func TestExportedRecordingPassesTheSameTest(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("Trailer", "Sum")
		http.SetCookie(w, &http.Cookie{Name: "sid", Value: "k7Qw93ZpLm20"})
		if r.URL.Path == "/zipped" {
			w.Header().Set("Content-Encoding", "gzip")
			body = gzipped(t, "plain")
		}
		_, _ = w.Write(body)
		w.Header().Set("Sum", "6")
	}))
	defer server.Close()
	down := httptest.NewServer(nil)
	down.Close()
	test := func(s *replay.Session) {
		for _, sent := range []string{"", "\x00\xff\xfe", "caf\xe9 in Latin-1", "a\r\nb <é>", `{"ssn":"078-05-1120"}`} {
			resp, body := ask(t, s, "POST", server.URL+"/echo?q=a%20b&flag", sent)
			assert.Equal(t, "6", resp.Trailer.Get("Sum"))
			if !strings.Contains(sent, "ssn") {
				assert.Equal(t, sent, body)
			}
		}
		_, body := ask(t, s, "GET", server.URL+"/zipped", "")
		assert.Equal(t, "plain", body)
		_, err := s.Client().Get(down.URL)
		assert.ErrorIs(t, err, syscall.ECONNREFUSED)
	}
	har := export(t, testkit.Record(t, test, replay.Redact("$..ssn")).Path)
	assert.NotContains(t, har, "078-05-1120")
	assert.Contains(t, har, `"value": "a b"`)

	server.Close()
	r := importText(t, har)
	assert.Contains(t, contentOf(t, r.Written[0]), "@redact $..ssn")
	test(open(t, r.Written[0]))
}

func TestImportOfExportIsTheSameFile(t *testing.T) {
	events := func(path string) string {
		_, rest, _ := strings.Cut(contentOf(t, path), "==")
		return rest
	}
	for _, content := range []string{
		contentOf(t, "testdata/shop.yaml"), contentOf(t, "testdata/shop.har"), socketHAR,
		harOf("", `, "bodySize": 55`, `, "content": {"size": 20}`), "version: 2\ninteractions: []",
	} {
		first := importText(t, content).Written[0]
		assert.Equal(t, events(first), events(importText(t, export(t, first)).Written[0]))
	}
}
