package dialog

import (
	"unicode/utf8"
	"unsafe"

	"golang.org/x/sys/windows"

	"keygrant/internal/approval"
)

const (
	frameStyle   = wsPopup | wsCaption | wsSysMenu
	frameExStyle = wsExTopmost | wsExAppWindow
	// firstButtonID is past the numbers that Windows gives a meaning, such as IDOK and IDYES.
	firstButtonID = 100

	padding, labelHeight, entryHeight, buttonHeight = 10, 18, 24, 30
)

// addControls creates the controls in Tab order. A screen reader names each control after the label before it.
func (w *formWindow) addControls(font uintptr) error {
	complete := true
	add := func(class, text string, style uintptr, id int) handle {
		h := handle(call("CreateWindowExW", 0, uintptr(unsafe.Pointer(windows.StringToUTF16Ptr(class))), 0,
			wsChild|style, 0, 0, 0, 0, uintptr(w.frame), uintptr(id), 0, 0))
		complete = complete && h != 0
		h.send(wmSetFont, font, 0)
		h.setText(text)
		return h
	}
	const control, label = wsVisible | wsTabStop, wsVisible | ssNoPrefix
	add("STATIC", "Request", 0, 0)
	w.textBox = add("RICHEDIT50W", "", control|wsVScroll|esMultiline|esAutoVScroll|esReadOnly, 0)
	for _, field := range w.form.fields {
		w.labels = append(w.labels, add("STATIC", approval.Line(field), label, 0))
		entry := add("EDIT", "", control|wsBorder|esAutoHScroll|esPassword*flag(!w.form.showsTyping), 0)
		entry.send(emSetLimitText, 0, 0) // or a long paste is cut silently
		watchPastes(entry)
		w.entries = append(w.entries, entry)
	}
	w.hint = add("STATIC", "", label, 0)
	for i, b := range w.form.buttons {
		w.buttons = append(w.buttons, add("BUTTON", b.label, control|wsDisabled, firstButtonID+i))
	}
	if !complete {
		return approval.Unavailable("Windows could not make the dialog's controls")
	}
	const showFocus = 2 | 1<<16 // UIS_CLEAR, UISF_HIDEFOCUS
	w.frame.send(wmChangeUIState, showFocus, 0)
	return nil
}

// fill puts the rows into the text box, and returns an error if it did not keep them all.
func (w *formWindow) fill() error {
	text := append([]byte(richText(w.form.rows, findTheme())), 0)
	var asASCII struct{ flags, codePage uint32 }
	w.textBox.send(emExLimitText, 0, uintptr(len(text)))
	w.textBox.send(emSetTextEx, uintptr(unsafe.Pointer(&asASCII)), uintptr(unsafe.Pointer(&text[0])))
	least := 0
	for _, row := range w.form.rows {
		least += utf8.RuneCountInString(row.String()) + 1
	}
	if w.textBox.send(emLineIndex, uintptr(w.lines()), 0) < least {
		return approval.Unavailable("Windows could not show the whole request")
	}
	return nil
}

// lines returns the number of lines in the text box, without the empty one at the end.
func (w *formWindow) lines() int { return w.textBox.send(emGetLineCount, 0, 0) - 1 }

// arrange fills and lays out the window, and returns its position. It is as tall as its text if the monitor has room.
// The fields and buttons are always on screen.
func (w *formWindow) arrange() (rect, error) {
	px, work := w.monitor.pixels, w.monitor.work
	var frame rect
	call("AdjustWindowRectEx", uintptr(unsafe.Pointer(&frame)), frameStyle, 0, frameExStyle)
	pad := px(padding)
	width := min(px(w.form.width()), work.width()-frame.width())
	below := len(w.entries)*(px(labelHeight)+px(entryHeight)+pad) + px(labelHeight) + px(buttonHeight) + 2*pad
	tallest := work.height() - frame.height() - below - 2*pad

	w.sizeTextBox(width, tallest)
	if err := w.fill(); err != nil {
		return rect{}, err
	}
	var end point
	w.textBox.send(emPosFromChar, uintptr(unsafe.Pointer(&end)), uintptr(w.textBox.send(emLineIndex, uintptr(w.lines()), 0)))
	y := tallest
	if end.y > 0 {
		y = min(int(end.y)+2*pad, tallest)
	}
	w.sizeTextBox(width, y)

	for i, entry := range w.entries {
		w.labels[i].move(pad, y+pad, width-2*pad, px(labelHeight))
		y += pad + px(labelHeight)
		entry.move(pad, y, width-2*pad, px(entryHeight))
		y += px(entryHeight)
	}
	w.hint.move(pad, y+pad/2, width-2*pad, px(labelHeight))
	y += pad + px(labelHeight)
	step := (width - pad) / len(w.buttons)
	for i, b := range w.buttons {
		b.move(pad+i*step, y, step-pad, px(buttonHeight))
	}
	width, height := width+frame.width(), y+px(buttonHeight)+pad+frame.height()
	left, top := int(work.left)+(work.width()-width)/2, int(work.top)+(work.height()-height)/2
	return rect{int32(left), int32(top), int32(left + width), int32(top + height)}, nil
}

func (w *formWindow) sizeTextBox(width, height int) {
	w.textHeight = height
	w.textBox.move(0, 0, width, height)
	pad := w.monitor.pixels(padding)
	inner := rect{int32(pad), 0, int32(width - 2*pad), int32(height)}
	w.textBox.send(emSetRect, 0, uintptr(unsafe.Pointer(&inner)))
}

// linesInView returns the first and last visible lines. The last counts only if at least half of it shows.
func (w *formWindow) linesInView() (first, last int) {
	px := w.monitor.pixels
	bottom := point{int32(px(2 * padding)), int32(w.textHeight - px(8))}
	character := w.textBox.send(emCharFromPos, 0, uintptr(unsafe.Pointer(&bottom)))
	if character < 0 { // the next call would read -1 as the caret's position
		return 0, -1
	}
	return w.textBox.send(emGetFirstVisibleLine, 0, 0), w.textBox.send(emExLineFromChar, 0, uintptr(character))
}
