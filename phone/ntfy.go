package phone

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

// maxSilence is how long a stream may be silent. ntfy sends a keepalive every 45 s.
const maxSilence = 70 * time.Second

// An ntfy is a client of an ntfy server, which relays short messages by topic.
type ntfy struct {
	Server string `json:"server"`
	Token  string `json:"token,omitempty"`
}

type ntfyEvent struct {
	ID      string `json:"id"`
	Time    int64  `json:"time"`
	Event   string `json:"event"`
	Message string `json:"message"`
	Error   string `json:"error"`
	Code    int    `json:"code"`
}

func (n ntfy) open(ctx context.Context, method, path, body string, header http.Header) (io.ReadCloser, error) {
	all := http.Header{}
	maps.Copy(all, header)
	if n.Token != "" {
		all.Set("Authorization", "Bearer "+n.Token)
	}
	response, err := do(ctx, method, n.Server+"/"+path, body, all)
	if err != nil {
		return nil, err
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	var failure ntfyEvent
	_ = json.NewDecoder(io.LimitReader(response.Body, 4096)).Decode(&failure)
	seconds, _ := strconv.Atoi(response.Header.Get("Retry-After"))
	wait := time.Duration(seconds) * time.Second
	return nil, &serviceError{status: response.StatusCode, code: failure.Code, text: failure.Error, wait: wait}
}

// call returns the first event of a reply, or the zero event if it has none.
func (n ntfy) call(ctx context.Context, method, path, body string, header http.Header) (event ntfyEvent, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	reply, err := n.open(ctx, method, path, body, header)
	if err != nil {
		return event, err
	}
	defer reply.Close()
	if err := json.NewDecoder(io.LimitReader(reply, 64<<10)).Decode(&event); err != nil && !errors.Is(err, io.EOF) {
		return event, errors.New("its reply is not from an ntfy server: check the address")
	}
	return event, nil
}

func (n ntfy) publish(ctx context.Context, path, body string, header http.Header) (event ntfyEvent, err error) {
	err = retry(ctx, func() error {
		event, err = n.call(ctx, http.MethodPost, path, body, header)
		return err
	})
	return event, err
}

// A subscription follows a topic.
type subscription struct {
	topic string
	// since is where to start: a time on the server's clock, or the ID of the last message seen.
	since string
	// handle returns true when it needs no more messages.
	handle func(ntfyEvent) bool
	// resumed, if set, is called after a lost stream has reconnected.
	resumed func()
}

// follow reads a topic, and reconnects where it left off. It returns nil once handle returns true.
// When ctx ends, it returns the connection's error if there is one, and otherwise the context's.
func (n ntfy) follow(ctx context.Context, s subscription) error {
	since, lost := s.since, error(nil)
	for failures := 0; ; failures++ {
		done := false
		err := n.stream(ctx, s.topic+"/json?since="+since, func(event ntfyEvent) bool {
			if lost != nil && s.resumed != nil {
				s.resumed()
			}
			lost, failures = nil, 0
			if event.Event == "message" {
				since, done = url.QueryEscape(event.ID), s.handle(event)
			}
			return done
		})
		if done {
			return nil
		}
		if ctx.Err() == nil {
			lost = err
			if isPermanent(err) {
				return err
			}
			backOff(ctx, failures, err)
		}
		if ctx.Err() != nil {
			return cmp.Or(lost, ctx.Err())
		}
	}
}

func (n ntfy) stream(ctx context.Context, path string, each func(ntfyEvent) (done bool)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	watchdog := time.AfterFunc(callTimeout, cancel)
	defer watchdog.Stop()
	body, err := n.open(ctx, http.MethodGet, path, "", nil)
	if err == nil {
		defer body.Close()
		lines := bufio.NewScanner(body)
		lines.Buffer(nil, 2<<20) // a junk message can have long headers
		for lines.Scan() {
			watchdog.Reset(maxSilence)
			var event ntfyEvent
			if json.Unmarshal(lines.Bytes(), &event) == nil && each(event) {
				return nil
			}
		}
	}
	if err == nil || ctx.Err() != nil {
		return errors.New("the connection was lost")
	}
	return err
}
