package postgres

import (
	"bytes"
	"context"
	"errors"
	"net"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// relay is like copyBothWays, but serves all connections without TLS from one epoll thread. With two goroutines, each
// message costs an empty read and often a thread wake-up, which is measurable with a local server.
func relay(ctx context.Context, clientConn, server net.Conn) {
	l, err := sharedLoop()
	var p *socketPair
	if err == nil {
		p, err = newPair(clientConn, server)
	}
	if err != nil {
		copyBothWays(ctx, clientConn, server)
		return
	}
	// Close the originals, or Go's poller would keep waking for them.
	_ = clientConn.Close()
	_ = server.Close()
	l.add(p)
	defer l.remove(p)
	select {
	case <-p.done.Done():
	case <-ctx.Done():
	}
}

// A socketPair is the two sockets of a session.
type socketPair struct {
	clientConn, server pairEnd
	done               context.Context
	finish             context.CancelFunc
}

type pairEnd struct {
	fd         int
	socketPair *socketPair
	peer       *pairEnd
	// unsent is what the socket had no room for. The peer is not read until it has gone.
	unsent []byte
	// drained is set once nothing more is to be read from it.
	drained bool
	watched uint32
}

func newPair(clientConn, server net.Conn) (_ *socketPair, err error) {
	p := &socketPair{}
	p.clientConn, p.server = pairEnd{socketPair: p, peer: &p.server}, pairEnd{socketPair: p, peer: &p.clientConn}
	if p.clientConn.fd, err = duplicate(clientConn); err != nil {
		return nil, err
	}
	if p.server.fd, err = duplicate(server); err != nil {
		_ = unix.Close(p.clientConn.fd)
		return nil, err
	}
	p.done, p.finish = context.WithCancel(context.Background())
	return p, nil
}

func duplicate(conn net.Conn) (fd int, err error) {
	socket, plain := conn.(*net.TCPConn)
	if !plain {
		return 0, errors.ErrUnsupported
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return 0, err
	}
	closed := raw.Control(func(own uintptr) { fd, err = unix.FcntlInt(own, unix.F_DUPFD_CLOEXEC, 0) })
	return fd, errors.Join(closed, err)
}

// A epollLoop moves bytes between pairs of sockets, and never waits for any one of them.
type epollLoop struct {
	epoll int
	mu    sync.Mutex
	ends  map[int32]*pairEnd
}

var sharedLoop = sync.OnceValues(func() (*epollLoop, error) {
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, err
	}
	l := &epollLoop{epoll: epoll, ends: map[int32]*pairEnd{}}
	go l.run()
	return l, nil
})

func (l *epollLoop) add(p *socketPair) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ends[int32(p.clientConn.fd)], l.ends[int32(p.server.fd)] = &p.clientConn, &p.server
	l.watch(p)
}

func (l *epollLoop) remove(p *socketPair) {
	l.mu.Lock()
	defer l.mu.Unlock()
	p.finish()
	l.watch(p)
	for _, fd := range []int{p.clientConn.fd, p.server.fd} {
		delete(l.ends, int32(fd))
		_ = unix.Close(fd)
	}
}

func (l *epollLoop) run() {
	events, buffer := make([]unix.EpollEvent, 64), make([]byte, 64<<10)
	for yielded := time.Now(); ; {
		// The runtime preempts a goroutine after 10 ms, and then checks on it every 20 µs for a while, which costs a quarter
		// as much as the relaying.
		if time.Since(yielded) > 4*time.Millisecond {
			runtime.Gosched()
			yielded = time.Now()
		}
		n, _ := unix.EpollWait(l.epoll, events, -1) // only a signal can fail it
		l.mu.Lock()
		for _, event := range events[:max(n, 0)] {
			// The event may be for a closed socket with the same descriptor, so only the result of a read or write is trusted.
			if e := l.ends[event.Fd]; e != nil {
				e.step(buffer)
				l.watch(e.socketPair)
			}
		}
		l.mu.Unlock()
	}
}

// watch updates epoll with the events that each socket now waits for.
func (l *epollLoop) watch(p *socketPair) {
	for _, e := range []*pairEnd{&p.clientConn, &p.server} {
		wanted, change := e.wanted(), unix.EPOLL_CTL_MOD
		switch {
		case wanted == e.watched:
			continue
		case wanted == 0: // a hang-up would be reported regardless, over and over
			change = unix.EPOLL_CTL_DEL
		case e.watched == 0:
			change = unix.EPOLL_CTL_ADD
		}
		e.watched = wanted
		if unix.EpollCtl(l.epoll, change, e.fd, &unix.EpollEvent{Events: wanted, Fd: int32(e.fd)}) != nil {
			p.finish()
		}
	}
}

func (e *pairEnd) wanted() (events uint32) {
	if e.socketPair.done.Err() != nil {
		return 0
	}
	if len(e.unsent) > 0 {
		events |= unix.EPOLLOUT
	}
	if !e.drained && len(e.peer.unsent) == 0 {
		events |= unix.EPOLLIN
	}
	return events
}

func (e *pairEnd) step(buffer []byte) {
	if e.watched&unix.EPOLLOUT != 0 {
		e.unsent = e.write(e.unsent)
	}
	if e.watched&unix.EPOLLIN == 0 {
		return
	}
	switch n, err := unix.Read(e.fd, buffer); {
	case n > 0:
		e.peer.unsent = bytes.Clone(e.peer.write(buffer[:n]))
	case mayRetry(err):
	case e == &e.socketPair.server:
		e.socketPair.finish()
	default:
		e.drained = true
		_ = unix.Shutdown(e.peer.fd, unix.SHUT_WR)
	}
}

// write returns what is still to be written.
func (e *pairEnd) write(data []byte) []byte {
	switch n, err := unix.Write(e.fd, data); {
	case mayRetry(err):
		return data
	case err == nil && n < len(data):
		return data[n:]
	case err != nil && e == &e.socketPair.clientConn:
		e.socketPair.finish()
	case err != nil: // the server's final message must still be read
		e.peer.drained = true
	}
	return nil
}

func mayRetry(err error) bool { return errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EINTR) }
