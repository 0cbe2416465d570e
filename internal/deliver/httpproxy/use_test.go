package httpproxy

import (
	"crypto/hmac"
	"crypto/sha256"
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

	"keygrant/internal/audit"
)

// A desk is a proxy with a host that notes each whole request, and denies those for /denied by quoting them.
type desk struct {
	*testing.T
	proxy *Proxy
	host  *httptest.Server

	mu                        sync.Mutex
	heard, refused, requested []string
}

func newDesk(t *testing.T, secrets ...Secret) *desk {
	t.Parallel()
	d := &desk{T: t}
	add := func(to *[]string, texts ...string) {
		d.mu.Lock()
		defer d.mu.Unlock()
		*to = append(*to, texts...)
	}
	d.host = httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		token := r.Header.Get("X-Amz-Security-Token")
		request := fmt.Sprintf("%s %s %s %d:%s", r.RequestURI, r.Header.Get("Authorization"), token, r.ContentLength, body)
		if err == nil {
			add(&d.heard, request)
		}
		if r.URL.Path == "/denied" {
			http.Error(w, fmt.Sprintf("%s % x", request, token), http.StatusForbidden)
		}
	}))
	t.Cleanup(d.host.Close)
	for i := range secrets {
		secrets[i].Hosts = []string{d.host.Listener.Addr().String()}
		secrets[i].CA = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: d.host.Certificate().Raw}))
	}
	var err error
	d.proxy, err = Start(Config{
		Secrets: secrets, Leases: fakeLeases{},
		Log: logFunc(func(event audit.Event, detail string) {
			if event == audit.Egress {
				add(&d.refused, detail)
			} else {
				add(&d.requested, strings.Split(detail, "\n")...)
			}
		}),
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { d.proxy.Close(false) })
	return d
}

// send takes "METHOD PATH", and headers as names and values. $NAME stands for a placeholder.
func (d *desk) send(line, body string, headers ...string) (reply string) {
	d.Helper()
	fill := func(text string) string {
		for _, s := range d.proxy.secrets {
			text = strings.ReplaceAll(text, "$"+s.Name, s.placeholder)
		}
		return text
	}
	method, path, _ := strings.Cut(line, " ")
	r, _ := http.NewRequestWithContext(d.Context(), method, d.host.URL+fill(path), strings.NewReader(fill(body)))
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], fill(headers[i+1]))
	}
	transport := &http.Transport{
		Proxy:           http.ProxyURL(&url.URL{Scheme: "http", Host: d.proxy.address, User: url.UserPassword("keygrant", d.proxy.Token)}),
		TLSClientConfig: &tls.Config{InsecureSkipVerify: true},
	}
	defer transport.CloseIdleConnections()
	response, err := transport.RoundTrip(r)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.Status + " " + string(text)
}

// take empties a list, and returns what it held.
func (d *desk) take(list *[]string) string {
	d.mu.Lock()
	defer d.mu.Unlock()
	text := strings.Join(*list, "\n")
	*list = nil
	return text
}

func (d *desk) has(text string, wants ...string) {
	d.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			d.Errorf("%q is not in %.600q", want, text)
		}
	}
}

func (d *desk) heardNothing() {
	d.Helper()
	if heard := d.take(&d.heard); heard != "" {
		d.Errorf("the host heard %.200q", heard)
	}
}

const formType = "application/x-www-form-urlencoded"

func TestAValueGoesIntoABodyEscaped(t *testing.T) {
	d := newDesk(t, Secret{Name: "K", Value: `made&up "value"+\1`, Body: true, Allow: []string{"POST /token"}}, Secret{Name: "OTHER", Value: "made-up-value-2"})
	d.send("POST /token", "a=1&s=$K", "Content-Type", formType)
	d.has(d.take(&d.heard), " 34:a=1&s=made%26up+%22value%22%2B%5C1")
	d.send("POST /token", `{"s":"$K"}`, "Content-Type", "application/json; charset=utf-8")
	d.has(d.take(&d.heard), ` 29:{"s":"made&up \"value\"+\\1"}`)

	padding := "&pad=" + strings.Repeat("x", 70000)
	d.send("POST /token", "s=$K"+padding, "Content-Type", formType)
	d.has(d.take(&d.heard), "%5C1"+padding)

	d.has(d.send("POST /token", "_method=DELETE&s=$K"+padding, "Content-Type", formType), "403", "no rule allows DELETE")
	d.has(d.send("POST /token", "s=$K"+padding+"&_method=DELETE", "Content-Type", formType), "403", "no rule allows DELETE")
	d.has(d.send("POST /publish", "s=$K", "Content-Type", formType), "403", "no rule allows POST /publish")
	d.has(d.send("POST /token", "s=$K&o=$OTHER", "Content-Type", formType), "403", "set OTHER --keep --body")
	d.has(d.send("POST /token", "$K", "Content-Type", "text/plain"), "403", "a form or JSON")
	d.send("POST /token", strings.Repeat("x", maxInjectedBody)+"&s=$K", "Content-Type", formType)
	d.has(d.take(&d.refused), "at most 1 MiB")
	d.heardNothing()
}

