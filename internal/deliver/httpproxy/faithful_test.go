package httpproxy

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gobwas/ws"
)

// rawRequest sends a request with K's placeholder to a bound host, on a connection that the test goes on to drive.
func rawRequest(t *testing.T, headers string, host http.HandlerFunc) (*Proxy, *tls.Conn) {
	return rawRequestWith(t, echoed, headers, host)
}

func rawRequestWith(t *testing.T, value, headers string, host http.HandlerFunc) (*Proxy, *tls.Conn) {
	server := httptest.NewTLSServer(host)
	t.Cleanup(server.Close)
	address := server.Listener.Addr().String()
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	p, err := Start(Config{Secrets: []Secret{{Name: "K", Value: value, Hosts: []string{address}, CA: string(ca)}}, Leases: fakeLeases{}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { p.Close(false) })
	tunnel, err := dialVia(t.Context(), &url.URL{Host: p.address, User: url.UserPassword("keygrant", p.Token)}, address, nil)
	if err != nil {
		t.Fatal(err)
	}
	conn := tls.Client(tunnel, &tls.Config{InsecureSkipVerify: true})
	t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(20 * time.Second))
	fmt.Fprintf(conn, "GET / HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\n%s\r\n", address, p.PlaceholderOf("K"), headers)
	return p, conn
}

// responseOn returns the body of the response, and its length.
func responseOn(t *testing.T, conn io.Reader) (io.Reader, int64) {
	response, err := http.ReadResponse(bufio.NewReader(conn), nil) //nolint:bodyclose // rawRequest closes the connection
	if err != nil {
		t.Fatal(err)
	}
	return response.Body, response.ContentLength
}

// The host sends each piece only once the client has had all before it.
func TestASlowReplyOfKnownLengthIsNotHeldBack(t *testing.T) {
	for name, pieces := range map[string][]string{
		"lines": {"step 1\n", "step 2\n", prose(100)}, "dots": {".", ".", "."}, "long": {"begun\n", prose(100<<10) + "\n", "end"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			next := make(chan string, 1)
			defer close(next)
			_, conn := rawRequest(t, "", func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Length", fmt.Sprint(len(strings.Join(pieces, ""))))
				w.(http.Flusher).Flush()
				for piece := range next {
					fmt.Fprint(w, piece)
					w.(http.Flusher).Flush()
				}
			})
			body, length := responseOn(t, conn)
			for _, piece := range pieces {
				next <- piece
				got := make([]byte, len(piece))
				if _, err := io.ReadFull(body, got); err != nil || string(got) != piece || length < 0 {
					t.Fatalf("got %.20q, %v", got, err)
				}
			}
		})
	}
}

func TestAPauseInsideAValueLetsNoneOfItThrough(t *testing.T) {
	for _, at := range []int{1, 3, 5, 14, 25, len(echoed) - 1} {
		t.Run(fmt.Sprint(at), func(t *testing.T) {
			t.Parallel()
			_, conn := rawRequest(t, "", func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Length", fmt.Sprint(len("key: \n"+echoed)))
				fmt.Fprint(w, "key: ", echoed[:at])
				w.(http.Flusher).Flush()
				time.Sleep(time.Second)
				fmt.Fprint(w, echoed[at:], "\n")
			})
			body, _ := responseOn(t, conn)
			if got, err := io.ReadAll(body); string(got) != "key: "+echoedMasked+"\n" {
				t.Errorf("got %q, %v", got, err)
			}
		})
	}
}

// The host answers only once it has seen the half-close, as it would see a client that has left.
func TestAPauseInsideAValueOfSeveralWordsLetsOnlyWholeLinesThrough(t *testing.T) {
	for _, value := range []string{"Zq7w Lp9x K4mR t2Vb 8nYc", `Zq7w"Lp9x,K4mR(t2Vb;8nYc`, "-_/+Zq7wLp9xK4mRt2Vb8nYc", "Zq7wéLp9xK4mRt2Vb8nYc"} {
		for _, at := range []int{4, 7, len(value) - 1} {
			t.Run(fmt.Sprint(value, at), func(t *testing.T) {
				t.Parallel()
				const first = "begun\n"
				seen := make(chan struct{})
				_, conn := rawRequestWith(t, value, "", func(w http.ResponseWriter, _ *http.Request) {
					w.Header().Set("Content-Length", fmt.Sprint(len(first+"key: \n"+value)))
					fmt.Fprint(w, first, "key: ", value[:at])
					w.(http.Flusher).Flush()
					<-seen
					time.Sleep(200 * time.Millisecond)
					fmt.Fprint(w, value[at:], "\n")
				})
				goOn := sync.OnceFunc(func() { close(seen) })
				defer goOn()
				body, _ := responseOn(t, conn)
				if _, err := io.ReadFull(body, make([]byte, len(first))); err != nil {
					t.Fatal(err)
				}
				goOn()
				if got, err := io.ReadAll(body); strings.TrimRight(string(got), "*\n") != "key: [K:REDACTED]" {
					t.Errorf("got %q, %v", got, err)
				}
			})
		}
	}
}

func TestAHalfCloseReachesTheHostAndItsReplyTheClient(t *testing.T) {
	t.Parallel()
	p, conn := rawRequest(t, "", func(w http.ResponseWriter, r *http.Request) {
		<-r.Context().Done()
		fmt.Fprint(w, r.Header.Get("Authorization"))
	})
	_ = conn.CloseWrite()
	body, _ := responseOn(t, conn)
	got, err := io.ReadAll(body)
	if string(got) != "Bearer "+echoedMasked {
		t.Errorf("got %q, %v, %q", got, err, p.Close(false))
	}
}

func TestAPlaceholderInAWebSocketMessageIsReported(t *testing.T) {
	for name, reported := range map[string]bool{"whole": true, "fragments": true, "absent": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			heard := make(chan []byte, 1)
			p, conn := rawRequest(t, "Connection: Upgrade\r\nUpgrade: websocket\r\n", func(w http.ResponseWriter, _ *http.Request) {
				socket, in, _ := w.(http.Hijacker).Hijack()
				defer socket.Close()
				fmt.Fprint(socket, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
				all, _ := io.ReadAll(in)
				heard <- all
			})
			responseOn(t, conn)
			text := []byte(prose(300) + p.PlaceholderOf("K"))
			cut := len(text) - 9
			var sent bytes.Buffer
			for _, frame := range map[string][]ws.Frame{
				"whole":     {ws.NewTextFrame(nil), ws.NewTextFrame(text)},
				"fragments": {ws.NewFrame(ws.OpText, false, text[:cut]), ws.NewPingFrame([]byte("x")), ws.NewFrame(ws.OpContinuation, true, text[cut:])},
				"absent":    {ws.NewTextFrame(text[:cut])},
			}[name] {
				_ = ws.WriteFrame(&sent, ws.MaskFrame(frame))
			}
			for _, b := range sent.Bytes() {
				_, _ = conn.Write([]byte{b})
			}
			_ = conn.Close()
			if got := <-heard; !bytes.Equal(got, sent.Bytes()) {
				t.Errorf("the host got %d bytes of %d, or others", len(got), sent.Len())
			}
			if notes := fmt.Sprint(p.Close(false)); strings.Contains(notes, "K's placeholder was sent in a WebSocket message") != reported {
				t.Errorf("the notes are %s", notes)
			}
		})
	}
}
