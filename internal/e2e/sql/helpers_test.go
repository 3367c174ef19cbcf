// Package sql_test runs sqlhook against real drivers.
package sql_test

import (
	"context"
	"crypto/rand"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"modernc.org/sqlite"

	"github.com/retake/retake/hook/sqlhook"
	"github.com/retake/retake/internal/testkit"
	"github.com/retake/retake/replay"
)

// A database makes a connector to a new, seeded database.
type database func(t *testing.T) driver.Connector

const schema = `CREATE TABLE users (id INTEGER PRIMARY KEY, email TEXT NOT NULL UNIQUE, password TEXT);
	INSERT INTO users VALUES (1, 'ada@example.com', 'seeded-Passw0rd'), (2, 'bob@example.com', NULL), (3, 'cy@example.com', NULL)`

func seeded(t *testing.T, c driver.Connector, statements string) driver.Connector {
	conn, err := c.Connect(t.Context())
	require.NoError(t, err)
	defer conn.Close()
	_, err = conn.(driver.ExecerContext).ExecContext(t.Context(), statements, nil)
	require.NoError(t, err)
	return c
}

func postgresConfig(t *testing.T) *pgx.ConnConfig {
	dsn := os.Getenv("RETAKE_TEST_POSTGRES")
	if dsn == "" {
		t.Skip("RETAKE_TEST_POSTGRES does not name a server; start_postgres in .ci/postgres.sh starts one")
	}
	config, err := pgx.ParseConfig(dsn)
	require.NoError(t, err)
	return config
}

func postgres(t *testing.T) driver.Connector {
	config, name := postgresConfig(t), "test_"+strings.ToLower(rand.Text())
	config.RuntimeParams["search_path"] = name
	c := seeded(t, stdlib.GetConnector(*config), "CREATE SCHEMA "+name+";"+schema)
	t.Cleanup(func() {
		db := sql.OpenDB(c)
		defer db.Close()
		_, err := db.Exec("DROP SCHEMA " + name + " CASCADE")
		assert.NoError(t, err)
	})
	return c
}

func sqliteFile(t *testing.T) driver.Connector {
	c, err := sqlite.NewConnector(filepath.Join(t.TempDir(), "db") + "?_pragma=busy_timeout(10000)&_pragma=synchronous(0)")
	require.NoError(t, err)
	return seeded(t, c, schema)
}

func onBoth(t *testing.T, f func(*testing.T, database)) {
	t.Run("postgres", func(t *testing.T) { f(t, postgres) })
	t.Run("sqlite", func(t *testing.T) { f(t, sqliteFile) })
}

// stopped fails the test if it is asked for a connection.
type stopped struct {
	driver.Connector
	t *testing.T
}

func (c stopped) Connect(context.Context) (driver.Conn, error) {
	c.t.Error("a database was opened")
	return nil, errors.New("stopped")
}

// A work is a program, which returns what it saw.
type work func(ctx context.Context, db *sql.DB) []any

func (w work) on(c driver.Connector, saw *[]any) func(*replay.Session) {
	return func(s *replay.Session) {
		db := sql.OpenDB(sqlhook.Wrap(c))
		defer db.Close()
		if got := w(s.Context(), db); saw != nil {
			*saw = got
		}
	}
}

// sameEveryWay requires w to see the same with no hook, with no session, while
// recording and on replay.
func sameEveryWay(t *testing.T, open database, w work) (*testkit.Recording, []any) {
	t.Helper()
	plain := func(c driver.Connector) []any {
		db := sql.OpenDB(c)
		defer db.Close()
		return w(t.Context(), db)
	}
	want := plain(open(t))
	assert.Equal(t, want, plain(sqlhook.Wrap(open(t))), "outside a session")
	var got []any
	r := testkit.Record(t, w.on(open(t), &got))
	assert.Equal(t, want, got, "while recording")
	r.Passes(w.on(stopped{t: t}, &got))
	assert.Equal(t, want, got, "on replay")
	return r, want
}

// outcome returns what a program can tell of an error without its driver.
func outcome(err error) string {
	if err == nil {
		return "ok"
	}
	var coded interface{ SQLState() string }
	if errors.As(err, &coded) {
		return coded.SQLState() + " " + err.Error()
	}
	return err.Error()
}

func executed(result sql.Result, err error) string {
	if err != nil {
		return outcome(err)
	}
	return fmt.Sprint(fmt.Sprint(result.RowsAffected()), " ", fmt.Sprint(result.LastInsertId()))
}

// table returns every column type, value and error of a query.
func table(rows *sql.Rows, err error) (saw []any) {
	if err != nil {
		return []any{outcome(err)}
	}
	defer rows.Close()
	for more := true; more; more = rows.NextResultSet() {
		types, _ := rows.ColumnTypes()
		for _, c := range types {
			saw = append(saw, fmt.Sprintln(c.Name(), c.DatabaseTypeName(), c.ScanType(),
				fmt.Sprint(c.Length()), fmt.Sprint(c.Nullable()), fmt.Sprint(c.DecimalSize())))
		}
		for rows.Next() {
			values, into := make([]any, len(types)), make([]any, len(types))
			for i := range values {
				into[i] = &values[i]
			}
			saw = append(saw, outcome(rows.Scan(into...)), fmt.Sprintf("%#v", values))
		}
	}
	return append(saw, outcome(rows.Err()))
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
