package postgres

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/xdg-go/scram"

	"keygrant/internal/audit"
	"keygrant/internal/deliver/advice"
	"keygrant/internal/deliver/lease"
)

// A Secret is a URL, and where it may go.
type Secret struct {
	Name, URL string
	Hosts     []string
	// CA holds PEM certificates to trust for those hosts.
	CA string
	// AllowRaw is set if a command may ask for the URL itself.
	AllowRaw bool
}

// Config is what the proxies of one command are started with.
type Config struct {
	// Dir is where the command runs, and so where a relative sslrootcert is.
	Dir string
	// Env holds NAME=value for each value that the command is known to give one of the Variables.
	Env []string
	// Leases say how long each secret may be used.
	Leases lease.Table
	// Log gets the logins, and each connection that was stopped.
	Log audit.Recorder
}

// A Proxy serves one secret for one run of one command.
type Proxy struct {
	// URL is for the command. Whoever learns its Password can use the database while the command runs.
	URL, Password string

	secret      Secret
	config      Config
	target      *target
	roots       roots
	scram       *scram.Client
	listenerTLS func() (*tls.Config, error)

	// life ends with Close, and lease also on a revocation.
	life, lease context.Context
	stop        context.CancelCauseFunc
	serving     sync.WaitGroup

	mu sync.Mutex
	// sessions are those that are open, by the key that cancels their queries.
	sessions map[string]*session
	record   record
}

var errClosed = errors.New("the command has ended")

// Start listens on loopback, once for each host, so that a client can still choose among them. The caller must close it.
func Start(secret Secret, config Config) (*Proxy, error) {
	t, err := parse(secret.URL)
	if err == nil {
		err = Check(secret.URL, secret.Hosts)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", secret.Name, err)
	}
	if err := t.obeyAll(config.Env); err != nil {
		return nil, fmt.Errorf("%s is bound, and %w. Otherwise the command needs the raw value: %s",
			secret.Name, err, advice.Raw(secret.Name, secret.AllowRaw))
	}
	p := &Proxy{
		Password: rand.Text(), secret: secret, config: config, target: t, roots: readRoots(secret.CA, t.security, config.Dir),
		scram: newSCRAMClient(t.password), listenerTLS: sync.OnceValues(selfSigned), sessions: map[string]*session{},
	}
	p.life, p.stop = context.WithCancelCause(context.Background())
	p.lease = config.Leases.For(p.life, secret.Name)
	var addresses []string
	for i := range t.hosts {
		listener, err := p.listen()
		if err != nil {
			p.Close(false)
			return nil, fmt.Errorf("starting the listener for %s: %w", secret.Name, err)
		}
		context.AfterFunc(p.life, func() { _ = listener.Close() })
		p.serving.Go(func() { p.accept(listener, i) })
		addresses = append(addresses, listener.Addr().String())
	}
	p.URL = t.standIn(p.Password, addresses)
	return p, nil
}

// remoteStandIn is a loopback address that a guard such as "reset only a database on localhost" does not know.
const remoteStandIn = "127.54.32.10"

// listen goes by all of the URL's hosts, as each listener may lead to any.
func (p *Proxy) listen() (net.Listener, error) {
	if !p.target.isLocal() {
		if listener, err := new(net.ListenConfig).Listen(p.life, "tcp", remoteStandIn+":0"); err == nil {
			return listener, nil
		}
	}
	return new(net.ListenConfig).Listen(p.life, "tcp", "127.0.0.1:0") // macOS has no other
}

func (p *Proxy) accept(listener net.Listener, host int) {
	for p.life.Err() == nil {
		socket, err := listener.Accept()
		if err == nil {
			p.serving.Go(func() { p.serve(socket, host) })
		} else if !errors.Is(err, net.ErrClosed) {
			time.Sleep(50 * time.Millisecond) // out of descriptors, until a connection ends
		}
	}
}

func (p *Proxy) revoked() bool {
	return p.lease.Err() != nil && !errors.Is(context.Cause(p.lease), errClosed)
}

// Close ends every connection. It returns what the user should be told, which is more if the command failed.
func (p *Proxy) Close(failed bool) (notes []string) {
	p.stop(errClosed)
	p.serving.Wait()
	return p.finish(failed)
}
