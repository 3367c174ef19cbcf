package sdk_test

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-resty/resty/v2"
	github60 "github.com/google/go-github/v60/github"
	"github.com/google/go-github/v93/github"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	stripe82 "github.com/stripe/stripe-go/v82"
	"github.com/stripe/stripe-go/v85"

	"github.com/retake/retake/replay"
)

func newGitHub(t *testing.T, s *replay.Session, url, key string) *github.Client {
	client, err := github.NewClient(github.WithHTTPClient(s.Client()), github.WithAuthToken(key), github.WithURLs(new(url+"/"), new(url+"/")))
	require.NoError(t, err)
	return client
}

func TestGitHub(t *testing.T) {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /repos/o/r", func(w http.ResponseWriter, _ *http.Request) {
		sendJSON(w, 200, `{"id":9007199254740993,"name":"r","temp_clone_token":"planted-clone-token"}`)
	})
	mux.HandleFunc("POST /repos/o/r/issues", func(w http.ResponseWriter, _ *http.Request) { sendJSON(w, 201, `{"number":7}`) })
	t.Run("v60", func(t *testing.T) {
		roundTrip(t, authorized(mux), func(s *replay.Session, base, key string) {
			client := github60.NewClient(s.Client()).WithAuthToken(key)
			client.BaseURL, _ = url.Parse(base + "/")
			repo, _, err := client.Repositories.Get(s.Context(), "o", "r")
			assert.NoError(t, err)
			assert.EqualValues(t, 9007199254740993, repo.GetID())
			issue, _, err := client.Issues.Create(s.Context(), "o", "r", &github60.IssueRequest{Title: new("bug")})
			assert.NoError(t, err)
			assert.Equal(t, 7, issue.GetNumber())
		})
	})
	t.Run("v93", func(t *testing.T) {
		roundTrip(t, authorized(mux), func(s *replay.Session, url, key string) {
			client := newGitHub(t, s, url, key)
			repo, _, err := client.Repositories.Get(s.Context(), "o", "r")
			assert.NoError(t, err)
			assert.EqualValues(t, 9007199254740993, repo.GetID())
			_, resp, err := client.Repositories.Get(s.Context(), "o", "gone")
			assert.Error(t, err)
			assert.Equal(t, 404, resp.StatusCode)
		})
	})
}

func TestStripe(t *testing.T) {
	var requests atomic.Int32
	api := authorized(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Request-Id", fmt.Sprint("req_", requests.Add(1)))
		w.Header().Set("Idempotency-Key", r.Header.Get("Idempotency-Key"))
		sendJSON(w, 200, `{"id":"pi_1","amount":`+r.FormValue("amount")+`,"client_secret":"pi_1_secret_planted0123"}`)
	}))
	metadata := map[string]string{"a": "1", "b": "2", "c": "3", "d": "4"}
	t.Run("v82", func(t *testing.T) {
		file := roundTrip(t, api, func(s *replay.Session, url, key string) {
			client := stripe82.NewClient(key, stripe82.WithBackends(stripe82.NewBackendsWithConfig(&stripe82.BackendConfig{URL: &url, HTTPClient: s.Client()})))
			for _, amount := range []int64{100, 200} { // the second carries telemetry on the first
				intent, err := client.V1PaymentIntents.Create(s.Context(), &stripe82.PaymentIntentCreateParams{Amount: &amount, Metadata: metadata})
				require.NoError(t, err)
				assert.Equal(t, amount, intent.Amount)
			}
		})
		assert.Regexp(t, `"uname":"(REDACTED[^"]*)?"`, file.Text())
	})
	t.Run("v85", func(t *testing.T) {
		roundTrip(t, api, func(s *replay.Session, url, key string) {
			client := stripe.NewClient(key, stripe.WithBackends(stripe.NewBackendsWithConfig(&stripe.BackendConfig{URL: &url, HTTPClient: s.Client()})))
			for _, amount := range []int64{100, 200} {
				intent, err := client.V1PaymentIntents.Create(s.Context(), &stripe.PaymentIntentCreateParams{Amount: &amount, Metadata: metadata})
				require.NoError(t, err)
				assert.Equal(t, amount, intent.Amount)
			}
		})
	})
}

func TestOpenAI(t *testing.T) {
	var attempts atomic.Int32
	mux := http.NewServeMux()
	mux.HandleFunc("POST /chat/completions", func(w http.ResponseWriter, _ *http.Request) {
		if attempts.Add(1) == 1 {
			w.Header().Set("Retry-After-Ms", "5")
			sendJSON(w, 429, `{"error":{"message":"slow down"}}`)
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		for _, word := range []string{"It", " is", " snowing"} {
			fmt.Fprintf(w, "data: {\"choices\":[{\"delta\":{\"content\":%q}}]}\n\n", word)
			w.(http.Flusher).Flush()
		}
		fmt.Fprint(w, "data: [DONE]\n\n")
	})
	mux.HandleFunc("POST /files", func(w http.ResponseWriter, r *http.Request) {
		if _, file, err := r.FormFile("file"); assert.NoError(t, err) {
			sendJSON(w, 200, fmt.Sprintf(`{"id":"file-1","bytes":%d}`, file.Size))
		}
	})
	file := roundTrip(t, authorized(mux), func(s *replay.Session, url, key string) {
		client := openai.NewClient(option.WithBaseURL(url), option.WithAPIKey(key), option.WithHTTPClient(s.Client()))
		stream := client.Chat.Completions.NewStreaming(s.Context(), openai.ChatCompletionNewParams{
			Model: "small", MaxTokens: openai.Int(50), Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage("Weather?")},
		})
		defer stream.Close()
		var words []string
		for stream.Next() {
			words = append(words, stream.Current().Choices[0].Delta.Content)
		}
		assert.NoError(t, stream.Err())
		assert.Equal(t, []string{"It", " is", " snowing"}, words)

		uploaded, err := client.Files.New(s.Context(), openai.FileNewParams{
			File: openai.File(strings.NewReader("a\r\n\x00\xff"), "data.bin", "application/octet-stream"), Purpose: openai.FilePurposeBatch,
		})
		require.NoError(t, err)
		assert.EqualValues(t, 5, uploaded.Bytes)
	})
	assert.Contains(t, file.Text(), `"max_tokens": 50`)
}

func TestResty(t *testing.T) {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /login", func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, credential, r.FormValue("password"))
		http.SetCookie(w, &http.Cookie{Name: "sid", Value: "planted-cookie-0123", MaxAge: 3600})
	})
	mux.HandleFunc("POST /upload", func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, r.FormValue("c")+" "+r.Header.Get("Cookie"))
	})
	roundTrip(t, mux, func(s *replay.Session, url, key string) {
		client := resty.New().SetTransport(s.Transport()).SetBaseURL(url).SetDisableWarn(true)
		_, err := client.R().SetBasicAuth("ann", key).SetFormData(map[string]string{"user": "ann", "password": key}).Post("/login")
		require.NoError(t, err)
		resp, err := client.R().SetMultipartFormData(map[string]string{"a": "1", "b": "2", "c": "3", "d": "4", "e": "5", "api_key": key}).
			SetFileReader("file", "notes.txt", strings.NewReader("notes")).Post("/upload")
		require.NoError(t, err)
		assert.Equal(t, "3 "+resp.Request.RawRequest.Header.Get("Cookie"), resp.String())
		assert.Contains(t, resp.String(), "sid=")
	})
}
