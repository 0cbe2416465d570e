//go:build linux

package integration

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"syscall"
	"testing"
	"time"

	"filippo.io/age"
)

// quietPeers keeps the other tools from calling home.
func quietPeers(w *world) *world {
	return w.with("DO_NOT_TRACK=1", "VARLOCK_TELEMETRY_DISABLED=1", "SOPS_DISABLE_VERSION_CHECK=1")
}

func (w *world) writePeerSecrets(n int) {
	text := ""
	for i, name := range secretNames(n) {
		text += name + "=" + madeUpValue(i) + "\n"
	}
	w.write(".env", text)
	w.write(".env.schema", "# @defaultSensitive=true\n# ---\n"+strings.Join(secretNames(n), "=\n")+"=\n")
}

// wall runs a program, and returns how long it took.
func (w *world) wall(args ...string) time.Duration {
	cmd := w.command(args[0], args[1:]...)
	began := time.Now()
	must(w.t, cmd.Run())
	return time.Since(began)
}

// sops returns the yardstick: a function that times `sops exec-env FILE true` with one secret.
func (w *world) sops() func() time.Duration {
	need(w.t, "sops")
	identity, err := age.GenerateX25519Identity()
	must(w.t, err)
	peer := quietPeers(w).in("peer").with("SOPS_AGE_KEY=" + identity.String())
	peer.writePeerSecrets(1)
	peer.shell("sops encrypt --age " + identity.Recipient().String() + " .env > sealed.env").exits(0)
	return func() time.Duration { return peer.wall("sops", "exec-env", "sealed.env", "true") }
}

// sideBySide returns the median of each measurement. They take turns, so that all meet the same noise.
func sideBySide(rounds int, measures ...func() time.Duration) (medians []time.Duration) {
	times := make([][]time.Duration, len(measures))
	for range rounds {
		for i, measure := range measures {
			times[i] = append(times[i], measure())
		}
	}
	for i := range times {
		medians = append(medians, median(times[i]))
	}
	return medians
}

func report(b *testing.B, figures map[string]float64) {
	b.Helper()
	b.ReportMetric(0, "ns/op")
	for unit, figure := range figures {
		b.ReportMetric(figure, unit)
	}
}

// target prints a figure beside the most that it should be. A busy machine misses targets, so that fails nothing.
func target(b *testing.B, what string, figure, most float64, unit string) {
	verdict := "met"
	if figure > most {
		verdict = "MISSED"
	}
	b.Logf("%s: %.3g %s (target: at most %v, %s)", what, figure, unit, most, verdict)
}

// A line is a server that is spoken to with as little in between as can be.
type line struct {
	*process
	in  io.WriteCloser
	out *bufio.Reader
}

func (w *world) line(args ...string) *line {
	cmd := w.command(args[0], args[1:]...)
	in, err := cmd.StdinPipe()
	must(w.t, err)
	out, err := cmd.StdoutPipe()
	must(w.t, err)
	return &line{process: w.spawn(cmd), in: in, out: bufio.NewReader(out)}
}

func (l *line) say(request string) {
	_, err := io.WriteString(l.in, request+"\n")
	must(l.w.t, err)
}

func (l *line) hear(want string) {
	reply, err := l.out.ReadString('\n')
	must(l.w.t, err)
	has(l.w.t, reply, want)
}

func (l *line) roundTrip(request, want string) func() time.Duration {
	return func() time.Duration {
		began := time.Now()
		l.say(request)
		l.hear(want)
		return time.Since(began)
	}
}

const initializeLine = `{"jsonrpc":"2.0","id":1,"method":"initialize",` +
	`"params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"b","version":"1"}}}`

func BenchmarkStart(b *testing.B) {
	w := bare(b)
	peak := 0.0
	times := sideBySide(101, w.sops(), func() time.Duration {
		began := time.Now()
		l := w.line(binary, "mcp")
		l.say(initializeLine)
		l.hear("run_with_secrets")
		took := time.Since(began)
		peak = max(peak, w.peakMiB(l.cmd.Process.Pid))
		l.signal(syscall.SIGTERM)
		l.wait()
		return took
	})
	report(b, map[string]float64{"sops-ms": ms(times[0]), "ms": ms(times[1]), "MiB": peak})
	target(b, "start-up", ms(times[1])/ms(times[0]), 0.45, "x sops")
}

func BenchmarkPeersRunTrue(b *testing.B) {
	need(b, "dotenvx", "varlock")
	w := quietPeers(bare(b))
	w.writePeerSecrets(1)
	times := sideBySide(11, w.sops(),
		func() time.Duration { return w.wall("dotenvx", "run", "--quiet", "--redact", "--", "true") },
		func() time.Duration { return w.wall("varlock", "run", "--", "true") })
	report(b, map[string]float64{"sops-ms": ms(times[0]), "dotenvx-ms": ms(times[1]), "varlock-ms": ms(times[2])})
}

// grantedCall takes one real approval, and returns a function that times the same call again.
func (w *world) grantedCall(secrets int, unconfined bool) func() time.Duration {
	l := w.line(binary, "mcp")
	request := callLine(1, "run_with_secrets", `{"command":"true","unconfined":`+fmt.Sprint(unconfined)+`,"secrets":["`+strings.Join(secretNames(secrets), `","`)+`"]}`)
	l.say(request)
	w.dialog().allow()
	l.hear("exit status 0")
	return l.roundTrip(request, "exit status 0")
}

func BenchmarkGrantedCall(b *testing.B) {
	w := emptyDesk(b)
	w.setMany(20)
	bound := emptyDesk(b)
	bound.set("S0", madeUpValue(0), "--host", "api.example")
	times := sideBySide(101, w.sops(), w.grantedCall(1, true), w.grantedCall(20, true), w.grantedCall(1, false), bound.grantedCall(1, false))
	report(b, map[string]float64{"sops-ms": ms(times[0]), "ms-1": ms(times[1]), "ms-20": ms(times[2]), "ms-confined": ms(times[3]), "ms-bound": ms(times[4])})
	target(b, "a granted call with 1 secret", ms(times[1])/ms(times[0]), 0.33, "x sops")
	target(b, "a granted call with 20 secrets", ms(times[2])/ms(times[0]), 0.33, "x sops")
	target(b, "a granted, confined call", ms(times[3])/ms(times[0]), 0.35, "x sops")
	target(b, "the same with a bound key", ms(times[4])/ms(times[0]), 0.6, "x sops")
}
