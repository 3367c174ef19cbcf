package sqlhook_test

import (
	"database/sql"
	"database/sql/driver"
	"fmt"
	"log"

	"github.com/retake/retake/hook/sqlhook"
	"github.com/retake/retake/replay"
)

func ExampleWrap() {
	var connector driver.Connector // your driver's; a replay does not use it
	db := sql.OpenDB(sqlhook.Wrap(connector))
	defer db.Close()

	s, err := replay.Open("testdata/example.take")
	if err != nil {
		log.Fatal(err)
	}
	var name string
	err = db.QueryRowContext(s.Context(), "SELECT name FROM users WHERE id = $1", 7).Scan(&name)
	fmt.Println(name, err, s.Close())
	// Output: Ada <nil> <nil>
}
