package redact

import (
	"slices"
	"strings"
)

// A class says how sure a name makes it that its value is a secret.
type class uint8

const (
	ordinary class = iota
	// suspect names hold a secret in a URL or form if the value looks random.
	suspect
	// headerSecret names hold a secret in a header only.
	headerSecret
	// secretList names are plural: their strings are secrets, their numbers counts.
	secretList
	secret
)

func set(words string) map[string]bool {
	m := map[string]bool{}
	for _, w := range strings.Fields(words) {
		m[w] = true
	}
	return m
}

var (
	// secretEndings make a secret of any word that they end.
	secretEndings = strings.Fields("password passwd passphrase passcode secret credential authorization")
	secretWords   = set("pwd jwt bearer cookie csrf xsrf otp totp cvc cvv assertion sessionid sessid phpsessid jsessionid")
	suspectWords  = set("key sig signature appid sid session hmac")
	// wrappers end a name without changing what it is: secret_value, password_hash.
	wrappers = set("value string binary confirm confirmation hash digest raw plain plaintext pem b64 base64 data")
	// questions start the name of a flag or a count.
	questions = set("is has use require requires include show with needs num count max min total")
	// keyKinds come before "key" in a credential.
	keyKinds = set("api access secret private auth app application client license master signing encryption " +
		"session subscription account consumer admin service developer functions webhook")
	// publicKeyKinds come before "key" in a header that holds no credential.
	publicKeyKinds = set("idempotency websocket surrogate partition routing cache public object sort row dedup deduplication")
	// cursorKinds come before "token" in a cursor, a nonce or a unit of text.
	cursorKinds = set("page paging pagination continuation continue cursor sync resume scroll start starting previous prev " +
		"idempotency change marker delta skip stop eos bos pad unk per first last sequence")
)

// words splits a name at punctuation and at changes of case, in lower case.
func words(name string) []string {
	var list []string
	start := 0
	for i := 0; i <= len(name); i++ {
		separator := i == len(name) || !isAlphanumeric(name[i])
		hump := !separator && i > start && isUpper(name[i]) &&
			(!isUpper(name[i-1]) || i+2 < len(name) && isLower(name[i+1]) && isLower(name[i+2]))
		if (separator || hump) && i > start {
			list = append(list, strings.ToLower(name[start:i]))
		}
		if hump {
			start = i
		} else if separator {
			start = i + 1
		}
	}
	return list
}

func classify(name string) class {
	list := words(name)
	for len(list) > 1 && (wrappers[list[len(list)-1]] || isDigits(list[len(list)-1])) {
		list = list[:len(list)-1]
	}
	if len(list) == 0 || len(list) > 1 && questions[list[0]] {
		return ordinary
	}
	joined := strings.Join(list, "")
	last := strings.TrimRight(list[len(list)-1], "0123456789")
	switch {
	case strings.HasSuffix(joined, "accesskeyid"), secretWords[last]:
		return secret
	case joined == "codeverifier", joined == "pass", joined == "auth", joined == "xamzsignature", joined == "xgoogsignature":
		return secret
	case strings.HasSuffix(joined, "clientrequesttoken"), strings.HasSuffix(joined, "allowcredentials"):
		return ordinary
	case last == "auth", last == "authentication", strings.HasSuffix(joined, "sessionid") && !strings.HasPrefix(joined, "mcp"):
		return headerSecret
	case len(list) == 1 && suspectWords[last]:
		return suspect
	}
	singular, plural := strings.CutSuffix(last, "s")
	found := classifyWord(singular, list[:len(list)-1], plural)
	if plural && found == secret {
		return secretList
	}
	return found
}

// classifyWord judges a name by its last word and the words before that.
func classifyWord(word string, before []string, plural bool) class {
	qualifier := func(stem string) string {
		if stem == "" && len(before) > 0 {
			return before[len(before)-1]
		}
		return stem
	}
	if stem, ok := strings.CutSuffix(word, "token"); ok {
		kind := qualifier(stem)
		if cursorKinds[kind] || strings.HasPrefix(kind, "next") || slices.Contains(before, "next") || plural && !keyKinds[kind] && kind != "refresh" {
			return ordinary
		}
		return secret
	}
	if stem, ok := strings.CutSuffix(word, "key"); ok {
		if kind := qualifier(stem); keyKinds[kind] || strings.HasSuffix(kind, "api") || strings.HasSuffix(kind, "access") {
			return secret
		} else if stem == "" && !plural && !publicKeyKinds[kind] {
			return headerSecret
		}
	}
	if slices.ContainsFunc(secretEndings, func(ending string) bool { return strings.HasSuffix(word, ending) }) {
		return secret
	}
	return ordinary
}

// looksRandom reports whether a value has the look of a key and not of a word,
// a number or a path.
func looksRandom(value string) bool {
	mixedCase := strings.ToLower(value) != value && strings.ToUpper(value) != value
	return len(value) >= 16 && !strings.ContainsAny(value, " .:") && !isDigits(value) &&
		(mixedCase || strings.ContainsAny(value, "0123456789"))
}

func isUpper(c byte) bool        { return 'A' <= c && c <= 'Z' }
func isLower(c byte) bool        { return 'a' <= c && c <= 'z' }
func isDigit(c byte) bool        { return '0' <= c && c <= '9' }
func isAlphanumeric(c byte) bool { return isUpper(c) || isLower(c) || isDigit(c) }
func isDigits(s string) bool     { return strings.Trim(s, "0123456789") == "" }
