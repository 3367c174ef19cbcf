// Warehouse stands in for the order service's HTTP dependency.
package main

import (
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
)

func main() {
	address := flag.String("listen", "localhost:8081", "the `address` to serve on")
	flag.Parse()
	listener, err := net.Listen("tcp", *address)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("http://%s\n", listener.Addr())
	answer := func(w http.ResponseWriter, format string, args ...any) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, format, args...)
	}
	http.HandleFunc("GET /prices/{sku}", func(w http.ResponseWriter, r *http.Request) {
		answer(w, `{"cents":%d}`, 150*len(r.PathValue("sku")))
	})
	http.HandleFunc("POST /reservations", func(w http.ResponseWriter, _ *http.Request) { answer(w, `{"reserved":true}`) })
	log.Fatal(http.Serve(listener, nil))
}
