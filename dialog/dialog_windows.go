package dialog

import (
	"context"
	"runtime"
	"slices"
	"strings"
	"unsafe"

	"keygrant/internal/approval"
)

const cacheDir = `AppData\Local`

type win32 struct{}

func findDesktop() desktop { return win32{} }

// check returns an error in a service or an SSH session, where nobody would see a window.
func (win32) check() error {
	const uoiFlags, visible = 1, 1
	var info struct{ inherit, reserved, flags uint32 }
	station := call("GetProcessWindowStation")
	ok := call("GetUserObjectInformationW", station, uoiFlags, uintptr(unsafe.Pointer(&info)), unsafe.Sizeof(info), 0)
	if ok != 0 && info.flags&visible == 0 {
		return approval.Unavailable("this session has no desktop")
	}
	if err := richEdit.Load(); err != nil {
		return approval.Unavailable("Windows has no rich edit control: %v", err)
	}
	return nil
}

func (win32) screen(int) (screen approval.Screen) {
	onOwnThread(func(m monitor) { screen = formScreen(m.work.width() * 96 / m.dpi) })
	return screen
}

func (win32) show(ctx context.Context, w window) (press, error) {
	return showForm(ctx, requestForm(w, startedFromTerminal()))
}

func (d win32) showDetails(ctx context.Context, r *approval.Request) error {
	_, err := showForm(ctx, readForm(slices.Collect(r.DocumentRows(d.screen(0).Widths[0]))))
	return err
}

func (win32) note(ctx context.Context) string {
	p, err := showForm(ctx, noteForm())
	if err != nil || p.button != noteButton {
		return ""
	}
	return strings.TrimSpace(p.typed[0])
}

func (win32) reveal(ctx context.Context, r approval.Reveal) error {
	f := readForm(r.Rows())
	f.buttons = []labelledButton{{denyButton, "Cancel"}, {backButton, r.Done}}
	p, err := showForm(ctx, f)
	if err == nil && p.button != backButton {
		return approval.ErrNotConfirmed
	}
	return err
}

func showForm(ctx context.Context, f *form) (p press, err error) {
	onOwnThread(func(m monitor) { p, err = (&formWindow{form: f, monitor: m}).run(ctx) })
	return p, err
}

func onOwnThread(work func(monitor)) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread() // never unlocked, so the thread and its queued messages end with the goroutine
		work(findMonitor())
	}()
	<-done
}
