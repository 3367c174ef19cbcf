package replay_test

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retake/retake/internal/testkit"
	"github.com/retake/retake/replay"
)

// newEcho returns the URL of a server that answers with the path and the body.
func newEcho(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, "%s %s", r.URL.Path, body)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// send returns the answer, or else the error's text. Header holds names and values in turn.
func send(s *replay.Session, method, url, body string, header ...string) string {
	req, _ := http.NewRequest(method, url, strings.NewReader(body))
	for i := 0; i < len(header); i += 2 {
		req.Header.Set(header[i], header[i+1])
	}
	resp, err := s.Client().Do(req)
	if err != nil {
		return err.Error()
	}
	defer resp.Body.Close()
	answer, _ := io.ReadAll(resp.Body)
	return string(answer)
}

func TestAGeneratedNameFollowsAndStaysChecked(t *testing.T) {
	url, generated := newEcho(t), replay.Generated("$.request.body.name")
	lifecycle := func(deleted func(created string) string) func(*replay.Session) {
		return func(s *replay.Session) {
			name := "tf-" + rand.Text()
			assert.Contains(t, send(s, "POST", url+"/buckets", `{"name":"`+name+`"}`), name)
			send(s, "DELETE", url+"/buckets/"+deleted(name), "")
		}
	}
	same := lifecycle(func(created string) string { return created })
	r := testkit.Record(t, same)
	r.Passes(same, generated)
	r.Fails(lifecycle(func(string) string { return "tf-" + rand.Text() }), generated)
	assert.Regexp(t, `(?s)replay\.Generated\("\$\.request\.body\.name"\).*replay\.Ignore`, r.Fails(func(s *replay.Session) {
		send(s, "POST", url+"/buckets", `{"name":"tf-`+rand.Text()+`"}`)
	}))
}

func TestAnIDWhoseDigitsSpellATimeIsStillAnID(t *testing.T) {
	url, generated := newEcho(t), replay.Generated("$.request.path")
	create := func(id string) func(*replay.Session) {
		return func(s *replay.Session) { send(s, "PUT", url+"/orders/"+id, "") }
	}
	for recorded, live := range map[string]string{
		"641f4874569354f3":                     "db34d16351a3ccae",
		"eed5d8a7-a3e2-b809-fa4f-1491395538c8": "b4373faf-269a-2575-12e5-3a784bc1f982",
		"3C9D0CF20261230C3C43C23FA27529AB":     "DDC42E79509F0D1BF441FF37DB190548",
	} {
		r := testkit.Record(t, create(recorded))
		r.Passes(create(live), generated)
		assert.Contains(t, r.Fails(create(live)), `replay.Generated("$.request.path")`)
	}
}

// age moves every time in a recording back, as if it had been made that long ago.
func age(r *testkit.Recording, by time.Duration, spell func(time.Time) string, sent time.Time) {
	r.Edit(func(text string) string {
		text = strings.ReplaceAll(text, spell(sent), "\x00")
		text = regexp.MustCompile(`@started \S+`).ReplaceAllStringFunc(text, func(line string) string {
			started, _ := time.Parse(time.RFC3339Nano, strings.TrimPrefix(line, "@started "))
			return "@started " + started.Add(-by).Format(time.RFC3339Nano)
		})
		return strings.ReplaceAll(text, "\x00", spell(sent.Add(-by)))
	})
}

