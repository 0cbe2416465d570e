package dialog

import (
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"sync"
	"time"

	"github.com/jezek/xgb"
)

var silenceXGB = sync.OnceFunc(func() { xgb.Logger.SetOutput(io.Discard) })

func connectX11() (*xgb.Conn, error) {
	silenceXGB()
	x, err := xgb.NewConn()
	if err == nil {
		return x, nil
	}
	if x, abstractErr := connectAbstract(); abstractErr == nil {
		return x, nil
	}
	return nil, err
}

func x11Responds() bool {
	answered := make(chan bool, 1)
	go func() {
		x, err := connectX11()
		if err == nil {
			x.Close()
		}
		answered <- err == nil
	}()
	select {
	case ok := <-answered:
		return ok
	case <-time.After(3 * time.Second):
		return false
	}
}

func authorityFile() string {
	return cmp.Or(os.Getenv("XAUTHORITY"), filepath.Join(os.Getenv("HOME"), ".Xauthority"))
}

const cookieProtocol = "MIT-MAGIC-COOKIE-1"

var localDisplay = regexp.MustCompile(`^(?:unix)?:(\d+)(?:\.(\d+))?$`)

// connectAbstract connects to a local server's abstract socket, for when its socket in /tmp is hidden or gone. Xlib
// does this, but xgb does not.
func connectAbstract() (*xgb.Conn, error) {
	parts := localDisplay.FindStringSubmatch(os.Getenv("DISPLAY"))
	if parts == nil {
		return nil, errors.New("the display is not local")
	}
	conn, err := net.Dial("unix", "@/tmp/.X11-unix/X"+parts[1])
	if err != nil {
		return nil, err
	}
	authority, _ := os.ReadFile(authorityFile()) // a server may need no cookie
	host, _ := os.Hostname()
	x, err := xgb.NewConnNet(&setupConn{Conn: conn, setupRequest: setupRequest(findCookie(authority, host, parts[1]))})
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	x.DefaultScreen, _ = strconv.Atoi(parts[2])
	return x, nil
}

// A setupConn replaces xgb's first message, the setup request. Given only a connection, xgb cannot tell which cookie to send.
type setupConn struct {
	net.Conn
	setupRequest []byte
}

func (c *setupConn) Write(p []byte) (int, error) {
	if c.setupRequest == nil {
		return c.Conn.Write(p)
	}
	_, err := c.Conn.Write(c.setupRequest)
	c.setupRequest = nil
	return len(p), err
}

// setupRequest returns the X11.0 connection setup request, in little-endian order.
func setupRequest(cookie []byte) []byte {
	head := []byte{'l', 0, 11, 0, 0, 0, 0, 0, 0, 0, 0, 0}
	if cookie == nil {
		return head
	}
	head[6], head[8] = byte(len(cookieProtocol)), byte(len(cookie))
	return append(append(head, cookieProtocol+"\x00\x00"...), cookie...)
}

// findCookie reads an Xauthority file. Each entry is a family, and four fields that start with their length.
func findCookie(file []byte, host, display string) []byte {
	const local, anyHost, cookieSize = 256, 65535, 16
	for len(file) >= 2 {
		family := binary.BigEndian.Uint16(file)
		file = file[2:]
		var fields [4]string
		for i := range fields {
			if len(file) < 2 {
				return nil
			}
			end := 2 + int(binary.BigEndian.Uint16(file))
			if end > len(file) {
				return nil
			}
			fields[i], file = string(file[2:end]), file[end:]
		}
		address, number, protocol, cookie := fields[0], fields[1], fields[2], fields[3]
		forHost := family == anyHost || family == local && address == host
		forDisplay := number == "" || number == display
		isCookie := protocol == cookieProtocol && len(cookie) == cookieSize
		if forHost && forDisplay && isCookie {
			return []byte(cookie)
		}
	}
	return nil
}
