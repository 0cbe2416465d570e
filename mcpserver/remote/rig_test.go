package remote

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

const (
	token = "made-up-token-7x"

	initializeRequest = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{"sampling":{}},"clientInfo":{"name":"t","version":"1"}}}`
	ready             = `{"jsonrpc":"2.0","method":"notifications/initialized"}`
	meta              = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{},"io.modelcontextprotocol/clientInfo":{"name":"t","version":"1"}}`
)

func ask(id int, method string, params ...string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":%q,"params":{%s}}`, id, method, strings.Join(params, ","))
}

func call(id int, tool string, more ...string) string {
	return ask(id, callMethod, append(more, fmt.Sprintf(`"name":%q`, tool))...)
}

// A rig is a client's end of Serve, with a server on loopback.
type rig struct {
	*testing.T
	site  *httptest.Server
	in    io.WriteCloser
	lines chan string
	ended chan struct{}

	mu    sync.Mutex
	heard []string
	// cuts end the streams that have been opened.
	cuts []context.CancelFunc
	down atomic.Bool
}

func newRig(t *testing.T, handler http.Handler, change ...func(*timing)) *rig {
	t.Parallel()
	r := &rig{T: t, lines: make(chan string, 100), ended: make(chan struct{})}
	r.site = httptest.NewServer(handler)
	t.Cleanup(r.site.Close)
	timing := timing{short: time.Hour, long: time.Hour, firstRetry: time.Millisecond, lastRetry: 20 * time.Millisecond, openStream: time.Hour, closeSession: time.Minute}
	for _, f := range change {
		f(&timing)
	}
	config := Config{
		Transport: r, Host: "far.example", Secrets: []string{"K"}, Limit: 1 << 20,
		Mask: strings.NewReplacer(token, "[K]").Replace, Warn: func(text string) { r.lines <- "warning: " + text },
	}
	theirIn, ourIn := io.Pipe()
	ourOut, theirOut := io.Pipe()
	r.in = ourIn
	go func() {
		defer close(r.ended)
		defer theirOut.Close()
		serve(t.Context(), config, timing, theirIn, theirOut)
	}()
	go func() {
		for lines := bufio.NewScanner(ourOut); lines.Scan(); {
			r.lines <- lines.Text()
		}
	}()
	t.Cleanup(func() {
		_ = ourIn.Close()
		<-r.ended
	})
	return r
}

// RoundTrip notes each request as its method, session, version and body.
func (r *rig) RoundTrip(request *http.Request) (*http.Response, error) {
	if r.down.Load() {
		return nil, errors.New("connection refused")
	}
	ctx, cut := context.WithCancel(request.Context())
	context.AfterFunc(r.Context(), cut)
	out := request.Clone(ctx)
	base, _ := url.Parse(r.site.URL)
	out.URL = base.ResolveReference(request.URL)
	var body []byte
	if request.Body != nil {
		body, _ = io.ReadAll(request.Body)
		out.Body = io.NopCloser(strings.NewReader(string(body)))
	}
	r.mu.Lock()
	r.heard = append(r.heard, fmt.Sprintf("%s session=%s version=%s %s", out.Method, out.Header.Get(sessionHeader), out.Header.Get(versionHeader), body))
	r.mu.Unlock()
	response, err := r.site.Client().Transport.RoundTrip(out)
	if err == nil && mediaType(response) == eventStream {
		r.mu.Lock()
		r.cuts = append(r.cuts, cut)
		r.mu.Unlock()
	}
	return response, err
}

func (r *rig) cutStreams() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, cut := range r.cuts {
		cut()
	}
}

// sent checks how many requests held all of texts.
func (r *rig) sent(want int, texts ...string) {
	r.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	got := 0
	for _, line := range r.heard {
		if holds(line, texts) {
			got++
		}
	}
	if got != want {
		r.Fatalf("%d requests held %q, want %d:\n%s", got, texts, want, strings.Join(r.heard, "\n"))
	}
}

func holds(line string, texts []string) bool {
	for _, text := range texts {
		if !strings.Contains(line, text) {
			return false
		}
	}
	return true
}

func (r *rig) send(lines ...string) *rig {
	for _, line := range lines {
		_, _ = io.WriteString(r.in, line+"\n")
	}
	return r
}

// gets returns the next line, which must hold texts.
func (r *rig) gets(texts ...string) string {
	r.Helper()
	line := await(r.T, r.lines)
	if !holds(line, texts) || strings.Contains(line, token[:8]) {
		r.Fatalf("got %s, want %q and no token", line, texts)
	}
	return line
}

func (r *rig) greet() *rig {
	r.Helper()
	r.send(initializeRequest, ready).gets(`"id":0`, "protocolVersion")
	return r
}

func await[T any](t *testing.T, c <-chan T) (value T) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 40*time.Second)
	defer cancel()
	select {
	case value = <-c:
	case <-ctx.Done():
		t.Fatal("nothing came")
	}
	return value
}

// scripted returns a server that makes a handshake, has no stream of its own, and leaves the rest to serve.
func scripted(serve func(w http.ResponseWriter, r *http.Request, m *message)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		m := &message{}
		if messages, err := parseMessages(body); err == nil {
			m = messages[0]
		}
		switch {
		case m.Method == initializeMethod:
			w.Header().Set(sessionHeader, "s")
			fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":{"protocolVersion":"2025-06-18"}}`, m.ID)
		case m.IsRequest(), r.Header.Get("Last-Event-ID") != "":
			serve(w, r, m)
		case r.Method == http.MethodGet:
			w.WriteHeader(http.StatusNotFound)
		default:
			w.WriteHeader(http.StatusAccepted)
		}
	}
}

func stream(w http.ResponseWriter, format string, args ...any) {
	w.Header().Set("Content-Type", eventStream)
	fmt.Fprintf(w, format, args...)
	w.(http.Flusher).Flush()
}
