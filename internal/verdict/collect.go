package verdict

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"
)

const collectedDir = "collected"

// An entry is one file of a collected folder: a session's start or its result.
type entry struct {
	Version int `json:"version"`
	// Process identifies the test process, Build its executable, and Parent the
	// go command that started it.
	Parent  int       `json:"parent"`
	Process string    `json:"process"`
	Build   string    `json:"build"`
	Time    time.Time `json:"time"`
	Begun   bool      `json:"begun,omitempty"`
	Case    Case      `json:"case"`

	file string
}

// startDir is taken before a test can change directory.
var startDir, _ = os.Getwd()

var thisProcess = sync.OnceValue(func() entry {
	e := entry{Version: Version, Process: rand.Text(), Parent: os.Getppid()}
	e.Build = e.Process // an unreadable executable is like no other
	if path, err := os.Executable(); err == nil {
		if f, err := os.Open(path); err == nil {
			defer f.Close()
			sum := sha256.New()
			if _, err := io.Copy(sum, f); err == nil {
				e.Build = hex.EncodeToString(sum.Sum(nil)[:12])
			}
		}
	}
	return e
})

// Begin notes in dir that a session has started; c needs only its ID, Package
// and Test. Unless [Collect] follows, the case fails, so a process that times
// out, exits or is killed cannot pass by leaving no result.
func Begin(dir string, c Case) error {
	return writeEntry(dir, Case{ID: c.ID, Package: c.Package, Test: c.Test}, true)
}

// Collect adds the result of one session to dir, which it creates. Any number
// of goroutines and processes may share the folder. A relative dir is taken
// from the module root, because go test runs each package in its own directory.
//
// Every call writes a new file; [Load] decides which results are current.
func Collect(dir string, c Case) error { return writeEntry(dir, c, false) }

func writeEntry(dir string, c Case, begun bool) error {
	if c.ID == "" {
		return errors.New("RETAKE_OUT: the case has no id")
	}
	e := thisProcess()
	e.Time, e.Begun, e.Case = time.Now().UTC(), begun, c
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(moduleRoot(startDir), dir)
	}
	if err := writeJSON(filepath.Join(dir, collectedDir, rand.Text()+".json"), e); err != nil {
		return fmt.Errorf("RETAKE_OUT: cannot save the result of %s: %w", c.ID, err)
	}
	return nil
}

// moduleRoot returns the nearest directory with a go.mod, or else start.
func moduleRoot(start string) string {
	for dir := start; ; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
		if dir == filepath.Dir(dir) {
			return start
		}
	}
}

// writeJSON makes path appear whole or not at all. It does not sync, which
// would cost more than the replay of a case: a cut file is refused when read.
func writeJSON(path string, v any) error {
	var b bytes.Buffer
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false)
	enc.SetIndent("", "  ")
	if err := enc.Encode(v); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	if err := os.WriteFile(path+".tmp", b.Bytes(), 0o666); err != nil {
		return err
	}
	return os.Rename(path+".tmp", path)
}
