package retake_test

import (
	"flag"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	_ "github.com/retake/retake/hook/sqlhook"
	_ "github.com/retake/retake/record"
	_ "github.com/retake/retake/replay"
)

func TestProductionPackagesReachNoTestCode(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", "./compare", "./hook/...", "./record", "./transport").Output()
	require.NoError(t, err)
	require.Contains(t, string(out), "retake/internal/session")
	for dependency := range strings.FieldsSeq(string(out)) {
		assert.NotRegexp(t, `^(testing|flag|net/http/httptest)(/|$)|testify|go-cmp|cobra|pflag`, dependency)
	}
}

func TestNoPackageRegistersAFlag(t *testing.T) {
	flag.VisitAll(func(f *flag.Flag) { assert.Regexp(t, `^test\.`, f.Name) })
}

func TestTheModuleRequiresNoSDKDriverOrBrowser(t *testing.T) {
	mod, err := os.ReadFile("go.mod")
	require.NoError(t, err)
	assert.NotRegexp(t, `aws|stripe|openai|go-github|oauth2|resty|pgx|sqlite|chromedp|go-vcr|websocket`, string(mod))
}
