package postgres

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"time"
)

// remoteLoopbackAddress is an unusual loopback address, so that a check such as "reset only a database on localhost" does not match.
const remoteLoopbackAddress = "127.54.32.10"

// listenFor starts the listener for the URL's host at index, and returns the host and port that the command should use.
func (p *Proxy) listenFor(index int) (string, error) {
	host, names := p.target.hosts[index], p.config.Names
	name, realPort := splitHost(host)
	var port string
	var err error
	switch {
	case name == "localhost":
		if port, err = p.listen(index, "127.0.0.1", "0"); err == nil {
			_, _ = p.listen(index, "::1", port) // some clients try only the first address of a name
		}
	case isLoopback(host):
		port, err = p.listen(index, name, "0")
	case names == nil || isAddress(name):
		return p.listenAsLoopback(index)
	default:
		address := names.add(name, lookUp)
		// Never take the real port on the real address, even while the server is down.
		if !names.isUsedElsewhere(name) && names.hasPrivateAddress(name) {
			port, _ = p.listen(index, address, realPort)
		}
		if port == "" {
			port, err = p.listen(index, address, "0")
		}
	}
	return net.JoinHostPort(name, port), err
}

// listenAsLoopback listens for a remote server whose name cannot be mapped, so the command sees a loopback address. It
// fails for a production secret.
func (p *Proxy) listenAsLoopback(index int) (string, error) {
	why := fmt.Sprintf("%s is for %s, but here the command sees a loopback address in its place, "+
		"so a script that checks the host could take the database for a local one. "+
		"Only a confined command on Linux, without nscd, keeps a host's name, and none keeps an IP address. "+
		"A script that must see the host needs the raw value: %s", p.secret.Name, p.target.hosts[index], p.rawAdvice())
	if p.secret.Production {
		return "", errors.New("nothing ran, as a secret for production would be at risk: " + why)
	}
	p.record.loopbackWarning = why
	name := remoteLoopbackAddress
	port, err := p.listen(index, name, "0")
	if err != nil {
		name = "127.0.0.1" // macOS has no other
		port, err = p.listen(index, name, "0")
	}
	return net.JoinHostPort(name, port), err
}

func isAddress(name string) bool {
	_, err := netip.ParseAddr(name)
	return err == nil
}

// listen starts a listener, and returns its port.
func (p *Proxy) listen(index int, address, port string) (string, error) {
	listener, err := new(net.ListenConfig).Listen(p.life, "tcp", net.JoinHostPort(address, port))
	if err != nil {
		return "", fmt.Errorf("starting the listener for %s: %w", p.secret.Name, err)
	}
	context.AfterFunc(p.life, func() { _ = listener.Close() })
	p.serving.Go(func() { p.accept(listener, index) })
	_, port = splitHost(listener.Addr().String())
	return port, nil
}

func (p *Proxy) accept(listener net.Listener, host int) {
	for p.life.Err() == nil {
		socket, err := listener.Accept()
		if err != nil {
			if !errors.Is(err, net.ErrClosed) {
				time.Sleep(50 * time.Millisecond) // out of descriptors, until a connection ends
			}
			continue
		}
		p.serving.Go(func() { p.serve(socket, host) })
	}
}
