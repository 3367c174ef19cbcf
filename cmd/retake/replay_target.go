package main

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/retake/retake/cmd/retake/internal/gate"
)

// targetFlags are the flags of "retake replay DIR --test-against URL".
type targetFlags struct{ url string }

func (f *targetFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.url, "test-against", "", "send the inbound cases in DIR to the service at `URL`")
}

// run is called if --test-against is given. A timeout of 0 means that
// --timeout was not.
func (f *targetFlags) run(cmd *cobra.Command, dirs []string, judge *gate.Flags, timeout time.Duration) error {
	return errors.ErrUnsupported
}
