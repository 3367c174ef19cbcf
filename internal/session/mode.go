package session

import (
	"fmt"
	"os"
	"slices"
)

// Environment variables that steer a run.
const (
	EnvMode = "RETAKE_MODE"
	EnvOut  = "RETAKE_OUT"
)

// A Mode says where answers come from and what is written.
type Mode string

// The modes.
const (
	Replay Mode = "replay"
	Record Mode = "record"
	Add    Mode = "add"
	Accept Mode = "accept"
	Drift  Mode = "drift"
)

// ModeFromEnv returns the mode that RETAKE_MODE names now.
func ModeFromEnv() (Mode, error) {
	mode := Mode(os.Getenv(EnvMode))
	if mode == "" {
		return Replay, nil
	}
	if !slices.Contains([]Mode{Replay, Record, Add, Accept, Drift}, mode) {
		return "", fmt.Errorf("%s=%q is not a mode; use replay (the default), record, add, accept or drift", EnvMode, string(mode))
	}
	return mode, nil
}

// Dials reports whether the mode may use the network.
func (m Mode) Dials() bool { return m == Record || m == Add || m == Drift }

// Writes reports whether the mode may change the recording.
func (m Mode) Writes() bool { return m == Record || m == Add || m == Accept }

// replays reports whether the mode answers from the recording.
func (m Mode) replays() bool { return m == Replay || m == Add || m == Accept }
