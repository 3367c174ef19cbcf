// Package checkout places an order. It uses a database, a payment API, a file,
// the clock and a random id, and its test replays all of them.
package checkout

import (
	"context"
	"database/sql"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/retake/retake/hook"
)

// A Shop holds what an order depends on.
type Shop struct {
	DB           *sql.DB
	Client       *http.Client
	PaymentsURL  string
	CurrencyFile string
}

// An Order has been paid for and stored.
type Order struct {
	ID       uuid.UUID
	Cents    int
	Currency string
	PaidAt   time.Time
}

// Buy charges for one item and stores the order.
func (s Shop) Buy(ctx context.Context, sku string) (order Order, err error) {
	if order.ID, err = uuid.NewRandomFromReader(hook.RandFrom(ctx, "order-id")); err != nil {
		return order, err
	}
	currency, err := hook.Call(ctx, "read currency", nil, func() ([]byte, error) { return os.ReadFile(s.CurrencyFile) })
	if err != nil {
		return order, err
	}
	order.Currency = strings.TrimSpace(string(currency))
	if err := s.DB.QueryRowContext(ctx, "SELECT cents FROM prices WHERE sku = ?", sku).Scan(&order.Cents); err != nil {
		return order, err
	}
	if err := s.charge(ctx, order); err != nil {
		return order, err
	}
	order.PaidAt = hook.ClockFrom(ctx).Now()
	_, err = s.DB.ExecContext(ctx, "INSERT INTO orders (id, sku, paid_at) VALUES (?, ?, ?)", order.ID, sku, order.PaidAt)
	return order, err
}

// charge tries again while the payment API is busy.
func (s Shop) charge(ctx context.Context, order Order) error {
	const attempts = 3
	form := url.Values{"order": {order.ID.String()}, "cents": {strconv.Itoa(order.Cents)}, "currency": {order.Currency}}
	for attempt := 1; ; attempt++ {
		req, err := http.NewRequestWithContext(ctx, http.MethodPost, s.PaymentsURL+"/charges", strings.NewReader(form.Encode()))
		if err != nil {
			return err
		}
		req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		resp, err := s.Client.Do(req)
		if err != nil {
			return err
		}
		resp.Body.Close()
		if resp.StatusCode == http.StatusCreated {
			return nil
		}
		if resp.StatusCode != http.StatusServiceUnavailable || attempt == attempts {
			return fmt.Errorf("charging order %s: %s", order.ID, resp.Status)
		}
		hook.ClockFrom(ctx).Sleep(2 * time.Second)
	}
}