func TestLimitsAreEnforcedAndRequestsAreTallied(t *testing.T) {
	d := newDesk(t, Secret{Name: "K", Value: "made-up-value-1", Query: true, Allow: []string{"GET /v1/*", "POST /v1/a"}})
	d.has(d.send("DELETE /v1/a?k=$K", ""), "403", "K may not be used for DELETE", "only for GET /v1/*, POST /v1/a", "keygrant set K --keep")
	d.has(d.send("POST /v1/a?k=$K", "_method=PUT"), "403", "the field _method counts, and no rule allows PUT /v1/a")
	d.send("POST /v1/a?k=$K", "a="+strings.Repeat("x", 200<<10)+"&_method=PATCH")
	d.has(d.take(&d.refused), "DELETE", "PUT", "PATCH")
	d.heardNothing()

	d.send("GET /%761/a%2Fb?k=$K", "")
	d.has(d.take(&d.heard), "/v1/a%2Fb?k=made-up-value-1")
	d.send("GET /v1/made-up-value-1?private", "")
	d.send("GET /v1/made-up-value-1?private", "")
	for i := range 1000 {
		d.proxy.report.requests.add(&http.Request{Method: http.MethodGet, URL: &url.URL{Path: fmt.Sprint("/", i)}}, fmt.Sprintf("h%d.example:443", i/10))
	}
	d.send("DELETE /last", "")
	d.proxy.Close(false)
	log, host := d.take(&d.requested), d.host.Listener.Addr().String()
	d.has(log, "2 GET "+host+"/v1/[K:", "10 GET h5.example (other paths)", "760 other requests", "1 DELETE "+host+"/last")
	if strings.Contains(log, "?") || strings.Count(log, "\n") > 2*maxPaths+maxGroups {
		t.Errorf("the log has a query, or is too long:\n%s", log)
	}
}

// authorization signs a request for STS that has no query. It shares no code with package sigv4.
func (d *desk) authorization(key, token, method, path, payload string) string {
	const scope = "20260101/us-east-1/sts/aws4_request"
	canonical := fmt.Sprintf("%s\n%s\n\nhost:%s\nx-amz-date:20260101T000000Z\nx-amz-security-token:%s\n\nhost;x-amz-date;x-amz-security-token\n%s",
		method, path, d.host.Listener.Addr(), token, payload)
	sum := []byte("AWS4" + key)
	for _, text := range append(strings.Split(scope, "/"), fmt.Sprintf("AWS4-HMAC-SHA256\n20260101T000000Z\n%s\n%x", scope, sha256.Sum256([]byte(canonical)))) {
		h := hmac.New(sha256.New, sum)
		h.Write([]byte(text))
		sum = h.Sum(nil)
	}
	return fmt.Sprintf("AWS4-HMAC-SHA256 Credential=ID/%s, SignedHeaders=host;x-amz-date;x-amz-security-token, Signature=%x", scope, sum)
}

func TestASignedRequestIsSignedAgain(t *testing.T) {
	const key, token = "made-up-secret-key", "made-up-session-token-of-some-length"
	d := newDesk(t, Secret{Name: "AWS_SECRET_ACCESS_KEY", Value: key, Allow: []string{"POST /*"}}, Secret{Name: "TOKEN", Value: token})
	placeholder, tokenPlaceholder := d.proxy.PlaceholderOf("AWS_SECRET_ACCESS_KEY"), d.proxy.PlaceholderOf("TOKEN")
	hash := fmt.Sprintf("%x", sha256.Sum256([]byte("a=1")))
	send := func(key, token, method, path string, headers ...string) string {
		authorization := d.authorization(key, token, method, strings.ReplaceAll(path, "%", "%25"), hash)
		return d.send(method+" "+path, "a=1", append(headers, "Authorization", authorization, "X-Amz-Date", "20260101T000000Z", "X-Amz-Security-Token", token)...)
	}
	for given, want := range map[string]string{tokenPlaceholder: token, "not-bound": "not-bound"} {
		send(placeholder, given, "POST", "/a%3Ab")
		d.has(d.take(&d.heard), d.authorization(key, want, "POST", "/a%253Ab", hash)+" "+want+" 3:a=1")
	}

	reply := send(placeholder, tokenPlaceholder, "POST", "/denied")
	d.has(reply, "403", "Signature=")
	_, signature, _ := strings.Cut(d.take(&d.heard), "Signature=")
	for _, standIn := range []string{signature[:64], token, fmt.Sprintf("% x", token[:8])} {
		if strings.Contains(reply, standIn) {
			t.Errorf("%q is in %q", standIn, reply)
		}
	}

	d.has(send(placeholder, "t", "DELETE", "/a"), "403", "no rule allows DELETE /a")
	d.has(send(placeholder, "t", "POST", "/a", "X-Amz-Meta-Loot", placeholder), "403", "never sent")
	d.has(d.send("POST /a", "", "X-Amz-Meta-Loot", placeholder), "403", "never sent")
	d.heardNothing()

	const events = "STREAMING-AWS4-HMAC-SHA256-EVENTS"
	d.has(d.send("POST /a", "a=1", "Authorization", d.authorization(placeholder, "t", "POST", "/a", events),
		"X-Amz-Date", "20260101T000000Z", "X-Amz-Security-Token", "t", "X-Amz-Content-Sha256", events), "403", "streams signed events")

	send("a role's key", "t", "POST", "/denied")
	d.has(d.take(&d.heard), d.authorization("a role's key", "t", "POST", "/denied", hash))
}

func TestWhatCannotBeSignedIsExplained(t *testing.T) {
	d := newDesk(t, Secret{Name: "AWS_SECRET_ACCESS_KEY", Value: "made-up-secret-key"})
	d.send("GET /denied?X-Amz-Signature=00", "")
	d.send("GET /denied", "", "Authorization", "AWS4-ECDSA-P256-SHA256 Credential=ID")
	d.proxy.Watch([]byte("https://bucket.example/a?X-Amz-Signature=00"))
	d.has(strings.Join(d.proxy.Close(false), "\n"), "it has a presigned URL", "SigV4A", "presigned with AWS_SECRET_ACCESS_KEY will not work", "--allow-raw")
}
