package replay_test

// This file tests what a server feels beyond the single request.

import (
	"context"
	"database/sql"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retake/retake/internal/testkit"
	"github.com/retake/retake/replay"
)

func TestADeadlineFailsOnlyIfTheCallCouldNotMeetIt(t *testing.T) {
	url := newEcho(t)
	within := func(timeout time.Duration) func(*replay.Session) {
		return func(s *replay.Session) {
			ctx, cancel := context.WithTimeout(s.Context(), timeout)
			defer cancel()
			req, _ := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
			resp, err := s.Client().Do(req)
			require.NoError(t, err)
			resp.Body.Close()
		}
	}
	r := testkit.Record(t, within(time.Hour))
	r.Edit(func(text string) string { // as if the server had been slow
		before, after, _ := strings.Cut(text, "@took ")
		return before + "@took 40m" + after[strings.IndexByte(after, '\n'):]
	})
	r.Passes(within(45 * time.Minute))
	r.Passes(within(35 * time.Minute)) // nearer than the call took, but not halved
	assert.Contains(t, r.Fails(within(20*time.Minute)), "deadline")
}

func TestBasicCredentialsKeepBothHalves(t *testing.T) {
	url := newEcho(t)
	as := func(login string) func(*replay.Session) {
		return func(s *replay.Session) {
			send(s, "GET", url, "", "Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(login)))
		}
	}
	r := testkit.Record(t, as("ann:tr0ub4dor-and-3"))
	r.Passes(as("bob:dummy"))
	assert.Contains(t, r.Fails(as("ann:")), "empty password")
	assert.Contains(t, r.Fails(as(":dummy")), "empty user")
	unpadded := func(s *replay.Session) {
		send(s, "GET", url, "", "Authorization", "Basic "+base64.RawStdEncoding.EncodeToString([]byte("ann:")))
	}
	assert.Contains(t, r.Fails(unpadded), "empty password")
	r.Passes(as("ann:"), replay.Ignore("$.request.header.Authorization"))
	require.False(t, r.Run("accept", as("ann:")).Failed)
	r.Passes(as("ann:"))

	keyAsUser := testkit.Record(t, as("k3y-8f2a91c7d4e6b5a0:"))
	keyAsUser.Passes(as("dummy:"))
	keyAsUser.Passes(as("dummy:dummy"))
	assert.Contains(t, keyAsUser.Fails(as(":")), "Authorization")
}

func TestWritesToOneURLKeepTheirOrder(t *testing.T) {
	url := newEcho(t)
	writes := func(lines ...string) func(*replay.Session) {
		return func(s *replay.Session) {
			for _, line := range lines {
				words := strings.Fields(line)
				send(s, words[0], url+words[1], words[2])
			}
		}
	}
	r := testkit.Record(t, writes("PUT /a 1", "PUT /b 1", "PUT /a 2"))
	r.Passes(writes("PUT /b 1", "PUT /a 1", "PUT /a 2"))
	assert.Contains(t, r.Fails(writes("PUT /a 2", "PUT /b 1", "PUT /a 1")), "both write to one URL")

	r = testkit.Record(t, writes("PUT /a?x=1&y=2 1", "PUT /a?y=2&x=1 2"))
	r.Fails(writes("PUT /a?y=2&x=1 2", "PUT /a?x=1&y=2 1"))
	r = testkit.Record(t, writes("PUT /a?part=1 1", "PUT /a?part=2 2"))
	r.Passes(writes("PUT /a?part=2 2", "PUT /a?part=1 1"))
	r.Fails(writes("PUT /a?part=3 2", "PUT /a?part=4 1"), replay.Ignore("$.request.query.part"))

	toEach := func(urls ...string) func(*replay.Session) {
		return func(s *replay.Session) {
			for _, url := range urls {
				send(s, "PUT", url, "1")
			}
		}
	}
	other := newEcho(t)
	testkit.Record(t, toEach(url, other)).Passes(toEach(other, url))

	byEach := func(users ...string) func(*replay.Session) {
		return func(s *replay.Session) {
			for _, user := range users {
				send(s, "DELETE", url+"/me", "", "Authorization", "Bearer token-of-"+user)
			}
		}
	}
	testkit.Record(t, byEach("ada", "bea")).Passes(byEach("bea", "ada"))
}

func TestATransactionKeepsItsOrderAndItsEnd(t *testing.T) {
	db := openEmptyDB()
	defer db.Close()
	transactions := func(scripts ...string) func(*replay.Session) {
		return func(s *replay.Session) {
			for _, script := range scripts {
				tx, err := db.BeginTx(s.Context(), nil)
				require.NoError(t, err)
				for step := range strings.FieldsSeq(script) {
					if end := map[string]func(*sql.Tx) error{"commit": (*sql.Tx).Commit, "rollback": (*sql.Tx).Rollback}[step]; end != nil {
						_ = end(tx)
					} else {
						_, _ = tx.ExecContext(s.Context(), "UPDATE "+step[:1]+" SET n = $1", step[1:])
					}
				}
			}
		}
	}
	r := testkit.Record(t, transactions("a1 a2 b1 commit", "c1 rollback"))
	r.Passes(transactions("c1 rollback", "a2 a1 b1 commit"))
	assert.Contains(t, r.Fails(transactions("b1 a1 a2 commit", "c1 rollback")), "both are in one transaction")
	r.Fails(transactions("a1 a2 b1 rollback", "c1 commit"))
	r.Fails(transactions("a1 a2 commit", "b1 c1 rollback"))
}

func TestCallsThatMatchAlikeGetTheirOwnAnswers(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, len(r.UserAgent()+r.Header.Get("Authorization")+r.URL.Query().Get("page")))
	}))
	defer server.Close()
	for name, ask := range map[string]func(*replay.Session, string) string{
		"an exempt header": func(s *replay.Session, v string) string { return send(s, "GET", server.URL, "", "User-Agent", v) },
		"a credential": func(s *replay.Session, v string) string {
			return send(s, "GET", server.URL, "", "Authorization", "Bearer token-of-"+v)
		},
		"an ignored field": func(s *replay.Session, v string) string { return send(s, "GET", server.URL+"?page="+v, "") },
	} {
		recorded, replayed := map[string]string{}, map[string]string{}
		asks := func(answers map[string]string, values ...string) func(*replay.Session) {
			return func(s *replay.Session) {
				for _, v := range values {
					answers[v] = ask(s, v)
				}
			}
		}
		testkit.Record(t, asks(recorded, "al", "bea", "cleo")).Passes(asks(replayed, "cleo", "al", "bea"), replay.Ignore("$.request.query.page"))
		assert.Equal(t, recorded, replayed, name)
	}
}

