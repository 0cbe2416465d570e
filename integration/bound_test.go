//go:build unix

package integration

import (
	"bufio"
	"compress/gzip"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha1"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

// A site is a TLS server on loopback, under a name and with a certificate of its own.
type site struct {
	*httptest.Server
	host, url, ca string
	heard         buffer
	// proceed lets a stream go on.
	proceed chan struct{}
	// files serves the paths under /files/.
	files http.Handler
}

func (w *world) site(name string) *site {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(w.t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, DNSNames: []string{name + ".localhost"}, NotAfter: time.Now().Add(time.Hour), NotBefore: time.Now().Add(-time.Hour),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	must(w.t, err)
	s := &site{proceed: make(chan struct{})}
	s.Server = httptest.NewUnstartedServer(s)
	s.TLS, s.EnableHTTP2 = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}, NextProtos: []string{"h2", "http/1.1"}}, true
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.StartTLS()
	w.t.Cleanup(s.Close)
	s.host = strings.Replace(s.Listener.Addr().String(), "127.0.0.1", name+".localhost", 1)
	s.url = "https://" + s.host
	s.ca = w.write(fmt.Sprintf("%s-%x.pem", name, der[len(der)-4:]), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})))
	return s
}

// ServeHTTP notes each request, and gives the key back in every way that it can.
func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	key := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	if _, password, ok := r.BasicAuth(); ok {
		key = password
	}
	if strings.HasPrefix(r.URL.Path, "/files/") {
		s.files.ServeHTTP(w, r)
		return
	}
	body, _ := io.ReadAll(r.Body)
	fmt.Fprintf(&s.heard, "%s %s key=%s %s\n", r.Proto, r.URL, key, body)
	w.Header().Set("X-Key", key)
	switch r.URL.Path {
	case "/repo.git/info/refs":
		if key == "" {
			w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			w.WriteHeader(http.StatusUnauthorized)
		}
		fmt.Fprintf(w, "%040d\trefs/heads/main\n", 1)
	case "/repo.git/HEAD":
		fmt.Fprintln(w, "ref: refs/heads/main")
	case "/gzip":
		if !strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
			fmt.Fprintln(w, "not packed", key)
			return
		}
		w.Header().Set("Content-Encoding", "gzip")
		packed := gzip.NewWriter(w)
		fmt.Fprintln(packed, "packed", key)
		_ = packed.Close()
	case "/events":
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(w, "data: first\n\ndata: "+key[:9])
		_ = http.NewResponseController(w).Flush()
		<-s.proceed
		fmt.Fprint(w, key[9:]+"\n\n")
	case "/away":
		http.Redirect(w, r, r.URL.Query().Get("to")+"/?k="+key, http.StatusFound)
	case "/socket":
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		accept := sha1.Sum([]byte(r.Header.Get("Sec-WebSocket-Key") + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"))
		fmt.Fprintf(conn, "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Accept: %s\r\n\r\n", base64.StdEncoding.EncodeToString(accept[:]))
		_, _ = conn.Read(make([]byte, 100))
		_, _ = conn.Write(fmt.Appendf([]byte{0x01, 9}, "%s\x80%c%s", key[:9], len(key)-9, key[9:])) // one message, in two fragments
		_, _ = conn.Read(make([]byte, 100))
	default:
		w.Header().Set("Trailer", "X-After")
		fmt.Fprintln(w, "hello", key)
		w.Header().Set("X-After", key)
	}
}

// boundServer returns a machine with no desktop, where K is bound to a site.
func boundServer(t *testing.T) (w *world, api *site) {
	t.Helper()
	need(t, "curl")
	w = emptyServer(t)
	api = w.site("api")
	w.set("K", value, "--host", api.host, "--ca", api.ca)
	return w, api
}

// unmasked runs a script with K and masking off, so that the test sees all that the script does.
func (w *world) unmasked(script string) *process {
	w.t.Helper()
	return w.allowed("exec", "K", "--no-redact", "--", "sh", "-c", script)
}

// corporateProxy tunnels every CONNECT to one address.
func (w *world) corporateProxy(to string) (url string, heard *buffer) {
	heard = &buffer{}
	listener, err := new(net.ListenConfig).Listen(w.t.Context(), "tcp", "127.0.0.1:0")
	must(w.t, err)
	w.t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			request, _ := http.ReadRequest(bufio.NewReader(conn))
			fmt.Fprintln(heard, request.Host, request.Header.Get("Proxy-Authorization"))
			upstream, _ := new(net.Dialer).DialContext(w.t.Context(), "tcp", to)
			fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\n")
			go func() { _, _ = io.Copy(upstream, conn); _ = upstream.Close() }()
			go func() { _, _ = io.Copy(conn, upstream); _ = conn.Close() }()
		}
	}()
	return "http://me:pw@" + listener.Addr().String(), heard
}

func TestTheCallersEnvironmentCannotVouchForAHost(t *testing.T) {
	w, api := boundServer(t)
	fetch := `curl -s -u "me:$K" ` + api.url
	corporate, heard := w.corporateProxy(api.Listener.Addr().String())
	w.with("HTTPS_PROXY="+corporate).unmasked(fetch).exits(0, "hello [K:REDACTED]")
	has(t, heard.String(), api.host+" Basic bWU6cHc=")

	impostor := w.site("api")
	hostile, _ := w.corporateProxy(impostor.Listener.Addr().String())
	tricked := w.with("HTTPS_PROXY="+hostile, "SSL_CERT_FILE="+impostor.ca, "SSL_CERT_DIR="+w.dir)
	tricked.unmasked(fetch).exits(0, "cannot verify")
	// Nor can another secret's CA, which takes no approval to store.
	w.set("DECOY", "made-up-decoy", "--host", api.host, "--ca", impostor.ca)
	tricked.allowed("exec", "K,DECOY", "--", "sh", "-c", fetch).exits(0, "cannot verify")
	equal(t, impostor.heard.String(), "")

	// What the command trusted before, it still does.
	other := w.site("other")
	w.with("SSL_CERT_FILE="+other.ca).unmasked("curl -s "+other.url).exits(0, "hello")
}
