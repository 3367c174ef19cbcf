package verdict

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
)

// FileName is the name of the verdict in its folder.
const FileName = "replay-verdict.json"

const exchangesDir = "exchanges"

// ErrMissing is wrapped by the error of [Load] for a folder with no results.
var ErrMissing = errors.New("no verdict")

// Load reads a folder that a [Writer] or [Collect] filled, or a verdict file.
// Collected results come back unjudged, with an empty Result. Exchanges stay
// on disk until [Result.LoadExchanges].
func Load(dir string) (*Verdict, error) {
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return loadFile(dir)
	}
	collected, err := ownFiles(dir, collectedDir)
	if err != nil {
		return nil, err
	}
	collected = slices.DeleteFunc(collected, func(file string) bool { return filepath.Ext(file) != ".json" })
	v, err := loadFile(filepath.Join(dir, FileName))
	switch missing := errors.Is(err, fs.ErrNotExist); {
	case missing && len(collected) > 0:
		return loadCollected(collected)
	case missing:
		return nil, fmt.Errorf("%s: %w: it has no %s and no results from go test\n"+
			"Fill it with --out, or with RETAKE_OUT and go test -count=1: a cached test writes nothing,\n"+
			"and a relative RETAKE_OUT starts at the module root", dir, ErrMissing, FileName)
	case len(collected) > 0:
		return nil, fmt.Errorf("%s holds both %s and later results from go test; give each run an empty folder", dir, FileName)
	}
	return v, err
}

func loadFile(file string) (*Verdict, error) {
	v := new(Verdict)
	if err := readVersioned(file, v); err != nil {
		return nil, err
	}
	if v.Result != Pass && v.Result != Fail || len(v.Sources) == 0 {
		return nil, fmt.Errorf(`%s: not a verdict: "result" or "sources" is missing or wrong`, file)
	}
	if s := v.Shard; s != nil && (s.Index < 1 || s.Index > s.Count) {
		return nil, fmt.Errorf("%s: there is no shard %d/%d", file, s.Index, s.Count)
	}
	for i := range v.Cases {
		r := &v.Cases[i]
		switch {
		case r.ID == "" || !slices.Contains(Statuses(), r.Status):
			return nil, fmt.Errorf("%s: case %d has no id or an unknown status (%q)", file, i+1, r.Status)
		case r.Status == Failed && len(r.Findings) == 0:
			return nil, fmt.Errorf("%s: case %s failed but has no findings", file, r.ID)
		case r.ExchangesFile != "" && !filepath.IsLocal(r.ExchangesFile):
			return nil, fmt.Errorf("%s: the exchanges of case %s are outside the folder", file, r.ID)
		}
		r.dir = filepath.Dir(file)
	}
	return v, nil
}

// readVersioned decodes a JSON file after checking its version, which tells
// more than whatever else fails to decode in a newer format.
func readVersioned(file string, into any) error {
	data, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	var head struct{ Version int }
	if err = json.Unmarshal(data, &head); err == nil {
		switch {
		case head.Version > Version:
			return fmt.Errorf("%s has format version %d, and this retake reads up to %d; upgrade retake", file, head.Version, Version)
		case head.Version < 1:
			return fmt.Errorf("%s: not a verdict: it has no format version", file)
		}
		err = json.Unmarshal(data, into)
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		file = fmt.Sprintf("%s:%d", file, 1+bytes.Count(data[:syntax.Offset], []byte("\n")))
	}
	if err != nil {
		return fmt.Errorf("%s: damaged or cut off (%w); repeat the run that wrote it", file, err)
	}
	return nil
}

type exchangesFile struct {
	Version   int        `json:"version"`
	ID        string     `json:"id"`
	Exchanges []Exchange `json:"exchanges"`
}

// LoadExchanges returns the case's exchanges, wherever they are kept.
func (r *Result) LoadExchanges() ([]Exchange, error) {
	switch {
	case r.collected != "":
		var e entry
		err := readVersioned(r.collected, &e)
		return e.Case.Exchanges, err
	case r.ExchangesFile != "":
		var f exchangesFile
		err := readVersioned(filepath.Join(r.dir, r.ExchangesFile), &f)
		return f.Exchanges, err
	}
	return r.Exchanges, nil
}

// A Writer fills a verdict folder.
type Writer struct{ dir string }

// Create prepares dir for a new verdict. It removes the results of earlier
// runs, and nothing else, so that a run that dies leaves no verdict to pass.
func Create(dir string) (*Writer, error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	old := []string{filepath.Join(dir, FileName)}
	for _, sub := range []string{collectedDir, exchangesDir} {
		files, err := ownFiles(dir, sub)
		if err != nil {
			return nil, err
		}
		old = append(old, files...)
	}
	for _, file := range old {
		if err := os.Remove(file); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return &Writer{dir}, nil
}

// ownFiles lists the files in dir/sub that are named as this package names them.
func ownFiles(dir, sub string) ([]string, error) {
	entries, err := os.ReadDir(filepath.Join(dir, sub))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	own := regexp.MustCompile(`^([A-Z2-7]{26,}|[0-9a-f]{32})\.json(\.tmp)?$`)
	var files []string
	for _, e := range entries {
		if own.MatchString(e.Name()) {
			files = append(files, filepath.Join(dir, sub, e.Name()))
		}
	}
	return files, nil
}

// Store moves the exchanges of r into the folder. It is safe for concurrent
// use on cases with distinct ids.
func (w *Writer) Store(r *Result) error {
	exchanges, err := r.LoadExchanges()
	r.DropExchanges()
	if err != nil || len(exchanges) == 0 {
		return err
	}
	sum := sha256.Sum256([]byte(r.ID))
	r.dir, r.ExchangesFile = w.dir, path.Join(exchangesDir, fmt.Sprintf("%x.json", sum[:16]))
	return writeJSON(filepath.Join(w.dir, r.ExchangesFile), exchangesFile{Version, r.ID, exchanges})
}

// DropExchanges makes r forget its exchanges.
func (r *Result) DropExchanges() { r.Exchanges, r.ExchangesFile, r.collected = nil, "", "" }

// Write saves the verdict, whole or not at all.
func (w *Writer) Write(v *Verdict) error { return writeJSON(filepath.Join(w.dir, FileName), v) }
