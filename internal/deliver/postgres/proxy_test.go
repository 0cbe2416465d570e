package postgres

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/xdg-go/scram"
)

const realPassword = "made-up-Zq7w2Lp9xK4m"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// testCertificate is for 127.0.0.1 and example.com, not localhost.
func testCertificate() (config *tls.Config, ca string) {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	return &tls.Config{Certificates: server.TLS.Certificates}, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
}

// fakeServer plays its part after each startup packet, and returns its port.
func fakeServer(t *testing.T, secure *tls.Config, play func(conn net.Conn)) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	serve := func(conn net.Conn) {
		defer conn.Close()
		first, _ := readPacket(conn)
		if bytes.Equal(first, encodeInt32(tlsRequest)) {
			if secure == nil {
				_, _ = conn.Write([]byte{'N'})
			} else {
				_, _ = conn.Write([]byte{'S'})
				conn = tls.Server(conn, secure)
			}
			first, _ = readPacket(conn)
		}
		if code, _ := cutInt32(first); code == protocol3 {
			play(conn)
		}
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go serve(conn)
		}
	}()
	_, port := splitHost(listener.Addr().String())
	return port
}

func welcome(conn net.Conn) {
	_ = send(conn, kindAuthentication, encodeInt32(authOK))
	_ = send(conn, kindKey, []byte(rand.Text()[:8]))
	_ = send(conn, kindReady, []byte{'I'})
}

func echo(conn net.Conn) {
	welcome(conn)
	copyStream(conn, conn)
	_, _ = conn.Write([]byte("bye"))
}

// asks returns a server that accepts only one answer to a request.
func asks(code int, data, want string) func(net.Conn) {
	return func(conn net.Conn) {
		_ = send(conn, kindAuthentication, encodeInt32(code), []byte(data))
		if answer, _ := readMessage(conn); string(answer.body) == want+"\x00" {
			welcome(conn)
		} else {
			_ = send(conn, kindError, newFatalError("28P01", "wrong: "+string(answer.body)))
		}
	}
}

// impostor goes through SCRAM without the password, and ends with a message that has this code.
func impostor(last int) func(net.Conn) {
	return func(conn net.Conn) {
		_ = send(conn, kindAuthentication, encodeInt32(authSASL), []byte("SCRAM-SHA-256\x00\x00"))
		first, _ := readMessage(conn)
		_, nonce, _ := strings.Cut(string(first.body), "r=")
		_ = send(conn, kindAuthentication, encodeInt32(authSASLContinue), []byte("r="+nonce+"x,s=c2FsdA==,i=1"))
		_, _ = readMessage(conn)
		_ = send(conn, kindAuthentication, encodeInt32(last), []byte("v=AAAA"))
		welcome(conn)
	}
}

type running struct {
	*Proxy
	t       *testing.T
	revoke  context.CancelFunc
	audit   sync.Mutex
	audited []string
}

func discard(name string, _ []byte) (string, error) { return name, nil }

func start(t *testing.T, rest, ca string, env ...string) *running {
	r := &running{t: t}
	record := func(text string) {
		r.audit.Lock()
		defer r.audit.Unlock()
		r.audited = append(r.audited, text)
	}
	lease := func(life context.Context, _ string) context.Context {
		life, r.revoke = context.WithCancel(life)
		return life
	}
	var err error
	secret := Secret{Name: "DB", URL: "postgres://app:" + realPassword + "@" + rest, Hosts: []string{"127.0.0.1", "localhost", "*.localhost"}, CA: ca}
	r.Proxy, err = Start(secret, Config{Env: env, Names: &Names{}, Write: discard, Leases: leaseFunc(lease), Log: logFunc(record)})
	must(t, err)
	t.Cleanup(func() { r.Close(false) })
	return r
}

// logIn returns a connection to the first listener, and "ready" or the error.
func (r *running) logIn(version int, parameters, password string) (*net.TCPConn, string) {
	first, _, _ := strings.Cut(r.URL, ",")
	parsed, err := url.Parse(first)
	must(r.t, err)
	conn, err := net.Dial("tcp", net.JoinHostPort(dialName(parsed.Hostname()), parsed.Port()))
	must(r.t, err)
	r.t.Cleanup(func() { _ = conn.Close() })
	must(r.t, conn.SetDeadline(time.Now().Add(time.Minute)))
	_, err = conn.Write(packet(encodeInt32(version), []byte(strings.ReplaceAll(parameters+"  ", " ", "\x00"))))
	must(r.t, err)
	for messages := ""; ; {
		m, err := readMessage(conn)
		must(r.t, err)
		switch {
		case m.kind == kindNegotiation:
			messages += fmt.Sprintf("%q ", m.body)
		case m.kind == kindError:
			return conn.(*net.TCPConn), fatalError(m.body).Error()
		case m.kind == kindReady:
			return conn.(*net.TCPConn), messages + "ready"
		case m.kind == kindAuthentication && bytes.HasPrefix(m.body, encodeInt32(authSASL)):
			in := &login{target: &target{}, serverConn: &serverConn{Conn: conn}, scram: newSCRAMClient(password)}
			must(r.t, in.answerSASL([]string{plainMechanism}))
		case bytes.Equal(m.body, encodeInt32(authClear)):
			must(r.t, send(conn, kindPassword, []byte(password+"\x00")))
		}
	}
}

