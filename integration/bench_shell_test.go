//go:build linux

package integration

import (
	"testing"
	"time"
)

// BenchmarkAgentsShell has 1,000 secrets stored, and confines the shell if the machine can.
func BenchmarkAgentsShell(b *testing.B) {
	w := emptyDesk(b)
	w.writePeerSecrets(1000)
	for p := w.start("import", ".env", "--yes", "--no-bind"); p.running(); {
		time.Sleep(time.Second)
	}
	w.shell("mkdir -p ~/.claude && touch ~/.bashrc ~/.profile && $KG init claude codex opencode --yes").exits(0)
	shim := w.shim()
	w.spawn(w.command(shim, "-c", "echo "+madeUpValue(999))).exits(0, "[S999:REDACTED]")
	times := sideBySide(101,
		func() time.Duration { return w.wall("/bin/bash", "-c", "echo a line of output") },
		func() time.Duration { return w.wall(shim, "-c", "echo a line of output") },
	)
	target(b, "added to an agent's shell command", ms(times[1]-times[0]), 20, "ms")

	w.writeLog("logs")
	cat := w.startFilter(`exec cat < <(sh -c "$PRODUCER")`, func() {})
	ours := w.startFilter(`exec `+shim+` -c "$PRODUCER"`, func() {})
	cpu := sideBySide(9, func() time.Duration { return cat.pass(1) }, func() time.Duration { return ours.pass(1) })
	report(b, map[string]float64{"bash-ms": ms(times[0]), "ms": ms(times[1]), "cat-cpu-ms": ms(cpu[0]), "cpu-ms": ms(cpu[1])})
	target(b, "masking in an agent's shell, with 1,000 secrets", ms(cpu[1])/ms(cpu[0]), 3, "x cat")
}
