package program

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/retake/retake/internal/redact"
	"github.com/retake/retake/internal/tape"
	"github.com/retake/retake/internal/view"
)

// learnEnvironment has the secrets in the environment masked, should the
// program print one. The environment itself is not recorded.
func learnEnvironment(m *redact.Masker) {
	for _, pair := range os.Environ() {
		if name, value, _ := strings.Cut(pair, "="); !filepath.IsAbs(value) && isSecretName(name) {
			m.Learn(name, value)
		} else if strings.Contains(value, "://") {
			m.Text(value) // for the password in a URL
		}
	}
}

func isSecretName(name string) bool {
	probe, _ := redact.New(redact.Rules{}) // with no paths there is no error
	return redact.Contains(probe.Text(name + "=probe"))
}

// argAttrs returns a command line as attributes. The masker knows --token=x by
// itself, but not --token x.
func argAttrs(m *redact.Masker, args []string) (attrs tape.Fields) {
	for i, arg := range args {
		if i > 0 && !strings.HasPrefix(arg, "-") {
			if flag := args[i-1]; strings.HasPrefix(flag, "-") && !strings.Contains(flag, "=") && isSecretName(flag) {
				m.Register(flag, arg)
				arg = redact.Named(flag)
			}
		}
		attrs = append(attrs, tape.Field{Name: view.AttrArg, Value: arg})
	}
	return attrs
}
