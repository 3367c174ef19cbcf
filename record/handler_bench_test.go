package record_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/retake/retake/record"
)

// BenchmarkUnsampled gives the middleware's own time for a request that it does
// not record, which is "wrapped" less "bare", and a loopback request to set it against.
func BenchmarkUnsampled(b *testing.B) {
	b.Setenv("RETAKE_MODE", "")
	mux := muxOf(func(http.ResponseWriter, *http.Request) {}, "GET /orders/{id}", "POST /orders")
	wrap := func(opts ...record.Option) http.Handler {
		h, err := record.NewHandler(b.TempDir(), mux, opts...)
		require.NoError(b, err)
		b.Cleanup(func() { require.NoError(b, h.Close()) })
		return h
	}
	direct := func(h http.Handler) func(*testing.B) {
		return func(b *testing.B) {
			w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/orders/7", nil)
			for b.Loop() {
				h.ServeHTTP(w, r)
			}
		}
	}
	b.Run("bare", direct(mux))
	b.Run("wrapped", direct(wrap(record.Sample(0))))
	b.Run("wrapped by operation", direct(wrap(record.Sample(0), record.Sample(1, "POST /orders"))))
	b.Run("loopback", func(b *testing.B) {
		server := httptest.NewServer(mux)
		defer server.Close()
		for b.Loop() {
			resp, err := server.Client().Get(server.URL + "/orders/7")
			require.NoError(b, err)
			_, _ = io.Copy(io.Discard, resp.Body)
			resp.Body.Close()
		}
	})
}
