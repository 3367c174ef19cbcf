// Service is an order service that records its traffic. It depends on a
// warehouse, over HTTP, and on a database. docs/services.md walks through it.
package main

import (
	"context"
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"

	"modernc.org/sqlite"

	"github.com/retake/retake/hook/sqlhook"
	"github.com/retake/retake/record"
	"github.com/retake/retake/transport"
)

func main() {
	address := flag.String("listen", "localhost:8080", "the `address` to serve on")
	warehouse := flag.String("warehouse", "http://localhost:8081", "the warehouse's `URL`")
	database := flag.String("db", "orders.db", "the database `file`")
	cases := flag.String("cases", "testdata/cases", "the `folder` of cases")
	token := flag.String("token", "local-token", "the `token` that clients must send")
	flag.Parse()
	s, err := newShop(*database, *warehouse, *token)
	if err == nil {
		err = errors.Join(serve(s, *address, *cases), s.db.Close())
	}
	if err != nil {
		log.Fatal(err)
	}
}

// newShop wraps the dependencies once, for production, recording and replay alike.
func newShop(database, warehouse, token string) (*shop, error) {
	connector, err := sqlite.NewConnector(database)
	if err != nil {
		return nil, err
	}
	db := sql.OpenDB(sqlhook.Wrap(connector))
	db.SetMaxOpenConns(1) // SQLite has one writer
	client := &http.Client{Transport: transport.Wrap(nil)}
	return &shop{db: db, client: client, warehouse: warehouse, token: token}, nil
}

func serve(s *shop, address, cases string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if os.Getenv("RETAKE_MODE") != "replay" { // a replay has no database
		if _, err := s.db.ExecContext(ctx, schema); err != nil {
			return err
		}
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	handler, err := record.NewHandler(cases, s.routes(), record.OnLoss(func(l record.Loss) { log.Print(l) }))
	if err != nil {
		return err
	}
	fmt.Printf("http://%s\n", listener.Addr())
	server, failed := &http.Server{Handler: handler}, make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err = <-failed:
	case <-ctx.Done():
		err = server.Shutdown(context.Background())
	}
	return errors.Join(err, handler.Close())
}
