// Command server stands in for the parts of GitHub's API that the example uses.
package main

import (
	"fmt"
	"log"
	"net/http"
)

func main() {
	answer := func(pattern string, status int, body string) {
		http.HandleFunc(pattern, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			if status == http.StatusTooManyRequests {
				w.Header().Set("X-RateLimit-Remaining", "0")
			}
			w.WriteHeader(status)
			fmt.Fprint(w, body)
		})
	}
	answer("GET /repos/acme/shop/environments/{name...}", http.StatusOK, `{"id":1,"name":"prod/eu"}`)
	answer("POST /repos/acme/shop/issues", http.StatusCreated, `{"number":17}`)
	answer("GET /installation/repositories", http.StatusOK, `{"total_count":1,"repositories":[{"name":"shop"}]}`)
	answer("GET /repos/acme/shop", http.StatusOK, `{"name":"shop","custom_properties":{"teams":["web","payments"]}}`)
	answer("GET /user", http.StatusTooManyRequests, `{"message":"API rate limit exceeded"}`)
	log.Fatal(http.ListenAndServe("localhost:8081", nil))
}