func TestATimeMatchesIfItHasMovedAsTheClockHas(t *testing.T) {
	url := newEcho(t)
	layout := func(layout string) func(time.Time) string {
		return func(at time.Time) string { return at.UTC().Format(layout) }
	}
	for name, spell := range map[string]func(time.Time) string{
		"RFC 3339": layout(time.RFC3339), "microseconds": layout("2006-01-02T15:04:05.000000Z07:00"), "SQL": layout(time.DateTime),
		"HTTP": layout(http.TimeFormat), "compact": layout("20060102T150405Z"),
		"seconds":      func(at time.Time) string { return fmt.Sprint(at.Unix()) },
		"milliseconds": func(at time.Time) string { return fmt.Sprint(at.UnixMilli()) },
		"in a name":    func(at time.Time) string { return fmt.Sprint("file", at.Unix()) },
		"named date":   layout("logs20060102150405x"),
		"among hex":    func(at time.Time) string { return fmt.Sprint("db", at.Unix(), "cafe") },
	} {
		t.Run(name, func(t *testing.T) {
			var sent time.Time
			expiring := func(after time.Duration) func(*replay.Session) {
				return func(s *replay.Session) {
					sent = time.Now().Add(after)
					if answer := send(s, "POST", url, "until "+spell(sent)); after == 48*time.Hour {
						assert.Equal(t, "/ until "+spell(sent), answer)
					}
				}
			}
			r := testkit.Record(t, expiring(48*time.Hour))
			age(r, 100*time.Hour, spell, sent)
			r.Passes(expiring(48 * time.Hour))
			r.Fails(expiring(49 * time.Hour))
		})
	}
}

func TestAMinuteThatHasMovedLeavesTheTimesWithinItAlone(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "%[1]s:07Z %[1]s", r.URL.Query().Get("window"))
	}))
	defer server.Close()
	minute := func(at time.Time) string { return at.UTC().Format("2006-01-02T15:04") }
	var sent time.Time
	var answer string
	count := func(s *replay.Session) {
		sent = time.Now().Add(time.Hour)
		answer = send(s, "POST", server.URL+"?window="+minute(sent), "")
	}
	r := testkit.Record(t, count)
	then := sent.Add(-100 * time.Hour)
	age(r, 100*time.Hour, minute, sent)
	r.Passes(count)
	assert.Equal(t, minute(then)+":07Z "+minute(sent), answer)
}

func TestARetryMustRepeatItsIdempotencyKey(t *testing.T) {
	url := newEcho(t)
	twice := func(again func(first string) string) func(*replay.Session) {
		return func(s *replay.Session) {
			key := rand.Text()
			send(s, "POST", url+"/charges", "", "Idempotency-Key", key)
			send(s, "POST", url+"/charges", "", "Idempotency-Key", again(key))
		}
	}
	retry, second := twice(func(first string) string { return first }), twice(func(string) string { return rand.Text() })
	r := testkit.Record(t, retry)
	r.Passes(retry)
	assert.Contains(t, r.Fails(second), "Idempotency-Key")
	r = testkit.Record(t, second)
	r.Passes(second)
	assert.Contains(t, r.Fails(retry), "Idempotency-Key")
}

func TestAJSONRPCIDFollowsIntoItsAnswer(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"jsonrpc":"2.0","id":1,"result":1}`)
	}))
	defer server.Close()
	var answer string
	withID := func(id int) func(*replay.Session) {
		return func(s *replay.Session) {
			answer = send(s, "POST", server.URL, fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"height"}`, id))
		}
	}
	testkit.Record(t, withID(1)).Passes(withID(42))
	require.JSONEq(t, `{"jsonrpc":"2.0","id":42,"result":1}`, answer)
}

func TestAnIdempotencyKeyThatIsAsRecordedStaysOneToOne(t *testing.T) {
	url := newEcho(t)
	for name, post := range map[string]func(*replay.Session, string){
		"Idempotency-Key": func(s *replay.Session, key string) { send(s, "POST", url, "", "Idempotency-Key", key) },
		"idempotency_key": func(s *replay.Session, key string) { send(s, "POST", url, `{"idempotency_key":"`+key+`"}`) },
	} {
		posts := func(keys ...string) func(*replay.Session) {
			return func(s *replay.Session) {
				for _, key := range keys {
					post(s, key)
				}
			}
		}
		r := testkit.Record(t, posts("order-1001", "order-1001"))
		r.Passes(posts("order-1001", "order-1001"))
		r.Passes(posts("order-2002", "order-2002"))
		assert.Contains(t, r.Fails(posts("order-1001", "order-2002")), name)
		assert.Contains(t, r.Fails(posts("order-2002", "order-1001")), name)
		testkit.Record(t, posts("order-1001", "order-2002")).Fails(posts("order-1001", "order-1001"))
	}
}

