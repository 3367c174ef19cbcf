package checkout

import (
	"database/sql"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"modernc.org/sqlite"

	"github.com/retake/retake/hook/sqlhook"
	"github.com/retake/retake/replay"
)

// A replay has no database, no file and no server, and does not sleep. To
// record again: RETAKE_MODE=record go test
func TestBuy(t *testing.T) {
	dir := t.TempDir()
	connector, err := sqlite.NewConnector(filepath.Join(dir, "shop.db"))
	require.NoError(t, err)

	replay.Run(t, func(t *testing.T, s *replay.Session) {
		shop := Shop{
			DB:           sql.OpenDB(sqlhook.Wrap(connector)),
			Client:       s.Client(),
			PaymentsURL:  "http://127.0.0.1",
			CurrencyFile: filepath.Join(dir, "currency"),
		}
		defer shop.DB.Close()
		if s.Recording() {
			seed(t, sql.OpenDB(connector))
			require.NoError(t, os.WriteFile(shop.CurrencyFile, []byte("NOK\n"), 0o666))
			shop.PaymentsURL = startPayments(t)
		}

		order, err := shop.Buy(s.Context(), "kettle")
		require.NoError(t, err)
		s.Observe("order", order)
	})
}

func seed(t *testing.T, db *sql.DB) {
	defer db.Close()
	_, err := db.Exec(`CREATE TABLE prices (sku TEXT, cents INTEGER);
		CREATE TABLE orders (id TEXT, sku TEXT, paid_at DATETIME);
		INSERT INTO prices VALUES ('kettle', 49900)`)
	require.NoError(t, err)
}

// startPayments returns the URL of an API that is busy at first.
func startPayments(t *testing.T) string {
	var asked atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if asked.Swap(true) {
			w.WriteHeader(http.StatusCreated)
		} else {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}
