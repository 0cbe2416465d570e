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
	dialTimeout = 10 * time.Second
	// loginTimeout leaves time for a hosted database to wake.
	loginTimeout = time.Minute
	maxRootFile  = 4 << 20
)

var errNoTLS = errors.New("it does not offer TLS, which the URL, a variable such as PGSSLMODE, or a host other than loopback requires")

// A serverConn is a connection to the real server, before the startup packet.
type serverConn struct {
	net.Conn
	host string
	// socket is the TCP connection under Conn. Closing it never blocks.
	socket net.Conn
	// tls is nil without TLS. verified is set if the host was verified against roots that no command can change.
	tls      *tls.ConnectionState
	verified bool
}

// roots are the CA certificates that are trusted for one secret.
type roots struct {
	// pem holds the stored ones, and those in the URL's sslrootcert.
	pem []byte
	// readErr is set if the URL's sslrootcert gave no certificate.
	readErr error
	// required are further pools. The server's chain must verify against each of them too.
	required []*x509.CertPool
}

// readRoots reads the root files. Call it before the command starts, because the command could change them.
func readRoots(ca string, s security, dir string) roots {
	r := roots{pem: []byte(ca + "\n")}
	for _, file := range s.requiredRootFiles {
		// libpq ignores a missing file.
		if pool := x509.NewCertPool(); pool.AppendCertsFromPEM(readRootFile(file, dir)) {
			r.required = append(r.required, pool)
		}
	}
	if s.rootFile == "" {
		return r
	}
	r.pem = append(r.pem, readRootFile(s.rootFile, dir)...)
	if !x509.NewCertPool().AppendCertsFromPEM(r.pem) {
		r.readErr = errors.New("no certificate could be read from the URL's sslrootcert")
	}
	return r
}

func readRootFile(file, dir string) (text []byte) {
	if !filepath.IsAbs(file) {
		file = filepath.Join(dir, file)
	}
	text, _ = disk.ReadPrivate(file, maxRootFile) // an unreadable file holds no certificate
	return text
}

// dialName maps names under .localhost to localhost, which not every resolver does.
func dialName(name string) string {
	if strings.HasSuffix(name, ".localhost") {
		return "localhost"
	}
	return name
}

// askServerForTLS reports whether the server offers TLS. It returns true if the server cannot be reached.
func (p *Proxy) askServerForTLS() bool {
	l, err := p.dial(p.lease, p.target.hosts[0], p.target.hosts[0])
	if err != nil {
		return true
	}
	_ = l.Close()
	return l.tls != nil
}

// dial connects to host at address, and starts TLS if needed. The connection's deadline is set to loginTimeout.
func (p *Proxy) dial(ctx context.Context, host, address string) (*serverConn, error) {
	name, port := splitHost(address)
	socket, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", net.JoinHostPort(dialName(name), port))
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	_ = socket.SetDeadline(time.Now().Add(loginTimeout))
	l := &serverConn{Conn: socket, socket: socket, host: host}
	if err := p.startTLS(ctx, l); err != nil {
		_ = socket.Close()
		return nil, err
	}
	return l, nil
}

func (p *Proxy) startTLS(ctx context.Context, l *serverConn) error {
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
			for _, pool := range p.roots.required {
				if err := certs.Verify(state.PeerCertificates, pool, ""); err != nil {
					return fmt.Errorf("its certificate cannot be verified with PGSSLROOTCERT: %w", err)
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

// askForTLS asks whether the server offers TLS. It does not read an error message, because the server is not yet verified.
func askForTLS(conn net.Conn) (offered bool, err error) {
	if _, err := conn.Write(packet(encodeInt32(tlsRequest))); err != nil {
		return false, err
	}
	answer, err := readByte(conn)
	if err == nil && answer != 'S' && answer != 'N' {
		err = errProtocol
	}
	return answer == 'S', err
}

// verify checks the server's certificate. It accepts one for another name only under verify-ca, and only from the
// secret's own roots. verified is false in that case, and if only a file that a command could have changed trusts it.
func (p *Proxy) verify(chain []*x509.Certificate, name string, mode sslMode) (verified bool, err error) {
	own, stored := x509.NewCertPool(), x509.NewCertPool()
	hasSecretRoots := own.AppendCertsFromPEM(p.roots.pem)
	stored.AppendCertsFromPEM([]byte(p.secret.CA))
	err = p.roots.readErr
	if hasSecretRoots {
		err = certs.Verify(chain, own, name)
	}
	anyName := hasSecretRoots && mode == verifyCA
	if err != nil && anyName && certs.Verify(chain, own, "") == nil {
		return false, nil
	}
	if p.target.rootFile == "" && (!hasSecretRoots || errors.As(err, new(x509.UnknownAuthorityError))) {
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
