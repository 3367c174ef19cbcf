package pgxhook_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http/httptrace"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgconn/ctxwatch"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/jackc/pgx/v5/tracelog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retake/retake/internal/testkit"
	"github.com/retake/retake/replay"
)

func names(ctx context.Context, db *pgxpool.Pool, l *log) {
	l.see(collect[string](db.Query(ctx, "select name from items where id < $1 order by id", 9)))
}

func withConnections(n int32) change { return func(c *pgxpool.Config) { c.MaxConns = n } }

func TestConnectionsAndCachesDoNotCount(t *testing.T) {
	p := program(func(ctx context.Context, db *pgxpool.Pool, _ *log) {
		var all sync.WaitGroup
		for i := range 12 {
			all.Go(func() {
				assert.NoError(t, pgx.BeginFunc(ctx, db, func(tx pgx.Tx) error {
					assert.Equal(t, []int{i * 2}, collect[int](tx.Query(ctx, "select $1::int * 2", i)))
					assert.Equal(t, []int{i}, collect[int](tx.Query(ctx, fmt.Sprint("select $1::int / 3 * 3 + ", i%3), i)))
					return nil
				}))
			})
		}
		all.Wait()
	})
	callbacks := func(c *pgxpool.Config) {
		loadTypes(c)
		c.ConnConfig.StatementCacheCapacity = 1
		c.ShouldPing = func(context.Context, pgxpool.ShouldPingParams) bool { return true }
		c.AfterRelease = func(conn *pgx.Conn) bool {
			_, err := conn.Exec(context.Background(), "reset role")
			return err == nil
		}
	}
	r, _ := record(t, p, withConnections(4), callbacks)
	r.Passes(p.in(t, nil, withConnections(12), callbacks))
	r.Passes(p.in(t, nil, withConnections(12)))
	r, _ = record(t, p, withConnections(1))
	r.Passes(p.in(t, nil, withConnections(4)))
}

// One pool serves several sessions, and each recording replays with a pool of its own too.
func TestPoolOutlivesSessions(t *testing.T) {
	setUp := func(c *pgxpool.Config) {
		c.MaxConns = 1
		c.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
			mood, err := conn.LoadType(ctx, "mood")
			if err != nil {
				return err
			}
			conn.TypeMap().RegisterType(mood)
			_, err = conn.Prepare(ctx, "moods", "select $1::mood")
			return err
		}
	}
	var stmts map[*pgxpool.Pool]func(context.Context) int
	startUp := func(ctx context.Context, db *pgxpool.Pool) {
		std := stdlib.OpenDB(*db.Config().ConnConfig)
		t.Cleanup(func() { std.Close() })
		stmt, err := std.PrepareContext(ctx, "select stock from items where id = $1")
		require.NoError(t, err)
		stmts = map[*pgxpool.Pool]func(context.Context) int{db: func(ctx context.Context) (stock int) {
			assert.NoError(t, stmt.QueryRowContext(ctx, 1).Scan(&stock))
			return stock
		}}
	}
	use := func(db *pgxpool.Pool) func(*replay.Session) {
		return func(s *replay.Session) {
			assert.Equal(t, []string{"sad"}, collect[string](db.Query(context.Background(), "moods", "sad")))
			assert.Equal(t, []string{"pen"}, collect[string](db.Query(s.Context(), "select name from items where id = $1", 1)))
			assert.Equal(t, 5, stmts[db](s.Context()))
		}
	}
	reset(t)
	online := open(t, configure(t, true, setUp))
	startUp(t.Context(), online)
	first, second := testkit.Record(t, use(online)), testkit.Record(t, use(online))

	_, err := admin(t).Exec(t.Context(), "update items set name = 'real'")
	require.NoError(t, err)
	first.Passes(use(online))
	assert.Equal(t, []string{"real"}, collect[string](online.Query(t.Context(), "select name from items where id = $1", 1)))

	offline := open(t, configure(t, false, setUp))
	testkit.Record(t, func(*replay.Session) {}).Passes(func(s *replay.Session) { startUp(s.Context(), offline) })
	second.Passes(use(offline))
	first.Passes(use(offline))
}

func TestAPoolThatConnectsInASessionIsNotCalledUnwrapped(t *testing.T) {
	reset(t)
	var dials atomic.Int32
	own := &httptrace.ClientTrace{ConnectStart: func(_, _ string) { dials.Add(1) }}
	for _, traced := range []bool{false, true} {
		result := testkit.New(t).Run("record", program(func(ctx context.Context, db *pgxpool.Pool, l *log) {
			if traced {
				ctx = httptrace.WithClientTrace(ctx, own)
			}
			names(ctx, db, l)
		}).in(t, nil))
		assert.NotContains(t, fmt.Sprint(result), "dialled")
	}
	assert.NotZero(t, dials.Load(), "the program's own trace")
}

