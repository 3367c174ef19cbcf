package rule

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/retake/retake/internal/tree"
)

// maxInflated bounds what one gzip payload may expand to.
const maxInflated = 64 << 20

type decode struct{ layers []string }

// Decode opens the selected strings. The encoding lists their layers from the
// outside in, such as "base64+gzip+json".
func Decode(encoding string, paths ...string) Rule {
	layers := strings.Split(encoding, "+")
	r := onPaths(decode{layers}, paths)
	for _, layer := range layers {
		r = r.failed(oneOf("encoding", layer, "base64", "gzip", "json"))
	}
	if slices.Contains(layers[:len(layers)-1], "json") {
		return r.failed(errors.New("json must be the last encoding: list them from the outside in, as in base64+gzip+json"))
	}
	return r
}

// open returns the payload of text, if every layer decodes.
func (d decode) open(text string) (tree.Value, bool) {
	data := []byte(text)
	for _, layer := range d.layers {
		var err error
		switch layer {
		case "base64":
			data, err = fromBase64(string(data))
		case "gzip":
			data, err = inflate(data)
		case "json":
			v, err := tree.Parse(data)
			return v, err == nil
		}
		if err != nil {
			return nil, false
		}
	}
	return string(data), true
}

func fromBase64(text string) ([]byte, error) {
	encoding := base64.StdEncoding
	if strings.ContainsAny(text, "-_") {
		encoding = base64.URLEncoding
	}
	if !strings.Contains(text, "=") {
		encoding = encoding.WithPadding(base64.NoPadding)
	}
	return encoding.Strict().DecodeString(text)
}

func inflate(data []byte) ([]byte, error) {
	r, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	data, err = io.ReadAll(io.LimitReader(r, maxInflated+1))
	if len(data) > maxInflated {
		return nil, errors.New("payload too large")
	}
	return data, err
}
