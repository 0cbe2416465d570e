//go:build linux && interop

package windows

import (
	"strings"
	"testing"
	"time"

	"keygrant/internal/approval"
)

func TestALostCredentialManagerIsRecovered(t *testing.T) {
	w := desk(t)
	// Wine keeps a clipboard only while some program has a window.
	w.spawn(w.command("notepad"))
	w.until("the editor", func() bool { return len(w.windows("Notepad")) > 0 })
	p := w.start("backup", "--recovery-key")
	w.allow()
	shown := w.prompt()
	time.Sleep(approval.TypingTime)
	// Three clicks select the key's line.
	shown.focus().click(shown.width/3, 32, "--repeat", "3", "--delay", "50", "1")
	time.Sleep(2 * approval.PauseTime)
	shown.keys("ctrl+c")
	shown.allow()
	p.exits(0, "covers every secret")
	large := strings.Repeat("made-up ", 1000)
	w.set("LARGE", large)

	w.spawn(w.command("reg", "delete", `HKCU\Software\Wine\Credential Manager`, "/f")).exits(0)
	w.start("doctor").exits(1, "items are gone from the keychain", "type your recovery key")
	p = w.start("restore")
	asked := w.prompt().fill("")
	asked.keys("ctrl+v")
	time.Sleep(approval.TypingTime)
	asked.allow()
	p.exits(0, "recovered 2 secrets")
	w.start("doctor").exits(0, "it answers, and holds 2 secrets") // it decrypts each value
}
