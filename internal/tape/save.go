package tape

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/natefinch/atomic"
)

// Modes for Save, before the umask.
const (
	Shared  fs.FileMode = 0o666 // a recording that is checked in
	Private fs.FileMode = 0o600 // one of production traffic
)

// Save replaces the file at path with t, creating its folder if need be. Any
// failure, or the death of the process, leaves an existing file intact.
func Save(path string, t *Tape, mode fs.FileMode) error {
	if err := save(path, t, mode); err != nil {
		return fmt.Errorf("saving %s: %w", path, err)
	}
	return nil
}

func save(path string, t *Tape, mode fs.FileMode) error {
	dir := filepath.Dir(path)
	searchable := mode | mode&0o444>>2
	if err := os.MkdirAll(dir, searchable); err != nil {
		return err
	}
	temporary := filepath.Join(dir, ".retake-"+rand.Text()+".tmp")
	f, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	if err = errors.Join(Write(f, t), f.Sync(), f.Close()); err == nil {
		err = atomic.ReplaceFile(temporary, path)
	}
	if err != nil {
		_ = os.Remove(temporary) // err is the one that matters
	}
	return err
}
