// Package browser tests the HTML report in Chromium.
package browser

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retake/retake/internal/verdict"
)

var screenshot = flag.String("screenshot", "", "save a picture of the report to this `file`, as for docs/report.png")

func TestReport(t *testing.T) {
	browser := findChromium(t)
	retake := filepath.Join(t.TempDir(), "retake.exe")
	build := exec.Command("go", "build", "-o", retake, "./cmd/retake")
	build.Dir = "../../.."
	out, err := build.CombinedOutput()
	require.NoError(t, err, "%s", out)

	t.Run("10,000 cases", func(t *testing.T) {
		page := report(t, retake, orders(10_000))
		info, err := os.Stat(page)
		require.NoError(t, err)
		assert.Less(t, info.Size(), int64(10<<20))

		got := browse(t, browser, page, `
			const type = (text) => { $("#filter").value = text; $("#filter").dispatchEvent(new Event("input")); };
			see("groups", all(".group > summary code"));
			see("small", page.querySelectorAll("*").length < 1000);
			see("chart", page.querySelectorAll("svg rect").length > 10);
			see("rule", $(".rule pre").textContent);
			see("differs", all(".case > div > table .differs td"));
			see("tolerated", all(".tolerated td:first-child"));
			$("td button").click();
			see("folded", page.querySelectorAll(".case > div > table tr:not([hidden])").length);
			$(".group .more").click();
			see("more", page.querySelectorAll(".case").length);
			type("ORDER-09951");
			see("by id", [...all(".case > summary code"), $("#shown").textContent]);
			type("changed-status 500");
			see("by cause", all(".group > summary code"));
			type("nothing has this");
			see("by nothing", $("#shown").textContent);
			type("");
			$(".chip.failed").click();
			see("by status", all(".badge"));
			$(".group > summary").click();
			await new Promise((done) => $(".group").addEventListener("toggle", done));
			see("opened", page.querySelectorAll(".case").length);`)
		assert.JSONEq(t, `{
			"groups": ["$.response.body.items[*].price", "GET https://stock.example.com/v2/items/N was not recorded", "200 → 500", "no divergence"],
			"small": true, "chart": true,
			"rule": "rules:\n  - name: ignore-items-price\n    ignore: [\"$.response.body.items[*].price\"]",
			"differs": ["price", "12.50", "12.05"], "tolerated": ["servedAt"], "folded": 2, "more": 105,
			"by id": ["get-orders/order-09951.take", "1 of 10000 cases"],
			"by cause": ["200 → 500"], "by nothing": "0 of 10000 cases", "by status": ["passed"], "opened": 5
		}`, got)
		if *screenshot != "" {
			chromium(t, browser, "--screenshot="+*screenshot, "--window-size=1200,1240", "--hide-scrollbars", "file://"+page)
		}
	})

	t.Run("recorded text stays text", func(t *testing.T) {
		const markup = `</script></title><!--<script>document.title="ran"</script><img src=x onerror='document.title="ran"'><i>&amp;`
		quoted, err := json.Marshal(markup)
		require.NoError(t, err)
		page := report(t, retake, []verdict.Case{{
			ID: markup, Operation: markup, Rules: []string{markup}, Output: markup,
			Notes: []verdict.Finding{{Summary: markup}},
			Findings: []verdict.Finding{{Kind: verdict.ChangedBody, Summary: markup, File: markup, Detail: markup, Next: markup,
				Differences: []verdict.Difference{{Path: markup, Kind: "changed", Recorded: markup, Replayed: "a\u202eb"}}}},
			Exchanges: []verdict.Exchange{{Subject: markup, Recorded: fmt.Appendf(nil, `{%s: %[1]s}`, quoted), Replayed: []byte(`{}`)}},
		}})
		got := browse(t, browser, page, `
			see("title", page.title);
			see("elements", page.querySelectorAll("img, i, script").length);
			see("text", [".case > summary code", ".finding b", ".finding pre", ".differs td", "#gate code"].map((s) => $(s).textContent));
			see("override", $(".differs td:nth-child(3)").textContent);`)
		assert.JSONEq(t, fmt.Sprintf(`{"title": "retake: fail", "elements": 2, "text": [%s, %[1]s, %[1]s, %[1]s, %[1]s], "override": "a\\u202eb"}`, quoted), got)
	})
}

// report has the command judge the cases and render them, and returns the page.
func report(t *testing.T, retake string, cases []verdict.Case) string {
	raw, judged := t.TempDir(), t.TempDir()
	w, err := verdict.Create(raw)
	require.NoError(t, err)
	v := &verdict.Verdict{Version: verdict.Version, Result: verdict.Fail, Sources: []verdict.Source{verdict.FromReplay},
		Started: time.Date(2026, 12, 1, 9, 30, 0, 0, time.UTC), DurationMS: 21_400}
	for _, c := range cases {
		r := verdict.Result{Case: c, Status: verdict.Passed}
		require.NoError(t, w.Store(&r))
		v.Cases = append(v.Cases, r)
	}
	require.NoError(t, w.Write(v))
	out, err := exec.Command(retake, "gate", raw, "--out", judged, "--fail-if", "latency.p99 > 50").CombinedOutput()
	require.EqualError(t, err, "exit status 1", "%s", out)
	out, err = exec.Command(retake, "report", judged).CombinedOutput()
	require.NoError(t, err, "%s", out)
	return filepath.Join(judged, "report.html")
}

func findChromium(t *testing.T) string {
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	t.Skip("chromium is not on PATH")
	return ""
}

func chromium(t *testing.T, browser string, args ...string) string {
	args = append([]string{"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--user-data-dir=" + t.TempDir()}, args...)
	if os.Geteuid() == 0 { // Chromium has no sandbox for root
		args = append(args, "--no-sandbox")
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, browser, args...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	require.NoError(t, err, stderr.String())
	return string(out)
}

const driver = `<!doctype html><meta charset="utf-8"><pre id="seen"></pre><iframe src="report.html"></iframe><script>
onload = async () => {
	const page = frames[0].document, seen = {};
	const $ = (selector) => page.querySelector(selector);
	const all = (selector) => [...page.querySelectorAll(selector)].map((node) => node.textContent);
	const see = (name, value) => { seen[name] = value; };
	try { %s } catch (error) { see("error", String(error)); }
	document.getElementById("seen").textContent = JSON.stringify(seen);
};
</script>`

// browse runs steps against the unmodified page, from a frame around it, and
// returns as JSON what they passed to see. The page may ask for nothing else.
func browse(t *testing.T, browser, page, steps string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/":
			fmt.Fprintf(w, driver, steps)
		case "/report.html":
			http.ServeFile(w, r, page)
		default:
			assert.Equal(t, "/favicon.ico", r.URL.Path, "the page is not self-contained")
		}
	}))
	defer server.Close()
	dom := chromium(t, browser, "--dump-dom", "--virtual-time-budget=60000", server.URL)
	seen := regexp.MustCompile(`(?s)<pre id="seen">(.+?)</pre>`).FindStringSubmatch(dom)
	require.NotNil(t, seen, dom)
	return html.UnescapeString(seen[1])
}
