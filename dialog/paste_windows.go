package dialog

import (
	"sync"
	"unsafe"

	"golang.org/x/sys/windows"
)

// watchPastes lets the form refuse what is pasted into an entry.
func watchPastes(entry handle) {
	const windowProcedure = ^uintptr(3) // GWLP_WNDPROC
	call("SetWindowLongPtrW", uintptr(entry), windowProcedure, entryProcedure())
}

var entryProcedure = sync.OnceValue(func() uintptr {
	return windows.NewCallback(func(entry, kind, wParam, lParam uintptr) uintptr {
		if uint32(kind) == wmPaste {
			w, open := formWindows.Load(handle(call("GetParent", entry)))
			if open && !w.(*formWindow).form.admitsPaste(clipboardText()) {
				return 0
			}
		}
		const classProcedure = ^uintptr(23) // GCLP_WNDPROC
		return call("CallWindowProcW", call("GetClassLongPtrW", entry, classProcedure), entry, kind, wParam, lParam)
	})
})

func clipboardText() string {
	if call("OpenClipboard", 0) == 0 {
		return ""
	}
	defer call("CloseClipboard")
	const unicodeText = 13
	memory := call("GetClipboardData", unicodeText)
	start, _, _ := kernel32.NewProc("GlobalLock").Call(memory)
	if start == 0 {
		return ""
	}
	defer func() { _, _, _ = kernel32.NewProc("GlobalUnlock").Call(memory) }()
	size, _, _ := kernel32.NewProc("GlobalSize").Call(memory)
	text := make([]uint16, size/2+1)
	_, _, _ = kernel32.NewProc("lstrcpynW").Call(uintptr(unsafe.Pointer(&text[0])), start, size/2)
	return windows.UTF16ToString(text)
}

// keepCopiedText lets what was copied from the text box outlast it. Until then the clipboard only refers to the box.
func keepCopiedText() {
	_, _, _ = windows.NewLazySystemDLL("ole32.dll").NewProc("OleFlushClipboard").Call()
}
