package hook_test

import (
	"errors"
	"fmt"
	"io/fs"
	"log"
	"math/rand/v2"
	"os"
	"time"

	"github.com/retake/retake/hook"
	"github.com/retake/retake/replay"
)

func ExampleClockFrom() {
	s, err := replay.Open("testdata/clock.take")
	if err != nil {
		log.Fatal(err)
	}
	clock := hook.ClockFrom(s.Context())
	fmt.Println(clock.Now().Format(time.DateTime))
	clock.Sleep(time.Hour) // returns at once
	fmt.Println(clock.Now().Format(time.DateTime), s.Close())
	// Output:
	// 2026-03-01 09:00:00
	// 2026-03-01 10:00:00 <nil>
}

func ExampleRandFrom() {
	s, err := replay.Open("testdata/rand.take")
	if err != nil {
		log.Fatal(err)
	}
	dice := rand.New(hook.RandFrom(s.Context(), "dice"))
	fmt.Println(dice.IntN(6)+1, dice.IntN(6)+1, dice.IntN(6)+1, s.Close())
	// Output: 2 5 2 <nil>
}

func ExampleCall() {
	s, err := replay.Open("testdata/call.take")
	if err != nil {
		log.Fatal(err)
	}
	for _, path := range []string{"motd.txt", "missing.txt"} {
		data, err := hook.Call(s.Context(), "os.ReadFile", path, func() ([]byte, error) { return os.ReadFile(path) })
		fmt.Printf("%q %t\n", data, errors.Is(err, fs.ErrNotExist))
	}
	fmt.Println(s.Close())
	// Output:
	// "Welcome\n" false
	// "" true
	// <nil>
}
