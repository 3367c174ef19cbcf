package sql_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"syscall"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retake/retake/hook/sqlhook"
	"github.com/retake/retake/internal/testkit"
	"github.com/retake/retake/replay"
)

func TestSecretColumnsAreMaskedBothWays(t *testing.T) {
	with := func(secret string) work {
		return func(ctx context.Context, db *sql.DB) []any {
			must(db.ExecContext(ctx, `INSERT INTO users (id, "password", email) VALUES (7, $1, 'g'), (8, lower($2), $3)`, secret+"a", []byte(secret+"b"), "visible@example.com"))
			must(db.ExecContext(ctx, "UPDATE users SET email = $1, password = $2 WHERE id = 2", "also@example.com", secret+"c"))
			must(db.ExecContext(ctx, "DELETE FROM users WHERE $1 = users.password", secret+"d"))
			must(db.ExecContext(ctx, "DELETE FROM users WHERE password = '"+secret+"e'"))
			var stored string
			require.NoError(t, db.QueryRowContext(ctx, "SELECT password FROM users WHERE id = 1").Scan(&stored))
			return table(db.QueryContext(ctx, "SELECT id FROM users WHERE password IN ($1)", stored))
		}
	}
	onBoth(t, func(t *testing.T, open database) {
		r := testkit.Record(t, with("hunter2-real-").on(open(t), nil))
		assert.NotRegexp(t, "hunter2|seeded-Passw0rd", r.Text())
		assert.Contains(t, r.Text(), "visible@example.com")
		assert.Contains(t, r.Text(), "also@example.com")
		r.Passes(with("hunter2-real-").on(stopped{t: t}, nil))
		r.Passes(with("a-dummy-1").on(stopped{t: t}, nil))
	})
}

func TestNamedArgumentsAreMasked(t *testing.T) {
	r, _ := sameEveryWay(t, sqliteFile, func(ctx context.Context, db *sql.DB) []any {
		return table(db.QueryContext(ctx, "SELECT id FROM users WHERE password = :p OR email = :api_key", sql.Named("p", "pw1"), sql.Named("api_key", "key1")))
	})
	assert.NotRegexp(t, "pw1|key1", r.Text())
	r, _ = sameEveryWay(t, postgres, func(ctx context.Context, db *sql.DB) []any {
		return table(db.QueryContext(ctx, "SELECT id FROM users WHERE password = @p", pgx.NamedArgs{"p": "hunter2-real"}))
	})
	assert.NotContains(t, r.Text(), "hunter2")
}

func TestMaskedValuesStillScan(t *testing.T) {
	w := work(func(ctx context.Context, db *sql.DB) []any {
		var (
			id          uuid.UUID
			pin         int
			salary, fee float64
			born        time.Time
			key, notes  []byte
		)
		require.NoError(t, db.QueryRowContext(ctx, `SELECT md5('t')::uuid AS token, 4000 + 711 AS pin, 81234 + 0.5 AS salary, 0.5::float8 * 139 AS fee,
			date '1815-01-01' + 343 AS born, decode(md5('k'), 'hex') AS private_key, jsonb_build_object('password', md5('p')) AS notes`).
			Scan(&id, &pin, &salary, &fee, &born, &key, &notes))
		assert.Regexp(t, `^\{"password": ".+"\}$`, string(notes))
		return table(db.QueryContext(ctx, "SELECT $1::uuid IS NULL", id))
	})
	r := testkit.Record(t, w.on(postgres(t), nil), replay.Redact("$.response.body.rows[0].pin", "$..salary", "$..fee", "$..born"))
	assert.NotRegexp(t, `e358efa4|: 4711|81234\.5|69\.5|1815-12|jOSxaxAi|83878c91`, r.Text())
	r.Passes(w.on(stopped{t: t}, nil))
}

func TestRedactingAllArguments(t *testing.T) {
	w := work(func(ctx context.Context, db *sql.DB) []any {
		return table(db.QueryContext(ctx, "SELECT email FROM users WHERE email = ? OR ? IS NULL", "ada@example.com", "078-05-1120"))
	})
	r := testkit.Record(t, w.on(sqliteFile(t), nil), replay.Redact("$.request.args"))
	assert.NotRegexp(t, "ada@|078-05", r.Text())
	r.Passes(w.on(stopped{t: t}, nil))
}

func TestAConnectErrorKeepsTheConnectionStringOut(t *testing.T) {
	wrongPassword := postgresConfig(t)
	wrongPassword.User, wrongPassword.Password = "dsnuser", "dsnpassword"
	closed := must(net.Listen("tcp", "127.0.0.1:0"))
	require.NoError(t, closed.Close())
	refused := must(pgx.ParseConfig(fmt.Sprintf("postgres://dsnuser:dsnpassword@%s/dsnname?sslmode=disable", closed.Addr())))

	for config, check := range map[*pgx.ConnConfig]func(error){
		wrongPassword: func(err error) { assert.Regexp(t, "^28P01 ", outcome(err)) },
		refused:       func(err error) { assert.True(t, errors.Is(err, syscall.ECONNREFUSED), err) },
	} {
		run := func(s *replay.Session) {
			db := sql.OpenDB(sqlhook.Wrap(stdlib.GetConnector(*config)))
			defer db.Close()
			err := db.PingContext(s.Context())
			check(err)
			s.Observe("log", "starting: "+err.Error())
			_, err = db.QueryContext(s.Context(), "SELECT 1")
			check(err)
		}
		r := testkit.Record(t, run)
		assert.NotRegexp(t, `dsn|127\.0\.0\.1`, r.Text())
		r.Passes(run)
	}
}
