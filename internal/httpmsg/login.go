package httpmsg

import (
	"encoding/base64"
	"strings"
)

// Login returns the halves of Basic credentials, and whether a colon parts them.
// Unlike net/http, it needs no padding, and keeps as much of damaged base64 as decodes.
func Login(credentials string) (user, password string, ok bool) {
	decoded, _ := base64.RawStdEncoding.DecodeString(strings.TrimRight(credentials, "="))
	return strings.Cut(string(decoded), ":")
}
