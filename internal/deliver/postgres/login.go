package postgres

import (
	"crypto/md5" //nolint:gosec // older servers ask for it
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/xdg-go/scram"

	"keygrant/internal/redact"
)

var (
	errNoBinding     = errors.New("the URL requires channel binding, which the server did not offer")
	errUnknownMethod = errors.New("it asks for a way to log in that keygrant does not have, such as GSSAPI or OAuth")
)

// A login is the only code that uses the real password.
type login struct {
	*target
	name       string
	serverConn *serverConn
	scram      *scram.Client
	// sentPassword is set once the server has been sent the password in clear, and so could echo it.
	sentPassword bool
}

// authenticate sends the startup packet, and answers the one request that the server may make.
func (l *login) authenticate(parameters []byte) error {
	if _, err := l.serverConn.Write(packet(encodeInt32(protocol3), parameters)); err != nil {
		return err
	}
	code, data, err := l.readAuthentication()
	if err == nil {
		err = l.checkMethod(code)
	}
	if err != nil || code == authOK {
		return err
	}
	switch code {
	case authSASL:
		err = l.answerSASL(strings.Split(string(data), "\x00"))
	case authMD5:
		err = send(l.serverConn, kindPassword, []byte("md5"+hexMD5(hexMD5(l.password+l.user)+string(data))+"\x00"))
	case authClear:
		l.sentPassword = l.password != ""
		err = send(l.serverConn, kindPassword, []byte(l.password+"\x00"))
	}
	if err != nil {
		return err
	}
	code, _, err = l.readAuthentication()
	if err == nil && code != authOK {
		return errProtocol
	}
	return err
}

// checkMethod returns an error if the authentication method that the server asks for is unsupported or unsafe.
func (l *login) checkMethod(code int) error {
	method, known := map[int]string{authOK: methodNone, authClear: methodPassword, authMD5: methodMD5, authSASL: methodSCRAM}[code]
	switch {
	case !known:
		return errUnknownMethod
	case !slices.Contains(l.methods, method):
		return fmt.Errorf("it asks for the method %q, which the URL's require_auth does not allow", method)
	case l.requireBinding && method != methodSCRAM:
		return errNoBinding
	case (method == methodPassword || method == methodMD5) && !l.serverConn.verified:
		// Loopback is no exception: a command can listen on the port while the server does not.
		return fmt.Errorf("it asks for the method %q, which reveals the password, "+
			"but its TLS certificate is not verified by the system's roots or the secret's --ca: "+
			"set the server to scram-sha-256, or use sslmode=verify-full and, for a private CA, "+
			"`keygrant set %s --keep --ca FILE`", method, l.name)
	}
	return nil
}

func hexMD5(text string) string {
	return fmt.Sprintf("%x", md5.Sum([]byte(text))) //nolint:gosec // as above
}

func (l *login) readAuthentication() (code int, data []byte, err error) {
	m, err := l.read()
	for err == nil && m.kind == kindNotice {
		m, err = l.read()
	}
	if err == nil && m.kind != kindAuthentication {
		err = errProtocol
	}
	code, data = cutInt32(m.body)
	return code, data, err
}

// greeting returns the server's messages between the login and the first query, and the key that cancels a query.
func (l *login) greeting() (messages, key []byte, err error) {
	for len(messages) < maxMessage {
		m, err := l.read()
		if err != nil {
			return nil, nil, err
		}
		messages = append(messages, m.bytes()...)
		switch m.kind {
		case kindKey:
			key = m.body
		case kindReady:
			return messages, key, nil
		}
	}
	return nil, nil, errProtocol
}

// read returns the next message. An error message from the server is returned as a fatalError.
func (l *login) read() (message, error) {
	m, err := readMessage(l.serverConn)
	if err != nil {
		return m, err
	}
	if l.sentPassword && (m.kind == kindError || m.kind == kindNotice) {
		m.body = l.masked(m.body)
	}
	if m.kind == kindError {
		err = fatalError(m.body)
	}
	return m, err
}

// masked masks the password in a message. It masks only the whole password: the server may be quoting a guess from the
// command's settings.
func (l *login) masked(body []byte) []byte {
	mask := redact.NewSet(nil, redact.NewFingerprints([]redact.Secret{{Name: l.name, Value: []byte(l.password)}}))
	fields := strings.Split(string(body), "\x00")
	for i, field := range fields {
		if field != "" {
			// A short password has no fingerprint.
			fields[i] = field[:1] + strings.ReplaceAll(mask.String(field[1:]), l.password, "["+l.name+":REDACTED]")
		}
	}
	return []byte(strings.Join(fields, "\x00"))
}
