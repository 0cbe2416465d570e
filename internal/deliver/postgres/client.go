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

// acceptTLS answers as the server would. Only a local one may do without TLS.
func (p *Proxy) acceptTLS(c *client) error {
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
		p.noteIfFailed("a client broke off TLS with keygrant's listener for " + p.secret.Name + ". " +
			"keygrant verifies the real server itself, so drop any roots that the client is given in code. " +
			"One that must verify the server needs the raw value: " + p.rawAdvice())
	}
	return err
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
	check := p.checkPassword
	if p.target.mustBind || !slices.Contains(p.target.methods, methodPassword) { // the client is told the same
		check = p.checkSCRAM
	}
	knows, err := check(c)
	switch {
	case err != nil:
		p.noteIfFailed("a client left keygrant's listener for " + p.secret.Name + " when it was asked for the password. " +
			"It must use the one in the URL, and may insist on channel binding or SCRAM only if the URL does. " +
			"Otherwise it needs the raw value: " + p.rawAdvice())
		return err
	case !knows:
		return p.refuse("28P01", "a client of "+p.secret.Name+" gave a password that is not the one in this run's URL")
	case user != p.target.user:
		return p.refuse("28000", fmt.Sprintf("%s is only for the user in its URL, not for %.63q", p.secret.Name, user))
	}
	return nil
}

// ask makes a request of a client that is logging in, and returns its answer.
func (c *client) ask(code int, data string) ([]byte, error) {
	if err := send(c, kindAuthentication, number(code), []byte(data)); err != nil {
		return nil, err
	}
	answer, err := readMessage(c)
	if err == nil && answer.kind != kindPassword {
		err = errProtocol
	}
	return answer.body, err
}

// checkPassword reports whether a client knows this run's password.
func (p *Proxy) checkPassword(c *client) (bool, error) {
	answer, err := c.ask(authClear, "")
	return subtle.ConstantTimeCompare(answer, []byte(p.Password+"\x00")) == 1, err
}

// checkSCRAM is checkPassword for a client that insists on SCRAM, or on binding it to the listener's certificate.
func (p *Proxy) checkSCRAM(c *client) (bool, error) {
	server, _ := scram.SHA256.NewServer(func(string) (scram.StoredCredentials, error) { // it never fails
		return newSCRAMClient(p.Password).GetStoredCredentialsWithError(scram.KeyFactors{Salt: rand.Text(), Iters: listenerIterations})
	})
	conversation, offered := server.NewConversation(), plainMechanism
	if _, isTLS := c.Conn.(*tls.Conn); isTLS {
		hash := sha256.Sum256(p.certificate.Leaf.Raw)
		binding := scram.ChannelBinding{Type: scram.ChannelBindingTLSServerEndpoint, Data: hash[:]}
		conversation, offered = server.NewConversationWithChannelBinding(binding), boundMechanism+"\x00"+plainMechanism
	}
	answer, err := c.ask(authSASL, offered+"\x00\x00")
	if err != nil {
		return false, err
	}
	_, answer, _ = bytes.Cut(answer, []byte{0}) // the mechanism's name
	_, first := cutNumber(answer)
	challenge, err := conversation.Step(string(first))
	if err == nil {
		answer, err = c.ask(authSASLContinue, challenge)
	}
	if err != nil {
		return false, err
	}
	verdict, _ := conversation.Step(string(answer)) // Valid tells
	if !conversation.Valid() {
		return false, nil
	}
	return true, send(c, kindAuthentication, number(authSASLFinal), []byte(verdict))
}

// listenerIterations is PostgreSQL's default, and the least that some clients accept.
const listenerIterations = 4096
