package httpproxy

import (
	"context"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"

	"keygrant/internal/deliver/httpproxy/limits"
	"keygrant/internal/deliver/httpproxy/sigv4"
	"keygrant/internal/deliver/lease"
)

// A forwarder handles the HTTP requests of one command, each as an exchange.
type forwarder struct {
	// life ends when the proxy is closed.
	life     context.Context
	secrets  boundSecrets
	leases   lease.Table
	upstream *upstream
	masker   *masker
	report   *reporter
}

// An exchange is one request and its response. validate checks the request, and RoundTrip sends it.
type exchange struct {
	*forwarder
	// request is what the command sent, with placeholders.
	request *http.Request
	// target is the host and port, or "" for a request without TLS.
	target string
	// flush sends the client what has been written to it so far.
	flush func() error

	// validate sets the fields below. used has each secret whose placeholder is in the request, or signed it.
	used boundSecrets
	// body is set if the body was buffered for injection.
	body      string
	signer    *boundSecret
	signature *sigv4.Signature
}

// serveTunnelled handles a request inside a tunnel to a bound host.
func (f *forwarder) serveTunnelled(w http.ResponseWriter, r *http.Request) {
	target := tunnelOf(r).target
	f.report.recordProgress(target, requested)
	if name := f.upstream.outer.keyIn(r, target); name != "" {
		f.serveOuter(w, r, name)
		return
	}
	client := &maskedWriter{ResponseWriter: w, masker: f.masker}
	x := &exchange{forwarder: f, request: r, target: target, flush: client.FlushError}
	if err := x.validateTunnelled(); err != nil {
		f.fail(w, r, err)
		return
	}
	f.report.requests.add(r, target)
	r, done := f.untilRevoked(r, x.used)
	defer done()
	f.forward(client, r, &httputil.ReverseProxy{Transport: x})
}

// servePlain forwards a request without TLS. It refuses one that contains a placeholder.
func (f *forwarder) servePlain(w http.ResponseWriter, r *http.Request) {
	if err := (&exchange{forwarder: f, request: r}).validate(); err != nil {
		f.fail(w, r, err)
		return
	}
	f.forward(w, r, &httputil.ReverseProxy{Transport: f.upstream.plain, FlushInterval: -1})
}

// RoundTrip injects the values into a validated request, sends it, and masks the response.
func (x *exchange) RoundTrip(out *http.Request) (*http.Response, error) {
	// The proxy cannot redo a signature that was made with another key, so it must not change the signed headers.
	var asked *rangeRequest
	if x.signer != nil || !signsAcceptEncoding(x.request) {
		disableCompression(out)
	}
	if x.used != nil || !isSigned(x.request) {
		asked = widenRange(out, x.secrets.rangeMargin())
	}
	x.inject(out)
	response, err := x.send(out)
	if err != nil {
		return nil, err
	}
	x.record(response.StatusCode)
	if err := x.maskResponse(response, asked); err != nil {
		_ = response.Body.Close()
		return nil, err
	}
	return response, nil
}

// inject is the only place where a bound value goes into a request.
func (x *exchange) inject(out *http.Request) {
	if x.used.find(func(s *boundSecret) bool { return s.Allow != nil }) != nil {
		limits.Normalize(out.URL)
	}
	x.injectBody(out)
	for _, s := range x.used {
		if s == x.signer {
			continue
		}
		s.injectHeaders(out.Header)
		if s.Query {
			out.URL.RawQuery = strings.NewReplacer(s.replacePairs(url.QueryEscape)...).Replace(out.URL.RawQuery)
		}
	}
}

// send is the only place where a bound value signs a request.
func (x *exchange) send(out *http.Request) (*http.Response, error) {
	if x.signer != nil {
		x.signature.Sign(out, x.signer.Value)
	}
	return x.upstream.transport(x.target, x.used, x.request.ProtoMajor == 2).RoundTrip(out)
}

// record reports the host's status to the reporter.
func (x *exchange) record(status int) {
	denied := status == http.StatusUnauthorized || status == http.StatusForbidden
	// git first asks without a credential, and may then use the user's own login.
	isGitProbe := strings.HasPrefix(x.request.UserAgent(), "git") && x.request.Header.Get("Authorization") == ""
	how := requested
	if denied && !isGitProbe {
		how = unauthorized
	}
	x.report.recordProgress(x.target, how, x.used...)
	if x.signer == nil && (denied || status == http.StatusBadRequest) {
		x.explainUnsigned(status)
	}
}

// forward sends r through the reverse proxy. It follows no redirect: the client does, and that request is checked again.
func (f *forwarder) forward(w http.ResponseWriter, r *http.Request, through *httputil.ReverseProxy) {
	body := &scannedBody{ReadCloser: r.Body, secrets: f.secrets, host: r.Host}
	r.Body = body
	through.BufferPool, through.ErrorLog = buffers, discardLog
	through.Rewrite = func(pr *httputil.ProxyRequest) {
		pr.Out.URL.RawQuery = r.URL.RawQuery // or what Go cannot parse would be dropped
		if tunnel := tunnelOf(r); tunnel != nil {
			pr.Out.URL.Scheme, pr.Out.URL.Host = "https", tunnel.target
		}
	}
	through.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, err error) {
		if why := body.refused.Load(); why != nil {
			err = *why
		}
		f.fail(w, r, err)
	}
	through.ServeHTTP(w, r)
}

// fail answers a request that was refused or could not be sent, and adds a note for the user.
func (f *forwarder) fail(w http.ResponseWriter, r *http.Request, err error) {
	status := http.StatusBadGateway
	text, refused := f.report.failure(r.Host, err)
	if refused {
		status, text = http.StatusForbidden, "refused: "+text
	}
	if refused || !hasEnded(r) && tunnelOf(r) != nil {
		f.report.notef("%s", text)
	}
	if isUnreachable(err) {
		// Close the connection. A client would treat any response as the host's, and stop waiting for the host to start.
		panic(http.ErrAbortHandler)
	}
	http.Error(w, "keygrant: "+text, status)
}
