package dialog

import (
	"context"
	"slices"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"

	"keygrant/internal/approval"
)

// A formWindow shows a form in standard controls, and reports to it what the person does.
type formWindow struct {
	form    *form
	monitor monitor

	frame, textBox, hint     handle
	labels, entries, buttons []handle
	textHeight               int
	// focus is the control that gets the keys when the window is active.
	focus handle

	// withdrawn reports whether the request has ended.
	withdrawn func() bool
	pressed   *press
}

// formWindows holds each open formWindow by its frame.
var formWindows sync.Map

// Windows allows a program only so many callbacks, so this is made once.
var dialogProcedure = sync.OnceValue(func() uintptr {
	return windows.NewCallback(func(frame handle, kind, wParam, _ uintptr) uintptr {
		w, open := formWindows.Load(frame)
		return flag(open && w.(*formWindow).handle(uint32(kind), wParam))
	})
})

// run shows the window until a button is pressed or ctx ends.
func (w *formWindow) run(ctx context.Context) (press, error) {
	font, free := w.monitor.newFont()
	defer free()
	// A DLGTEMPLATE with no size, controls, menu, class or title.
	template := struct {
		style, exStyle uint32
		_              [8]uint16
	}{style: frameStyle, exStyle: frameExStyle}
	w.frame = handle(call("CreateDialogIndirectParamW", 0, uintptr(unsafe.Pointer(&template)), 0, dialogProcedure(), 0))
	if w.frame == 0 {
		return press{}, approval.Unavailable("Windows could not open a window")
	}
	defer call("DestroyWindow", uintptr(w.frame))
	defer keepCopiedText()
	if err := w.addControls(font); err != nil {
		return press{}, err
	}
	place, err := w.arrange()
	if err != nil {
		return press{}, err
	}
	w.withdrawn = func() bool { return ctx.Err() != nil }
	formWindows.Store(w.frame, w)
	defer formWindows.Delete(w.frame)
	w.appear(place)

	const tick = 50 // milliseconds
	if call("SetTimer", uintptr(w.frame), 1, tick, 0) == 0 {
		return press{}, approval.Unavailable("Windows could not start the dialog's timer")
	}
	for w.pressed == nil && !w.withdrawn() {
		var m message
		if int32(call("GetMessageW", uintptr(unsafe.Pointer(&m)), 0, 0, 0)) <= 0 {
			return press{}, nil
		}
		w.dispatch(&m)
	}
	if w.withdrawn() {
		return press{}, context.Cause(ctx)
	}
	return *w.pressed, nil
}

// appear shows the window. It avoids ShowWindow, whose first call would hide it if the parent started keygrant hidden.
func (w *formWindow) appear(place rect) {
	w.focus = w.textBox
	if w.form.startsInField() {
		w.focus = w.entries[0]
	}
	w.frame.setText(title)
	call("SetWindowPos", uintptr(w.frame), hwndTopmost, uintptr(place.left), uintptr(place.top),
		uintptr(place.width()), uintptr(place.height()), swpShowWindow|swpNoActivate)
	if w.form.takesFocus {
		call("SetForegroundWindow", uintptr(w.frame)) // if Windows refuses, the hint says to click
	}
	call("UpdateWindow", uintptr(w.frame))
	w.form.shown(time.Now())
}

// dispatch replaces IsDialogMessage, so that no letter or arrow key can select or press a button.
func (w *formWindow) dispatch(m *message) {
	isKey := m.kind == wmKeyDown || m.kind == wmSysKeyDown
	if isKey && !w.form.acceptsKey(time.Now(), slices.Contains(w.entries, m.window)) {
		return
	}
	switch {
	case m.kind == wmKeyDown && m.wParam == vkEscape:
		w.press(0)
	case m.kind == wmKeyDown && m.wParam == vkReturn:
		w.enter(m.window)
	case m.kind == wmKeyDown && m.wParam == vkTab:
		backwards := int16(call("GetKeyState", vkShift)) < 0
		handle(call("GetNextDlgTabItem", uintptr(w.frame), uintptr(focused()), flag(backwards))).focus()
	default:
		call("TranslateMessage", uintptr(unsafe.Pointer(m)))
		call("DispatchMessageW", uintptr(unsafe.Pointer(m)))
	}
	if m.window == w.textBox { // it may scroll faster than the timer ticks
		w.refresh()
	}
}

