package sqlhook_test

import (
	"cmp"
	"database/sql"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/retake/retake/hook/sqlhook"
	"github.com/retake/retake/internal/testkit"
	"github.com/retake/retake/replay"
)

// The names are part of a recording: a change to one breaks existing files.
func TestArgumentsAreNamedByTheirColumns(t *testing.T) {
	member := regexp.MustCompile(`(?:"(\w+)": )?"arg"`)
	for query, want := range map[string]string{
		"SELECT ? FROM t WHERE t.a = ? AND lower(b) NOT LIKE ? LIMIT ?":                   "- a b -",
		"UPDATE t SET a = crypt($2, $3), `b`=$1::text WHERE c IN ($4, $5)":                "b a a c c",
		"INSERT INTO s.t (a, \"b\") VALUES (?, f(?, ?)), (?, ?) RETURNING ?":              "a b b a b -",
		"INSERT INTO t (a, b) VALUES (1, ?) ON CONFLICT (a) DO UPDATE SET c = ?":          "b c",
		"INSERT INTO t (a, b) SELECT ?, ? FROM u WHERE c BETWEEN ? AND ? AND ? = u.d":     "a b c c d",
		"SELECT 'it''s ?' /* a = ? */ FROM t -- b = ?\nWHERE c <> ? AND d IS NULL OR e=?": "c e",
		"INSERT INTO t VALUES (?, ?)":                                                     "- -",
		"SELECT \" ' ) ) , = ?":                                                           "-",
	} {
		r := testkit.Record(t, func(s *replay.Session) {
			db := sql.OpenDB(sqlhook.Wrap(&oldDriver{}))
			defer db.Close()
			var args []any
			for range strings.FieldsSeq(want) {
				args = append(args, "arg")
			}
			_, _ = db.QueryContext(s.Context(), query, args...) // only the request matters
		})
		var got []string
		for _, match := range member.FindAllStringSubmatch(r.Text(), -1) {
			got = append(got, cmp.Or(match[1], "-"))
		}
		assert.Equal(t, want, strings.Join(got, " "), query)
	}
}
