//go:build unix

package run

import (
	"bytes"
	"os"
	"testing"
)

// BenchmarkHints shows what reading for signs adds to each full pipe of output.
func BenchmarkHints(b *testing.B) {
	null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	if err != nil {
		b.Fatal(err)
	}
	defer null.Close()
	h, output := &hintWriter{File: null}, bytes.Repeat([]byte("Compiled module 1234 in 56 ms.\r\n"), 2048)
	b.SetBytes(int64(len(output)))
	for b.Loop() {
		_, _ = h.Write(output)
	}
}
