package weather_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	weather "github.com/retake/retake/examples/quickstart"
	"github.com/retake/retake/replay"
)

// The recording was made against the server in ./server. To make it again,
// start that and run: WEATHER_KEY=any-long-key RETAKE_MODE=record go test
func TestForecast(t *testing.T) {
	replay.Run(t, func(t *testing.T, s *replay.Session) {
		c := weather.New(s.Client(), s.Secret("WEATHER_KEY"))
		got, err := c.Forecast(s.Context(), "Oslo")
		require.NoError(t, err)
		s.Observe("forecast", got)
	})
}
