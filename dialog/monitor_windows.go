package dialog

import (
	"sync"
	"unsafe"

	"golang.org/x/sys/windows"
)

// A monitor is the one that the person is working on.
type monitor struct {
	// work is the part that the taskbar leaves free.
	work rect
	dpi  int
}

// findMonitor returns the monitor of the foreground window. It also makes its thread DPI-aware, so the thread must be
// locked and never unlocked. On a monitor whose scale differs from the primary one's, Windows scales the window.
func findMonitor() monitor {
	m := monitor{dpi: 96}
	if user32.NewProc("GetDpiForSystem").Find() == nil { // since Windows 10 1607
		const systemAware = ^uintptr(1)
		call("SetThreadDpiAwarenessContext", systemAware)
		m.dpi = int(uint32(call("GetDpiForSystem")))
	}
	var info struct {
		size        uint32
		whole, work rect
		_           uint32
	}
	info.size = uint32(unsafe.Sizeof(info))
	const orPrimary = 1
	call("GetMonitorInfoW", call("MonitorFromWindow", call("GetForegroundWindow"), orPrimary), uintptr(unsafe.Pointer(&info)))
	m.work = info.work
	return m
}

// pixels scales a size that is given for 96 to the inch.
func (m monitor) pixels(size int) int { return size * m.dpi / 96 }

func findTheme() theme {
	const whiteWindow = 0xffffff
	return theme{fontOrFallback("Consolas"), fontOrFallback("Segoe UI Symbol"), uint32(call("GetSysColor", colorWindow)) == whiteWindow}
}

// fontOrFallback returns face if it is installed. The fallback is for Wine, which would otherwise pick a font without the signs.
func fontOrFallback(face string) string {
	var query struct { // LOGFONTW
		_    [28]byte
		face [32]uint16
	}
	copy(query.face[:], windows.StringToUTF16(face))
	screen := call("GetDC", 0)
	defer call("ReleaseDC", 0, screen)
	// The result is the callback's if there is such a font, and otherwise 1.
	result, _, _ := gdi32.NewProc("EnumFontFamiliesExW").Call(screen, uintptr(unsafe.Pointer(&query)), stopAtFirst(), 0, 0)
	if int32(result) != 0 {
		return "DejaVu Sans Mono"
	}
	return face
}

var stopAtFirst = sync.OnceValue(func() uintptr {
	return windows.NewCallback(func(_, _, _, _ uintptr) uintptr { return 0 })
})

// newFont returns the font of Windows's own dialogs, and a function that frees it.
func (m monitor) newFont() (font uintptr, free func()) {
	const regular, defaultCharset, swiss = 400, 1, 0x20
	font, _, _ = gdi32.NewProc("CreateFontW").Call(uintptr(-m.pixels(12)), 0, 0, 0, regular, 0, 0, 0, defaultCharset, 0, 0, 0, swiss,
		uintptr(unsafe.Pointer(windows.StringToUTF16Ptr("Segoe UI"))))
	return font, func() { _, _, _ = gdi32.NewProc("DeleteObject").Call(font) }
}
