// Package grpchook records and replays the calls of a gRPC client.
//
//	conn, err := grpc.NewClient(target, credentials,
//		grpc.WithChainUnaryInterceptor(grpchook.UnaryClientInterceptor()),
//		grpc.WithChainStreamInterceptor(grpchook.StreamClientInterceptor()))
//
// Put each last in its chain, because a replay runs no interceptor that follows it.
// Outside a session they pass every call on. docs/grpc.md has the details.
package grpchook

import (
	"context"
	"fmt"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"

	"github.com/retake/retake/adapter"
)

var protocol = adapter.Protocol{Name: "grpc", MarshalError: marshalStatus, UnmarshalError: unmarshalStatus, Faults: faults}

// UnaryClientInterceptor returns the interceptor for calls with one request and one response.
func UnaryClientInterceptor() grpc.UnaryClientInterceptor {
	return func(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
		if !adapter.Active(ctx) {
			return invoke(ctx, method, req, reply, cc, opts...)
		}
		return unary(ctx, method, req, reply, opts, func(ctx context.Context, opts []grpc.CallOption) error {
			return invoke(ctx, method, req, reply, cc, opts...)
		})
	}
}

func unary(ctx context.Context, method string, req, reply any, opts []grpc.CallOption, invoke func(context.Context, []grpc.CallOption) error) error {
	body, lost := marshal(req)
	if lost == nil && reply != nil && protoOf(reply) == nil {
		lost = notProto(reply)
	}
	if lost != nil && req != nil {
		if err := protocol.Unsupported(ctx, method, fmt.Sprintf("the gRPC call %s (%v)", method, lost)); err != nil {
			return finish(opts, nil, nil, refusal(ctx, err))
		}
		return invoke(ctx, opts)
	}
	call, err := start(ctx, method, body)
	if err != nil {
		return finish(opts, nil, nil, err)
	}
	invoked := false
	answer, err := call.Do(func() (answer adapter.Message, err error) {
		var header, trailer metadata.MD
		invoked = true
		err = invoke(call.Context(), append(opts[:len(opts):len(opts)], grpc.Header(&header), grpc.Trailer(&trailer)))
		if err == nil {
			if answer.Body, lost = marshal(reply); lost != nil && reply != nil {
				_ = call.Fail(lost) // nil for a live call
			}
		}
		answer.Header, answer.Trailer = storeMetadata(header), storeMetadata(trailer)
		return answer, err
	})
	if invoked {
		return err
	}
	if err == nil && reply != nil {
		err = unmarshalAnswer(call, answer.Body, reply)
	}
	err = asStatus(ctx, err)
	return finish(opts, restoreMetadata(answer.Header, nil), restoreMetadata(answer.Trailer, err), err)
}

func start(ctx context.Context, method string, body []byte) (*adapter.Call, error) {
	md, _ := metadata.FromOutgoingContext(ctx)
	call, err := protocol.Start(ctx, adapter.Request{Name: method, Header: storeMetadata(md), Body: body})
	if err != nil {
		return nil, refusal(ctx, err)
	}
	return call, nil
}

func unmarshalAnswer(call *adapter.Call, body []byte, into any) error {
	if err := unmarshal(body, into); err != nil {
		return call.Fail(err)
	}
	return nil
}

// finish does for the options of a replayed call what gRPC does when a call ends
// with err. It returns err.
func finish(opts []grpc.CallOption, header, trailer metadata.MD, err error) error {
	fill(opts, header, trailer)
	notify(opts, err)
	return err
}

// fill sets the caller's variables that options point to.
func fill(opts []grpc.CallOption, header, trailer metadata.MD) {
	for _, opt := range opts {
		switch opt := opt.(type) {
		case grpc.HeaderCallOption:
			*opt.HeaderAddr = copyOf(header)
		case grpc.TrailerCallOption:
			*opt.TrailerAddr = trailer.Copy()
		case grpc.PeerCallOption:
			*opt.PeerAddr = *replayedPeer()
		}
	}
}

func notify(opts []grpc.CallOption, err error) {
	for _, opt := range opts {
		if opt, ok := opt.(grpc.OnFinishCallOption); ok {
			opt.OnFinish(err)
		}
	}
}

// replayedPeer stands for the server, whose address is not recorded.
func replayedPeer() *peer.Peer { return &peer.Peer{Addr: replayAddr{}, LocalAddr: replayAddr{}} }

type replayAddr struct{}

func (replayAddr) Network() string { return "tcp" }
func (replayAddr) String() string  { return "0.0.0.0:0" }
