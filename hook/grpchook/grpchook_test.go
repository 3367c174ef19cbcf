package grpchook_test

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/retake/retake/internal/testkit"
	"github.com/retake/retake/replay"
)

// withMetadata has h send a header and a trailer.
func withMetadata(h handler) handler {
	return func(s grpc.ServerStream) error {
		s.SetTrailer(metadata.Pairs("cost", "3", "trace-bin", "\xff\x00"))
		if err := s.SetHeader(metadata.Pairs("shard", "b", "shard", "a", "empty", "", "id-bin", "\x00\x01")); err != nil {
			return err
		}
		return h(s)
	}
}

func refuse(grpc.ServerStream) error {
	s, _ := status.New(codes.ResourceExhausted, "slow\ndown ☺").WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(time.Second)})
	p := s.Proto()
	p.Details = append(p.Details, &anypb.Any{TypeUrl: "example.com/not.Linked", Value: []byte("\x0a\x02hi")})
	return status.ErrorProto(p)
}

func hang(t *testing.T) handler {
	return func(grpc.ServerStream) error {
		<-t.Context().Done()
		return nil
	}
}

func unaryCall(ctx context.Context, cc *grpc.ClientConn) []any {
	var header, trailer metadata.MD
	var finished []any
	reply := text("stale")
	err := cc.Invoke(ctx, method, text("hello"), reply, grpc.Header(&header), grpc.Trailer(&trailer), grpc.OnFinish(func(err error) { finished = append(finished, all(err)) }))
	if err != nil {
		reply = nil
	}
	return all(reply, err, header, trailer.Copy(), finished)
}

// streamCall sends some messages, and then receives all that there are.
func streamCall(desc *grpc.StreamDesc, texts ...string) program {
	return func(ctx context.Context, cc *grpc.ClientConn) (seen []any) {
		var header, trailer metadata.MD
		s, err := cc.NewStream(ctx, desc, method, grpc.Header(&header), grpc.Trailer(&trailer))
		if err != nil {
			return all(err)
		}
		for _, sent := range texts {
			_ = s.SendMsg(text(sent)) // whether that ends in io.EOF is a race
		}
		seen = all(s.CloseSend())
		for ended := false; !ended; {
			got := receive(s)
			_, ended = got.(error)
			seen = append(seen, got)
		}
		own, err := s.Header()
		return all(append(seen, own, err, s.Trailer(), header, trailer.Copy(), s.Context().Err())...)
	}
}

func TestEveryKindOfCall(t *testing.T) {
	join := handler(func(s grpc.ServerStream) error {
		var joined string
		for m := text(""); s.RecvMsg(m) == nil; {
			joined += m.Value
		}
		return s.SendMsg(text(joined))
	})
	servers := map[string]handler{
		"echo": withMetadata(echo), "join": withMetadata(join), "refuse": withMetadata(refuse), "only trailers": refuse,
		"no answer": func(grpc.ServerStream) error { return nil },
		"fail late": func(s grpc.ServerStream) error {
			_ = echo(s)
			return status.Error(codes.Code(99), "")
		},
	}
	calls := map[string]program{
		"unary": unaryCall, "server stream": streamCall(serverStream, "a"), "client stream": streamCall(clientStream, "a"), "both": streamCall(bidi, "a", "", "c"),
	}
	for server, h := range servers {
		for call, p := range calls {
			t.Run(server+"/"+call, func(t *testing.T) { threeWays(t, h, p) })
		}
	}
}

func TestAStatusIsReadable(t *testing.T) {
	r, _ := threeWays(t, refuse, unaryCall)
	assert.Regexp(t, `(?s)"ResourceExhausted".*google.rpc.RetryInfo.*"retryDelay": ?"1s".*not.Linked.*"hi"`, r.Text())
	r.Edit(func(s string) string { return strings.Replace(s, `"ResourceExhausted"`, `"Aborted"`, 1) })
	r.Passes(func(s *replay.Session) {
		assert.Equal(t, codes.Aborted, status.Code(dial(t, "none", false).Invoke(s.Context(), method, text("hello"), text(""))))
	})
}

func TestDeadlinesAndCancellation(t *testing.T) {
	for name, call := range map[string]program{"unary": unaryCall, "stream": streamCall(bidi, "a")} {
		code := func(ctx context.Context, cc *grpc.ClientConn) []any {
			return all(strings.Contains(fmt.Sprint(call(ctx, cc)), "code = "+status.FromContextError(awaitEnd(ctx)).Code().String()))
		}
		for ending, p := range map[string]program{
			"deadline": func(ctx context.Context, cc *grpc.ClientConn) []any {
				ctx, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
				defer cancel()
				return code(ctx, cc)
			},
			"cancelled": func(ctx context.Context, cc *grpc.ClientConn) []any {
				ctx, cancel := context.WithCancelCause(ctx)
				time.AfterFunc(100*time.Millisecond, func() { cancel(io.ErrNoProgress) })
				return code(ctx, cc)
			},
			"cancelled before": func(ctx context.Context, cc *grpc.ClientConn) []any {
				ctx, cancel := context.WithCancel(ctx)
				cancel()
				return code(ctx, cc)
			},
		} {
			t.Run(name+"/"+ending, func(t *testing.T) {
				_, seen := threeWays(t, hang(t), p)
				assert.Equal(t, all(true), seen)
			})
		}
	}
}

