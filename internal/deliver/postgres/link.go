package postgres

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"time"

	"keygrant/internal/deliver/certs"
	"keygrant/internal/sys/disk"
)

const (
	dialPatience = 10 * time.Second
	// loginPatience leaves time for a hosted database to wake.
	loginPatience = time.Minute
	maxRootFile   = 4 << 20
)

var errNoTLS = errors.New("it does not offer TLS, which the URL, a variable such as PGSSLMODE, or a host other than loopback requires")

// A link is a connection to the real server, on which nothing has been said yet.
type link struct {
	net.Conn
	host string
	// socket is what Conn runs over. Closing it never waits.
	socket net.Conn
	// tls is nil without TLS. verified is set if a root that no command can change vouches that it is the host's.
	tls      *tls.ConnectionState
	verified bool
}

// roots are the certificates that a secret brings.
type roots struct {
	// pem holds the stored ones, and those in the URL's sslrootcert.
	pem []byte
	// unread is why the URL's sslrootcert gave none.
	unread error
	// also must each vouch for the server as well.
	also []*x509.CertPool
}

// readRoots runs before the command does, which might change the file.
func readRoots(ca string, s security, dir string) roots {
	r := roots{pem: []byte(ca + "\n")}
	for _, file := range s.alsoRootFiles {
		// libpq does without one that is not there.
		if pool := x509.NewCertPool(); pool.AppendCertsFromPEM(readRootFile(file, dir)) {
			r.also = append(r.also, pool)
		}
	}
	if s.rootFile == "" {
		return r
	}
	r.pem = append(r.pem, readRootFile(s.rootFile, dir)...)
	if !x509.NewCertPool().AppendCertsFromPEM(r.pem) {
		r.unread = errors.New("no certificate could be read from the URL's sslrootcert")
	}
	return r
}

func readRootFile(file, dir string) (text []byte) {
	if !filepath.IsAbs(file) {
		file = filepath.Join(dir, file)
	}
	text, _ = disk.ReadStore(file, maxRootFile) // an unreadable file holds no certificate
	return text
}

// dialName takes names under localhost to loopback, as not every resolver does.
func dialName(name string) string {
	if strings.HasSuffix(name, ".localhost") {
		return "localhost"
	}
	return name
}

// askServerForTLS takes a server that it cannot reach to have TLS.
func (p *Proxy) askServerForTLS() bool {
	l, err := p.dial(p.lease, p.target.hosts[0], p.target.hosts[0])
	if err != nil {
		return true
	}
	_ = l.Close()
	return l.tls != nil
}

// dial connects to a host at an address. The link's deadline is that of a login.
func (p *Proxy) dial(ctx context.Context, host, address string) (*link, error) {
	name, port := splitHost(address)
	socket, err := (&net.Dialer{Timeout: dialPatience}).DialContext(ctx, "tcp", net.JoinHostPort(dialName(name), port))
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	_ = socket.SetDeadline(time.Now().Add(loginPatience))
	l := &link{Conn: socket, socket: socket, host: host}
	if err := p.secure(ctx, l); err != nil {
		_ = socket.Close()
		return nil, err
	}
	return l, nil
}

func (p *Proxy) secure(ctx context.Context, l *link) error {
	t := p.target
	mode := t.mode
	if local := isLoopback(l.host) && isLoopback(l.RemoteAddr().String()); !local && mode < verifyCA {
		mode = verifyFull
	}
	if mode == disable {
		return nil
	}
	if !t.directTLS {
		offered, err := askForTLS(l)
		if err != nil || !offered && mode == prefer {
			return err
		}
		if !offered {
			return errNoTLS
		}
	}
	name, _ := splitHost(l.host)
	conn := tls.Client(l.socket, &tls.Config{
		ServerName: name, MinVersion: t.minVersion, NextProtos: []string{"postgresql"},
		InsecureSkipVerify: true, //nolint:gosec // VerifyConnection verifies
		VerifyConnection: func(state tls.ConnectionState) (err error) {
			l.tls = &state
			for _, pool := range p.roots.also {
				if err := certs.Verify(state.PeerCertificates, pool, ""); err != nil {
					return fmt.Errorf("PGSSLROOTCERT does not vouch for it: %w", err)
				}
			}
			if mode >= verifyCA {
				l.verified, err = p.verify(state.PeerCertificates, name, mode)
			}
			return err
		},
	})
	l.Conn = conn
	return conn.HandshakeContext(ctx)
}

// askForTLS reads no error that the server sends instead, as nothing vouches for it yet.
func askForTLS(conn net.Conn) (offered bool, err error) {
	if _, err := conn.Write(packet(number(tlsRequest))); err != nil {
		return false, err
	}
	answer, err := readByte(conn)
	if err == nil && answer != 'S' && answer != 'N' {
		err = errProtocol
	}
	return answer == 'S', err
}

// verify accepts a certificate for another name only under verify-ca, and only from the secret's own roots.
func (p *Proxy) verify(chain []*x509.Certificate, name string, mode sslMode) (verified bool, err error) {
	own, stored := x509.NewCertPool(), x509.NewCertPool()
	hasOwn := own.AppendCertsFromPEM(p.roots.pem)
	stored.AppendCertsFromPEM([]byte(p.secret.CA))
	err = p.roots.unread
	if hasOwn {
		err = certs.Verify(chain, own, name)
	}
	anyName := hasOwn && mode == verifyCA
	if err != nil && anyName && certs.Verify(chain, own, "") == nil {
		return false, nil
	}
	if p.target.rootFile == "" && (!hasOwn || errors.As(err, new(x509.UnknownAuthorityError))) {
		err = certs.Verify(chain, nil, name) // the system's: keygrant has dropped SSL_CERT_FILE from its environment
	}
	if errors.As(err, new(x509.HostnameError)) {
		return false, fmt.Errorf("%w. If the server has a CA of its own, give it with --ca, and put sslmode=verify-ca in the URL", err)
	} else if err != nil {
		return false, fmt.Errorf("%w. If its provider has a CA of its own, the user can run `keygrant set %s --keep --ca FILE`",
			err, p.secret.Name)
	}
	// An earlier command may have put a root of its own in the file.
	return p.target.rootFile == "" || certs.Verify(chain, stored, name) == nil || certs.Verify(chain, nil, name) == nil, nil
}