func TestAConnectionOfAReplayGoesOnLive(t *testing.T) {
	setUp := func(c *pgxpool.Config) {
		c.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
			_, err := conn.Exec(ctx, "select set_config('app.name', $1, false)", "shop")
			return err
		}
	}
	inEachMode(t, func(t *testing.T, mode change) {
		r, _ := record(t, names, setUp, mode)
		db := open(t, configure(t, true, setUp, mode))
		r.Passes(func(s *replay.Session) { names(s.Context(), db, new(log)) })
		assert.Equal(t, []string{"shop"}, collect[string](db.Query(t.Context(), "select current_setting($1)", "app.name")))
		var l log
		batches(t.Context(), db, &l)
		assert.Equal(t, []int{1, 2, 10, 11, 20, 21, 40, 41}, l[len(l)-1])
	})
}

func TestTLSWithChannelBinding(t *testing.T) {
	secure := func(c *pgxpool.Config) {
		c.ConnConfig.TLSConfig, c.ConnConfig.ChannelBinding = &tls.Config{InsecureSkipVerify: true}, "require"
	}
	if collect[string](admin(t).Query(t.Context(), "show ssl")).([]string)[0] != "on" {
		t.Skip("the server has no TLS")
	}
	inEachMode(t, func(t *testing.T, mode change) {
		_, seen := threeWays(t, func(ctx context.Context, db *pgxpool.Pool, l *log) {
			l.see(collect[bool](db.Query(ctx, "select ssl from pg_stat_ssl where pid = pg_backend_pid()")))
			batches(ctx, db, l)
		}, secure, mode)
		assert.Equal(t, []bool{true}, seen[0])
	})
}

// A slowWriter outlasts the 15 ms after which pgx starts to read in the background.
type slowWriter struct{ net.Conn }

func (w slowWriter) Write(p []byte) (int, error) {
	defer time.Sleep(40 * time.Millisecond)
	return w.Conn.Write(p)
}

func TestASlowLoginLosesNoReply(t *testing.T) {
	slowly := func(c *pgxpool.Config) {
		dial := c.ConnConfig.DialFunc
		c.ConnConfig.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dial(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return slowWriter{conn}, nil
		}
	}
	inEachMode(t, func(t *testing.T, mode change) {
		_, seen := threeWays(t, func(ctx context.Context, db *pgxpool.Pool, l *log) {
			ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
			defer cancel()
			l.see(collect[string](db.Query(ctx, "select name from items where id = $1", 1)))
		}, mode, slowly)
		assert.Equal(t, log{[]string{"pen"}}, seen)
	})
}

func TestTheProgramsTracerGoesOn(t *testing.T) {
	var traced log
	trace := func(c *pgxpool.Config) {
		traced = nil
		c.ConnConfig.Tracer = &tracelog.TraceLog{LogLevel: tracelog.LogLevelDebug, Logger: tracelog.LoggerFunc(
			func(_ context.Context, _ tracelog.LogLevel, message string, data map[string]any) {
				traced.see(message, data["sql"], data["commandTag"])
			})}
	}
	_, seen := threeWays(t, func(ctx context.Context, db *pgxpool.Pool, l *log) {
		names(ctx, db, l)
		copies(ctx, db, l)
		*l = append(*l, traced...)
	}, trace, inMode(pgx.QueryExecModeDescribeExec))
	assert.Subset(t, seen, log{"Connect", "Acquire", "Prepare", "Query", "CopyFrom", "Release"})
}

// connecting is a program that uses each way to connect.
func connecting(ctx context.Context, db *pgxpool.Pool, l *log) {
	std := stdlib.OpenDB(*db.Config().ConnConfig)
	defer std.Close()
	_, direct := pgx.ConnectConfig(ctx, db.Config().ConnConfig)
	_, pooled := db.Exec(ctx, "select 1")
	_, standard := std.ExecContext(ctx, "select 1")
	for _, err := range []error{direct, pooled, standard} {
		pgErr, _ := errors.AsType[*pgconn.PgError](err)
		l.see(errors.As(err, new(*pgconn.ConnectError)), errors.As(err, new(*net.OpError)), pgErr != nil && pgErr.Code == "28P01", fmt.Sprint(err))
	}
}

func TestFailuresToConnect(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, listener.Close())
	real := server(t).ConnConfig
	for name, port := range map[string]uint16{"password": real.Port, "refused": uint16(listener.Addr().(*net.TCPAddr).Port)} {
		t.Run(name, func(t *testing.T) {
			r, seen := threeWays(t, connecting, func(c *pgxpool.Config) {
				c.ConnConfig.Host, c.ConnConfig.Port, c.ConnConfig.User, c.ConnConfig.Database = real.Host, port, real.User, real.Database
				c.ConnConfig.Password, c.ConnConfig.Fallbacks = "not-the-password", nil
			})
			assert.Equal(t, true, seen[0])
			assert.NotContains(t, r.Text(), "not-the-password")
		})
	}
}