func TestThePasswordGoesOnlyWhereItIsSafe(t *testing.T) {
	secure, ca := testCertificate()
	file := filepath.Join(t.TempDir(), "ca.pem")
	must(t, os.WriteFile(file, []byte(ca), 0o600))
	inClear, hashed := asks(authClear, "", realPassword), asks(authMD5, "salt", "md5"+hexMD5(hexMD5(realPassword+"app")+"salt"))
	t.Setenv("PGSSLMODE", "disable")
	t.Setenv("PGSSLROOTCERT", file)
	for _, c := range []struct {
		url, ca string
		tls     *tls.Config
		server  func(net.Conn)
		want    string
	}{
		{"127.0.0.1:PORT", "", nil, welcome, "ready"},
		{"127.0.0.1:1,127.0.0.1:PORT", "", nil, welcome, "ready"},
		{"127.0.0.1:1", "", nil, welcome, "not sent to 127.0.0.1:1"},
		{"127.0.0.1:PORT", "", nil, inClear, "not verified"},
		{"127.0.0.1:PORT?sslmode=require", "", secure, hashed, "not verified"},
		{"127.0.0.1:PORT?sslmode=require", "", nil, welcome, "does not offer TLS"},
		{"127.0.0.1:PORT?sslmode=verify-full", "", secure, inClear, "--keep --ca FILE"},
		{"127.0.0.1:PORT?sslmode=verify-full", ca, secure, inClear, "ready"},
		{"127.0.0.1:PORT?sslmode=require&sslrootcert=" + url.PathEscape(file), "", secure, hashed, "not verified"},
		{"127.0.0.1:PORT?sslmode=verify-full&sslrootcert=" + url.PathEscape(file), "", secure, inClear, "not verified"},
		{"127.0.0.1:PORT?sslmode=verify-full&sslrootcert=" + url.PathEscape(file), "", secure, welcome, "ready"},
		{"127.0.0.1:PORT?sslmode=verify-full&sslrootcert=" + url.PathEscape(file), ca, secure, hashed, "ready"},
		{"127.0.0.1:PORT?sslmode=require&sslrootcert=absent", "", secure, welcome, "sslrootcert"},
		{"127.0.0.1:PORT?sslmode=verify-full", ca, secure, asks(authClear, "", "another"), "wrong: [DB:REDACTED]"},
		{"127.0.0.1:PORT?sslmode=verify-full&require_auth=!password", ca, secure, inClear, "require_auth"},
		{"127.0.0.1:PORT?sslmode=verify-full&channel_binding=require", ca, secure, inClear, "channel binding"},
		{"127.0.0.1:PORT?channel_binding=require", "", secure, impostor(authSASLFinal), "channel binding"},
		{"127.0.0.1:PORT?require_auth=scram-sha-256", "", nil, welcome, "require_auth"},
		{"127.0.0.1:PORT", "", nil, impostor(authSASLFinal), "may not be the real server"},
		{"127.0.0.1:PORT", "", nil, impostor(authOK), "may not be the real server"},
		{"127.0.0.1:PORT", "", nil, asks(7, "", ""), "GSSAPI"},
		{"db.localhost:PORT", ca, nil, welcome, "does not offer TLS"},
		{"db.localhost:PORT?sslmode=require", ca, secure, welcome, "sslmode=verify-ca"},
		{"db.localhost:PORT?sslmode=verify-ca", "", secure, welcome, "--ca"},
		{"db.localhost:PORT?sslmode=verify-ca", ca, secure, welcome, "ready"},
		{"db.localhost:PORT?sslmode=verify-ca", ca, secure, inClear, "not verified"},
	} {
		r := start(t, strings.Replace(c.url, "PORT", fakeServer(t, c.tls, c.server), 1), c.ca)
		_, got := r.logIn(protocol3, "user app", r.Password)
		notes := r.Close(true)
		if !strings.Contains(got, c.want) || (len(notes) == 0) != (got == "ready") || strings.Contains(fmt.Sprint(got, notes, r.audited), realPassword) {
			t.Errorf("%s: got %q and %q, want %q", c.url, got, notes, c.want)
		}
	}
}

