package control

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"
)

var (
	errNoListener = errors.New("nothing listens there")
	errOtherUser  = errors.New("the other process belongs to another user")
)

func runDir(home string) string { return filepath.Join(home, "run") }

// listenUnpublished listens under a new random name, which DialAll does not see until publish.
func listenUnpublished(dir string) (listener net.Listener, name string, err error) {
	name = fmt.Sprintf("%d-%s", os.Getpid(), rand.Text()[:8])
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, "", err
	}
	listener, err = listen(dir, name)
	return listener, name, err
}

// Check returns the error that a process of this home would get from Listen.
func Check(home string) error {
	listener, name, err := listenUnpublished(runDir(home))
	if err == nil {
		_ = listener.Close()
		_ = os.Remove(filepath.Join(runDir(home), name))
	}
	return err
}

// Listen calls serve for each conversation that another process starts, until stop is called.
func Listen(home string, serve func(*Conn)) (stop func(), err error) {
	dir := runDir(home)
	listener, name, err := listenUnpublished(dir)
	if err != nil {
		return nil, err
	}
	stop = func() {
		_ = os.Remove(filepath.Join(dir, name+suffix))
		_ = listener.Close()
	}
	// Publish the name only after listening, or DialAll could remove it as stale.
	if err := publish(dir, name); err != nil {
		stop()
		return nil, err
	}
	go accept(listener, serve)
	return stop, nil
}

func accept(listener net.Listener, serve func(*Conn)) {
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(50 * time.Millisecond) // out of descriptors, most likely
			continue
		}
		if c, err := newConn(conn); err == nil {
			go func() {
				defer c.Close()
				serve(c)
			}()
		}
	}
}

// DialAll connects to every listening process, and removes the names of those that have exited. Its error lists those
// that could not be reached.
func DialAll(home string) (conns []*Conn, err error) {
	dir := runDir(home)
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		name, published := strings.CutSuffix(entry.Name(), suffix)
		if !published {
			continue
		}
		c, dialErr := connect(dir, name)
		switch {
		case dialErr == nil:
			conns = append(conns, c)
		case errors.Is(dialErr, errNoListener):
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		default:
			pid, _, _ := strings.Cut(name, "-")
			err = errors.Join(err, fmt.Errorf("process %s cannot be reached: %w", pid, dialErr))
		}
	}
	return conns, err
}

func connect(dir, name string) (*Conn, error) {
	conn, err := dial(dir, name)
	if err != nil {
		return nil, err
	}
	return newConn(conn)
}
