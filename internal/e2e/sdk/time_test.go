package sdk_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-resty/resty/v2"
	"github.com/google/go-github/v93/github"
	"github.com/hashicorp/go-retryablehttp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/oauth2"

	"github.com/retake/retake/internal/testkit"
	"github.com/retake/retake/replay"
)

func newRetrying(s *replay.Session) *retryablehttp.Client {
	client := retryablehttp.NewClient()
	client.HTTPClient, client.Logger = s.Client(), nil
	return client
}

func TestRetryableHTTPGivesUpOnATLSError(t *testing.T) {
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	use := func(s *replay.Session) {
		_, err := newRetrying(s).Get(server.URL)
		assert.ErrorContains(t, err, "giving up after 1 attempt(s)")
		assert.ErrorAs(t, err, new(*tls.CertificateVerificationError))
	}
	file := testkit.Record(t, use)
	server.Close()
	file.Passes(use)
}

func TestRetryableHTTPBacksOffInVirtualTime(t *testing.T) {
	var attempts atomic.Int32
	server := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if attempts.Add(1) < 3 {
			sendJSON(w, 500, `{}`)
		}
	}))
	var took time.Duration
	use := func(t *testing.T, s *replay.Session) {
		start := time.Now()
		resp, err := newRetrying(s).Post(server.URL, "text/plain", []byte("again"))
		require.NoError(t, err)
		defer resp.Body.Close()
		assert.Equal(t, 200, resp.StatusCode)
		took = time.Since(start)
	}
	path := newPath(t)
	inMode(t, "record", path, use)
	server.Close()
	start := time.Now()
	inMode(t, "replay", path, use)
	t.Log("replayed in", time.Since(start))
	assert.Equal(t, 3*time.Second, took)
}

// age makes a recording what it would be had it been made a year ago.
func age(t *testing.T, path string) {
	const year = 365 * 24 * time.Hour
	text := readFile(t, path)
	for prefix, shift := range map[string]func(string) string{
		"@started ": func(v string) string { return shifted(t, time.RFC3339Nano, v, -year) },
		"Expires=":  func(v string) string { return shifted(t, http.TimeFormat, v, -year) },
		"X-Ratelimit-Reset: ": func(v string) string {
			seconds, err := strconv.Atoi(v)
			require.NoError(t, err)
			return strconv.Itoa(seconds - int(year.Seconds()))
		},
	} {
		text = regexp.MustCompile(prefix+".*").ReplaceAllStringFunc(text, func(line string) string { return prefix + shift(line[len(prefix):]) })
	}
	require.NoError(t, os.WriteFile(path, []byte(text), 0o666))
}

func shifted(t *testing.T, layout, value string, by time.Duration) string {
	at, err := time.Parse(layout, value)
	require.NoError(t, err)
	return at.Add(by).Format(layout)
}

func replaysAYearLater(t *testing.T, handler http.Handler, use func(t *testing.T, s *replay.Session, url string)) {
	server, path := serve(t, handler), newPath(t)
	inMode(t, "record", path, func(t *testing.T, s *replay.Session) { use(t, s, server.URL) })
	server.Close()
	assertNoCredential(t, readFile(t, path))
	age(t, path)
	yesterday := time.Now().AddDate(0, 0, -1)
	inMode(t, "replay", path, func(t *testing.T, s *replay.Session) {
		assert.True(t, time.Now().Before(yesterday))
		use(t, s, server.URL)
	})
}

func TestGitHubRateLimitAYearLater(t *testing.T) {
	replaysAYearLater(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-RateLimit-Limit", "60")
		w.Header().Set("X-RateLimit-Remaining", "0")
		w.Header().Set("X-RateLimit-Reset", fmt.Sprint(time.Now().Add(time.Hour).Unix()))
		sendJSON(w, 200, `{}`)
	}), func(t *testing.T, s *replay.Session, url string) {
		client := newGitHub(t, s, url, credential)
		_, _, err := client.Repositories.Get(s.Context(), "o", "r")
		require.NoError(t, err)
		_, _, err = client.Repositories.Get(s.Context(), "o", "r")
		assert.ErrorAs(t, err, new(*github.RateLimitError))
	})
}

