package dialog

import (
	"time"

	"github.com/jezek/xgb"
	"github.com/jezek/xgb/xproto"

	"keygrant/internal/approval"
)

// A watcher controls a dialog's X11 window in ways that zenity and kdialog have no options for. It keeps the window
// on top, stops it from stealing the focus, and blocks early clicks and stray keys.
//
// Most requests are not checked for errors. One that fails leaves the window as the program made it, and the Guard is
// told only what the server confirms.
type watcher struct {
	x      *xgb.Conn
	root   xproto.Window
	atoms  map[string]xproto.Atom
	window window
	// takesFocus is set for a window that the person expects, and would type at without a click.
	takesFocus bool

	pid int
	// client holds the bits that the IDs of all the program's windows share, once they are known.
	client uint32
	// clickBlockers maps each window to the invisible child window that catches its early clicks.
	clickBlockers map[xproto.Window]xproto.Window
	dialog        xproto.Window
	// focus is where the keys went before the dialog appeared.
	focus        xproto.Window
	focusReturns int
	hasFocus     bool
	guard        approval.Guard
	keys         keyGate
	// These timers fire when clicks, keys and every kind of answer begin to count.
	settling, pausing, readying <-chan time.Time
	settled                     bool
}

// newWatcher listens for new windows. The program must start after it, as its window is changed before it appears.
func newWatcher(window window) (*watcher, error) {
	x, err := connectX11()
	if err != nil {
		return nil, err
	}
	w := &watcher{
		x: x, root: xproto.Setup(x).DefaultScreen(x).Root, window: window,
		takesFocus: window.expected || len(window.fields) > 0 && startedFromTerminal(),
		atoms:      map[string]xproto.Atom{}, clickBlockers: map[xproto.Window]xproto.Window{},
	}
	for _, name := range []string{
		"_NET_WM_PID", "_NET_WM_USER_TIME", "_NET_WM_NAME", "UTF8_STRING", "_NET_WM_STATE", "_NET_WM_STATE_ABOVE", "_NET_WM_STATE_STICKY",
	} {
		if reply, err := xproto.InternAtom(x, false, uint16(len(name)), name).Reply(); err == nil && reply != nil {
			w.atoms[name] = reply.Atom
		}
	}
	w.listen(w.root, xproto.EventMaskSubstructureNotify)
	w.focus = w.focused() // its reply also shows that the server is listening
	return w, nil
}

// watch follows the windows of a process until the watcher is closed.
func (w *watcher) watch(pid int) {
	w.pid = pid
	events := make(chan xgb.Event)
	go func() {
		defer close(events)
		for {
			event, err := w.x.WaitForEvent()
			if event == nil && err == nil {
				return
			}
			events <- event
		}
	}()
	for {
		select {
		case event, open := <-events:
			if !open {
				return
			}
			if w.handle(event) && !w.settled && w.window.onShown != nil {
				w.shown()
			}
		case <-w.settling:
			w.settle()
		case <-w.pausing:
			if w.hasFocus {
				xproto.UngrabKey(w.x, xproto.GrabAny, w.dialog, xproto.ModMaskAny)
			}
		case <-w.readying:
			w.showReady()
		}
	}
}

func (w *watcher) close() { w.x.Close() }

// handle handles an event, and reports whether the dialog has just become visible.
func (w *watcher) handle(event xgb.Event) bool {
	switch e := event.(type) {
	case xproto.CreateNotifyEvent:
		if e.OverrideRedirect || e.Parent != w.root {
			return false
		}
		if w.client == 0 {
			w.listen(e.Window, xproto.EventMaskPropertyChange)
		}
		return w.adopt(e.Window)
	case xproto.PropertyNotifyEvent:
		return e.Atom == w.atoms["_NET_WM_PID"] && w.adopt(e.Window)
	case xproto.MapNotifyEvent:
		return w.raise(e.Window)
	case xproto.ExposeEvent: // it may have been mapped under another window
		return e.Window == w.dialog
	case xproto.FocusInEvent, xproto.FocusOutEvent:
		returned := w.returnFocus()
		w.followFocus()
		return returned
	case xproto.KeyPressEvent:
		xproto.UngrabKeyboard(w.x, e.Time) // or a held Alt would keep Alt-Tab from the window manager
		w.holdKeys()
	}
	return false
}

// adopt prepares a window if it belongs to the program, and reports whether it is already on screen.
//
// GTK creates a hidden window long before the dialog. That one reveals the program's client ID, so no round trip is
// needed between the dialog's creation and its appearance.
func (w *watcher) adopt(window xproto.Window) bool {
	client := uint32(window) &^ xproto.Setup(w.x).ResourceIdMask
	if w.client == 0 && w.pidOf(window) == w.pid {
		w.client = client
	}
	if _, known := w.clickBlockers[window]; known || client != w.client {
		return false
	}
	if !w.takesFocus {
		// A time of zero asks the window manager not to focus the window when it appears.
		xproto.ChangeProperty(w.x, xproto.PropModeReplace, window, w.atoms["_NET_WM_USER_TIME"],
			xproto.AtomCardinal, 32, 1, make([]byte, 4))
	}
	w.listen(window, xproto.EventMaskStructureNotify|xproto.EventMaskExposure|xproto.EventMaskFocusChange)
	const everywhere = 1<<15 - 1
	blocker, _ := xproto.NewWindowId(w.x)
	xproto.CreateWindow(w.x, 0, blocker, window, 0, 0, everywhere, everywhere, 0, xproto.WindowClassInputOnly, 0,
		xproto.CwEventMask, []uint32{xproto.EventMaskButtonPress | xproto.EventMaskButtonRelease})
	if w.window.onShown != nil {
		xproto.MapWindow(w.x, blocker)
	}
	w.clickBlockers[window] = blocker
	if w.gatesKeys() {
		xproto.GrabKey(w.x, false, window, xproto.ModMaskAny, xproto.GrabAny, xproto.GrabModeAsync, xproto.GrabModeAsync)
	}

	if focus := w.focused(); !w.isOurs(focus) {
		w.focus = focus
	}
	attributes, _ := xproto.GetWindowAttributes(w.x, window).Reply()
	return attributes != nil && attributes.MapState == xproto.MapStateViewable && w.raise(window)
}

