package postgres

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/subtle"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"net"
	"strings"
	"time"
)

// A client is a connection from the command, or from anybody else on this machine.
type client struct {
	net.Conn
	// parameters are for the server's startup packet, and database is the one that they name.
	parameters []byte
	database   string
}

// open returns the client's first packet that is not about encryption.
func (p *Proxy) open(c *client) (code int, rest []byte, err error) {
	for range 3 { // GSSAPI, TLS, and then the startup
		body, err := readPacket(c)
		if err != nil {
			return 0, nil, err
		}
		switch code, rest = cutNumber(body); code {
		case gssRequest:
			_, err = c.Write([]byte{'N'})
		case tlsRequest:
			err = p.acceptTLS(c)
		default:
			return code, rest, nil
		}
		if err != nil {
			return 0, nil, err
		}
	}
	return 0, nil, errProtocol
}

// acceptTLS is for a client that insists on it, whatever its URL says.
func (p *Proxy) acceptTLS(c *client) error {
	config, err := p.listenerTLS()
	if err != nil {
		return err
	}
	if _, err := c.Write([]byte{'S'}); err != nil {
		return err
	}
	conn := tls.Server(c.Conn, config)
	c.Conn = conn
	if err = conn.HandshakeContext(p.lease); err != nil {
		p.noteIfFailed("a client broke off TLS with keygrant's listener for " + p.secret.Name + ". " +
			"keygrant verifies the real server itself, so let the client follow the URL's sslmode. " +
			"One that must verify the server needs the raw value: " + p.rawAdvice())
	}
	return err
}

func selfSigned() (*tls.Config, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "keygrant"}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(1, 0, 0),
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	return &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}, MinVersion: tls.VersionTLS12}, err
}

// admit reads a startup packet, and lets in only the URL's user with this run's password.
func (p *Proxy) admit(c *client, version int, startup []byte) error {
	fields := strings.Split(string(startup), "\x00")
	if version>>16 != protocol3>>16 || len(fields)%2 != 0 || !strings.HasSuffix(string(startup), "\x00\x00") {
		return newFatal("08P01", "this is not a startup packet of PostgreSQL's protocol 3")
	}
	// The packet is written anew, so that the server cannot find another user in it.
	c.parameters, c.database = []byte("user\x00"+p.target.user+"\x00"), p.target.user
	user := ""
	var extensions []string
	for ; fields[0] != ""; fields = fields[2:] {
		switch key, value := fields[0], fields[1]; {
		case key == "user":
			user = value
		case strings.HasPrefix(key, "_pq_."):
			extensions = append(extensions, key+"\x00")
		default:
			c.parameters = append(c.parameters, key+"\x00"+value+"\x00"...)
			if key == "database" && value != "" {
				c.database = value
			}
		}
	}
	c.parameters = append(c.parameters, 0)
	// A client must hear of the version before it is asked for a password, so it gets the one that every server has.
	if version != protocol3 || extensions != nil {
		if err := send(c, kindNegotiation, number(protocol3), number(len(extensions)), []byte(strings.Join(extensions, ""))); err != nil {
			return err
		}
	}
	if err := send(c, kindAuthentication, number(authClear)); err != nil {
		return err
	}
	answer, err := readMessage(c)
	switch {
	case err != nil:
		p.noteIfFailed("a client left keygrant's listener for " + p.secret.Name + " when it was asked for the password. " +
			"It must use the one in the URL, and must not insist on channel binding or SCRAM, " +
			"as by PGCHANNELBINDING or PGREQUIREAUTH. Otherwise it needs the raw value: " + p.rawAdvice())
		return err
	case answer.kind != kindPassword || subtle.ConstantTimeCompare(answer.body, []byte(p.Password+"\x00")) != 1:
		return p.refuse("28P01", "a client of "+p.secret.Name+" gave a password that is not the one in this run's URL")
	case user != p.target.user:
		return p.refuse("28000", fmt.Sprintf("%s is only for the user in its URL, not for %.63q", p.secret.Name, user))
	}
	return nil
}
