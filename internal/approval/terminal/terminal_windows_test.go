package terminal

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"
	"unicode/utf16"
	"unsafe"

	"golang.org/x/sys/windows"
	"golang.org/x/term"
)

// The test starts itself again with a hidden console, so as to leave that of the person who runs it alone.
func TestAConsoleWaitsForKeys(t *testing.T) {
	const inside = "KEYGRANT_TEST_OWN_CONSOLE"
	if os.Getenv(inside) == "" {
		self := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=60s")
		self.Env = append(os.Environ(), inside+"=1")
		self.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NO_WINDOW}
		if out, err := self.CombinedOutput(); err != nil {
			t.Fatalf("%s%v", out, err)
		}
		return
	}
	if Exists() {
		t.Error("a console that nobody sees passed for a terminal")
	}
	console, err := openConsole()
	if err != nil {
		t.Fatal(err)
	}
	defer console.Close()
	// Until the console is raw, Ctrl-C is a signal.
	if _, err := term.MakeRaw(int(console.in.Fd())); err != nil {
		t.Fatal(err)
	}
	if _, err := console.key(time.Millisecond); !errors.Is(err, errNoKey) {
		t.Fatalf("with no key: %v", err)
	}
	press(t, console, "\x1b[200~é🔑\rtwo\x1b[201~\r")
	if got, err := console.ReadValue(t.Context(), ""); got != "é🔑\ntwo" || err != nil {
		t.Errorf("a paste gave %q, %v", got, err)
	}
	press(t, console, "half\x03")
	if got, err := console.ReadHidden(t.Context(), ""); !errors.Is(err, ErrDismissed) {
		t.Errorf("Ctrl-C gave %q, %v", got, err)
	}
}

func press(t *testing.T, console *Terminal, keys string) {
	t.Helper()
	for _, char := range utf16.Encode([]rune(keys)) {
		event := inputRecord{kind: windows.KEY_EVENT, down: 1, repeats: 1, char: char}
		var count uint32
		ok, _, err := kernel32.NewProc("WriteConsoleInputW").Call(console.in.Fd(), uintptr(unsafe.Pointer(&event)), 1, uintptr(unsafe.Pointer(&count)))
		if ok == 0 {
			t.Fatal(err)
		}
	}
}
