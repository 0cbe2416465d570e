package terminal

import (
	"time"
	"unicode/utf16"
	"unicode/utf8"
	"unsafe"

	"golang.org/x/sys/windows"
)

var readConsoleInput = kernel32.NewProc("ReadConsoleInputW")

// An inputRecord is an INPUT_RECORD, with the fields that it has for a key.
type inputRecord struct {
	kind       uint16
	down       int32
	repeats    uint16
	virtualKey uint16
	_          uint16
	char       uint16
	_          uint32
}

// A keyboard turns a console's events into UTF-8.
type keyboard struct {
	unread []byte
	// highSurrogate waits for the rest of a character that takes two events.
	highSurrogate rune
}

func (k *keyboard) take(event inputRecord) {
	// A character that the layout lacks is pasted as Alt and digits, and comes when Alt is released.
	isTyped := event.down != 0 || event.virtualKey == windows.VK_MENU
	if event.kind != windows.KEY_EVENT || !isTyped || event.char == 0 {
		return
	}
	char := rune(event.char)
	if utf16.IsSurrogate(char) {
		if char < 0xdc00 {
			k.highSurrogate = char
			return
		}
		char = utf16.DecodeRune(k.highSurrogate, char)
	}
	k.highSurrogate = 0
	for range max(event.repeats, 1) {
		k.unread = utf8.AppendRune(k.unread, char)
	}
}

// key reads one byte, and one event at a time, so that what is typed ahead is left for the command.
// It reads events because ReadConsole has no deadline, and seems to reach the end when it is cancelled.
func (t *Terminal) key(wait time.Duration) (byte, error) {
	console := windows.Handle(t.in.Fd())
	deadline := time.Now().Add(wait)
	for len(t.keyboard.unread) == 0 {
		state, err := windows.WaitForSingleObject(console, uint32(max(time.Until(deadline).Milliseconds(), 0)))
		if err != nil {
			return 0, ErrDismissed // the console has gone
		}
		if state != windows.WAIT_OBJECT_0 {
			return 0, errNoKey
		}
		var event inputRecord
		var count uint32
		ok, _, _ := readConsoleInput.Call(uintptr(console), uintptr(unsafe.Pointer(&event)), 1, uintptr(unsafe.Pointer(&count)))
		if ok == 0 {
			return 0, ErrDismissed
		}
		t.keyboard.take(event)
	}
	key := t.keyboard.unread[0]
	t.keyboard.unread = t.keyboard.unread[1:]
	return key, nil
}
