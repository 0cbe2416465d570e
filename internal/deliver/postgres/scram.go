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
	// maxIterations keeps a server from tying up a core. PostgreSQL's default is 4096.
	maxIterations = 10_000_000
)

var errUnproven = errors.New("it did not prove that it knows the password, so it may be an impostor")

// newSCRAMClient returns a client that caches the slow step of a login, which a pool's next connection would repeat.
// It names no user, as the server goes by the startup packet.
func newSCRAMClient(password string) *scram.Client {
	// The library differs from the server on these two characters.
	prepared, err := stringprep.SASLprep.Prepare(strings.NewReplacer("\u200b", " ", "\u1806", "").Replace(password))
	if err != nil || prepared == "" || !utf8.ValidString(password) {
		prepared = password // the server too takes one that has no normal form as it is
	}
	client, _ := scram.SHA256.NewClientUnprepped("", prepared, "") // it never fails
	return client.WithMinIterations(1)                             // the server's scram_iterations may be that low
}

// chooseMechanism binds the login to the server's certificate where it can.
func (l *login) chooseMechanism(offered []string) (string, *scram.ClientConversation, error) {
	binding, err := scram.NewTLSServerEndpointBinding(l.link.tls)
	canBind := err == nil && !l.neverBind
	switch {
	case canBind && slices.Contains(offered, boundMechanism):
		return boundMechanism, l.scram.NewConversationWithChannelBinding(binding), nil
	case l.mustBind:
		return "", nil, errNoBinding
	case !slices.Contains(offered, plainMechanism):
		return "", nil, errUnknownMethod
	case canBind: // a server that did offer it learns that the offer was removed on the way
		return plainMechanism, l.scram.NewConversationAdvertisingChannelBinding(), nil
	}
	return plainMechanism, l.scram.NewConversation(), nil
}

// answerSASL returns once the server has proved that it knows the password too.
// It passes on none of the library's errors, which quote the server.
func (l *login) answerSASL(offered []string) error {
	mechanism, conversation, err := l.chooseMechanism(offered)
	if err != nil {
		return err
	}
	first, _ := conversation.Step("") // the first never fails
	challenge, err := l.exchange(authSASLContinue, []byte(mechanism+"\x00"), number(len(first)), []byte(first))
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
	verdict, err := l.exchange(authSASLFinal, []byte(proof))
	if err != nil {
		return err
	}
	if _, err := conversation.Step(verdict); err != nil || !conversation.Valid() {
		return errUnproven
	}
	return nil
}

func (l *login) exchange(want int, parts ...[]byte) (string, error) {
	if err := send(l.link, kindPassword, parts...); err != nil {
		return "", err
	}
	code, data, err := l.readAuthentication()
	if err == nil && code != want {
		err = errUnproven
	}
	return string(data), err
}
