package postgres

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"crypto/tls"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/xdg-go/scram"
)

// A clientConn is a connection to the listener, from the command or any other local process.
type clientConn struct {
	net.Conn
	// parameters are for the server's startup packet, and database is the one that they name.
	parameters []byte
	database   string
}

// readStartup negotiates encryption, and returns the client's first other packet.
func (p *Proxy) readStartup(c *clientConn) (code int, rest []byte, err error) {
	for range 3 { // GSSAPI, TLS, and then the startup
		body, err := readPacket(c)
		if err != nil {
			return 0, nil, err
		}
		switch code, rest = cutInt32(body); code {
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

// acceptTLS answers a request for TLS. It declines only if the server is local and has no TLS itself.
func (p *Proxy) acceptTLS(c *clientConn) error {
	isOptional := p.target.mode == prefer && p.target.isLocal()
	if isOptional && !p.serverHasTLS() {
		_, err := c.Write([]byte{'N'})
		return err
	}
	if _, err := c.Write([]byte{'S'}); err != nil {
		return err
	}
	conn := tls.Server(c.Conn, &tls.Config{Certificates: []tls.Certificate{*p.certificate}})
	c.Conn = conn
	err := conn.HandshakeContext(p.lease)
	if err != nil {
		p.noteIfFailed("a client did not complete TLS with keygrant's listener for " + p.secret.Name + ". " +
			"keygrant verifies the real server itself, so remove any CA certificates that the client's code sets. " +
			"One that must verify the server needs the raw value: " + p.rawAdvice())
	}
	return err
}

// authenticateClient parses a startup packet. It accepts only the URL's user, with this run's password.
func (p *Proxy) authenticateClient(c *clientConn, version int, startup []byte) error {
	fields := strings.Split(string(startup), "\x00")
	if version>>16 != protocol3>>16 || len(fields)%2 != 0 || !strings.HasSuffix(string(startup), "\x00\x00") {
		return newFatalError("08P01", "this is not a startup packet of PostgreSQL's protocol 3")
	}
	// The packet is rebuilt, so that the server cannot find a second user in it.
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
	// The version must be negotiated before authentication, when the server is not yet known. So offer 3.0, which every server has.
	if version != protocol3 || extensions != nil {
		unsupported := []byte(strings.Join(extensions, ""))
		if err := send(c, kindNegotiation, encodeInt32(protocol3), encodeInt32(len(extensions)), unsupported); err != nil {
			return err
		}
	}
	check := p.checkPassword
	if p.target.requireBinding || !slices.Contains(p.target.methods, methodPassword) { // the client's URL demands the same
		check = p.checkSCRAM
	}
	isValid, err := check(c)
	switch {
	case err != nil:
		p.noteIfFailed("a client disconnected when keygrant's listener for " + p.secret.Name + " asked for the password. " +
			"It must use the one in the URL, and may require channel binding or SCRAM only if the URL does. " +
			"Otherwise it needs the raw value: " + p.rawAdvice())
		return err
	case !isValid:
		return p.refuse("28P01", "a client of "+p.secret.Name+" gave a password that is not the one in this run's URL")
	case user != p.target.user:
		return p.refuse("28000", fmt.Sprintf("%s is only for the user in its URL, not for %.63q", p.secret.Name, user))
	}
	return nil
}

// requestAuth sends an authentication request to the client, and returns its answer.
func (c *clientConn) requestAuth(code int, data string) ([]byte, error) {
	if err := send(c, kindAuthentication, encodeInt32(code), []byte(data)); err != nil {
		return nil, err
	}
	answer, err := readMessage(c)
	if err == nil && answer.kind != kindPassword {
		err = errProtocol
	}
	return answer.body, err
}

// checkPassword reports whether a client knows this run's password.
func (p *Proxy) checkPassword(c *clientConn) (bool, error) {
	answer, err := c.requestAuth(authClear, "")
	return subtle.ConstantTimeCompare(answer, []byte(p.Password+"\x00")) == 1, err
}

// checkSCRAM is checkPassword for a client that requires SCRAM or channel binding.
func (p *Proxy) checkSCRAM(c *clientConn) (bool, error) {
	server, _ := scram.SHA256.NewServer(func(string) (scram.StoredCredentials, error) { // it never fails
		return newSCRAMClient(p.Password).GetStoredCredentialsWithError(scram.KeyFactors{Salt: rand.Text(), Iters: listenerIterations})
	})
	conversation, offered := server.NewConversation(), plainMechanism
	if _, isTLS := c.Conn.(*tls.Conn); isTLS {
		hash := sha256.Sum256(p.certificate.Leaf.Raw)
		binding := scram.ChannelBinding{Type: scram.ChannelBindingTLSServerEndpoint, Data: hash[:]}
		conversation, offered = server.NewConversationWithChannelBinding(binding), boundMechanism+"\x00"+plainMechanism
	}
	answer, err := c.requestAuth(authSASL, offered+"\x00\x00")
	if err != nil {
		return false, err
	}
	_, answer, _ = bytes.Cut(answer, []byte{0}) // the mechanism's name
	_, first := cutInt32(answer)
	challenge, err := conversation.Step(string(first))
	if err == nil {
		answer, err = c.requestAuth(authSASLContinue, challenge)
	}
	if err != nil {
		return false, err
	}
	final, _ := conversation.Step(string(answer)) // Valid gives the result
	if !conversation.Valid() {
		return false, nil
	}
	return true, send(c, kindAuthentication, encodeInt32(authSASLFinal), []byte(final))
}

// listenerIterations is PostgreSQL's default, and the least that some clients accept.
const listenerIterations = 4096
