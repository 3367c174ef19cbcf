package redact

import (
	"bytes"
	"html"
	"net/url"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// A reading says where name=value counts as a field.
type reading int

const (
	strict reading = iota // in a URL only, so that prose and source code stay as they are
	form                  // at the start of the text too
	loose                 // anywhere: headers, command lines, messages
)

const maxName = 128

// A scanner finds the secrets that text holds under a name.
type scanner struct {
	*Masker
	text  []byte
	how   reading
	edits []edit
}

func (m *Masker) scan(text []byte, how reading) []edit {
	s := scanner{Masker: m, text: text, how: how}
	for i := s.next(':', 0); i >= 0; i = s.next(':', i+1) {
		s.member(i)
		s.userInfo(i)
	}
	for i := s.next('=', 0); i >= 0; i = s.next('=', i+1) {
		s.pair(i)
		s.formPart(i)
	}
	for i := s.next('<', 0); i >= 0; i = s.next('<', i+1) {
		s.element(i)
	}
	return s.edits
}

func (s *scanner) next(c byte, from int) int {
	if i := bytes.IndexByte(s.text[from:], c); i >= 0 {
		return from + i
	}
	return -1
}

func (s *scanner) at(i int) byte {
	if i < 0 || i >= len(s.text) {
		return 0
	}
	return s.text[i]
}

func (s *scanner) has(i int, prefix string) bool {
	return i >= 0 && i+len(prefix) <= len(s.text) && string(s.text[i:i+len(prefix)]) == prefix
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\t' || c == '\r' }

func (s *scanner) skipSpace(i int) int {
	for isSpace(s.at(i)) {
		i++
	}
	return i
}

// until returns the index of the first of stops from i on, or of a control code.
func (s *scanner) until(i int, stops string) int {
	for s.at(i) >= ' ' && strings.IndexByte(stops, s.text[i]) < 0 {
		i++
	}
	return i
}

// wanted reports whether a value under name may have to be masked.
func (s *scanner) wanted(name []byte, least class) bool {
	return s.class(name) >= least || s.selected.mentions(name)
}

// mask replaces text[start:end], which spells value, if it is a secret.
func (s *scanner) mask(name string, isSecret bool, start, end int, value string) {
	if !s.selected.decide(name, value, isSecret) {
		return
	}
	if scheme := authScheme(value); s.has(start, scheme) {
		start, value = start+len(scheme), value[len(scheme):]
		s.learnCredentials(name, scheme, value)
	}
	if !isPlaceholder(value) {
		s.edits = append(s.edits, edit{start, end, s.placeholder(name, value)})
	}
}

// member handles the JSON member whose colon is at i, also in JSON that is
// itself inside a JSON string.
func (s *scanner) member(i int) {
	end := i - 1
	for isSpace(s.at(end)) {
		end--
	}
	if s.at(end) != '"' {
		return
	}
	quote := `"`
	if s.at(end-1) == '\\' {
		quote, end = `\"`, end-1
	}
	from := max(end-maxName, 0)
	name := s.text[from+bytes.LastIndexByte(s.text[from:end], '"')+1 : end]
	if s.wanted(name, secretList) {
		s.value(string(name), s.class(name), s.skipSpace(i+1), quote)
	}
}

// boxes are the members that hold the value of a secret which is an object, as
// in {"value": ...} and DynamoDB's {"S": ...}.
var boxes = []string{"value", "Value", "S", "B", "stringValue", "bytes", "base64", "text"}

// value masks the JSON value at i, and returns its end.
func (s *scanner) value(name string, c class, i int, quote string) int {
	switch first := s.at(i); {
	case s.has(i, quote):
		start := i + len(quote)
		end := s.stringEnd(start, quote)
		s.mask(name, c >= secretList, start, end, unquoteJSON(s.text[start:end], len(quote)))
		return end + len(quote)
	case first == '-' || isDigit(first):
		end := s.until(i, `,]} \"`)
		if number := string(s.text[i:end]); s.selected.decide(name, number, c == secret) && number != "0" {
			s.placeholder(name, number)
			s.edits = append(s.edits, edit{i, end, "0"}) // a string would not decode
		}
		return end
	case first == '[':
		for s.at(i) == '[' || s.at(i) == ',' {
			if i = s.skipSpace(i + 1); s.at(i) != '[' && s.at(i) != '{' {
				i = s.skipSpace(s.value(name, min(c, secretList), i, quote))
			}
		}
	case first == '{':
		object := s.text[i:min(i+4096, len(s.text))]
		object, _, _ = bytes.Cut(object, []byte("}"))
		for _, box := range boxes {
			if at := bytes.Index(object, []byte(quote+box+quote+":")); at >= 0 {
				if at = s.skipSpace(i + at + len(box) + 2*len(quote) + 1); s.has(at, quote) {
					s.value(name, c, at, quote)
				}
			}
		}
	}
	return i
}

// stringEnd returns where a JSON string ends, or where it was cut off.
func (s *scanner) stringEnd(i int, quote string) int {
	for s.at(i) >= ' ' && !s.has(i, quote) && s.at(i) != '"' {
		switch {
		case len(quote) == 2 && s.has(i, `\\\`):
			i += 4
		case s.at(i) == '\\':
			i += 2
		default:
			i++
		}
	}
	return min(i, len(s.text))
}

func unquoteJSON(raw []byte, layers int) string {
	for ; layers > 0 && bytes.IndexByte(raw, '\\') >= 0; layers-- {
		if text, err := jsontext.AppendUnquote(nil, `"`+string(raw)+`"`); err == nil {
			raw = text
		}
	}
	return string(raw)
}

func isNameByte(c byte) bool {
	return isAlphanumeric(c) || c != 0 && strings.IndexByte("_-.%[]$", c) >= 0
}

// pair handles name=value, with its sign at i.
func (s *scanner) pair(i int) {
	start := i
	for isNameByte(s.at(start-1)) && i-start < maxName {
		start--
	}
	before := s.at(start - 1)
	if s.has(start-1, `\u0026`) {
		start, before = start+len("u0026"), '&'
	}
	inForm := s.how == form && (start == 0 || before == '&')
	inURL := inForm || before == '?' || before == '&' || before == '#' || s.has(start-5, "&amp;")
	if start == i || !inURL && s.how != loose {
		return
	}
	rawName := s.text[start:i]
	if bytes.IndexByte(rawName, '%') >= 0 {
		rawName = []byte(unescapeQuery(string(rawName)))
	}
	if string(rawName) != "code" && !s.wanted(rawName, suspect) {
		return
	}
	from, to, decode := i+1, s.until(i+1, `& "'<>\#;`), unescapeQuery
	if q := s.at(from); s.how == loose && (q == '"' || q == '\'') {
		from, to, decode = from+1, s.until(from+1, string(q)), html.UnescapeString
	} else if inForm && bytes.IndexByte(s.text[:min(len(s.text), i)], '"') < 0 {
		to = s.until(from, "&")
	} else if !inURL {
		decode = strings.Clone
	}
	name, value := string(rawName), decode(string(s.text[from:to]))
	c := s.class(rawName)
	s.mask(name, c >= secretList || c == suspect && inURL && looksRandom(value) || name == "code" && s.isOAuth(i), from, to, value)
}

// isOAuth reports whether the "code" at i is an authorization code.
func (s *scanner) isOAuth(i int) bool {
	near := s.text[max(i-2048, 0):min(i+2048, len(s.text))]
	return bytes.Contains(near, []byte("grant_type=authorization_code")) ||
		bytes.Contains(near, []byte("state=")) && s.until(i, `& "`)-i > 16
}

func unescapeQuery(raw string) string {
	if text, err := url.QueryUnescape(raw); err == nil {
		return text
	}
	return raw
}

// formPart handles the multipart field whose name= has its sign at i.
func (s *scanner) formPart(i int) {
	if !s.has(i-len("form-data; name"), "form-data; name") {
		return
	}
	from := i + 1
	if s.at(from) == '"' {
		from++
	}
	name := s.text[from:s.until(from, `";`)]
	if !s.wanted(name, secretList) {
		return
	}
	if _, rest, ok := bytes.Cut(s.text[i:], []byte("\r\n\r\n")); ok {
		value, _, _ := bytes.Cut(rest, []byte("\r\n--"))
		start := len(s.text) - len(rest)
		s.mask(string(name), s.class(name) >= secretList, start, start+len(value), string(value))
	}
}

// element handles the XML element whose tag opens at i.
func (s *scanner) element(i int) {
	end := i + 1
	for (isNameByte(s.at(end)) || s.at(end) == ':') && end-i < maxName {
		end++
	}
	tag := s.text[i+1 : end]
	name := tag[bytes.LastIndexByte(tag, ':')+1:]
	if len(name) == 0 || s.at(end) != '>' && s.at(end) != ' ' || !s.wanted(name, secretList) {
		return
	}
	start := min(s.until(end, "<>")+1, len(s.text))
	closer, decode := "<", html.UnescapeString
	if s.has(start, "<![CDATA[") {
		start, closer, decode = start+len("<![CDATA["), "]]><", strings.Clone
	}
	value, rest, _ := bytes.Cut(s.text[start:], []byte(closer))
	if bytes.HasPrefix(rest, append([]byte("/"), tag...)) && len(bytes.TrimSpace(value)) > 0 {
		s.mask(string(name), s.class(name) >= secretList, start, start+len(value), decode(string(value)))
	}
}

// userInfo handles the URL whose scheme ends at i.
func (s *scanner) userInfo(i int) {
	var start int
	switch {
	case s.at(i+1) == '/' && s.at(i+2) == '/':
		start = i + 3
	case s.at(i+1) == '\\' && s.has(i, `:\/\/`):
		start = i + 5
	default:
		return
	}
	at := bytes.LastIndexByte(s.text[start:s.until(start, `/?# "<>\`)], '@')
	if at < 0 {
		return
	}
	user, password, _ := strings.Cut(string(s.text[start:start+at]), ":")
	if isKey(user, password) && (s.how == loose || len(user) >= 16) {
		s.mask("user", true, start, start+len(user), unescapePath(user))
	}
	if password != "***" { // as net/http writes it in errors
		s.mask("password", true, start+at-len(password), start+at, unescapePath(password))
	}
}

// isKey reports whether a user name is the secret itself, as API keys often are.
func isKey(user, password string) bool {
	return len(password) < 2 || len(user) >= 16 && !strings.Contains(user, "@")
}

func unescapePath(raw string) string { return unescapeQuery(strings.ReplaceAll(raw, "+", "%2B")) }