func TestRestyCookieAYearLater(t *testing.T) {
	replaysAYearLater(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.SetCookie(w, &http.Cookie{Name: "sid", Value: "planted-cookie-0123", Expires: time.Now().Add(time.Hour)})
	}), func(t *testing.T, s *replay.Session, url string) {
		client := resty.New().SetTransport(s.Transport())
		resp, err := client.R().Get(url)
		require.NoError(t, err)
		assert.Len(t, client.GetClient().Jar.Cookies(resp.RawResponse.Request.URL), 1)
	})
}

// identityProvider trades a code for a token that needs refreshing at once, and
// that for one which lasts an hour.
func identityProvider(t *testing.T) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /token", func(w http.ResponseWriter, r *http.Request) {
		_, secret, _ := r.BasicAuth()
		assert.Equal(t, credential, secret)
		if r.FormValue("grant_type") == "authorization_code" {
			sendJSON(w, 200, `{"access_token":"planted-access-1","refresh_token":"planted/refresh+1","token_type":"Bearer","expires_in":1}`)
			return
		}
		assert.Equal(t, "planted/refresh+1", r.FormValue("refresh_token"))
		sendJSON(w, 200, `{"access_token":"planted-access-2","token_type":"Bearer","expires_in":3600}`)
	})
	mux.HandleFunc("GET /api/{name}", func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "Bearer planted-access-2", r.Header.Get("Authorization"))
		_, _ = io.WriteString(w, r.PathValue("name"))
	})
	return mux
}

func oauthConfig(s *replay.Session, url, secret string) (context.Context, *oauth2.Config) {
	return context.WithValue(s.Context(), oauth2.HTTPClient, s.Client()),
		&oauth2.Config{ClientID: "app", ClientSecret: secret, Endpoint: oauth2.Endpoint{TokenURL: url + "/token"}}
}

// signInAndShare has two goroutines use one client, which refreshes its token once.
func signInAndShare(t *testing.T, s *replay.Session, url, secret string) {
	ctx, config := oauthConfig(s, url, secret)
	token, err := config.Exchange(ctx, "planted-code-0123", oauth2.VerifierOption(oauth2.GenerateVerifier()))
	require.NoError(t, err)
	client := config.Client(ctx, token)
	var both sync.WaitGroup
	for _, name := range []string{"left", "right"} {
		both.Go(func() {
			if resp, err := client.Get(url + "/api/" + name); assert.NoError(t, err) {
				defer resp.Body.Close()
				body, _ := io.ReadAll(resp.Body)
				assert.Equal(t, name, string(body))
			}
		})
	}
	both.Wait()
}

func TestOAuth2(t *testing.T) {
	roundTrip(t, identityProvider(t), func(s *replay.Session, url, key string) { signInAndShare(t, s, url, key) })
}

func TestOAuth2SharedAYearLater(t *testing.T) {
	replaysAYearLater(t, identityProvider(t), func(t *testing.T, s *replay.Session, url string) { signInAndShare(t, s, url, credential) })
}

func TestOAuth2StoredTokenAYearLater(t *testing.T) {
	replaysAYearLater(t, identityProvider(t), func(t *testing.T, s *replay.Session, url string) {
		ctx, config := oauthConfig(s, url, credential)
		for expiry, refreshes := range map[time.Duration]bool{time.Hour: false, -time.Hour: true} {
			stored := &oauth2.Token{AccessToken: "planted-access-1", RefreshToken: "planted/refresh+1", Expiry: s.Clock().Now().Add(expiry)}
			token, err := config.TokenSource(ctx, stored).Token()
			require.NoError(t, err)
			assert.Equal(t, refreshes, token.AccessToken != stored.AccessToken)
		}
	})
}
