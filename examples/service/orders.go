package main

import (
	"bytes"
	"context"
	"crypto/subtle"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"net/http"
	"net/url"
	"time"

	"github.com/retake/retake/hook"
)

const schema = `CREATE TABLE IF NOT EXISTS orders (
	id TEXT PRIMARY KEY, sku TEXT, quantity INTEGER, cents INTEGER, placed TEXT)`

type order struct {
	ID       string `json:"id"`
	SKU      string `json:"sku"`
	Quantity int    `json:"quantity"`
	Cents    int    `json:"cents"`
	Placed   string `json:"placed"`
}

// A shop takes orders. Each call to its dependencies carries the request's context.
type shop struct {
	db        *sql.DB
	client    *http.Client
	warehouse string // its URL
	token     string // that clients must send
}

func (s *shop) routes() *http.ServeMux {
	mux := http.NewServeMux()
	mux.Handle("GET /quote/{sku}", s.endpoint(http.StatusOK, s.quote))
	mux.Handle("POST /orders", s.endpoint(http.StatusCreated, s.place))
	mux.Handle("GET /orders/{id}", s.endpoint(http.StatusOK, s.find))
	mux.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	return mux
}

var errBadOrder = errors.New("an order needs a sku and a quantity")

func (s *shop) endpoint(status int, f func(*http.Request) (order, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+s.token)) != 1 {
			http.Error(w, "wrong token", http.StatusUnauthorized)
			return
		}
		switch o, err := f(r); {
		case errors.Is(err, errBadOrder):
			http.Error(w, err.Error(), http.StatusBadRequest)
		case errors.Is(err, sql.ErrNoRows):
			http.Error(w, "no such order", http.StatusNotFound)
		case err != nil:
			log.Print(err)
			http.Error(w, "try again later", http.StatusInternalServerError)
		default:
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(status)
			_ = json.NewEncoder(w).Encode(o)
		}
	}
}

func (s *shop) quote(r *http.Request) (order, error) {
	unit, err := s.price(r.Context(), r.PathValue("sku"))
	return order{SKU: r.PathValue("sku"), Quantity: 1, Cents: unit}, err
}

func (s *shop) place(r *http.Request) (order, error) {
	ctx := r.Context()
	var o order
	if json.NewDecoder(r.Body).Decode(&o) != nil || o.SKU == "" || o.Quantity < 1 {
		return o, errBadOrder
	}
	unit, err := s.price(ctx, o.SKU)
	if err != nil {
		return o, err
	}
	o.ID = fmt.Sprintf("%012x", rand.New(hook.RandFrom(ctx, "order")).Uint64N(1<<48))
	o.Cents, o.Placed = unit*o.Quantity, hook.ClockFrom(ctx).Now().UTC().Format(time.RFC3339)
	if err := s.reserve(ctx, o); err != nil {
		return o, err
	}
	_, err = s.db.ExecContext(ctx, "INSERT INTO orders VALUES (?, ?, ?, ?, ?)", o.ID, o.SKU, o.Quantity, o.Cents, o.Placed)
	return o, err
}

func (s *shop) find(r *http.Request) (order, error) {
	o := order{ID: r.PathValue("id")}
	row := s.db.QueryRowContext(r.Context(), "SELECT sku, quantity, cents, placed FROM orders WHERE id = ?", o.ID)
	err := row.Scan(&o.SKU, &o.Quantity, &o.Cents, &o.Placed)
	return o, err
}

func (s *shop) price(ctx context.Context, sku string) (int, error) {
	var answer struct{ Cents int }
	err := s.call(ctx, http.MethodGet, "/prices/"+url.PathEscape(sku), nil, &answer)
	return answer.Cents, err
}

func (s *shop) reserve(ctx context.Context, o order) error {
	body, err := json.Marshal(o)
	if err != nil {
		return err
	}
	return s.call(ctx, http.MethodPost, "/reservations", body, &struct{}{})
}

func (s *shop) call(ctx context.Context, method, path string, body []byte, answer any) error {
	req, err := http.NewRequestWithContext(ctx, method, s.warehouse+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	resp, err := s.client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("the warehouse answered %s %s with %s", method, path, resp.Status)
	}
	return json.NewDecoder(resp.Body).Decode(answer)
}
