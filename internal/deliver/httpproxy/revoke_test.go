package httpproxy

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/gobwas/ws"
)

// A streaming is a proxy for the secrets K and OTHER, and a host of both whose replies never end.
type streaming struct {
	*testing.T
	proxy  *Proxy
	host   *httptest.Server
	revoke map[string]context.CancelFunc
	// The host tells of each request that it begins to serve, and that it finds ended.
	began, ended chan struct{}
	// more makes it send another event.
	more chan struct{}
}

func newStreaming(t *testing.T, h2 bool) *streaming {
	t.Parallel()
	s := &streaming{T: t, revoke: map[string]context.CancelFunc{}, began: make(chan struct{}, 9), ended: make(chan struct{}, 9), more: make(chan struct{}, 1)}
	s.host = httptest.NewUnstartedServer(s)
	s.host.EnableHTTP2, s.host.Config.ErrorLog = h2, discardLog
	s.host.StartTLS()
	t.Cleanup(s.host.Close)
	hosts := []string{s.host.Listener.Addr().String()}
	ca := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.host.Certificate().Raw}))
	var err error
	s.proxy, err = Start(Config{
		Secrets: []Secret{{Name: "K", Value: "made-up-value-1", Hosts: hosts, CA: ca}, {Name: "OTHER", Value: "made-up-value-2", Hosts: hosts, CA: ca}},
		Leases: fakeLeases{lease: func(life context.Context, name string) (leased context.Context) {
			leased, s.revoke[name] = context.WithCancel(life)
			return leased
		}},
	})
	s.must(err)
	t.Cleanup(func() { s.proxy.Close(false) })
	return s
}

func (s *streaming) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.began <- struct{}{}
	defer func() { s.ended <- struct{}{} }()
	switch r.URL.Path {
	case "/socket":
		if conn, _, _, err := ws.UpgradeHTTP(r, w); err == nil {
			defer conn.Close()
			_, _ = io.Copy(io.Discard, conn)
		}
	case "/upload":
		_, _ = io.Copy(io.Discard, r.Body)
	case "/silent":
		<-r.Context().Done()
	case "/flood":
		for r.Context().Err() == nil {
			_, _ = w.Write(make([]byte, 64<<10))
		}
	case "/events":
		w.Header().Set("Content-Type", "text/event-stream")
		for r.Context().Err() == nil {
			fmt.Fprint(w, "data: 1\n\n")
			_ = http.NewResponseController(w).Flush()
			select {
			case <-s.more:
			case <-r.Context().Done():
			}
		}
	}
}

func (s *streaming) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *streaming) awaits(what string, happened <-chan struct{}) {
	s.Helper()
	select {
	case <-happened:
	case <-time.After(20 * time.Second): // it only bounds a test that is failing
		s.Fatal("gave up waiting for " + what)
	}
}

// ends checks that read returns, which it does only when its stream has ended.
func (s *streaming) ends(read func()) {
	s.Helper()
	done := make(chan struct{})
	go func() {
		defer close(done)
		read()
	}()
	s.awaits("the command's end of the stream to close", done)
}

// tunnel returns a connection to the host, as the command has it.
func (s *streaming) tunnel() net.Conn {
	conn, err := new(net.Dialer).DialContext(s.Context(), "tcp", s.proxy.address)
	s.must(err)
	s.Cleanup(func() { _ = conn.Close() })
	connect := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: s.host.Listener.Addr().String()}, Host: s.host.Listener.Addr().String(), Header: http.Header{}}
	connect.SetBasicAuth("keygrant", s.proxy.Token)
	connect.Header.Set("Proxy-Authorization", connect.Header.Get("Authorization"))
	s.must(connect.Write(conn))
	_, err = io.ReadFull(conn, make([]byte, len("HTTP/1.1 200 Connection established\r\n\r\n")))
	s.must(err)
	secure := tls.Client(conn, &tls.Config{InsecureSkipVerify: true})
	s.must(secure.HandshakeContext(s.Context()))
	return secure
}

