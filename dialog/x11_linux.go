package dialog

import (
	"cmp"
	"io"
	"os"
	"path/filepath"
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

func x11Answers() bool {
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
