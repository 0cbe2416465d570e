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

// A request is what the page shows. Its bytes are what the passkey signs.
type request struct {
	// Page changes when a copy of the page from before would leave something out, or say what is not so.
	Page    int    `json:"page"`
	ID      string `json:"id"`
	Machine string `json:"machine"`
	Expires int64  `json:"expires"` // in Unix milliseconds
	approval.View
}

// A link tells the page where to find a request. It is sealed, so that a link
// from anybody else leads nowhere.
type link struct {
	ntfy
	ID         string `json:"id"`
	Since      int64  `json:"since"`
	Credential []byte `json:"credential"`
}

// noPush keeps a message that is not for a person from being pushed to any device.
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
	signed, letters, err := k.pack(r, p.Request)
	if errors.Is(err, errTooLarge) {
		signed, letters, err = k.pack(r, p.WithoutOptional())
	}
	if err != nil {
		return approval.Verdict{}, approval.Unavailable("%v", err)
	}

	release, err := k.inbox.claim(ctx, r.ID)
	if err != nil {
		return approval.Verdict{}, approval.Unavailable("%v", err)
	}
	defer release()
	first, err := k.post(ctx, letters)
	if err != nil {
		return approval.Verdict{}, unreachable(ctx, k.Server, err)
	}
	defer k.withdraw(ctx, p, r.ID)
	address := k.Page + "#r=" + k.Mailbox.seal(forLink, link{k.ntfy, r.ID, first.Time, k.CredentialID})
	// The server reads a notification, so that of a dangerous request looks like any other.
	push := func() error {
		_, err := k.publish(ctx, k.Mailbox.topic("push")+"/"+r.ID, "A request is waiting. Tap to read it.",
			http.Header{"Title": {"keygrant"}, "Priority": {"high"}, "Tags": {"key"}, "Click": {address}})
		return err
	}
	if err := push(); err != nil {
		return approval.Verdict{}, unreachable(ctx, k.Server, err)
	}

	var verdict approval.Verdict
	var fault error
	ignore, answerHello := ignoredRecorder(p), k.helloAnswerer(ctx, deadline, letters)
	err = k.follow(ctx, subscription{
		topic: k.Mailbox.topic("reply"), since: strconv.FormatInt(first.Time, 10),
		take: func(event ntfyEvent) bool {
			var from reply
			_ = k.Mailbox.open(event.Message, &from) // judge reports what does not open
			mine := from.ID == r.ID
			switch {
			case from.Hello != "" && mine:
				fault = answerHello(from)
				return fault != nil
			case from.Hello != "", from.ID == pairingID, !mine && k.inbox.claimed(ctx, from.ID):
				return false // no verdict, or one that its own request will take
			case !k.inbox.markRead(ctx, event.ID) && !mine:
				return false // another request has dealt with it
			}
			given, err := k.judge(event.Message, signable{r.ID, signed, &p.Request, deadline})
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
				if first, err = k.post(ctx, letters); err == nil {
					_ = push()
				}
			}
		},
	})
	if err != nil {
		return approval.Verdict{}, waitError(ctx, k.Server, err)
	}
	return verdict, fault
}

// helloAnswerer returns a function that tells a page that the computer still waits, and
// for how long. Its error ends the wait.
func (k *passkey) helloAnswerer(ctx context.Context, deadline time.Time, request []string) func(hello reply) error {
	answered := map[string]bool{} // or a replay could use up the quota
	return func(hello reply) error {
		if expired(deadline) {
			return context.DeadlineExceeded
		}
		if answered[hello.Hello] {
			return nil
		}
		answered[hello.Hello] = true
		echo := letter{ID: hello.ID, Echo: hello.Hello, Left: time.Until(deadline.Round(0)).Milliseconds()}
		letters := []string{k.Mailbox.seal(forPhone, echo)}
		if hello.Lacking {
			letters = slices.Concat(request, letters)
		}
		if _, err := k.post(ctx, letters); isPermanent(err) {
			return unreachable(ctx, k.Server, err)
		}
		return nil
	}
}

// pack returns the bytes that the phone will sign, and the letters that carry them.
func (k *passkey) pack(r request, shown approval.Request) (signed []byte, letters []string, err error) {
	if shown.DocumentSize() > maxDocuments {
		return nil, nil, errTooLarge
	}
	r.View = shown.View()
	if signed, err = json.Marshal(r); err == nil {
		letters, err = k.Mailbox.letters(r.ID, signed)
	}
	return signed, letters, err
}

// post publishes letters for the phone, and returns the server's receipt for the first.
func (k *passkey) post(ctx context.Context, letters []string) (first ntfyEvent, err error) {
	for i, text := range letters {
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

// withdraw removes the notification, and tells the page how the request ends.
func (k *passkey) withdraw(ctx context.Context, p *approval.Prompt, id string) {
	remove := sync.OnceFunc(func() {
		ctx, cancel := closingContext(ctx)
		defer cancel()
		_, _ = k.call(ctx, http.MethodDelete, k.Mailbox.topic("push")+"/"+id, "", nil)
	})
	p.Tracker.Follow(func(e approval.Status) {
		var both sync.WaitGroup
		both.Go(remove)
		k.tell(ctx, id, e)
		both.Wait()
	})
}

// tell may fail. The page then says that it cannot tell how the request ended.
func (k *passkey) tell(ctx context.Context, id string, e approval.Status) {
	ctx, cancel := closingContext(ctx)
	defer cancel()
	_, _ = k.post(ctx, []string{k.Mailbox.seal(forPhone, letter{ID: id, Ending: &e})})
}
