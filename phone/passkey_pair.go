package phone

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"keygrant/internal/approval"
)

const (
	// invitationTimeout is how long a person has to scan a code.
	invitationTimeout = 10 * time.Minute
	pairingID         = "pairing"
)

var errInvitationExpired = errors.New("no phone answered within 10 minutes")

// An Invitation is a link for a phone to open.
type Invitation struct {
	Link string
	// Topic is the ntfy topic to subscribe to, if there is one.
	Topic string
	// Wait returns the first phone that answers.
	Wait func(ctx context.Context) (*Candidate, error)
}

// InvitePasskey starts to pair a passkey, given the addresses of the page and of the ntfy server.
func InvitePasskey(ctx context.Context, home, page, server, token string) (*Invitation, error) {
	pageURL, err := checkURL("the page", page)
	if err != nil {
		return nil, err
	}
	if _, err := netip.ParseAddr(pageURL.Hostname()); err == nil {
		return nil, errors.New("a passkey needs a page with a domain name, not an IP address")
	}
	serverURL, err := checkURL("the ntfy server", server)
	if err != nil {
		return nil, err
	}
	k := &passkey{ntfy: ntfy{Server: strings.TrimSuffix(server, "/"), Token: token}, Page: page, Mailbox: make(mailbox, 32)}
	_, _ = rand.Read(k.Mailbox) // it never fails

	// This finds a wrong address or token before anybody scans anything.
	first, err := k.post(ctx, []string{k.Mailbox.seal(forPhone, outgoing{ID: pairingID})})
	if err != nil {
		return nil, unreachable(ctx, server, err)
	}
	fields := url.Values{
		"pair": {base64URL.EncodeToString(k.Mailbox)}, "s": {k.Server},
		"m": {machineName()}, "h": {homeName(home)}, "n": {strconv.FormatInt(first.Time, 10)},
	}
	if token != "" {
		fields.Set("t", token)
	}
	wait := func(ctx context.Context) (*Candidate, error) {
		fingerprint, err := k.awaitPasskey(ctx, fields.Get("n"))
		if err != nil {
			k.sendEnding(ctx, pairingID, approval.Status{State: approval.Withdrawn})
			return nil, err
		}
		// For a pairing, an ending's text is the passkey's fingerprint.
		sendEnding := func(state approval.State) {
			k.sendEnding(ctx, pairingID, approval.Status{State: state, Text: fingerprint})
		}
		sendEnding(approval.Pending)
		c := &Candidate{Summary: fmt.Sprintf("a passkey for %s, through %s", pageURL.Host, serverURL.Host), Fingerprint: fingerprint}
		c.Finish = func(accepted bool) {
			sendEnding(map[bool]approval.State{true: approval.Allowed, false: approval.Denied}[accepted])
		}
		c.Pairing, err = json.Marshal(pairing{Passkey: k})
		return c, err
	}
	return &Invitation{Link: page + "#" + fields.Encode(), Topic: k.Mailbox.topic("push"), Wait: wait}, nil
}

func (k *passkey) awaitPasskey(ctx context.Context, since string) (fingerprint string, failure error) {
	deadline := time.Now().Add(invitationTimeout)
	waiting, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	answerHello := k.helloAnswerer(waiting, deadline, nil)
	err := k.follow(waiting, subscription{topic: k.Mailbox.topic("reply"), since: since, handle: func(event ntfyEvent) bool {
		var from reply
		if k.Mailbox.open(event.Message, &from) == nil && from.Hello != "" {
			failure = answerHello(from)
			return failure != nil
		}
		fingerprint, _ = k.register(event.Message)
		return fingerprint != ""
	}})
	switch {
	case errors.Is(errors.Join(err, failure), context.DeadlineExceeded):
		return "", errInvitationExpired
	case err != nil:
		return "", unreachable(ctx, k.Server, err)
	}
	return fingerprint, failure
}

// homeName returns the home's path for the passkey's name, which tells two homes on one machine apart.
func homeName(home string) string {
	if user, err := os.UserHomeDir(); err == nil {
		if rest, inside := strings.CutPrefix(home, user+string(os.PathSeparator)); inside {
			home = "~" + string(os.PathSeparator) + rest
		}
	}
	return approval.Line(home)
}