func awaitEnd(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func TestAStreamThatNeverEnds(t *testing.T) {
	twoAndSilence := handler(func(s grpc.ServerStream) error {
		_, _ = s.SendMsg(text("one")), s.SendMsg(text("two"))
		return hang(t)(s)
	})
	watch := func(n int, then func(grpc.ClientStream, *grpc.ClientConn, context.CancelFunc) any) program {
		return func(ctx context.Context, cc *grpc.ClientConn) (seen []any) {
			ctx, cancel := context.WithCancel(ctx)
			t.Cleanup(cancel)
			s, err := cc.NewStream(ctx, serverStream, method)
			require.NoError(t, err)
			seen = all(s.SendMsg(text("topic")), s.CloseSend())
			for range n {
				seen = append(seen, receive(s))
			}
			return all(append(seen, then(s, cc, cancel))...)
		}
	}
	leave := func(grpc.ClientStream, *grpc.ClientConn, context.CancelFunc) any { return nil }
	t.Run("abandoned", func(t *testing.T) {
		r, _ := threeWays(t, twoAndSilence, watch(1, leave))
		assert.Contains(t, r.Fails(watch(2, leave).in(t, "none", nil)), method)
	})
	t.Run("cancelled", func(t *testing.T) {
		threeWays(t, twoAndSilence, watch(2, func(s grpc.ClientStream, _ *grpc.ClientConn, cancel context.CancelFunc) any {
			time.AfterFunc(20*time.Millisecond, cancel)
			return receive(s)
		}))
	})
	t.Run("connection closed", func(t *testing.T) {
		threeWays(t, twoAndSilence, watch(2, func(s grpc.ClientStream, cc *grpc.ClientConn, _ context.CancelFunc) any {
			time.AfterFunc(20*time.Millisecond, func() { cc.Close() })
			return status.Code(receive(s).(error))
		}))
	})
	t.Run("still read when the session ends", func(t *testing.T) {
		var readers sync.WaitGroup
		threeWays(t, twoAndSilence, watch(2, func(s grpc.ClientStream, _ *grpc.ClientConn, _ context.CancelFunc) any {
			readers.Go(func() { receive(s) })
			time.Sleep(20 * time.Millisecond)
			return nil
		}))
	})
}

func TestOneGoroutineSendsWhileAnotherReceives(t *testing.T) {
	threeWays(t, echo, func(ctx context.Context, cc *grpc.ClientConn) (seen []any) {
		s, err := cc.NewStream(ctx, bidi, method)
		require.NoError(t, err)
		var sender sync.WaitGroup
		defer sender.Wait()
		sender.Go(func() {
			for i := range 100 {
				assert.NoError(t, s.SendMsg(text(fmt.Sprint(i))))
			}
			assert.NoError(t, s.CloseSend())
		})
		for range 101 {
			seen = append(seen, receive(s))
		}
		return seen
	})
}

func TestTheClientsOwnFailures(t *testing.T) {
	threeWays(t, echo, unaryCall, grpc.WithDefaultCallOptions(grpc.MaxCallSendMsgSize(1)))
	threeWays(t, echo, streamCall(bidi, "long"), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(1)))
	threeWays(t, echo, func(ctx context.Context, cc *grpc.ClientConn) []any {
		s, err := cc.NewStream(ctx, bidi, method, grpc.MaxCallSendMsgSize(1))
		require.NoError(t, err)
		return all(s.SendMsg(text("long")), receive(s))
	})
	threeWays(t, echo, func(ctx context.Context, cc *grpc.ClientConn) []any {
		cc.Close()
		return append(unaryCall(ctx, cc), streamCall(bidi)(ctx, cc))
	})
}

func TestRetriesAreOneCall(t *testing.T) {
	var attempts atomic.Int32
	flaky := handler(func(s grpc.ServerStream) error {
		if attempts.Add(1)%2 == 1 {
			return status.Error(codes.Unavailable, "again")
		}
		return echo(s)
	})
	retry := grpc.WithDefaultServiceConfig(`{"methodConfig": [{"name": [{}], "retryPolicy":
		{"maxAttempts": 2, "initialBackoff": "0.001s", "maxBackoff": "0.001s", "backoffMultiplier": 1, "retryableStatusCodes": ["UNAVAILABLE"]}}]}`)
	for _, p := range []program{unaryCall, streamCall(serverStream, "a")} {
		r, _ := threeWays(t, flaky, p, retry)
		assert.NotContains(t, r.Text(), "again")
	}
}

