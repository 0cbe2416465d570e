package terminal

import (
	"os"

	"golang.org/x/sys/windows"
	"golang.org/x/term"
)

var (
	kernel32         = windows.NewLazySystemDLL("kernel32.dll")
	getConsoleWindow = kernel32.NewProc("GetConsoleWindow")
)

// A Terminal is the console.
type Terminal struct {
	in, out  *os.File
	keyboard keyboard
}

// Open returns the controlling terminal, or ErrNone.
func Open() (*Terminal, error) {
	if isHiddenConsole() {
		return nil, ErrNone
	}
	return openConsole()
}

func openConsole() (*Terminal, error) {
	in, err := os.OpenFile("CONIN$", os.O_RDWR, 0)
	if err != nil {
		return nil, ErrNone
	}
	out, err := os.OpenFile("CONOUT$", os.O_RDWR, 0)
	if err != nil {
		_ = in.Close()
		return nil, ErrNone
	}
	var mode uint32
	if windows.GetConsoleMode(windows.Handle(out.Fd()), &mode) == nil {
		_ = windows.SetConsoleMode(windows.Handle(out.Fd()), mode|windows.ENABLE_VIRTUAL_TERMINAL_PROCESSING)
	}
	return &Terminal{in: in, out: out}, nil
}

// isHiddenConsole reports whether the console is the hidden one that an agent gives its commands.
func isHiddenConsole() bool {
	for _, f := range []*os.File{os.Stdin, os.Stdout, os.Stderr} {
		if term.IsTerminal(int(f.Fd())) {
			return false
		}
	}
	window, _, _ := getConsoleWindow.Call()
	return window == 0
}

// Mute does nothing: a console shows what is typed only while it is being read.
func (*Terminal) Mute() (restore func()) { return func() {} }
