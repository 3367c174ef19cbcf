package compare_test

import (
	"fmt"
	"log"
	"time"

	"github.com/retake/retake/compare"
)

func ExampleJSON() {
	recorded := []byte(`{"id": 7, "labels": [], "total": 12.50, "createdAt": "Monday"}`)
	replayed := []byte(`{"id": "7", "total": 12.5, "createdAt": "Friday", "tax": 2}`)
	found, err := compare.JSON(recorded, replayed, compare.Ignore("$..createdAt"))
	if err != nil {
		log.Fatal(err)
	}
	for _, d := range found {
		fmt.Printf("%s %s: %#q, %#q\n", d.Kind, d.Path, d.Recorded, d.Replayed)
	}
	// Output:
	// retyped $.id: `7`, `"7"`
	// removed $.labels: `[]`, ``
	// added $.tax: ``, `2`
}

func ExampleUnordered() {
	fmt.Println(compare.JSON([]byte(`{"tags": ["a", "b"]}`), []byte(`{"tags": ["b", "a"]}`), compare.Unordered("$.tags")))
	// Output: [] <nil>
}

func ExampleKeyed() {
	recorded := []byte(`{"items": [{"sku": "tea", "price": 4}, {"sku": "jam", "price": 6}]}`)
	replayed := []byte(`{"items": [{"sku": "jam", "price": 7}, {"sku": "tea", "price": 4}]}`)
	fmt.Println(compare.JSON(recorded, replayed, compare.Keyed("sku", "$.items")))
	// Output: [{$.items[?@.sku=='jam'].price 6 7 changed}] <nil>
}

func ExampleTolerance() {
	fmt.Println(compare.JSON([]byte(`[1.00, 2.00]`), []byte(`[1.01, 2.02]`), compare.Tolerance(0.01, "$[*]")))
	// Output: [{$[1] 2.00 2.02 changed}] <nil>
}

func ExampleTimeTolerance() {
	recorded := []byte(`{"at": "2026-03-01T12:00:00Z"}`)
	replayed := []byte(`{"at": "2026-03-01T13:00:03+01:00"}`)
	fmt.Println(compare.JSON(recorded, replayed, compare.TimeTolerance(5*time.Second, "$.at")))
	// Output: [] <nil>
}

func ExampleReplace() {
	recorded := []byte(`{"next": "/v1/orders?page=2"}`)
	replayed := []byte(`{"next": "/v2/orders?page=2"}`)
	fmt.Println(compare.JSON(recorded, replayed, compare.Replace(`^/v1/`, "/v2/", "$.next")))
	// Output: [] <nil>
}

func ExampleDecode() {
	recorded := []byte(`{"message": "{\"order\": 1, \"sent\": 100}"}`)
	replayed := []byte(`{"message": "{\"order\": 2, \"sent\": 200}"}`)
	fmt.Println(compare.JSON(recorded, replayed, compare.Decode("json", "$.message"), compare.Ignore("$.message.sent")))
	// Output: [{$.message.order 1 2 changed}] <nil>
}

func ExampleSimilar() {
	recorded := []byte(`"Your order has been shipped today"`)
	replayed := []byte(`"Your order has been sent today"`)
	fmt.Println(compare.JSON(recorded, replayed, compare.Similar(0.8, "$")))
	// Output: [] <nil>
}
