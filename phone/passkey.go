package phone

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"keygrant/internal/approval"
)

// A passkey is a phone that is reached through ntfy and answers on the page.
type passkey struct {
	ntfy
	Page    string  `json:"page"`
	Mailbox mailbox `json:"mailbox"`
	credential
	inbox inbox
}

// A request is what the page shows. The passkey signs its JSON.
type request struct {
	// Page is the page's version. Increase it if an older page would leave something out, or show something untrue.
	Page    int    `json:"page"`
	ID      string `json:"id"`
	Machine string `json:"machine"`
	Expires int64  `json:"expires"` // in Unix milliseconds
	approval.View
}

// A link tells the page where to find a request. It is encrypted, so the page rejects a link from anybody else.
type link struct {
	ntfy
	ID         string `json:"id"`
	Since      int64  `json:"since"`
	Credential []byte `json:"credential"`
}

// noPush stops ntfy from pushing a message that is only for the page.
var noPush = http.Header{"Firebase": {"no"}}

// Topic implements approval.Remote.
func (k *passkey) Topic() string { return k.Mailbox.topic("push") + " on " + k.Server }

// Check implements approval.Remote.
func (k *passkey) Check(ctx context.Context) error {
	_, err := k.call(ctx, http.MethodGet, k.Mailbox.topic("reply")+"/json?poll=1&since=1s", "", nil)
	return unreachable(ctx, k.Server, err)
}

// Ask implements approval.Channel.
func (k *passkey) Ask(ctx context.Context, p *approval.Prompt) (approval.Verdict, error) {
	deadline, _ := ctx.Deadline()
	r := request{Page: 3, ID: rand.Text(), Machine: machineName(), Expires: deadline.UnixMilli()}
	signed, messages, err := k.pack(r, p.Request)
	if errors.Is(err, errTooLarge) {
		signed, messages, err = k.pack(r, p.WithoutOptional())
	}
	if err != nil {
		return approval.Verdict{}, approval.Unavailable("%v", err)
	}

	release, err := k.inbox.claim(ctx, r.ID)
	if err != nil {
		return approval.Verdict{}, approval.Unavailable("%v", err)
	}
	defer release()
	first, err := k.post(ctx, messages)
	if err != nil {
		return approval.Verdict{}, unreachable(ctx, k.Server, err)
	}
	defer k.withdraw(ctx, p, r.ID)
	address := k.Page + "#r=" + k.Mailbox.seal(forLink, link{k.ntfy, r.ID, first.Time, k.CredentialID})
	// The ntfy server can read notifications, so a dangerous request gets the same one as any other.
	push := func() error {
		_, err := k.publish(ctx, k.Mailbox.topic("push")+"/"+r.ID, "A request is waiting. Tap to read it.",
			http.Header{"Title": {"keygrant"}, "Priority": {"high"}, "Tags": {"key"}, "Click": {address}})
		return err
	}
	if err := push(); err != nil {
		return approval.Verdict{}, unreachable(ctx, k.Server, err)
	}

	var verdict approval.Verdict
	var failure error
	ignore, answerHello := ignoredRecorder(p), k.helloAnswerer(ctx, deadline, messages)
	err = k.follow(ctx, subscription{
		topic: k.Mailbox.topic("reply"), since: strconv.FormatInt(first.Time, 10),
		handle: func(event ntfyEvent) bool {
			var from reply
			_ = k.Mailbox.open(event.Message, &from) // verifyAnswer reports a message that does not decrypt
			mine := from.ID == r.ID
			switch {
			case from.Hello != "" && mine:
				failure = answerHello(from)
				return failure != nil
			case from.Hello != "", from.ID == pairingID, !mine && k.inbox.claimed(ctx, from.ID):
				return false // not a verdict, or a verdict that another waiting request will handle
			case !k.inbox.markRead(ctx, event.ID) && !mine:
				return false // another request has handled it
			}
			given, err := k.verifyAnswer(event.Message, sentRequest{r.ID, signed, &p.Request, deadline})
			if err != nil {
				ignore(err.Error())
				return false
			}
			verdict = given
			return true
		},
		// A server that keeps its messages in memory forgets them when it restarts.
		resumed: func() {
			kept, err := k.call(ctx, http.MethodGet, k.Mailbox.topic("request")+"/json?poll=1&id="+first.ID, "", nil)
			if err == nil && kept.ID == "" {
				if first, err = k.post(ctx, messages); err == nil {
					_ = push()
				}
			}
		},
	})
	if err != nil {
		return approval.Verdict{}, waitError(ctx, k.Server, err)
	}
	return verdict, failure
}

// helloAnswerer returns a function that tells a page that the computer still waits, and for how long.
// If that function returns an error, the caller must stop waiting.
func (k *passkey) helloAnswerer(ctx context.Context, deadline time.Time, request []string) func(hello reply) error {
	answered := map[string]bool{} // answer each once, or replays could use up the quota
	return func(hello reply) error {
		if expired(deadline) {
			return context.DeadlineExceeded
		}
		if answered[hello.Hello] {
			return nil
		}
		answered[hello.Hello] = true
		echo := outgoing{ID: hello.ID, Echo: hello.Hello, Left: time.Until(deadline.Round(0)).Milliseconds()}
		messages := []string{k.Mailbox.seal(forPhone, echo)}
		if hello.NeedsRequest {
			messages = slices.Concat(request, messages)
		}
		if _, err := k.post(ctx, messages); isPermanent(err) {
			return unreachable(ctx, k.Server, err)
		}
		return nil
	}
}

// pack returns the bytes that the phone will sign, and the encrypted messages that carry them.
func (k *passkey) pack(r request, shown approval.Request) (signed []byte, messages []string, err error) {
	if shown.DocumentSize() > maxDocuments {
		return nil, nil, errTooLarge
	}
	r.View = shown.View()
	if signed, err = json.Marshal(r); err == nil {
		messages, err = k.Mailbox.sealParts(r.ID, signed)
	}
	return signed, messages, err
}

// post publishes messages for the phone, and returns the server's receipt for the first.
func (k *passkey) post(ctx context.Context, messages []string) (first ntfyEvent, err error) {
	for i, text := range messages {
		event, err := k.publish(ctx, k.Mailbox.topic("request"), text, noPush)
		if err != nil {
			return first, err
		}
		if i == 0 {
			first = event
		}
	}
	return first, nil
}

// withdraw removes the notification, and sends the page the request's result when there is one.
func (k *passkey) withdraw(ctx context.Context, p *approval.Prompt, id string) {
	remove := sync.OnceFunc(func() {
		ctx, cancel := cleanupContext(ctx)
		defer cancel()
		_, _ = k.call(ctx, http.MethodDelete, k.Mailbox.topic("push")+"/"+id, "", nil)
	})
	p.Tracker.Follow(func(e approval.Status) {
		var both sync.WaitGroup
		both.Go(remove)
		k.sendEnding(ctx, id, e)
		both.Wait()
	})
}

// sendEnding sends a result to the page. If that fails, the page says that it does not know the result.
func (k *passkey) sendEnding(ctx context.Context, id string, e approval.Status) {
	ctx, cancel := cleanupContext(ctx)
	defer cancel()
	_, _ = k.post(ctx, []string{k.Mailbox.seal(forPhone, outgoing{ID: id, Ending: &e})})
}