// enter handles Return. It presses the focused button, moves to the next field, or submits the last one. In the text it denies.
func (w *formWindow) enter(at handle) {
	switch field := slices.Index(w.entries, at); {
	case field < 0:
		w.press(max(slices.Index(w.buttons, at), 0))
	case field < len(w.entries)-1:
		w.entries[field+1].focus()
	default:
		w.press(len(w.buttons) - 1)
	}
}

// handle reports whether it has dealt with a message for the frame.
func (w *formWindow) handle(kind uint32, wParam uintptr) bool {
	low, high := int(uint16(wParam)), uint16(wParam>>16)
	isButton := low >= firstButtonID && low < firstButtonID+len(w.buttons)
	switch {
	case kind == wmTimer:
		w.refresh()
		if w.withdrawn() { // a drag or a menu has a message loop of its own
			w.frame.send(wmCancelMode, 0, 0)
			w.textBox.send(wmCancelMode, 0, 0)
		}
	case kind == wmActivate && low == 0:
		if at := focused(); call("IsChild", uintptr(w.frame), uintptr(at)) != 0 {
			w.focus = at
		}
	case kind == wmActivate, kind == wmSetFocus:
		w.form.focused(time.Now())
		w.focus.focus()
	case kind == wmCommand && low == idCancel:
		w.press(0)
	case kind == wmCommand && high == 0 && isButton:
		w.press(low - firstButtonID)
	default:
		return false
	}
	return true
}

// press presses a button if it is enabled. No other function sets the answer.
func (w *formWindow) press(index int) {
	b := w.form.buttons[index].button
	if w.pressed != nil || !w.form.isEnabled(b, time.Now()) {
		return
	}
	w.pressed = &press{button: b}
	if index == len(w.buttons)-1 {
		for _, entry := range w.entries {
			w.pressed.typed = append(w.pressed.typed, entry.text())
		}
	}
}

// refresh tells the form which lines are visible, and updates the buttons, the hint and the title.
func (w *formWindow) refresh() {
	if w.form.awaitsScrolling() {
		call("UpdateWindow", uintptr(w.textBox))
		first, last := w.linesInView()
		w.form.view(first, last, w.lines())
	}
	now := time.Now()
	for i, b := range w.form.buttons {
		call("EnableWindow", uintptr(w.buttons[i]), flag(w.form.isEnabled(b.button, now)))
	}
	inFront := handle(call("GetForegroundWindow")) == w.frame
	w.hint.setText(w.form.hint(inFront && slices.Contains(w.entries, focused())))
	w.frame.setText(w.form.title(now))
}

// watchPastes lets the form refuse what is pasted into an entry.
func watchPastes(entry handle) {
	const windowProcedure = ^uintptr(3) // GWLP_WNDPROC
	call("SetWindowLongPtrW", uintptr(entry), windowProcedure, entryProcedure())
}

var entryProcedure = sync.OnceValue(func() uintptr {
	return windows.NewCallback(func(entry, kind, wParam, lParam uintptr) uintptr {
		if uint32(kind) == wmPaste {
			w, open := formWindows.Load(handle(call("GetParent", entry)))
			if open && !w.(*formWindow).form.acceptsPaste(clipboardText()) {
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

// keepCopiedText keeps copied text on the clipboard after the window closes. Until then, the clipboard only refers to the text box.
func keepCopiedText() {
	_, _, _ = windows.NewLazySystemDLL("ole32.dll").NewProc("OleFlushClipboard").Call()
}