// raise asks the window manager to keep a window above the others on every workspace, if it is the dialog.
func (w *watcher) raise(window xproto.Window) bool {
	if _, adopted := w.clickBlockers[window]; !adopted {
		return false
	}
	w.dialog = window
	const add, fromPager = 1, 2
	above, sticky := uint32(w.atoms["_NET_WM_STATE_ABOVE"]), uint32(w.atoms["_NET_WM_STATE_STICKY"])
	message := xproto.ClientMessageEvent{
		Format: 32, Window: window, Type: w.atoms["_NET_WM_STATE"],
		Data: xproto.ClientMessageDataUnionData32New([]uint32{add, above, sticky, fromPager, 0}),
	}
	xproto.SendEvent(w.x, false, w.root, xproto.EventMaskSubstructureRedirect|xproto.EventMaskSubstructureNotify, string(message.Bytes()))
	w.returnFocus()
	return true
}

// returnFocus gives the focus back to the previous window if the dialog took it, and reports whether it did. It does
// nothing once the dialog has settled, since the person may then have chosen it.
func (w *watcher) returnFocus() bool {
	const maxReturns = 3
	if w.takesFocus || w.settled || w.focusReturns == maxReturns {
		return false
	}
	if w.dialog == 0 || !w.isOurs(w.focused()) {
		return false
	}
	w.focusReturns++
	xproto.SetInputFocus(w.x, xproto.InputFocusPointerRoot, w.focus, xproto.TimeCurrentTime)
	return true
}

// shown starts the period in which no answer counts.
func (w *watcher) shown() {
	w.keys.shown(time.Now(), w.window.expected)
	w.hasFocus = w.getsKeys()
	w.guard = approval.Guard{Shown: time.Now(), HasKeyboard: !w.holdKeys()}
	w.window.onShown(w.guard)
	w.settling = time.After(approval.SettleTime)
}

// gatesKeys is false for a window with a field, where a lost key would spoil what is typed.
func (w *watcher) gatesKeys() bool { return w.window.onShown != nil && len(w.window.fields) == 0 }

// holdKeys grabs the dialog's keys until typing has paused, and reports whether it could.
func (w *watcher) holdKeys() bool {
	if !w.gatesKeys() || w.dialog == 0 {
		return false
	}
	w.keys.awaitPause(time.Now())
	w.pausing = time.After(time.Until(w.keys.opens))
	grab := xproto.GrabKeyChecked(w.x, false, w.dialog, xproto.ModMaskAny, xproto.GrabAny, xproto.GrabModeAsync, xproto.GrabModeAsync)
	return grab.Check() == nil
}

// followFocus grabs the keys whenever the focus changes. The dialog can get the focus by surprise, as when the window
// that the person is typing in closes.
func (w *watcher) followFocus() {
	if focused := w.getsKeys(); focused != w.hasFocus {
		w.hasFocus = focused
		w.holdKeys()
	}
}

func (w *watcher) getsKeys() bool {
	focus := w.focused()
	// With no window manager, keys go to whatever is under the pointer.
	return w.isOurs(focus) || focus == xproto.InputFocusPointerRoot || focus == w.root
}

// settle ends the first moment, in which clicks are blocked.
func (w *watcher) settle() {
	w.settled = true
	w.guard.HasKeyboard = w.guard.HasKeyboard && (w.takesFocus || w.getsKeys())
	w.window.onShown(w.guard)
	for _, blocker := range w.clickBlockers {
		xproto.DestroyWindow(w.x, blocker)
	}
	if w.guard.HasKeyboard && !w.window.expected {
		w.readying = time.After(approval.TypingTime - approval.SettleTime)
	} else {
		w.showReady()
	}
}

// showReady says in the title that any answer now counts.
func (w *watcher) showReady() {
	text := title + ": waiting for your answer"
	if len(w.window.fields) > 0 && !w.takesFocus {
		text += " (click the field before you type)"
	}
	xproto.ChangeProperty(w.x, xproto.PropModeReplace, w.dialog, w.atoms["_NET_WM_NAME"],
		w.atoms["UTF8_STRING"], 8, uint32(len(text)), []byte(text))
}

func (w *watcher) listen(window xproto.Window, events uint32) {
	xproto.ChangeWindowAttributes(w.x, window, xproto.CwEventMask, []uint32{events})
}

func (w *watcher) isOurs(window xproto.Window) bool {
	return w.client != 0 && uint32(window)&^xproto.Setup(w.x).ResourceIdMask == w.client
}

func (w *watcher) focused() xproto.Window {
	if reply, _ := xproto.GetInputFocus(w.x).Reply(); reply != nil {
		return reply.Focus
	}
	return xproto.InputFocusPointerRoot
}

func (w *watcher) pidOf(window xproto.Window) int {
	reply, _ := xproto.GetProperty(w.x, false, window, w.atoms["_NET_WM_PID"], xproto.AtomCardinal, 0, 1).Reply()
	if reply == nil || len(reply.Value) < 4 {
		return 0
	}
	return int(xgb.Get32(reply.Value))
}
