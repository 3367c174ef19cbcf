// Command server is the made-up forecast API that the example was recorded against.
package main

import (
	"encoding/json"
	"log"
	"net/http"

	weather "github.com/retake/retake/examples/quickstart"
)

func main() {
	http.HandleFunc("GET /v1/forecast", func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("api_key") == "" {
			http.Error(w, "no api_key", http.StatusUnauthorized)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		if err := json.NewEncoder(w).Encode(weather.Forecast{City: r.FormValue("city"), Celsius: -3.5, Sky: "snow"}); err != nil {
			log.Print(err)
		}
	})
	log.Fatal(http.ListenAndServe("localhost:8080", nil))
}
