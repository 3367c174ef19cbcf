package transport_test

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"

	"github.com/retake/retake/replay"
	"github.com/retake/retake/transport"
)

func ExampleWrap() {
	// One client for the life of the program. In production it only passes requests on.
	client := &http.Client{Transport: transport.Wrap(nil)}

	s, err := replay.Open("testdata/example.take")
	if err != nil {
		log.Fatal(err)
	}
	get := func(url string) (string, error) {
		// The context says which session answers.
		req, err := http.NewRequestWithContext(s.Context(), http.MethodGet, url, nil)
		if err != nil {
			return "", err
		}
		resp, err := client.Do(req)
		if err != nil {
			return "", err
		}
		defer resp.Body.Close()
		body, err := io.ReadAll(resp.Body)
		return string(body), err
	}

	fmt.Println(get("http://localhost:8080/sky/oslo"))
	_, err = get("http://localhost:8080/sky/bergen")
	fmt.Println("not recorded:", errors.Is(err, transport.ErrNotRecorded))
	fmt.Println("diverged:", s.Close() != nil)
	// Output:
	// snow <nil>
	// not recorded: true
	// diverged: true
}
