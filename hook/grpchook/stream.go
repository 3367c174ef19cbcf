package grpchook

import (
	"context"
	"io"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"

	"github.com/retake/retake/adapter"
)

// StreamClientInterceptor returns the interceptor for all three kinds of stream.
func StreamClientInterceptor() grpc.StreamClientInterceptor {
	return func(ctx context.Context, desc *grpc.StreamDesc, cc *grpc.ClientConn, method string, streamer grpc.Streamer, opts ...grpc.CallOption) (grpc.ClientStream, error) {
		if !adapter.Active(ctx) {
			return streamer(ctx, desc, cc, method, opts...)
		}
		s := &stream{ctx: ctx, desc: desc, cc: cc, method: method, opts: opts, opened: make(chan struct{})}
		s.connect = func() (grpc.ClientStream, error) { return streamer(ctx, desc, cc, method, opts...) }
		s.life, s.end = context.WithCancel(peer.NewContext(ctx, replayedPeer()))
		if desc.ClientStreams {
			if err := s.open(nil); err != nil {
				return nil, err
			}
		}
		return s, nil
	}
}

// A stream is a grpc.ClientStream in a session. Its turns are an empty response
// when it has opened, its header, its messages and its end.
//
// One whose client sends a single message opens only with that message. It is then
// the request, and tells the stream from others of the same method.
type stream struct {
	ctx     context.Context
	desc    *grpc.StreamDesc
	cc      *grpc.ClientConn
	method  string
	opts    []grpc.CallOption
	connect func() (grpc.ClientStream, error)
	life    context.Context // ends with the stream
	end     context.CancelFunc

	opened  chan struct{} // closed once the next three are set
	call    *adapter.Call
	real    grpc.ClientStream // nil on replay
	openErr error

	sentLast bool // the sender owns it

	headerOnce sync.Once
	early      *adapter.Message // came in place of the header; the receiver owns it after headerOnce

	mu              sync.Mutex
	header, trailer metadata.MD
	finished        bool
	outcome         error // what every further RecvMsg of a replay returns, once it is known
}

func (s *stream) isOpen() bool {
	select {
	case <-s.opened:
		return true
	default:
		return false
	}
}

func (s *stream) open(request []byte) error {
	defer close(s.opened)
	if s.call, s.openErr = start(s.ctx, s.method, request); s.openErr != nil {
		return s.finish(s.openErr)
	}
	connected := false
	_, s.openErr = s.call.Recv(func() (_ adapter.Message, err error) {
		connected = true
		s.real, err = s.connect()
		return adapter.Message{}, err
	})
	switch {
	case s.openErr != nil && connected:
		s.end()
	case s.openErr != nil:
		s.openErr = s.finish(asStatus(s.ctx, s.openErr))
	case connected:
		s.end()
		s.call.OnEnd(func() { _ = s.call.Close(nil) }) // so that reading further on replay fails
	default:
		go s.watch()
	}
	return s.openErr
}

// awaitOpen is for a receiver that comes before the single message has been sent.
func (s *stream) awaitOpen() error {
	if !s.isOpen() {
		select {
		case <-s.opened:
		case <-s.ctx.Done():
			return asStatus(s.ctx, s.ctx.Err())
		}
	}
	return s.openErr
}

// watch ends a replayed stream when its context ends or its connection is closed.
func (s *stream) watch() {
	for s.cc != nil {
		state := s.cc.GetState()
		if state == connectivity.Shutdown {
			_ = s.call.Close(nil) // closing cannot have failed
			_ = s.finish(errClosing)
			return
		}
		if !s.cc.WaitForStateChange(s.life, state) {
			break
		}
	}
	<-s.life.Done()
	_ = s.finish(asStatus(s.ctx, s.life.Err()))
}

// finish ends a replayed stream with err, unless it has ended. It returns err.
func (s *stream) finish(err error) error {
	s.mu.Lock()
	first := !s.finished
	if first { // under the lock, because a receiver that comes second reads those variables next
		s.finished = true
		fill(s.opts, s.header, s.trailer)
	}
	s.mu.Unlock()
	if first && err == io.EOF {
		notify(s.opts, nil)
	} else if first {
		notify(s.opts, err)
	}
	s.end()
	return err
}

