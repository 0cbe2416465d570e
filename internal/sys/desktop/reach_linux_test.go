package desktop

import (
	"strings"
	"testing"
)

func TestExposureOfEachKindOfSession(t *testing.T) {
	// These depend on the kernel. The integration tests take its scope away.
	localX11, abstractBus := "X11", "session bus"
	if CanBlockAbstractSockets() {
		localX11, abstractBus = "", ""
	}
	for _, c := range []struct{ display, wayland, bus, want string }{
		{"", "", "", ""},
		{"", "wayland-0", "unix:path=/run/user/1000/bus", ""},
		{":0", "wayland-0", "unix:path=/run/user/1000/bus", ""},
		{":0", "", "", localX11},
		{"unix:0.1", "", "", localX11},
		{"localhost:10.0", "", "", "X11"},
		{"unixbox:0", "", "", "X11"},
		{"localhost:10.0", "wayland-0", "", ""},
		{"", "wayland-0", "unix:abstract=/tmp/dbus-x,guid=1", abstractBus},
		{"", "wayland-0", "unix:path=/a;nonce-tcp:host=localhost,port=1", "session bus"},
	} {
		t.Setenv("DISPLAY", c.display)
		t.Setenv("WAYLAND_DISPLAY", c.wayland)
		t.Setenv(bus, c.bus)
		if got := Exposure(); !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