func TestAddStoresOneTimeInOneWay(t *testing.T) {
	url := newEcho(t)
	r := testkit.Record(t, func(s *replay.Session) { send(s, "GET", url, "") })
	result := r.Run("add", func(s *replay.Session) {
		send(s, "GET", url, "")
		due := time.Now().Add(time.Hour).Format(time.RFC3339Nano)
		for i := range 10 {
			send(s, "POST", fmt.Sprint(url, "/", i), "due="+due)
		}
	})
	assert.False(t, result.Failed, result.Output)
	stored := regexp.MustCompile(`due=\S+`).FindAllString(r.Text(), -1)
	assert.Len(t, stored, 20, "each request, and its echo")
	assert.Len(t, slices.Compact(stored), 1)
}

func TestANameWithATimeInItSurvivesAccept(t *testing.T) {
	url := newEcho(t)
	for name, spell := range map[string]func(time.Time) string{
		"hexadecimal": func(at time.Time) string { return fmt.Sprint("e2e", at.Unix()) },
		"nanoseconds": func(at time.Time) string { return fmt.Sprint("test", at.UnixNano()) },
	} {
		t.Run(name, func(t *testing.T) {
			var sent time.Time
			create := func(size int) func(*replay.Session) {
				return func(s *replay.Session) {
					sent = time.Now()
					assert.Contains(t, send(s, "PUT", url+"/"+spell(sent), fmt.Sprint(size)), spell(sent))
				}
			}
			r := testkit.Record(t, create(1))
			age(r, 100*time.Hour, spell, sent)
			accepted := r.Run("accept", create(2))
			require.False(t, accepted.Failed, accepted.Output)
			r.Passes(create(2))
		})
	}
}

func TestManyCallsWithATimeInAHexadecimalNameMatchInAnyOrder(t *testing.T) {
	url := newEcho(t)
	spell := func(at time.Time) string { return fmt.Sprint("e2e", at.Unix()) }
	var sent time.Time
	fill := func(step int) func(*replay.Session) {
		return func(s *replay.Session) {
			sent = time.Now()
			for i := range 101 {
				send(s, "GET", fmt.Sprint(url, "/", spell(sent), "?page=", i*step%101), "")
			}
		}
	}
	r := testkit.Record(t, fill(1))
	age(r, 100*time.Hour, spell, sent)
	r.Passes(fill(100))
}

func TestAGeneratedPathMayHoldATimeToo(t *testing.T) {
	url := newEcho(t)
	spell := func(at time.Time) string { return fmt.Sprint(at.Unix()) }
	var sent time.Time
	create := func(kind, random string) func(*replay.Session) {
		return func(s *replay.Session) {
			sent = time.Now()
			path := "/" + kind + "/run" + spell(sent) + "-" + random
			if answer := send(s, "PUT", url+path, ""); kind == "orders" {
				assert.Contains(t, answer, path)
			}
		}
	}
	r := testkit.Record(t, create("orders", "7f3a9c21"))
	age(r, 100*time.Hour, spell, sent)
	r.Passes(create("orders", "b04e66d8"), replay.Generated("$.request.path"))
	r.Fails(create("refunds", "b04e66d8"), replay.Generated("$.request.path"))
	r.Fails(func(s *replay.Session) {
		send(s, "PUT", url+"/orders/run"+spell(time.Now().Add(time.Hour))+"-b04e66d8", "")
	}, replay.Generated("$.request.path"))
}
