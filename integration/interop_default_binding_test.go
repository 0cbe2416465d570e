//go:build linux && interop

package integration

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha1"
	"crypto/sha256"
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
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

const (
	clientTools = workTools + "/clients"
	// providersAddress is not loopback, for which some clients pass any proxy by.
	providersAddress = "192.0.2.1"
	providersAWSKey  = "madeUp0aws0Secret1madeUp2aws3Secret4made"
	sentByTest       = "madeUp0sent"
)

var providersHosts = strings.Fields("api.openai.com eu.api.openai.com api.stripe.com slack.com api.github.com models.github.ai " +
	"s3.amazonaws.com s3.us-east-1.amazonaws.com api.us-east-2.aws.neon.tech")

// hasOwnNetwork reports whether this is the test's run in a network namespace of its own. If not, it makes that run.
func hasOwnNetwork(t *testing.T) bool {
	const variable = "KEYGRANT_TEST_OWN_NETWORK"
	if os.Getenv(variable) != "" {
		return true
	}
	need(t, "unshare", "ip")
	if exec.Command("unshare", "-Urmn", "true").Run() != nil {
		t.Skip("no network namespace can be made here")
	}
	t.Parallel()
	cmd := exec.Command("unshare", "-Urmn", os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=5m", "-test.parallel=3")
	cmd.Env = append(os.Environ(), variable+"=1", builtVariable+"="+filepath.Dir(binary))
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
	return false
}

// providers stands in for the real hosts, under their names and with a CA that the namespace's system trusts.
type providers struct {
	ca    string
	heard buffer
}

func newProviders(t *testing.T) *providers {
	p := &providers{}
	p.ca = standIn(t, p, providersHosts)
	return p
}

// standIn serves hosts in the test's own network, and returns the file of their CA.
func standIn(t *testing.T, handler http.Handler, hosts []string) (ca string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	root := &x509.Certificate{
		Subject: pkix.Name{CommonName: "providers"}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	rootDER, err := x509.CreateCertificate(rand.Reader, root, root, &key.PublicKey, key)
	must(t, err)
	leaf := &x509.Certificate{Subject: pkix.Name{CommonName: "api"}, DNSNames: hosts, NotBefore: root.NotBefore, NotAfter: root.NotAfter}
	leafDER, err := x509.CreateCertificate(rand.Reader, leaf, root, &key.PublicKey, key)
	must(t, err)

	w := newWorld(t)
	ca = w.write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: rootDER})))
	w.write("hosts", "127.0.0.1 localhost\n"+providersAddress+" "+strings.Join(hosts, " ")+"\n")
	w.shell(`ip link set lo up && ip address add ` + providersAddress + ` dev lo && mount --bind hosts /etc/hosts &&
		mount --bind ca.pem /etc/ssl/certs/ca-certificates.crt`).exits(0)

	server := httptest.NewUnstartedServer(handler)
	must(t, server.Listener.Close())
	server.Listener, err = new(net.ListenConfig).Listen(t.Context(), "tcp", providersAddress+":443")
	must(t, err)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{leafDER}, PrivateKey: key}}, NextProtos: []string{"h2", "http/1.1"}}
	server.EnableHTTP2, server.Config.ErrorLog = true, log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return ca
}

