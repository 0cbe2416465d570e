// Command keygrant-ts evaluates a TypeScript config for keygrant. It reads the source
// on standard input, and prints the default export as JSON, or else the error.
// The script has no Node, files, network or environment.
package main

import (
	"fmt"
	"io"
	"os"
	"runtime/metrics"
	"time"

	"keygrant/internal/sys/proc"
	"keygrant/internal/typescript"
)

func main() {
	if len(os.Args) != 2 {
		fail("keygrant runs this program to read a TypeScript config: keep the two in one directory\n")
	}
	proc.LimitMemory(4 * typescript.MaxMemory)
	go enforceLimits()
	source, err := io.ReadAll(os.Stdin)
	if err != nil {
		fail(err.Error())
	}
	result, err := evaluate(os.Args[1], string(source))
	if err != nil {
		fail(err.Error())
	}
	fmt.Print(result)
}

func fail(message string) {
	fmt.Printf("%.500s", message)
	os.Exit(typescript.ScriptFailed)
}

// enforceLimits exits if the script uses too much memory or time. It counts CPU time, so that a busy machine does not
// make a config fail.
func enforceLimits() {
	heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	for range time.Tick(5 * time.Millisecond) {
		metrics.Read(heap)
		if heap[0].Value.Uint64() > typescript.MaxMemory {
			os.Exit(typescript.OutOfMemory)
		}
		if cpuTime() > typescript.MaxTime {
			os.Exit(typescript.OutOfTime)
		}
	}
}