func (s *streaming) client(h2 bool) *http.Client {
	return &http.Client{Transport: &http.Transport{
		Proxy:           http.ProxyURL(&url.URL{Scheme: "http", Host: s.proxy.address, User: url.UserPassword("keygrant", s.proxy.Token)}),
		TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, ForceAttemptHTTP2: h2,
	}}
}

func (s *streaming) request(path, secret string, body io.Reader) *http.Request {
	r, err := http.NewRequestWithContext(s.Context(), http.MethodPost, s.host.URL+path, body)
	s.must(err)
	r.Header.Set("Authorization", "Bearer "+s.proxy.PlaceholderOf(secret))
	return r
}

func TestRevokingClosesATunnelWhateverItIsDoing(t *testing.T) {
	const key, socket = "Authorization: Bearer $K\r\n", "Upgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: bWFkZS11cC1tYWRlLXVwIQ==\r\n"
	for name, c := range map[string]struct {
		start, rest string
		answered    bool
	}{
		"never used":                {},
		"idle after a request":      {"GET /", key + "\r\n", true},
		"waiting for a reply":       {"GET /silent", key + "\r\n", false},
		"events":                    {"GET /events", key + "\r\n", true},
		"a reply that is not read":  {"GET /flood", key + "\r\n", true},
		"an upload that has paused": {"POST /upload", key + "Transfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n", false},
		"a WebSocket":               {"GET /socket", key + socket + "\r\n", true},
		"a WebSocket on a ticket":   {"GET /socket", "Cookie: ticket=got-with-the-key\r\n" + socket + "\r\n", true},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStreaming(t, false)
			conn := s.tunnel()
			if c.start != "" {
				fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: %s\r\n%s", c.start, s.host.Listener.Addr(), strings.ReplaceAll(c.rest, "$K", s.proxy.PlaceholderOf("K")))
				s.awaits("the request", s.began)
			}
			if c.answered {
				_, err := conn.Read(make([]byte, 1))
				s.must(err)
			}
			s.revoke["K"]()
			if c.start != "" {
				s.awaits("the host's end of the stream to close", s.ended)
			}
			s.ends(func() { _, _ = io.Copy(io.Discard, conn) })
		})
	}
}

func TestRevokingEndsAnUploadOverHTTP2(t *testing.T) {
	s := newStreaming(t, true)
	body, paused := io.Pipe()
	defer paused.Close()
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		if response, err := s.client(true).Do(s.request("/upload", "K", body)); err == nil {
			_ = response.Body.Close()
		}
	}()
	s.awaits("the request", s.began)
	s.revoke["K"]()
	s.awaits("the host's end of the stream to close", s.ended)
	s.awaits("the command's request to fail", answered)
}

func TestRevokingLeavesTheStreamOfAnotherSecret(t *testing.T) {
	for name, h2 := range map[string]bool{"on its own connection": false, "on the same connection": true} {
		t.Run(name, func(t *testing.T) {
			s := newStreaming(t, h2)
			client := s.client(h2)
			open := func(secret string) (*bufio.Reader, int) {
				response, err := client.Do(s.request("/events", secret, nil))
				s.must(err)
				t.Cleanup(func() { _ = response.Body.Close() })
				return bufio.NewReader(response.Body), response.StatusCode
			}
			revoked, _ := open("K")
			kept, _ := open("OTHER")
			s.revoke["K"]()
			s.awaits("the host's end of the stream to close", s.ended)
			s.ends(func() {
				if _, err := io.Copy(io.Discard, revoked); err == nil {
					t.Error("a stream that was cut passes for a whole one")
				}
			})
			s.more <- struct{}{}
			for range 2 {
				_, err := kept.ReadString('1')
				s.must(err)
			}
			if _, status := open("K"); status != http.StatusForbidden {
				t.Errorf("a new request got %d", status)
			}
			if notes := fmt.Sprint(s.proxy.Close(true)); !strings.Contains(notes, "K was revoked, so its open connections were closed") {
				t.Errorf("the user is told %s", notes)
			}
		})
	}
}
