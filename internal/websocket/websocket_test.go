package websocket_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retake/retake/internal/websocket"
)

func TestMessagesSurviveAnyCutting(t *testing.T) {
	want := []websocket.Message{{Type: websocket.Ping, Data: []byte("p")}, {Type: "close 4001", Data: []byte("why")}}
	for _, size := range []int{1, 125, 126, 65535, 65536} { // where the length changes its spelling
		want = append(want, websocket.Message{Type: websocket.Binary, Data: []byte(strings.Repeat("x", size))})
	}
	var wire []byte
	for _, m := range want {
		wire = append(wire, m.Frame()...)
	}
	for _, size := range []int{1, 3, 4096, len(wire)} {
		var decoder websocket.Decoder
		var got []websocket.Message
		for piece := range slices.Chunk(wire, size) {
			messages, err := decoder.Decode(piece)
			require.NoError(t, err)
			got = append(got, messages...)
		}
		assert.Equal(t, want, got)
	}
}

func TestPingBetweenFragments(t *testing.T) {
	got, err := new(websocket.Decoder).Decode([]byte("\x01\x02sn" + "\x89\x01p" + "\x80\x02ow"))
	require.NoError(t, err)
	assert.Equal(t, []websocket.Message{{Type: websocket.Ping, Data: []byte("p")}, {Type: websocket.Text, Data: []byte("snow")}}, got)
}
