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
	secrets  bindings
	leases   lease.Table
	upstream *upstream
	masker   *masker
	report   *reporter
}

// An exchange is one request and its response. It is admitted first, and then sent by RoundTrip.
type exchange struct {
	*forwarder
	// in is the request as the command sent it, with placeholders.
	in *http.Request
	// target is the host and port, or "" for a request without TLS.
	target string
	// flush sends the client what has been written to it so far.
	flush func() error

	// The rest is what admit finds. carried has each secret that the request holds the placeholder of, or is signed with.
	carried bindings
	// body is set if it is held, for a value to go into it.
	body      string
	signer    *bound
	signature *sigv4.Signature
}

// serveTunnelled takes a request from within a tunnel to a bound host.
func (f *forwarder) serveTunnelled(w http.ResponseWriter, r *http.Request) {
	target := tunnelOf(r).target
	f.report.reached(target, asked)
	if name := f.upstream.outer.keyIn(r, target); name != "" {
		f.serveOuter(w, r, name)
		return
	}
	client := &maskedWriter{ResponseWriter: w, masker: f.masker}
	x := &exchange{forwarder: f, in: r, target: target, flush: client.FlushError}
	if err := x.admitTunnelled(); err != nil {
		f.fail(w, r, err)
		return
	}
	f.report.requests.add(r, target)
	r, done := f.untilRevoked(r, x.carried)
	defer done()
	f.forward(client, r, &httputil.ReverseProxy{Transport: x})
}

// servePlain passes on a request without TLS, unless it carries a placeholder.
func (f *forwarder) servePlain(w http.ResponseWriter, r *http.Request) {
	if err := (&exchange{forwarder: f, in: r}).admit(); err != nil {
		f.fail(w, r, err)
		return
	}
	f.forward(w, r, &httputil.ReverseProxy{Transport: f.upstream.plain, FlushInterval: -1})
}

// RoundTrip puts the values into an admitted request, sends it, and masks the response.
func (x *exchange) RoundTrip(out *http.Request) (*http.Response, error) {
	// A signature by the command's own key cannot be made again, so what it may cover must stay.
	var asked *rangeRequest
	if x.signer != nil || !signsAcceptEncoding(x.in) {
		askForReadable(out)
	}
	if x.carried != nil || !isSigned(x.in) {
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
	if x.carried.find(func(s *bound) bool { return s.Allow != nil }) != nil {
		limits.Normalize(out.URL)
	}
	x.swapBody(out)
	for _, s := range x.carried {
		if s == x.signer {
			continue
		}
		s.swapHeaders(out.Header)
		if s.Query {
			out.URL.RawQuery = strings.NewReplacer(s.swapPairs(url.QueryEscape)...).Replace(out.URL.RawQuery)
		}
	}
}

// send is the only place where a bound value signs a request.
func (x *exchange) send(out *http.Request) (*http.Response, error) {
	if x.signer != nil {
		x.signature.Sign(out, x.signer.Value)
	}
	return x.upstream.transport(x.target, x.carried, x.in.ProtoMajor == 2).RoundTrip(out)
}

// record tells the reporter how the host answered.
func (x *exchange) record(status int) {
	denied := status == http.StatusUnauthorized || status == http.StatusForbidden
	// git asks without a credential first, and may then have a login of the user's own.
	isGitProbe := strings.HasPrefix(x.in.UserAgent(), "git") && x.in.Header.Get("Authorization") == ""
	how := asked
	if denied && !isGitProbe {
		how = unauthorized
	}
	x.report.reached(x.target, how, x.carried...)
	if x.signer == nil && (denied || status == http.StatusBadRequest) {
		x.explainUnsigned(status)
	}
}

// forward follows no redirect: the client decides, and its next request is judged afresh.
func (f *forwarder) forward(w http.ResponseWriter, r *http.Request, through *httputil.ReverseProxy) {
	body := &watchedBody{ReadCloser: r.Body, secrets: f.secrets, host: r.Host}
	r.Body = body
	through.BufferPool, through.ErrorLog = buffers, silent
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

// fail answers a request that went no further, and tells the user why.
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
		// A client would take any answer for the host's own, and stop waiting for it to come up.
		panic(http.ErrAbortHandler)
	}
	http.Error(w, "keygrant: "+text, status)
}
