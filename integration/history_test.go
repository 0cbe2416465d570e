//go:build unix

package integration

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"keygrant/internal/approval"
)

func TestAnOlderBackupBringsBackOnlyWhatIsMissing(t *testing.T) {
	w := server(t)
	w.set("GONE", "gone-"+value)
	p := w.attended("", "backup", "b.age")
	p.asks().allow("backup words", "backup words")
	p.exits(0)
	w.allowed("rm", "GONE").exits(0)
	p = w.attended("newer-made-up", "set", "K")
	p.asks().allow()
	p.exits(0)
	p = w.attended("", "restore", "b.age")
	p.asks("Restore the secrets").allow("backup words")
	p.exits(0, "restored 1 secret", "kept the newer K")
	equal(t, w.valueOf("K"), "newer-made-up")
	equal(t, w.valueOf("GONE"), "gone-"+value)
}

// Each directory in testdata/homes was written by a release, and must open in every later one.
func TestSampleHomesOpen(t *testing.T) {
	samples, _ := filepath.Glob("testdata/homes/*")
	equal(t, len(samples) > 0, true)
	for _, sample := range samples {
		t.Run(filepath.Base(sample), func(t *testing.T) {
			w := bare(t)
			must(t, os.CopyFS(w.home, os.DirFS(sample)))
			w.start("list").exits(0, "a sample")
			w.terminal("exec", "K", "--no-redact", "--", "printenv", "K").approves().sees(value).exits(0)
			c := w.terminal("set", "NEW").sees("Value of NEW").enters(value).approves()
			c.sees("stored NEW").exits(0)
			lacks(t, c.screen.String(), "edited")
			w.start("audit", "verify").exits(0, "intact")
		})
	}
}

func TestTheRecoveryKeyOfASampleHomeOpensIt(t *testing.T) {
	const madeUpKey = "KGP3Z-KE9N5-DKYY7-50S0E-U9LCF-REXFH-D5HWV-SYCTT-VRLNZ-N0VL6-VFRSF-KLSKV"
	w := bare(t)
	must(t, os.CopyFS(w.home, os.DirFS("testdata/homes/v3")))
	must(t, os.RemoveAll(w.home+"/values"))
	c := w.terminal("restore").sees("Recovery key: ")
	time.Sleep(approval.TypingTime)
	c.enters(madeUpKey).sees("New passphrase: ").enters(passphrase).sees("again").enters(passphrase)
	c.sees("recovered 3 secrets").exits(0)
	c = w.terminal("exec", "ROTATED", "--no-redact", "--", "printenv", "ROTATED")
	c.sees("PRODUCTION").approves().sees("second-made-up-7x").exits(0)
}

func TestAPastedValueKeepsItsLines(t *testing.T) {
	w := server(t)
	pem := "-----BEGIN KEY-----\n" + strings.Repeat(strings.Repeat("A", 64)+"\n", 80) + "-----END KEY-----"
	w.terminal("set", "PEM").sees("Value of PEM").enters("\x1b[200~" + strings.ReplaceAll(pem, "\n", "\r") + "\x1b[201~").approves().exits(0)
	w.terminal("exec", "PEM", "--", "sh", "-c", `printf %s "$PEM" > out`).approves().exits(0)
	equal(t, w.read("out"), pem)
}
