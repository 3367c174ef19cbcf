package pgxhook

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http/httptrace"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgconn/ctxwatch"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/retake/retake/adapter"
)

const customDataKey = "retake/pgxhook"

type connKey struct{}

// connOf returns the conn that ctx is dialling for, or nil.
func connOf(ctx context.Context) *conn {
	c, _ := ctx.Value(connKey{}).(*conn)
	return c
}

// connect changes config, which is one connection's own, so that pgx connects
// through a new conn.
func (t *tracer) connect(ctx context.Context, config *pgx.ConnConfig) context.Context {
	c := newConn(ctx, t, config)
	config.BuildFrontend = func(r io.Reader, w io.Writer) *pgproto3.Frontend {
		c.attach(r, w)
		return c.original.BuildFrontend(c, c)
	}
	config.BuildContextWatcherHandler = func(pg *pgconn.PgConn) ctxwatch.Handler {
		return cancelHandler{c.original.BuildContextWatcherHandler(pg), &c.cancels}
	}
	config.DialFunc = c.dial
	if adapter.Replaying(ctx) {
		c.replaying.Store(true)
		var failure error
		if !findCallers().are(inPuddle | inPing) { // a pool's is replayed by Acquire
			failure = dueConnectFailure(ctx)
		}
		useStandIn(&config.Config, c, failure)
	}
	return c.dialling(ctx)
}

// dialling returns the context with which c connects. A session notes the dials that
// are made with its context, unless that has a trace; the program's own still runs.
func (c *conn) dialling(ctx context.Context) context.Context {
	if adapter.Active(ctx) {
		ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{ConnectStart: func(_, _ string) {}})
	}
	return context.WithValue(ctx, connKey{}, c)
}

// dial is for the connection itself and, with another context, for requests to cancel.
func (c *conn) dial(ctx context.Context, network, address string) (net.Conn, error) {
	if connOf(ctx) != nil {
		return c.original.DialFunc(ctx, network, address)
	}
	ctx = c.dialling(ctx)
	switch {
	case c.standIn != nil:
		c.standIn.cancelRequest(ctx)
	case !c.replaying.Load():
		return c.original.DialFunc(ctx, network, address)
	}
	return &standIn{}, nil
}

// connected undoes what connect did to the configuration, which the program can read and copy.
func (c *conn) connected(ctx context.Context, pg *pgx.Conn, err error) {
	if err != nil {
		if c.standIn == nil && !findCallers().are(inPuddle) {
			recordConnectFailure(ctx, err)
		}
		return
	}
	if c.standIn == nil && c.diverts {
		c.divertWrites(pg.PgConn())
	}
	onNotification := c.config.OnNotification // which pgx has set
	c.config.Config = *c.original
	c.config.OnNotification, c.config.DialFunc = onNotification, c.dial

	c.mu.Lock()
	defer c.mu.Unlock()
	c.pg, c.types.custom, c.lease = pg, pg.TypeMap(), context.Background()
	pg.PgConn().CustomData()[customDataKey] = c
	if c.standIn == nil {
		c.setup.noteServer(pg.PgConn())
		c.setup.share(ctx)
	}
}

// A divertedConn sends what is written to it through a conn.
type divertedConn struct {
	net.Conn
	through *conn
	// reader is the one that pgx logged in with. After a slow write it has a read under
	// way, which would take the next reply from anyone who read the network directly.
	reader io.Reader
}

func (d divertedConn) Read(p []byte) (int, error)  { return d.reader.Read(p) }
func (d divertedConn) Write(p []byte) (int, error) { return d.through.Write(p) }

// NetConn returns the real connection.
func (d divertedConn) NetConn() net.Conn { return d.Conn }

// divertWrites is for QueryExecModeExec, in which pgx writes a batch to the network
// and not to its Frontend. Wrapping the network any earlier would hide the *tls.Conn
// from channel binding, so pg is taken apart once it has logged in, and rebuilt.
func (c *conn) divertWrites(pg *pgconn.PgConn) {
	parts, err := pg.Hijack()
	if err != nil {
		return // it is closed already
	}
	parts.Conn = divertedConn{parts.Conn, c, c.server.r}
	parts.Config.BuildFrontend = func(r io.Reader, _ io.Writer) *pgproto3.Frontend {
		c.server.r = r
		return parts.Frontend // with what it has read ahead
	}
	if rebuilt, err := pgconn.Construct(parts); err == nil {
		overwrite(pg, rebuilt)
	}
}

// overwrite copies a value whose locks have never been used.
func overwrite[T any](dst, src *T) { *dst = *src }

// recordConnectFailure keeps only the cause, around which pgx builds its error again on replay.
func recordConnectFailure(ctx context.Context, err error) {
	_, refused := errors.AsType[*pgconn.ConnectError](err)
	if !refused && ctx.Err() == nil || !adapter.Active(ctx) || findCallers().are(inPing) {
		return
	}
	name := nameConnect
	if ctx.Err() == context.Canceled {
		name, err = nameCancelled, context.Canceled
	} else if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		err = pgErr
	} else if opErr, ok := errors.AsType[*net.OpError](err); ok {
		err = opErr
	} else if dnsErr, ok := errors.AsType[*net.DNSError](err); ok {
		err = dnsErr
	} else if refused {
		err = errors.Unwrap(err)
	}
	recordFailure(ctx, adapter.Request{Name: name}, adapter.Message{}, err)
}

// dueConnectFailure returns the cause with which the recorded run failed to connect at this point, if it did.
func dueConnectFailure(ctx context.Context) error {
	_, err := dueFailure(ctx, adapter.Request{Name: nameConnect})
	return err
}

// connectError returns the error that pgx makes of a cause.
func connectError(config *pgconn.Config, cause error) error {
	if cause == context.DeadlineExceeded {
		return cause
	}
	config = config.Copy()
	useStandIn(config, nil, cause)
	config.BuildFrontend = pgproto3.NewFrontend
	_, err := pgconn.ConnectConfig(context.Background(), config)
	return err
}

// A failedContext makes Acquire return an error, even if the pool has an idle connection.
type failedContext struct {
	context.Context
	err error
}

func (f *failedContext) Err() error { return f.err }

func (f *failedContext) Done() <-chan struct{} {
	done := make(chan struct{})
	close(done)
	return done
}

func beforeAcquire(ctx context.Context, pool *pgxpool.Pool) context.Context {
	if !adapter.Replaying(ctx) || findCallers().are(inPing) {
		return ctx
	}
	if cause := dueConnectFailure(ctx); cause != nil {
		return &failedContext{ctx, connectError(&pool.Config().ConnConfig.Config, cause)}
	}
	return ctx
}