func TestAChangeFails(t *testing.T) {
	with := func(p program, pairs ...string) program {
		return func(ctx context.Context, cc *grpc.ClientConn) []any {
			return p(metadata.AppendToOutgoingContext(ctx, pairs...), cc)
		}
	}
	for want, pair := range map[string][2]program{
		`$.request.args: recorded "a", replayed "b"`: {streamCall(serverStream, "a"), streamCall(serverStream, "b")},
		`$.sent[1]: recorded`:                        {streamCall(bidi, "a", "b"), streamCall(bidi, "a", "c")},
		`recorded but never sent`:                    {streamCall(bidi, "a", "b"), streamCall(bidi, "a")},
		`more was sent`:                              {streamCall(bidi, "a", "b"), streamCall(bidi, "a", "b", "c")},
		`recorded "red", replayed "blue"`:            {with(unaryCall, "tenant", "red"), with(unaryCall, "tenant", "blue")},
		`Shard-Bin`:                                  {with(unaryCall, "shard-bin", "\x01"), with(unaryCall, "shard-bin", "\x02")},
		`Authorization`:                              {with(unaryCall, "authorization", "Bearer 0123456789abcdef"), unaryCall},
	} {
		t.Run(want, func(t *testing.T) {
			r, _ := threeWays(t, echo, pair[0])
			assert.Contains(t, r.Fails(pair[1].in(t, "none", nil)), want)
		})
	}
	t.Run("but not of a trace", func(t *testing.T) {
		r, _ := threeWays(t, echo, with(unaryCall, "traceparent", "00-1", "grpc-trace-bin", "\x01"))
		r.Passes(with(unaryCall, "traceparent", "00-2", "grpc-trace-bin", "\x02").in(t, "none", nil))
	})
}

func TestCredentialsInMetadataAreMasked(t *testing.T) {
	issue := handler(func(s grpc.ServerStream) error {
		s.SetTrailer(metadata.Pairs("session-token-bin", "SECRET-issued-3\xff"))
		return echo(s)
	})
	login := func(key string) program {
		return func(ctx context.Context, cc *grpc.ClientConn) []any {
			var trailer metadata.MD
			ctx = metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+key+"-1", "x-api-key", key+"-2", "x-api-key-bin", key+"-4")
			err := cc.Invoke(ctx, method, text(""), text(""), grpc.Trailer(&trailer))
			return all(err, cc.Invoke(metadata.NewOutgoingContext(ctx, metadata.MD{"session-token-bin": trailer["session-token-bin"]}), method, text(""), text("")))
		}
	}
	r := testkit.Record(t, login("SECRET-brought").in(t, issue.listen(t), nil))
	assert.NotRegexp(t, "SECRET|U0VDUkVU", r.Text())
	r.Passes(login("a-dummy-credential").in(t, "none", nil))
}

// A rawCodec sends bytes as they are.
type rawCodec struct{}

func (rawCodec) Name() string                  { return "proto" }
func (rawCodec) Marshal(v any) ([]byte, error) { return *v.(*[]byte), nil }

func (rawCodec) Unmarshal(data []byte, v any) error {
	*v.(*[]byte) = append([]byte{}, data...)
	return nil
}

func TestAMessageThatIsNoProtocolBufferIsRefusedByName(t *testing.T) {
	for name, p := range map[string]program{
		"unary": func(ctx context.Context, cc *grpc.ClientConn) []any {
			return all(cc.Invoke(ctx, method, new([]byte), new([]byte), grpc.ForceCodec(rawCodec{})))
		},
		"stream": func(ctx context.Context, cc *grpc.ClientConn) []any {
			s, err := cc.NewStream(ctx, serverStream, method, grpc.ForceCodec(rawCodec{}))
			require.NoError(t, err)
			if err := s.SendMsg(new([]byte)); err != nil {
				return all(err)
			}
			return all(s.RecvMsg(new([]byte)))
		},
	} {
		t.Run(name, func(t *testing.T) {
			var seen []any
			r := testkit.New(t)
			assert.Contains(t, r.Run("record", p.in(t, handler(echo).listen(t), &seen)).Output, "*[]uint8 is no protocol buffer")
			assert.Equal(t, all(nil), seen)
		})
	}
}

func TestAStreamFillsItsOptionsBeforeItsLastReceiveReturns(t *testing.T) {
	p := func(ctx context.Context, cc *grpc.ClientConn) []any {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		headers, opts := make([]metadata.MD, 20_000), []grpc.CallOption{} // so that filling them takes a while
		for i := range headers {
			headers[i] = metadata.Pairs("not", "filled")
			opts = append(opts, grpc.Header(&headers[i]))
		}
		s, err := cc.NewStream(ctx, bidi, method, opts...)
		require.NoError(t, err)
		cancel()
		time.Sleep(200 * time.Microsecond)
		return all(status.Code(receive(s).(error)), len(headers[len(headers)-1]["not"]))
	}
	threeWays(t, hang(t), p)
}