func TestAnExhaustedPool(t *testing.T) {
	_, seen := threeWays(t, func(ctx context.Context, db *pgxpool.Pool, l *log) {
		names(ctx, db, l)
		held, err := db.Acquire(ctx)
		require.NoError(t, err)
		l.see(held.Exec(ctx, "select 1"))
		short, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
		defer cancel()
		names(short, db, l)
		held.Release()
		names(ctx, db, l)
	}, withConnections(1))
	assert.Contains(t, fmt.Sprint(seen), "deadline exceeded")
}

// The recorded goroutine was cancelled while it waited for a connection; the replayed one gets one at once.
func TestCancelledBeforeItsStatementWasSent(t *testing.T) {
	p := program(func(ctx context.Context, db *pgxpool.Pool, _ *log) {
		held, err := db.Acquire(ctx)
		require.NoError(t, err)
		defer held.Release()
		group, cancel := context.WithCancel(ctx)
		loser := make(chan error)
		go func() { loser <- db.QueryRow(group, "select $1::int", 2).Scan(new(int)) }()
		time.Sleep(50 * time.Millisecond)
		assert.Equal(t, []int{1}, collect[int](held.Query(group, "select $1::int", 1)))
		cancel()
		assert.ErrorIs(t, <-loser, context.Canceled)
	})
	r, _ := record(t, p, withConnections(1))
	r.Passes(p.in(t, nil, withConnections(1)))
	r.Passes(p.in(t, nil, withConnections(2)))
}

func TestRowsComeAsTheyAreSent(t *testing.T) {
	const slow = "select n, repeat('x', 20000), pg_sleep(case when n > 2 then $1::float8 else 0 end) from generate_series(1, 3) n"
	inEachMode(t, func(t *testing.T, mode change) {
		_, seen := threeWays(t, func(ctx context.Context, db *pgxpool.Pool, l *log) {
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			rows, _ := db.Query(ctx, slow, 20)
			l.see(rows.Next())
			cancel()
			rows.Close()
			l.see(errors.Is(rows.Err(), context.Canceled))
		}, mode)
		assert.Equal(t, log{true, true}, seen)
	})
}

func TestACancelledCallKeepsItsTypes(t *testing.T) {
	byServer := func(c *pgxpool.Config) {
		c.ConnConfig.BuildContextWatcherHandler = func(pg *pgconn.PgConn) ctxwatch.Handler {
			return &pgconn.CancelRequestContextWatcherHandler{Conn: pg, DeadlineDelay: 10 * time.Second}
		}
	}
	for _, changes := range [][]change{nil, {byServer}} {
		threeWays(t, func(ctx context.Context, db *pgxpool.Pool, l *log) {
			names(ctx, db, l)
			short, cancel := context.WithTimeout(ctx, 300*time.Millisecond)
			defer cancel()
			l.see(db.Exec(short, "select pg_sleep($1::numeric), $2::jsonb", 20.5, map[string]int{"a": 1}))
			l.see(short.Err())
			names(ctx, db, l)
		}, changes...)
	}
}

func TestAConnectionThatIsLost(t *testing.T) {
	inEachMode(t, func(t *testing.T, mode change) {
		_, seen := threeWays(t, func(ctx context.Context, db *pgxpool.Pool, l *log) {
			l.see(pgx.BeginFunc(ctx, db, func(tx pgx.Tx) error {
				_, err := tx.Exec(ctx, "select pg_terminate_backend(pg_backend_pid()), pg_sleep($1)", 5)
				l.see(tx.Conn().IsClosed())
				return err
			}))
			names(ctx, db, l)
		}, mode)
		assert.Contains(t, fmt.Sprint(seen), "57P01")
	})
}