func TestAPollNeverSeesAWriteThatIsYetToCome(t *testing.T) {
	var state atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			state.Add(1)
		}
		fmt.Fprint(w, state.Load())
	}))
	defer server.Close()
	polling := func(times int) func(*replay.Session) {
		return func(s *replay.Session) {
			var seen []string
			for _, method := range slices.Concat(slices.Repeat([]string{"GET"}, times), []string{"POST"}, slices.Repeat([]string{"GET"}, times)) {
				seen = append(seen, send(s, method, server.URL, ""))
			}
			assert.Equal(t, strings.Repeat("0", times)+strings.Repeat("1", times+1), strings.Join(seen, ""))
		}
	}
	r := testkit.Record(t, polling(3))
	r.Passes(polling(1), replay.Reuse())
	r.Passes(polling(6), replay.Reuse())
}

func TestTheFirstFormatChecksHeadersOnlyOnRequest(t *testing.T) {
	url := newEcho(t)
	tenant := func(name string) func(*replay.Session) {
		return func(s *replay.Session) { send(s, "GET", url, "", "X-Tenant", name) }
	}
	r := testkit.Record(t, tenant("a"))
	r.Fails(tenant("b"))
	r.Passes(tenant("b"), replay.Ignore("$.request.header['X-Tenant']"))
	r.Edit(func(text string) string { return strings.Replace(text, "retake 2", "retake 1", 1) })
	assert.Contains(t, r.Passes(tenant("b")), "X-Tenant")
	r.Fails(tenant("b"), replay.MatchHeaders("*"))
}

