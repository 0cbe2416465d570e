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

// An ntfy is a server that passes short messages on, by topic.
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
	return nil, &refusal{status: response.StatusCode, code: failure.Code, text: failure.Error, wait: time.Duration(seconds) * time.Second}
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
		return event, errors.New("its reply is not an ntfy server's")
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
	// since is a time on the server's clock, or the ID of a message to start behind.
	since string
	// take returns true when it needs no more messages.
	take func(ntfyEvent) bool
	// resumed, if set, is called when a stream that was lost is back.
	resumed func()
}

// follow holds one stream open, and reopens it where it left off. It returns nil
// once take is content. When ctx ends, it returns what is wrong with the
// connection if anything is, and otherwise the context's error.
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
				since, done = url.QueryEscape(event.ID), s.take(event)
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
		lines.Buffer(nil, 2<<20) // a message of junk can have long headers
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
