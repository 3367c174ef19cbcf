// Package websocket turns WebSocket frames (RFC 6455) into messages and back.
// It watches a connection that others own, so it does no I/O of its own.
package websocket

import (
	"bytes"
	"compress/flate"
	"crypto/sha1"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/retake/retake/internal/httpmsg"
)

// The types of message. A Close is followed by a space and its code, if it has one.
const (
	Text   = "text"
	Binary = "binary"
	Close  = "close"
	Ping   = "ping"
	Pong   = "pong"
)

var types = [16]string{1: Text, 2: Binary, 8: Close, 9: Ping, 10: Pong}

// Bits of a frame's first two bytes.
const (
	final      = 0x80
	compressed = 0x40
	opcode     = 0x0f
	control    = 0x08
	masked     = 0x80
)

// A Message is a whole message, unmasked and uncompressed.
type Message struct {
	Type string
	Data []byte
}

// IsKeepAlive reports whether m is a ping or a pong.
func (m Message) IsKeepAlive() bool { return m.Type == Ping || m.Type == Pong }

// Frame returns m as a server sends it. It is never compressed, which is
// allowed whatever was negotiated.
func (m Message) Frame() []byte {
	name, code, hasCode := strings.Cut(m.Type, " ")
	data := m.Data
	if n, err := strconv.ParseUint(code, 10, 16); hasCode && err == nil {
		data = append(binary.BigEndian.AppendUint16(nil, uint16(n)), data...)
	}
	frame := []byte{final | byte(max(slices.Index(types[:], name), 1))}
	switch n := len(data); {
	case n < 126:
		frame = append(frame, byte(n))
	case n <= math.MaxUint16:
		frame = binary.BigEndian.AppendUint16(append(frame, 126), uint16(n))
	default:
		frame = binary.BigEndian.AppendUint64(append(frame, 127), uint64(n))
	}
	return append(frame, data...)
}

// Accept returns the Sec-WebSocket-Accept that answers a Sec-WebSocket-Key.
func Accept(key string) string {
	sum := sha1.Sum([]byte(key + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"))
	return base64.StdEncoding.EncodeToString(sum[:])
}

// A Decoder follows one direction of a connection. The zero Decoder is ready to use.
type Decoder struct {
	buffered  []byte
	first     byte // of the first frame of the message in fragments
	fragments []byte
	window    []byte // what permessage-deflate may refer back to
}

// Decode takes the next bytes, and returns the messages that they complete.
// The only error is [httpmsg.ErrBomb].
func (d *Decoder) Decode(p []byte) ([]Message, error) {
	d.buffered = append(d.buffered, p...)
	var messages []Message
	for {
		head, payload, ok := d.nextFrame()
		if !ok {
			return messages, nil
		}
		if head&control != 0 {
			messages = append(messages, controlMessage(head, payload))
			continue
		}
		if head&opcode != 0 {
			d.first = head
		}
		if d.fragments = append(d.fragments, payload...); head&final != 0 {
			data, err := d.inflate(d.fragments)
			if d.fragments = nil; err != nil {
				return messages, err
			}
			messages = append(messages, Message{types[d.first&opcode], data})
		}
	}
}

func controlMessage(head byte, payload []byte) Message {
	if types[head&opcode] == Close && len(payload) >= 2 {
		return Message{fmt.Sprint(Close, " ", binary.BigEndian.Uint16(payload)), payload[2:]}
	}
	return Message{types[head&opcode], payload}
}

func (d *Decoder) nextFrame() (head byte, payload []byte, ok bool) {
	b := d.buffered
	if len(b) < 2 {
		return 0, nil, false
	}
	size, start := uint64(b[1]&^masked), 2
	if size == 126 && len(b) >= 4 {
		size, start = uint64(binary.BigEndian.Uint16(b[2:])), 4
	} else if size == 127 && len(b) >= 10 {
		size, start = binary.BigEndian.Uint64(b[2:]), 10
	}
	if b[1]&masked != 0 {
		start += 4
	}
	if len(b) < start || uint64(len(b)-start) < size {
		return 0, nil, false
	}
	end := start + int(size)
	payload, d.buffered = b[start:end:end], b[end:]
	if b[1]&masked != 0 {
		for i := range payload {
			payload[i] ^= b[start-4+i%4]
		}
	}
	return b[0], payload, true
}

// inflate undoes permessage-deflate (RFC 7692), so that secrets can be found.
func (d *Decoder) inflate(data []byte) ([]byte, error) {
	if d.first&compressed == 0 {
		return data, nil
	}
	const (
		windowSize = 32 << 10
		maxRatio   = 1032                                        // of deflate
		tail       = "\x00\x00\xff\xff" + "\x01\x00\x00\xff\xff" // what the sender cut off, then a last block
	)
	open := func() io.Reader {
		return flate.NewReaderDict(io.MultiReader(bytes.NewReader(data), strings.NewReader(tail)), d.window)
	}
	if len(data) > httpmsg.MaxExpanded/maxRatio {
		if _, err := io.CopyN(io.Discard, open(), httpmsg.MaxExpanded+1); err == nil {
			return nil, httpmsg.ErrBomb
		}
	}
	text, _ := io.ReadAll(open()) // the client fails on a bad message itself
	d.window = append(d.window, text[max(len(text)-windowSize, 0):]...)
	d.window = d.window[max(len(d.window)-windowSize, 0):]
	return text, nil
}
