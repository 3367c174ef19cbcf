// Package weather is a small API client, to show a first test with retake.
package weather

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
)

// A Client calls the forecast API at BaseURL.
type Client struct {
	BaseURL string
	http    *http.Client
	key     string
}

// New returns a client for the API on its usual port.
func New(client *http.Client, key string) *Client {
	return &Client{BaseURL: "http://localhost:8080", http: client, key: key}
}

// A Forecast is tomorrow's weather.
type Forecast struct {
	City    string  `json:"city"`
	Celsius float64 `json:"celsius"`
	Sky     string  `json:"sky"`
}

// Forecast returns the forecast for a city.
func (c *Client) Forecast(ctx context.Context, city string) (forecast Forecast, err error) {
	query := url.Values{"city": {city}, "units": {"metric"}, "api_key": {c.key}}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, c.BaseURL+"/v1/forecast?"+query.Encode(), nil)
	if err != nil {
		return forecast, err
	}
	resp, err := c.http.Do(req)
	if err != nil {
		return forecast, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return forecast, fmt.Errorf("forecast for %s: %s", city, resp.Status)
	}
	err = json.NewDecoder(resp.Body).Decode(&forecast)
	return forecast, err
}
