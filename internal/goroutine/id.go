package goroutine

import (
	"bytes"
	"runtime"
	"slices"
	"strconv"
	"unsafe"
)

// An ID names a goroutine. None is used twice.
type ID uint64

// Current returns the caller's ID.
func Current() ID {
	if idWord < 0 {
		return fromTraceback()
	}
	return wordOf(descriptor(), idWord)
}

// fromTraceback takes microseconds for each frame, and a lock that the whole process shares.
func fromTraceback() ID {
	var head [32]byte // "goroutine 12 [running]:"
	return idAfter(head[:runtime.Stack(head[:], false)], "goroutine ")
}

// searchedWords is fewer than the runtime's descriptor of a goroutine has.
const searchedWords = 32

// idWord says where the descriptor holds the ID, or is negative if that is not known.
var idWord = findIDWord()

// findIDWord takes the one word that agrees with the traceback in each of several goroutines.
func findIDWord() int {
	if descriptor() == nil {
		return -1
	}
	words := make([]int, searchedWords)
	for i := range words {
		words[i] = i
	}
	for range 4 {
		done := make(chan struct{})
		go func() {
			defer close(done)
			id, g := fromTraceback(), descriptor()
			words = slices.DeleteFunc(words, func(i int) bool { return wordOf(g, i) != id })
		}()
		<-done
	}
	if len(words) != 1 {
		return -1
	}
	return words[0]
}

// idAfter returns the number that follows prefix in text, or 0.
func idAfter(text []byte, prefix string) ID {
	_, rest, _ := bytes.Cut(text, []byte(prefix))
	digits := rest[:len(rest)-len(bytes.TrimLeft(rest, "0123456789"))]
	id, _ := strconv.ParseUint(string(digits), 10, 64)
	return ID(id)
}

func wordOf(g unsafe.Pointer, i int) ID {
	return *(*ID)(wordAt(g, i))
}

func wordAt(g unsafe.Pointer, i int) unsafe.Pointer {
	return unsafe.Add(g, uintptr(i)*unsafe.Sizeof(ID(0)))
}