// ServeHTTP notes the credential, and turns down one that the test did not make.
func (p *providers) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	credential := r.Header.Get("Authorization") + r.Header.Get("Neon-Connection-String")
	mac := hmac.New(sha1.New, []byte(providersAWSKey))
	fmt.Fprintf(mac, "GET\n\n\n%s\n/", r.Header.Get("Date"))
	switch {
	case credential == "AWS made-up:"+base64.StdEncoding.EncodeToString(mac.Sum(nil)):
		credential = providersAWSKey
		fmt.Fprint(w, "<ListAllMyBucketsResult/>")
	case !strings.Contains(credential, sentByTest):
		http.Error(w, `{"error": {"message": "Invalid API Key provided"}}`, http.StatusUnauthorized)
	case r.Header.Get("Content-Type") == "application/grpc":
		w.Header().Set("Content-Type", "application/grpc")
		w.Header().Set(http.TrailerPrefix+"Grpc-Status", "0")
		_, _ = w.Write(make([]byte, 5)) // an empty message
	default:
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"ok": true, "data": [], "fields": [], "rows": [], "user_id": "U", "bot_id": "B"}`)
	}
	fmt.Fprintln(&p.heard, credential)
}

// A sender is a project that sends one secret with one client.
type sender struct {
	name string
	// setting is the line of its .env. A % stands for text that no other sender has.
	setting string
	// files holds the names and texts of its markers.
	files   []string
	command string
	// whyUnbound is what import says, or "" if it binds the secret.
	whyUnbound string
}

// imported returns the sender's project after a default import, and the part of its secret that no other has.
func (p *providers) imported(t *testing.T, s sender) (w *world, secret string) {
	w = emptyServer(t).with("PATH="+os.Getenv("PATH")+":"+workTools+"/bin:"+clientTools+"/bin", "PYTHON="+clientTools+"/bin/python",
		"TEST_CA="+p.ca, "SSL_CERT_FILE="+p.ca, "NODE_EXTRA_CA_CERTS="+p.ca, "DENO_CERT="+p.ca, "AWS_CA_BUNDLE="+p.ca,
		"DENO_NO_UPDATE_CHECK=1", "GH_NO_UPDATE_NOTIFIER=1")
	secret = fmt.Sprintf("%s%.16x", sentByTest, sha256.Sum256([]byte(t.Name())))
	if !strings.Contains(s.setting, "%") {
		_, secret, _ = strings.Cut(s.setting, "=")
	}
	w.write(".env", strings.ReplaceAll(s.setting, "%", secret)+"\n")
	for i := 0; i < len(s.files); i += 2 {
		w.write(s.files[i], s.files[i+1])
	}
	writeSender(t, w, s.command)
	w.write("ca.pem", w.read(p.ca))
	must(t, os.Symlink(clientTools+"/node_modules", w.path("node_modules")))

	c := w.answering("import", "--yes")
	c.exits(0)
	if s.whyUnbound == "" {
		has(t, c.screen.String(), "bound to")
	} else {
		has(t, strings.Join(strings.Fields(c.screen.String()), " "), "not bound, as "+s.whyUnbound)
	}
	lacks(t, w.read(".env"), secret)
	return w, secret
}

// writeSender adds the script that a command runs, if it runs one.
func writeSender(t *testing.T, w *world, command string) {
	if script := regexp.MustCompile(`send\.\w+`).FindString(command); script != "" {
		w.write(script, w.read(mustAbs(t, "testdata/senders/"+script)))
	}
}

func needClients(t *testing.T) {
	need(t, "node", "curl", "ruby", "php", workTools+"/bin/bun", clientTools+"/bin/python", clientTools+"/node_modules/.bin/workerd")
}

func TestInteropEachClientGetsItsCredentialAfterADefaultImport(t *testing.T) {
	needClients(t)
	if !hasOwnNetwork(t) {
		return
	}
	const openAI, stripe, slack, gitHub = "API_KEY=sk-proj-%", "API_KEY=sk_test_%", "API_KEY=xoxb-%", "GH_TOKEN=ghp_%"
	npm := func(name string, more ...string) []string {
		return append(more, "package.json", `{"dependencies": {"`+name+`": "*"}}`)
	}
	pypi := func(name string) []string { return []string{"requirements.txt", name + "\n"} }
	const curl = `curl -fsS -H "Authorization: Bearer $API_KEY" `
	p := newProviders(t)
	for _, s := range []sender{
		{"curl", openAI, []string{"run.sh", "curl"}, curl + "https://api.openai.com/", ""},
		{"a region of OpenAI", openAI + "\nOPENAI_BASE_URL=https://eu.api.openai.com/v1", nil, curl + "https://eu.api.openai.com/", ""},
		{"GitHub Models", "API_KEY=ghp_%", nil, curl + "https://models.github.ai/", ""},
		{"gh", gitHub, nil, "gh api user", ""},
		{"Node", openAI, nil, "node send.mjs fetch", ""},
		{"Stripe on Node", stripe, npm("stripe"), "node send.mjs stripe", ""},
		{"Bolt", slack, npm("@slack/bolt"), "node send.mjs bolt", ""},
		{"Bun", openAI, []string{"bun.lock", "{}"}, "bun send.mjs fetch", ""},
		{"Stripe on Bun", stripe, npm("stripe", "bun.lock", "{}"), "bun send.mjs stripe", "Stripe's SDK (package.json)"},
		{"Deno", openAI, []string{"deno.json", "{}"}, "deno run --allow-net=api.openai.com --allow-env=API_KEY send.mjs fetch", ""},
		{"Neon", "DATABASE_URL=postgres://app:%@ep-a-1.us-east-2.aws.neon.tech/shop?sslmode=verify-full",
			npm("@neondatabase/serverless"), "node send.mjs neon", "Neon's driver"},
		{"workerd", openAI, npm("workerd"), "node_modules/.bin/workerd test send.capnp", "workerd"},
		{"requests", openAI, append(pypi("requests"), "uv.lock", `name = "urllib3"`), "$PYTHON send.py requests", ""},
		{"httpx", openAI, pypi("httpx"), "$PYTHON send.py httpx", ""},
		{"httplib2", openAI, pypi("httplib2"), "$PYTHON send.py httplib2", ""},
		{"openai", openAI, pypi("openai"), "$PYTHON send.py openai", ""},
		{"slack_sdk", slack, pypi("slack_sdk"), "$PYTHON send.py slack", ""},
		{"gRPC", openAI, pypi("grpcio"), "$PYTHON send.py grpc", ""},
		{"boto3", "AWS_SECRET_ACCESS_KEY=" + providersAWSKey, pypi("boto3"), "$PYTHON send.py boto3", "a bound key cannot presign"},
		{"aiohttp", openAI, pypi("aiohttp"), "$PYTHON send.py aiohttp", "aiohttp (requirements.txt) ignores the proxy"},
		{"urllib3", openAI, pypi("urllib3"), "$PYTHON send.py urllib3", "urllib3"},
		{"Stripe on Python", stripe, pypi("stripe"), "$PYTHON send.py stripe", "Stripe's SDK"},
		{"Net::HTTP", openAI, nil, "ruby send.rb net-http", ""},
		{"Faraday", openAI, []string{"Gemfile", "gem 'faraday'"}, "ruby send.rb faraday", ""},
		{"as Stripe on Ruby", stripe, []string{"Gemfile", "gem 'stripe'"}, "ruby send.rb own-ca", "Stripe's SDK"},
		{"PHP's curl", openAI, nil, "php send.php curl", ""},
		{"Guzzle", openAI, []string{"composer.json", `{"require": {"guzzlehttp/guzzle": "*"}}`}, "php send.php guzzle", ""},
		{"as Stripe on PHP", stripe, []string{"composer.json", `{"require": {"stripe/stripe-php": "*"}}`}, "php send.php own-ca", "Stripe's SDK"},
	} {
		t.Run(s.name, func(t *testing.T) {
			w, secret := p.imported(t, s)
			w.allowed("exec", "--all", "--", "sh", "-c", s.command).exits(0)
			has(t, p.heard.String(), secret)
		})
	}
}

func TestInteropTheCommandInAFailureCuresIt(t *testing.T) {
	needClients(t)
	if !hasOwnNetwork(t) {
		return
	}
	p := newProviders(t)
	// These clients are added after import, so their keys are bound.
	for _, s := range []sender{
		{name: "a 401", setting: "API_KEY=sk-proj-%", command: "$PYTHON send.py aiohttp"},
		{name: "a TLS error", setting: "API_KEY=sk_test_%", command: "$PYTHON send.py stripe"},
		{name: "a TLS error that is caught", setting: "API_KEY=sk_test_%", command: "php send.php own-ca || true"},
	} {
		t.Run(s.name, func(t *testing.T) {
			w, secret := p.imported(t, sender{setting: s.setting})
			writeSender(t, w, s.command)
			failed := w.allowed("exec", "--all", "--", "sh", "-c", s.command)
			failed.wait()
			lacks(t, p.heard.String(), secret)
			cures := regexp.MustCompile("`keygrant (set [^`]*)`").FindAllStringSubmatch(failed.stderr.String(), -1)
			if len(cures) != 1 {
				t.Fatalf("want one command in %s", failed.stderr.String())
			}
			w.allowed(strings.Fields(cures[0][1])...).exits(0)
			w.allowed("exec", "--all", "--", "sh", "-c", s.command).exits(0)
			has(t, p.heard.String(), secret)
		})
	}
}
