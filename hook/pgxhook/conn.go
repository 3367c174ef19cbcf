package pgxhook

import (
	"bytes"
	"context"
	"io"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// A conn is what the Frontend of one connection reads and writes.
//
// Write turns messages into exchanges and begins their calls, and Read answers them
// in turn, so both happen on the goroutine that called pgx. What no session has to do
// with is passed on without being looked into.
type conn struct {
	tracer    *tracer
	config    *pgx.ConnConfig // the one that pgx reads
	original  *pgconn.Config  // as the program made it
	standIn   *standIn        // nil if pgx has a real connection
	native    io.Writer       // the real connection, if pgx has one
	diverts   bool            // what pgx writes past its Frontend is seen too
	cancels   cancels
	replaying atomic.Bool // the latest operation was part of a replay

	mu     sync.Mutex
	pg     *pgx.Conn // nil while it is connecting
	server *server   // nil until a standIn needs it
	types  types

	op    *operation      // the traced one that is running, or nil
	plain operation       // room for one that has no session
	lease context.Context // that the connection was acquired, or is being opened, with

	loggedIn bool
	// stepwise is set for good once pgx has been told anything that the server has not
	// said. From then on the server is sent each live statement by itself, unprepared.
	stepwise bool
	// owed counts the ReadyForQuery messages that are due for what was passed on, and
	// unsynced says that more was passed on after the last of those requests.
	owed     int
	unsynced bool

	queue    []*exchange
	out      messages // for pgx to read
	broken   error    // for pgx to read after out
	skipping bool     // after an error, until a Sync
	copyIn   *copyIn

	statements map[string]*statement // by the name that the server knows
	tables     map[string][]field    // that CopyFrom has described, by its SQL
	described  map[string]string     // the SQL that the program has prepared in a replay, by its name
	tx         transaction
	setup      setup
	held       messages // notifications that came between events
}

func newConn(ctx context.Context, t *tracer, config *pgx.ConnConfig) *conn {
	return &conn{
		tracer: t, config: config, original: config.Config.Copy(), lease: ctx,
		diverts: config.DefaultQueryExecMode == pgx.QueryExecModeExec, tx: transaction{status: idle},
		statements: map[string]*statement{}, tables: map[string][]field{}, described: map[string]string{},
	}
}

// attach is given the network of each attempt to connect.
func (c *conn) attach(r io.Reader, w io.Writer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.standIn == nil {
		c.server, c.native = &server{r: r, w: w}, w
		c.loggedIn, c.owed, c.queue, c.out, c.broken = false, 0, nil, nil, nil
	}
}

// lend says whose the calls are that pgx does not trace. c may be nil.
func (c *conn) lend(ctx context.Context) {
	if c != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.lease = ctx
	}
}

func (c *conn) Write(p []byte) (int, error) {
	if terminates(p) { // which pgx may do from any goroutine
		if c.standIn != nil {
			return len(p), nil
		}
		return c.native.Write(p)
	}
	c.mu.Lock()
	handled, err := c.write(p)
	c.mu.Unlock()
	switch {
	case !handled:
		return c.native.Write(p)
	case isUnsent(err):
		return 0, err
	}
	return len(p), err // with a count, pgx does not take an error for one that is safe to retry
}

// write reports false if p is simply to be passed on.
func (c *conn) write(p []byte) (handled bool, err error) {
	switch {
	case !c.loggedIn && c.standIn == nil:
		return false, nil
	case !c.loggedIn:
		c.logIn()
		return true, nil
	case c.broken != nil:
		return true, c.broken
	case c.copyIn != nil:
		return true, c.collect(p)
	}
	op := c.operation()
	if c.isIdle() && !c.stepwise && !op.watched() && !changesStatements(p) || c.isPassing() && !op.watched() {
		c.release()
		c.count(p)
		return false, nil
	}
	if c.server != nil && !c.isPassing() {
		if err := c.server.finishPassing(&c.out); err != nil {
			return true, err
		}
	}
	exchanges, ok := c.parse(op, p)
	if !ok || c.isPassing() {
		if err := c.refuse(op, "a message that was sent by hand through pgconn's Frontend"); err != nil {
			return true, err
		}
		c.count(p)
		return false, nil
	}
	return true, c.submit(op, exchanges, p)
}

func (c *conn) isPassing() bool { return c.owed > 0 || c.unsynced }
func (c *conn) isIdle() bool    { return !c.isPassing() && len(c.queue) == 0 }

// changesStatements reports whether p prepares or closes a statement. Those are
// followed outside sessions too, since a session may come to use it.
func changesStatements(p []byte) bool {
	for f, rest := cutFrame(p); f != nil; f, rest = cutFrame(rest) {
		if (f.kind() == 'D' || f.kind() == 'C') && bytes.HasPrefix(f.body(), []byte("S")) {
			return true
		}
	}
	return false
}

// count notes what the server will owe for messages that are passed on.
func (c *conn) count(p []byte) {
	for f, rest := cutFrame(p); f != nil; f, rest = cutFrame(rest) {
		switch f.kind() {
		case 'Q', 'S', 'F':
			c.owed++
			c.unsynced = false
		case 'P', 'B', 'D', 'E', 'C':
			c.unsynced = true
		}
	}
}

// refuse returns an error unless something that cannot be recorded may be passed on.
func (c *conn) refuse(op *operation, what string) error {
	if op.active {
		if err := protocol.Unsupported(op.ctx, nameRaw, what); err != nil {
			return err
		}
	}
	if c.stepwise || len(c.queue) > 0 {
		return unsupportedError(what)
	}
	return nil
}

type unsupportedError string

func (e unsupportedError) Error() string { return "pgxhook: cannot pass on " + string(e) }

func (c *conn) Read(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.out) == 0 {
		switch {
		case c.broken != nil:
			return 0, c.broken
		case c.copyIn != nil:
			c.awaitCopy()
		case len(c.queue) > 0:
			c.advance()
		case !c.loggedIn || c.isPassing():
			return c.pass(p)
		default:
			handled, err := c.listen()
			if err != nil {
				return 0, err
			} else if !handled {
				return c.pass(p)
			}
		}
	}
	n := copy(p, c.out)
	if c.out = c.out[n:]; len(c.out) == 0 {
		c.out = nil
	}
	return n, nil
}

// pass unlocks c while it waits, because pgx writes meanwhile during a COPY.
func (c *conn) pass(p []byte) (int, error) {
	c.mu.Unlock()
	n, readies, err := c.server.pass(p)
	c.mu.Lock()
	if readies > 0 {
		c.loggedIn, c.owed = true, max(c.owed-readies, 0)
		c.tx.settle(c.server.status, nil)
	}
	return n, err
}