func (s *stream) Context() context.Context {
	if s.isOpen() && s.real != nil {
		return s.real.Context()
	}
	return s.life
}

func (s *stream) SendMsg(m any) error {
	body, lost := marshal(m)
	isRequest := !s.isOpen()
	if isRequest {
		_ = s.open(body) // it is in openErr
	}
	if s.openErr != nil {
		return s.openErr
	}
	if lost != nil {
		if err := s.call.Fail(lost); err != nil {
			return asStatus(s.ctx, err)
		}
	}
	var err error
	if isRequest {
		s.sentLast = true
	} else {
		err = s.call.Send(adapter.Message{Body: body})
	}
	switch {
	case s.real != nil:
		if err = s.real.SendMsg(m); err != nil {
			s.call.SendFailed(err)
		}
	case err != nil && err != io.EOF:
		err = s.finish(asStatus(s.ctx, err))
	}
	return err
}

func (s *stream) CloseSend() error {
	if !s.isOpen() {
		_ = s.open(nil) // RecvMsg returns the error
	}
	if s.openErr != nil {
		return nil
	}
	if !s.sentLast {
		s.sentLast = true
		s.call.CloseSend()
	}
	if s.real != nil {
		return s.real.CloseSend()
	}
	return nil
}

func (s *stream) Header() (metadata.MD, error) {
	if s.awaitOpen() != nil {
		return nil, nil // as in gRPC, RecvMsg returns the error
	}
	s.headerOnce.Do(s.receiveHeader)
	if s.real != nil {
		return s.real.Header()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return copyOf(s.header), nil
}

func (s *stream) receiveHeader() {
	m, err := s.receive(func() (adapter.Message, error) {
		header, _ := s.real.Header() // it is nil if the stream has ended, and RecvMsg says why
		return adapter.Message{Header: storeMetadata(header)}, nil
	})
	if err == nil && len(m.Body) > 0 {
		s.early = &m
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.header = restoreMetadata(m.Header, nil)
}

func (s *stream) Trailer() metadata.MD {
	if s.isOpen() && s.real != nil {
		return s.real.Trailer()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.trailer.Copy()
}

func (s *stream) RecvMsg(into any) error {
	if err := s.awaitOpen(); err != nil {
		return err
	}
	s.headerOnce.Do(s.receiveHeader)
	m, err := s.receive(func() (m adapter.Message, err error) {
		if err := s.real.RecvMsg(into); err != nil {
			return s.last(err)
		}
		if m.Body, err = marshal(into); err != nil {
			_ = s.call.Fail(err) // nil for a live call
		}
		return m, nil
	})
	if err != nil {
		return err
	}
	if s.real == nil {
		if err := unmarshalAnswer(s.call, m.Body, into); err != nil {
			return s.finish(asStatus(s.ctx, err))
		}
	}
	if s.desc.ServerStreams {
		return nil
	}
	// gRPC has read the end along with the only message.
	if _, err := s.receive(func() (adapter.Message, error) { return s.last(io.EOF) }); err != io.EOF {
		return err
	}
	return nil
}

// last returns the turn with which a live stream has ended.
func (s *stream) last(err error) (adapter.Message, error) {
	if s.cc != nil && s.cc.GetState() == connectivity.Shutdown && err != io.EOF {
		_ = s.call.Close(nil) // a replay waits for the program to close the connection
	}
	return adapter.Message{Trailer: storeMetadata(s.real.Trailer())}, err
}

// receive returns the next turn, or the end as gRPC delivers it.
func (s *stream) receive(live func() (adapter.Message, error)) (adapter.Message, error) {
	if s.real != nil {
		return s.call.Recv(live)
	}
	if m := s.early; m != nil {
		s.early = nil
		return *m, nil
	}
	s.mu.Lock()
	outcome := s.outcome
	s.mu.Unlock()
	if outcome != nil {
		return adapter.Message{}, outcome
	}
	m, err := s.call.Recv(nil)
	if err == nil {
		return m, nil
	}
	if err != io.EOF {
		err = asStatus(s.ctx, err)
	}
	s.mu.Lock()
	s.outcome, s.trailer = err, restoreMetadata(m.Trailer, err)
	s.mu.Unlock()
	return adapter.Message{}, s.finish(err)
}
