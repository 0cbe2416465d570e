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

// relay is copyBothWays, but serves all connections without TLS from one thread. With a
// goroutine each way, a message costs a read that finds nothing and often the waking of
// another thread, which shows when the server is on this machine.
func relay(ctx context.Context, client, server net.Conn) {
	l, err := sharedLoop()
	var p *pair
	if err == nil {
		p, err = newPair(client, server)
	}
	if err != nil {
		copyBothWays(ctx, client, server)
		return
	}
	// Go's own poller would go on being woken for these.
	_ = client.Close()
	_ = server.Close()
	l.add(p)
	defer l.remove(p)
	select {
	case <-p.done.Done():
	case <-ctx.Done():
	}
}

// A pair is the two sockets of a session.
type pair struct {
	client, server end
	done           context.Context
	finish         context.CancelFunc
}

type end struct {
	fd   int
	pair *pair
	peer *end
	// unsent is what the socket had no room for. The peer is not read until it has gone.
	unsent []byte
	// drained is set once nothing more is to be read from it.
	drained bool
	watched uint32
}

func newPair(client, server net.Conn) (_ *pair, err error) {
	p := &pair{}
	p.client, p.server = end{pair: p, peer: &p.server}, end{pair: p, peer: &p.client}
	if p.client.fd, err = duplicate(client); err != nil {
		return nil, err
	}
	if p.server.fd, err = duplicate(server); err != nil {
		_ = unix.Close(p.client.fd)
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

// A loop moves bytes between pairs of sockets, and never waits for any one of them.
type loop struct {
	epoll int
	mu    sync.Mutex
	ends  map[int32]*end
}

var sharedLoop = sync.OnceValues(func() (*loop, error) {
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, err
	}
	l := &loop{epoll: epoll, ends: map[int32]*end{}}
	go l.run()
	return l, nil
})

func (l *loop) add(p *pair) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ends[int32(p.client.fd)], l.ends[int32(p.server.fd)] = &p.client, &p.server
	l.watch(p)
}

func (l *loop) remove(p *pair) {
	l.mu.Lock()
	defer l.mu.Unlock()
	p.finish()
	l.watch(p)
	for _, fd := range []int{p.client.fd, p.server.fd} {
		delete(l.ends, int32(fd))
		_ = unix.Close(fd)
	}
}

func (l *loop) run() {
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
			// The event may be for an earlier socket of that number, so only a read or a write is believed.
			if e := l.ends[event.Fd]; e != nil {
				e.step(buffer)
				l.watch(e.pair)
			}
		}
		l.mu.Unlock()
	}
}

// watch has epoll report just what each socket now waits for.
func (l *loop) watch(p *pair) {
	for _, e := range []*end{&p.client, &p.server} {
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

func (e *end) wanted() (events uint32) {
	if e.pair.done.Err() != nil {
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

func (e *end) step(buffer []byte) {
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
	case e == &e.pair.server:
		e.pair.finish()
	default:
		e.drained = true
		_ = unix.Shutdown(e.peer.fd, unix.SHUT_WR)
	}
}

// write returns what is still to be written.
func (e *end) write(data []byte) []byte {
	switch n, err := unix.Write(e.fd, data); {
	case mayRetry(err):
		return data
	case err == nil && n < len(data):
		return data[n:]
	case err != nil && e == &e.pair.client:
		e.pair.finish()
	case err != nil: // the server's last words are still to be read
		e.peer.drained = true
	}
	return nil
}

func mayRetry(err error) bool { return errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EINTR) }
