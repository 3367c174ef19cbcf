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
		"idempotency change marker delta skip stop eos bos pad unk per first last sequence after before since offset forward backward")
	// passKinds come before "pass" where it is short for password.
	passKinds = set("db database user admin root smtp mail proxy ftp auth key")
	// secretNames say nothing by their last word. They are joined.
	secretNames = set("pass auth basicauth codeverifier authcode authorizationcode devicecode samlresponse xamzsignature xgoogsignature")
	// commonWords stand under a secret's name as a default or a setting, and
	// everywhere else as themselves.
	commonWords = set("password passphrase access_token refresh_token client_secret authorization credentials " +
		"localhost 127.0.0.1 postgres postgresql database username administrator anonymous rabbitmq keycloak internal external " +
		"required optional disabled inherited automatic standard personal implicit same-origin undefined redacted " +
		"production development")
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
	case secretNames[joined], last == "pass" && len(list) > 1 && passKinds[list[len(list)-2]]:
		return secret
	case name == "secret_id": // Vault's; SecretId is the name of a secret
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
		isCursor := cursorKinds[kind] || strings.HasPrefix(kind, "next") || slices.Contains(before, "next")
		if (isCursor || plural) && !keyKinds[kind] && kind != "refresh" {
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

// looksRandom reports whether a value has the look of a key, and not of a
// number, a path or a phrase such as user-profile-42 or userProfileSettings.
func looksRandom(value string) bool {
	if len(value) < 16 || strings.ContainsAny(value, " .:") || strings.Contains(value, "/") && !strings.HasSuffix(value, "=") {
		return false
	}
	list, letters := words(value), 0
	for _, word := range list {
		stem := strings.TrimRight(word, "0123456789")
		if strings.ContainsAny(stem, "0123456789") || len(stem) >= 16 || stem == "key" || classify(stem) == secret {
			return true
		}
		if stem != "" && len(stem) < 3 {
			letters++
		}
	}
	return letters > 2
}

// keyPrefixes start the keys of well-known services.
var keyPrefixes = strings.Fields("sk- sk_live_ sk_test_ rk_live_ AIza ghp_ github_pat_ glpat- xoxb- xoxp-")

func hasKeyPrefix(value string) bool {
	return len(value) >= 16 && slices.ContainsFunc(keyPrefixes, func(prefix string) bool { return strings.HasPrefix(value, prefix) })
}

func isUpper(c byte) bool        { return 'A' <= c && c <= 'Z' }
func isLower(c byte) bool        { return 'a' <= c && c <= 'z' }
func isDigit(c byte) bool        { return '0' <= c && c <= '9' }
func isAlphanumeric(c byte) bool { return isUpper(c) || isLower(c) || isDigit(c) }
func isDigits(s string) bool     { return strings.Trim(s, "0123456789") == "" }