func TestNoticesAndNotifications(t *testing.T) {
	var notices []string
	onNotice := func(c *pgxpool.Config) {
		notices = nil
		c.ConnConfig.OnNotice = func(_ *pgconn.PgConn, n *pgconn.Notice) { notices = append(notices, n.Message) }
	}
	_, seen := threeWays(t, func(ctx context.Context, db *pgxpool.Pool, l *log) {
		conn, err := pgx.ConnectConfig(ctx, db.Config().ConnConfig)
		require.NoError(t, err)
		defer conn.Close(ctx)
		wait := func(limit time.Duration) {
			ctx, cancel := context.WithTimeout(ctx, limit)
			defer cancel()
			n, err := conn.WaitForNotification(ctx)
			if l.see(err); err == nil {
				l.see(n.Channel, n.Payload, n.PID == conn.PgConn().PID())
			}
		}
		run := func(_ any, err error) { require.NoError(t, err) }
		run(conn.Exec(ctx, "listen news; notify news, 'own'; do $$ begin raise notice 'hello'; end $$"))
		wait(time.Minute)
		run(db.Exec(ctx, "notify news, 'before a ping'"))
		time.Sleep(20 * time.Millisecond)
		require.NoError(t, conn.Ping(ctx))
		wait(time.Minute)
		wait(30 * time.Millisecond)
		run(db.Exec(ctx, "notify news, 'last'"))
		wait(time.Minute)
		l.see(notices)
	}, onNotice)
	assert.Subset(t, seen, log{"own", "before a ping", "last", []string{"hello"}})
}

// Whether a listener gets to wait again before it is stopped is a race.
func TestAListener(t *testing.T) {
	listener := func(again bool) program {
		return func(ctx context.Context, db *pgxpool.Pool, _ *log) {
			c, err := db.Acquire(ctx)
			require.NoError(t, err)
			defer c.Release()
			_, err = c.Exec(ctx, "listen news")
			require.NoError(t, err)
			listening, stop := context.WithCancel(ctx)
			heard := make(chan string)
			go func() {
				defer close(heard)
				for more := true; more; more = again {
					n, err := c.Conn().WaitForNotification(listening)
					if err != nil {
						assert.ErrorIs(t, err, context.Canceled)
						return
					}
					heard <- n.Payload
				}
			}()
			_, err = db.Exec(ctx, "notify news, 'hello'")
			assert.NoError(t, err)
			assert.Equal(t, "hello", <-heard)
			time.Sleep(20 * time.Millisecond)
			stop()
			<-heard
		}
	}
	for _, again := range []bool{false, true} {
		r, _ := record(t, listener(again))
		r.Passes(listener(again).in(t, nil))
		r.Passes(listener(!again).in(t, nil))
	}
}

func TestASessionThatEndsAmongRows(t *testing.T) {
	const sql = "select n, repeat('x', 20000) from generate_series(1, 500) n"
	reset(t)
	var rows pgx.Rows
	leave := func(s *replay.Session) {
		rows, _ = open(t, configure(t, s.Recording())).Query(context.Background(), sql)
		assert.True(t, rows.Next())
	}
	r := testkit.Record(t, leave)
	rows.Close()
	assert.Equal(t, "SELECT 500", rows.CommandTag().String())
	r.Passes(leave)
	rows.Close()
}

func TestReplayInABubble(t *testing.T) {
	r, recorded := record(t, batches)
	synctest.Test(t, func(t *testing.T) {
		s, err := replay.Open(r.Path)
		require.NoError(t, err)
		var replayed log
		program(batches).in(t, &replayed)(s)
		assert.NoError(t, s.Close())
		assert.Equal(t, recorded, replayed)
	})
}

func TestALargeCopyAndResult(t *testing.T) {
	const count = 20_000
	_, seen := twoWays(t, func(ctx context.Context, db *pgxpool.Pool, l *log) {
		l.see(db.CopyFrom(ctx, pgx.Identifier{"items"}, []string{"id", "name"}, pgx.CopyFromSlice(count, func(i int) ([]any, error) {
			return []any{i + 3, fmt.Sprint("item ", i)}, nil
		})))
		l.see(len(collect[string](db.Query(ctx, "select name from items")).([]string)))
	})
	assert.Equal(t, log{int64(count), nil, count + 2}, seen)
}

func TestWhatCannotBeRecordedIsRefused(t *testing.T) {
	for what, p := range map[string]program{
		"opened by pgconn": func(ctx context.Context, db *pgxpool.Pool, _ *log) {
			config := db.Config().ConnConfig.Config
			config.Host, config.Fallbacks, config.LookupFunc = "127.0.0.1", nil, net.DefaultResolver.LookupHost
			if pg, err := pgconn.ConnectConfig(ctx, &config); err == nil {
				pg.Close(ctx)
			}
		},
		"ExecBatch": func(ctx context.Context, db *pgxpool.Pool, _ *log) {
			_ = db.AcquireFunc(ctx, func(c *pgxpool.Conn) error {
				var b pgconn.Batch
				b.ExecParams("select 1", nil, nil, nil, nil)
				return c.Conn().PgConn().ExecBatch(ctx, &b).Close()
			})
		},
	} {
		reset(t)
		r := testkit.New(t)
		recorded := r.Run("record", p.in(t, nil))
		assert.False(t, recorded.Failed)
		assert.Equal(t, 1, strings.Count(recorded.Output, what), recorded.Output)
		assert.Contains(t, r.Fails(p.in(t, nil)), what)
	}
}
