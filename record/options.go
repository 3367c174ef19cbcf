package record

import "github.com/retake/retake/internal/redact"

// An Option configures a recording. Options add to each other and to retake.yaml.
type Option struct{ apply func(*config) }

type config struct {
	secrets redact.Rules
}

func newConfig(opts []Option) config {
	var c config
	for _, opt := range opts {
		if opt.apply != nil {
			opt.apply(&c)
		}
	}
	return c
}

// Redact masks paths such as $..ssn, besides the secrets that are found by default.
func Redact(paths ...string) Option {
	return Option{func(c *config) { c.secrets.Redact = append(c.secrets.Redact, paths...) }}
}

// Keep stops paths from being masked for their names, where those only look
// like a secret's.
func Keep(paths ...string) Option {
	return Option{func(c *config) { c.secrets.Keep = append(c.secrets.Keep, paths...) }}
}