func TestARepeatedCallGetsItsOwnAnswer(t *testing.T) {
	serve := func(name string) string {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprint(w, name, len(r.Header.Get("Authorization")), r.URL.RawQuery)
		}))
		t.Cleanup(server.Close)
		return server.URL
	}
	urls := map[rune]string{'a': serve("a"), 'b': serve("b")}
	tokens := map[rune]string{'a': "Bearer token-of-ada", 'b': "Bearer token-of-beatrix"}
	opts := []replay.Option{replay.Reuse(), replay.Ignore("$.request.query.who")}
	for _, method := range []string{"GET", "POST"} {
		for name, ask := range map[string]func(*replay.Session, rune) string{
			"a port": func(s *replay.Session, who rune) string { return send(s, method, urls[who], "") },
			"a credential": func(s *replay.Session, who rune) string {
				return send(s, method, urls['a'], "", "Authorization", tokens[who])
			},
			"an ignored field": func(s *replay.Session, who rune) string { return send(s, method, urls['a']+"?who="+string(who), "") },
		} {
			answers := map[rune]string{}
			asks := func(callers string) func(*replay.Session) {
				return func(s *replay.Session) {
					for _, who := range callers {
						answer := ask(s, who)
						if s.Recording() {
							answers[who] = answer
						}
						assert.Equal(t, answers[who], answer, "%s with %s in %s", method, name, callers)
					}
				}
			}
			r := testkit.Record(t, asks("ab"), opts...)
			for _, callers := range []string{"abab", "aabb", "bbaab"} {
				r.Passes(asks(callers), opts...)
			}
			if name == "a port" {
				assert.Contains(t, r.Fails(asks("aa"), opts...), "never made")
			}
		}
	}
}

func TestAPollThatWaitsForItsOwnLaterWriteFails(t *testing.T) {
	var state atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			state.Add(1)
		}
		fmt.Fprint(w, state.Load())
	}))
	defer server.Close()
	r := testkit.Record(t, func(s *replay.Session) {
		for _, method := range []string{"GET", "POST", "GET"} {
			send(s, method, server.URL, "")
		}
	})
	assert.Contains(t, r.Fails(func(s *replay.Session) {
		for send(s, "GET", server.URL, "") == "0" {
			continue
		}
		send(s, "POST", server.URL, "")
	}, replay.Reuse()), "the poll waited for the effect of that write")
}

func TestAHeaderThatVariesMustHaveAValue(t *testing.T) {
	url := newEcho(t)
	with := func(name, value string) func(*replay.Session) {
		return func(s *replay.Session) { send(s, "GET", url, "", name, value) }
	}
	for _, name := range []string{"X-Request-Id", "X-Hub-Signature", "Connect-Timeout-Ms", "X-Request-Time"} {
		r := testkit.Record(t, with(name, "4998"))
		r.Passes(with(name, "4997"))
		assert.Contains(t, r.Fails(with(name, "")), name)
	}
}

func TestASelectWithAnEffectKeepsItsPlace(t *testing.T) {
	db := openEmptyDB()
	defer db.Close()
	transaction := func(statements ...string) func(*replay.Session) {
		return func(s *replay.Session) {
			tx, err := db.BeginTx(s.Context(), nil)
			require.NoError(t, err)
			for _, statement := range statements {
				_, _ = tx.Exec(statement)
			}
			_ = tx.Commit()
		}
	}
	const read = "SELECT max(n) FROM b"
	for statement, keepsPlace := range map[string]bool{
		"SELECT count(*) FROM locks":             false,
		"SELECT n FROM a FOR NO KEY UPDATE":      true,
		"SELECT n FROM a LOCK IN SHARE MODE":     true,
		"SELECT n INTO c FROM a":                 true,
		"SELECT pg_advisory_xact_lock(7)":        true,
		"SELECT set_config('tenant', 'a', true)": true,
	} {
		result := testkit.Record(t, transaction(statement, read)).Run("replay", transaction(read, statement))
		assert.Equal(t, keepsPlace, result.Failed, statement)
	}
	testkit.Record(t, transaction("SELECT $v1$a  b$v1$")).Fails(transaction("SELECT $v1$a b$v1$"))
}

func TestAJWSMustStaySignedAndKeepWhatStandsBesideIt(t *testing.T) {
	url := newEcho(t)
	posts := func(amount int, signature string) func(*replay.Session) {
		return func(s *replay.Session) {
			body := fmt.Sprintf(`{"amount":%d,"protected":"e30","payload":"e30","signature":%q}`, amount, signature)
			send(s, "POST", url, body, "Content-Type", "application/json")
		}
	}
	r := testkit.Record(t, posts(1, "c2lnbmVkIG9uY2U"))
	r.Passes(posts(1, "c2lnbmVkIGFnYWlu"))
	assert.Contains(t, r.Fails(posts(2, "c2lnbmVkIG9uY2U")), "$.request.body.amount")
	r.Fails(posts(1, ""))
}
