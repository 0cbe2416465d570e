//go:build linux

package integration

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

const logSize = 256 << 20

// secretNames returns S0 to S(n-1).
func secretNames(n int) (names []string) {
	for i := range n {
		names = append(names, fmt.Sprint("S", i))
	}
	return names
}

func (w *world) setMany(n int) {
	for i, name := range secretNames(n) {
		w.set(name, madeUpValue(i), "--unbind")
	}
}

// writeLog writes 256 MiB of one kind of output, with S0 on one line in 10,000.
func (w *world) writeLog(kind string) {
	f, err := os.Create(w.path("log"))
	must(w.t, err)
	out, random := bufio.NewWriter(f), rand.New(rand.NewPCG(1, 2))
	var values []string
	for i := range 100 {
		values = append(values, madeUpValue(i))
	}
	level := map[string]string{"logs": "INFO", "colour": "\x1b[32mINFO\x1b[0m"}[kind]
	for line, size, n := 0, 0, 0; size < logSize; line, size = line+1, size+n {
		switch {
		case line%10_000 == 0:
			n, _ = fmt.Fprintln(out, "token", values[0])
		case kind == "near-misses":
			n, _ = fmt.Fprintln(out, values[random.IntN(100)][random.IntN(25):][:15])
		default:
			n, _ = fmt.Fprintf(out, "2026-12-31T12:00:%02d %s GET /v1/items/%d request=%016x status=200\n", random.IntN(60), level, random.IntN(1e6), random.Uint64())
		}
	}
	must(w.t, out.Flush())
	must(w.t, f.Close())
}

// cpuOf returns the CPU time of a process's threads so far.
func (w *world) cpuOf(pid int) (total time.Duration) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
	for _, thread := range threads {
		first, _, _ := strings.Cut(w.read(thread), " ")
		ns, _ := strconv.ParseInt(first, 10, 64)
		total += time.Duration(ns)
	}
	return total
}

func (w *world) peakMiB(pid int) float64 {
	kib, _ := strconv.ParseFloat(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindStringSubmatch(w.read(fmt.Sprintf("/proc/%d/status", pid)))[1], 64)
	return kib / 1024
}

// producer prints the log as many times as it is told, then waits, so that whatever
// carries its output can be measured before it exits.
const producer = `echo ready; while read -r n; do for _ in $(seq "$n"); do cat log; done; printf '\n%s\n' END; done`

// A filter is a running process that stands between producer and the benchmark.
type filter struct {
	w     *world
	pid   int
	start io.Writer
	out   *bufio.Reader
}

// startFilter runs a script that execs the filter. It calls approve before it waits for output.
func (w *world) startFilter(script string, approve func()) *filter {
	cmd := w.with("KG="+binary, "PRODUCER="+producer).command("bash", "-c", script)
	start, err := cmd.StdinPipe()
	must(w.t, err)
	out, err := cmd.StdoutPipe()
	must(w.t, err)
	f := &filter{w: w, pid: w.spawn(cmd).cmd.Process.Pid, start: start, out: bufio.NewReaderSize(out, 128<<10)}
	approve()
	_, err = f.out.ReadString('\n')
	must(w.t, err)
	return f
}

// pass returns the filter's CPU time for some copies of the log.
func (f *filter) pass(copies int) time.Duration {
	before := f.w.cpuOf(f.pid)
	_, _ = fmt.Fprintln(f.start, copies)
	for buf, last := make([]byte, 128<<10), ""; !strings.HasSuffix(last, "\nEND\n"); {
		n, err := f.out.Read(buf)
		must(f.w.t, err)
		last = last[max(0, len(last)-5):] + string(buf[max(0, n-5):n])
	}
	return f.w.cpuOf(f.pid) - before
}

func median(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}

func ms(d time.Duration) float64 { return d.Seconds() * 1000 }

// BenchmarkMasking compares keygrant's CPU time with that of cat in its place.
func BenchmarkMasking(b *testing.B) {
	w := emptyDesk(b)
	w.setMany(100)
	cat := w.startFilter(`exec cat < <(sh -c "$PRODUCER")`, func() {})
	for _, c := range []struct {
		kind    string
		secrets []int
	}{{"logs", []int{1, 10, 100}}, {"colour", []int{100}}, {"near-misses", []int{100}}} {
		w.writeLog(c.kind)
		for _, n := range c.secrets {
			b.Run(fmt.Sprint(c.kind, "/", n), func(b *testing.B) {
				f := w.startFilter(`exec $KG exec `+strings.Join(secretNames(n), ",")+` -- sh -c "$PRODUCER"`, func() { w.dialog().allow() })
				var ours, theirs []time.Duration
				for pass := range 10 {
					ours = append(ours, f.pass(1))
					theirs = append(theirs, cat.pass(1))
					if pass == 0 {
						b.ReportMetric(w.peakMiB(f.pid), "MiB")
					}
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(ms(median(ours)), "cpu-ms")
				b.ReportMetric(ms(median(ours))/ms(median(theirs)), "x-cat")
				b.ReportMetric(w.peakMiB(f.pid), "MiB-at-2.5GiB")
				if c.kind == "logs" && n == 100 {
					target(b, "masking 100 secrets", ms(median(ours))/ms(median(theirs)), 1.5, "x cat")
				}
			})
		}
	}
}

func BenchmarkLargeFiles(b *testing.B) {
	b.ReportMetric(emptyDesk(b).peakWithFiles(10), "MiB")
	b.ReportMetric(0, "ns/op")
}

// BenchmarkMaskingPeers is BenchmarkMasking for the other tools, with ordinary logs.
func BenchmarkMaskingPeers(b *testing.B) {
	need(b, "dotenvx", "varlock")
	w := quietPeers(bare(b))
	w.writeLog("logs")
	cat := w.startFilter(`exec cat < <(sh -c "$PRODUCER")`, func() {})
	for _, n := range []int{1, 10, 100} {
		w.writePeerSecrets(n)
		for _, peer := range []string{"dotenvx run --quiet --redact", "varlock run"} {
			b.Run(fmt.Sprint(strings.Fields(peer)[0], "/", n), func(b *testing.B) {
				f := w.startFilter(`exec `+peer+` -- sh -c "$PRODUCER"`, func() {})
				theirs := f.pass(1)
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(ms(theirs), "cpu-ms")
				b.ReportMetric(ms(theirs)/ms(median([]time.Duration{cat.pass(1), cat.pass(1), cat.pass(1)})), "x-cat")
				b.ReportMetric(w.peakMiB(f.pid), "MiB")
			})
		}
	}
}
