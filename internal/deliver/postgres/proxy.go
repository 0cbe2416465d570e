// Package postgres lets a command use a PostgreSQL database whose password it never holds.
//
// The command gets the URL with a password made for this run, and its host leads to a listener on loopback.
// For each connection, keygrant checks that password, logs in to the real server with
// the real one, and from then on copies bytes both ways without reading them.
//
// The login is written here because pgx's pgconn always reads the caller's PG* variables
// and files, and those must not decide where the password goes.
package postgres

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/xdg-go/scram"

	"keygrant/internal/audit"
	"keygrant/internal/deliver/advice"
	"keygrant/internal/deliver/certs"
	"keygrant/internal/deliver/lease"
)

// A Secret is a database URL with the hosts that it is bound to.
type Secret struct {
	Name, URL string
	Hosts     []string
	// CA holds PEM certificates to trust for those hosts.
	CA string
	// AllowRaw is set if a command may ask for the URL itself.
	AllowRaw   bool
	Production bool
}

// Config configures the database proxies of one command.
type Config struct {
	// Dir is where the command runs, and so where a relative sslrootcert is.
	Dir string
	// Env holds NAME=value for each value that the command is known to give one of the Variables. All of them apply.
	Env []string
	// Names is set if the command can be given a hosts file of its own.
	Names *Names
	// Write stores a file for the command, and returns its path.
	Write func(name string, data []byte) (string, error)
	// Leases end when a secret is revoked.
	Leases lease.Table
	// Log gets the logins, and each connection that was stopped.
	Log audit.Recorder
}

// A Proxy serves one secret for one run of one command.
type Proxy struct {
	// URL is for the command. Whoever learns its Password can use the database while the command runs.
	URL, Password string

	secret       Secret
	config       Config
	target       *target
	roots        roots
	scram        *scram.Client
	certificate  *tls.Certificate
	serverHasTLS func() bool

	// life ends with Close, and lease also on a revocation.
	life, lease context.Context
	stop        context.CancelCauseFunc
	serving     sync.WaitGroup

	// sessions holds each open *session by the key that cancels its queries.
	sessions sync.Map
	record   record
}

var errClosed = errors.New("the command has ended")

// Start listens on loopback, once for each host, so that a client can still choose among them. The caller must close it.
func Start(secret Secret, config Config) (*Proxy, error) {
	t, err := parse(secret.URL)
	if err := cmp.Or(err, Check(secret.URL, secret.Hosts)); err != nil {
		return nil, fmt.Errorf("%s: %w", secret.Name, err)
	}
	for _, variable := range config.Env {
		name, value, _ := strings.Cut(variable, "=")
		if err := t.applyVariable(name, value); err != nil {
			return nil, fmt.Errorf("%s is bound, and %w. Otherwise the command needs the raw value: %s",
				secret.Name, err, advice.Raw(secret.Name, secret.AllowRaw))
		}
	}
	p := &Proxy{
		Password: rand.Text(), secret: secret, config: config, target: t, roots: readRoots(secret.CA, t.security, config.Dir),
		scram: newSCRAMClient(t.password),
	}
	p.life, p.stop = context.WithCancelCause(context.Background())
	p.lease = config.Leases.For(p.life, secret.Name)
	p.serverHasTLS = sync.OnceValue(p.askServerForTLS)
	if p.URL, err = p.startListeners(); err != nil {
		p.Close(false)
		return nil, err
	}
	return p, nil
}

// startListeners starts the listeners, and returns the URL that the command gets.
func (p *Proxy) startListeners() (url string, err error) {
	if p.certificate, err = selfSigned(p.target.hosts); err != nil {
		return "", err
	}
	rootFile := ""
	if p.target.settings["sslrootcert"] != "" {
		if rootFile, err = p.config.Write("database-"+rand.Text()+".pem", certs.Encode(p.certificate.Leaf.Raw)); err != nil {
			return "", err
		}
	}
	listeners := make([]string, len(p.target.hosts))
	for i := range listeners {
		if listeners[i], err = p.listenFor(i); err != nil {
			return "", err
		}
	}
	return p.target.rewriteURL(p.Password, listeners, rootFile), nil
}

func (p *Proxy) revoked() bool {
	return p.lease.Err() != nil && !errors.Is(context.Cause(p.lease), errClosed)
}

// Close ends every connection, and returns notes for the user. There are more if the command failed.
func (p *Proxy) Close(failed bool) (notes []string) {
	p.stop(errClosed)
	p.serving.Wait()
	return p.finish(failed)
}