func TestOnlyTheURLsUserGetsInAndTheRecordIsBounded(t *testing.T) {
	r := start(t, "127.0.0.1:"+fakeServer(t, nil, welcome), "")
	for _, c := range []struct {
		version                    int
		parameters, password, want string
	}{
		{protocol3, "user app", realPassword, "not the one in this run's URL"},
		{protocol3, "user postgres", r.Password, "only for the user"},
		{protocol3, "user app user postgres", r.Password, "only for the user"},
		{protocol3, "user", r.Password, "not a startup packet"},
		{2 << 16, "user app", r.Password, "not a startup packet"},
		{protocol3 + 2, "user app _pq_.x 1", r.Password, `"\x00\x03\x00\x00\x00\x00\x00\x01_pq_.x\x00" ready`},
	} {
		if _, got := r.logIn(c.version, c.parameters, c.password); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %q, want %q", c.parameters, got, c.want)
		}
	}
	for i := range 30 {
		r.logIn(protocol3, fmt.Sprint("user app database d", i), r.Password)
		r.logIn(protocol3, fmt.Sprint("user u", i), r.Password)
	}
	if notes := r.Close(false); len(notes) != maxNotes || len(r.audited) != 2*maxAudited+1 || r.audited[2*maxAudited] != "DB: in all, 31 logged in and 33 did not" {
		t.Errorf("got %q and %q", notes, r.audited)
	}
}

func TestEveryByteIsRelayedUntilARevocation(t *testing.T) {
	secure, _ := testCertificate()
	for _, config := range []*tls.Config{nil, secure} {
		r := start(t, "127.0.0.1:"+fakeServer(t, config, echo), "")
		// One client that reads nothing must hold up neither the others nor the revocation.
		stuck, _ := r.logIn(protocol3, "user app", r.Password)
		cut := make(chan struct{})
		go func() {
			_, _ = io.Copy(stuck, rand.Reader)
			close(cut)
		}()

		conn, _ := r.logIn(protocol3, "user app", r.Password)
		sent := make([]byte, 16<<20)
		_, _ = rand.Read(sent)
		go func() {
			_, _ = conn.Write(sent)
			_ = conn.CloseWrite()
		}()
		got, err := io.ReadAll(conn)
		if err != nil || string(got) != string(sent)+"bye" {
			t.Fatalf("got %d bytes: %v", len(got), err)
		}

		idle, _ := r.logIn(protocol3, "user app", r.Password)
		r.revoke()
		<-cut
		_, err = io.ReadAll(idle)
		must(t, err)
		if _, got := r.logIn(protocol3, "user app", r.Password); !strings.Contains(got, "revoked") {
			t.Errorf("after the revocation: %s", got)
		}
	}
}

func TestARemoteServerNeverLooksLocalInSilence(t *testing.T) {
	secure, ca := testCertificate()
	url := "postgres://app:pw@db.localhost:" + fakeServer(t, secure, welcome) + "?sslmode=verify-ca"
	secret := Secret{Name: "DB", URL: url, Hosts: []string{"db.localhost"}, CA: ca}
	unrevoked := func(life context.Context, _ string) context.Context { return life }
	config := Config{Leases: leaseFunc(unrevoked), Log: logFunc(func(string) {})}
	p, err := Start(secret, config)
	must(t, err)
	_, got := (&running{Proxy: p, t: t}).logIn(protocol3, "user app", p.Password)
	if notes := fmt.Sprint(p.Close(false)); got != "ready" || !strings.Contains(notes, "for a local one") {
		t.Errorf("got %q and %s", got, notes)
	}
	if runtime.GOOS != "darwin" && !strings.Contains(p.URL, remoteLoopbackAddress) { // macOS has one loopback address
		t.Errorf("got %s", p.URL)
	}
	secret.Production = true
	if _, err := Start(secret, config); err == nil || !strings.Contains(err.Error(), "nothing ran") {
		t.Errorf("for production, got %v", err)
	}
}

func TestAPasswordIsNormalisedAsTheServerDoes(t *testing.T) {
	factors := scram.KeyFactors{Salt: "salt", Iters: 1}
	for password, want := range map[string]string{"plain ": "plain ", "I\u00adX": "IX", "\u2168\u00a0": "IX ", "\u2168\a": "\u2168\a", "\xff\u2168": "\xff\u2168"} {
		asItIs, _ := scram.SHA256.NewClientUnprepped("", want, "")
		wanted, _ := asItIs.GetStoredCredentialsWithError(factors)
		if got, err := newSCRAMClient(password).GetStoredCredentialsWithError(factors); err != nil || !bytes.Equal(got.StoredKey, wanted.StoredKey) {
			t.Errorf("%q was not taken as %q: %v", password, want, err)
		}
	}
}
