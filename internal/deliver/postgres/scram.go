package postgres

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/xdg-go/scram"
	"github.com/xdg-go/stringprep"
)

const (
	plainMechanism = "SCRAM-SHA-256"
	boundMechanism = "SCRAM-SHA-256-PLUS"
	// maxIterations limits the CPU time that a server can demand. PostgreSQL's default is 4096.
	maxIterations = 10_000_000
)

var errServerUnverified = errors.New("it did not prove that it knows the password, so it may not be the real server")

// newSCRAMClient returns a client that caches the slow step of a login, which a pool's next connection would repeat.
// It names no user, because the server uses the one in the startup packet.
func newSCRAMClient(password string) *scram.Client {
	// The library differs from the server on these two characters.
	prepared, err := stringprep.SASLprep.Prepare(strings.NewReplacer("\u200b", " ", "\u1806", "").Replace(password))
	if err != nil || prepared == "" || !utf8.ValidString(password) {
		prepared = password // the server too takes one that has no normal form as it is
	}
	clientConn, _ := scram.SHA256.NewClientUnprepped("", prepared, "") // it never fails
	return clientConn.WithMinIterations(1)                             // the server's scram_iterations may be that low
}

// chooseMechanism picks a SCRAM mechanism, with channel binding if possible.
func (l *login) chooseMechanism(offered []string) (string, *scram.ClientConversation, error) {
	binding, err := scram.NewTLSServerEndpointBinding(l.serverConn.tls)
	canBind := err == nil && !l.disableBinding
	switch {
	case canBind && slices.Contains(offered, boundMechanism):
		return boundMechanism, l.scram.NewConversationWithChannelBinding(binding), nil
	case l.requireBinding:
		return "", nil, errNoBinding
	case !slices.Contains(offered, plainMechanism):
		return "", nil, errUnknownMethod
	case canBind: // a server that did offer it learns that the offer was removed on the way
		return plainMechanism, l.scram.NewConversationAdvertisingChannelBinding(), nil
	}
	return plainMechanism, l.scram.NewConversation(), nil
}

// answerSASL runs SCRAM, and succeeds only if the server proves that it knows the password too. It does not return the
// library's errors, because they quote the server.
func (l *login) answerSASL(offered []string) error {
	mechanism, conversation, err := l.chooseMechanism(offered)
	if err != nil {
		return err
	}
	first, _ := conversation.Step("") // the first never fails
	challenge, err := l.exchange(authSASLContinue, []byte(mechanism+"\x00"), encodeInt32(len(first)), []byte(first))
	if err != nil {
		return err
	}
	_, count, _ := strings.Cut(challenge, ",i=")
	if iterations, err := strconv.Atoi(count); err != nil || iterations > maxIterations {
		return errProtocol
	}
	proof, err := conversation.Step(challenge)
	if err != nil {
		return errProtocol
	}
	final, err := l.exchange(authSASLFinal, []byte(proof))
	if err != nil {
		return err
	}
	if _, err := conversation.Step(final); err != nil || !conversation.Valid() {
		return errServerUnverified
	}
	return nil
}

func (l *login) exchange(want int, parts ...[]byte) (string, error) {
	if err := send(l.serverConn, kindPassword, parts...); err != nil {
		return "", err
	}
	code, data, err := l.readAuthentication()
	if err == nil && code != want {
		err = errServerUnverified
	}
	return string(data), err
}
