package httpproxy

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"strings"
)

// serveTunnelled takes a request from within a tunnel to a bound host.
func (p *Proxy) serveTunnelled(w http.ResponseWriter, r *http.Request) {
	target := targetOf(r.Context())
	var u *use
	var err error
	switch upgrade := r.Header.Get("Upgrade"); {
	case p.mask.Err() != nil:
		err = p.refusedSinceGuess()
	case net.JoinHostPort(split(r.Host)) != target || r.Method == http.MethodConnect:
		err = refusal(fmt.Sprintf("a request in a tunnel to %s was for the host %s", target, r.Host))
	case upgrade != "" && !strings.EqualFold(upgrade, "websocket"):
		err = refusal(fmt.Sprintf("a request to %s asked to switch to %s, whose replies cannot be masked. For the raw value, %s", target, upgrade, p.rawAdvice(anySecret)))
	default:
		u, err = p.admit(r, target)
	}
	if err != nil {
		p.fail(w, r, err)
		return
	}
	p.tally.add(r, target)
	r, done := p.untilRevoked(r, u.carried)
	defer done()
	transport := p.transport(target, u.carried, r.ProtoMajor == 2)
	masked := &maskedWriter{ResponseWriter: w, p: p, resend: func(out *http.Request) (*http.Response, error) {
		if u.signer != nil {
			u.signature.Sign(out, u.signer.Value)
		}
		return transport.RoundTrip(out)
	}}
	var asked *rangeRequest
	p.relay(masked, r, &httputil.ReverseProxy{
		Transport: transport,
		Rewrite: func(pr *httputil.ProxyRequest) {
			pr.Out.URL.Scheme, pr.Out.URL.Host, pr.Out.URL.RawQuery = "https", target, r.URL.RawQuery
			if u.signer != nil || !signsAcceptEncoding(r) {
				askForReadable(pr.Out)
			}
			if u.carried != nil || !isSigned(r) { // a signature by the command's own key may cover the range
				asked = widenRange(pr.Out, p.rangeMargin())
			}
			u.complete(pr.Out)
		},
		ModifyResponse: func(response *http.Response) error {
			p.mu.Lock()
			for _, s := range u.carried {
				p.sent[s.Name] = true
			}
			p.mu.Unlock()
			if u.signer == nil {
				p.explainUnsigned(r, u, response.StatusCode)
			} else if err := u.signature.Conceal(response); err != nil {
				return err
			}
			return masked.maskResponse(response, asked)
		},
	})
}

// servePlain passes on a request without TLS, unless it carries a placeholder.
func (p *Proxy) servePlain(w http.ResponseWriter, r *http.Request) {
	if _, err := p.admit(r, ""); err != nil {
		p.fail(w, r, err)
		return
	}
	p.relay(w, r, &httputil.ReverseProxy{Transport: p.transport("", nil, false), FlushInterval: -1, Rewrite: func(pr *httputil.ProxyRequest) { pr.Out.URL.RawQuery = r.URL.RawQuery }})
}

// relay follows no redirect: the client decides, and its next request is judged afresh.
func (p *Proxy) relay(w http.ResponseWriter, r *http.Request, through *httputil.ReverseProxy) {
	body := &watchedBody{ReadCloser: r.Body, secrets: p.secrets, host: r.Host}
	r.Body = body
	through.BufferPool, through.ErrorLog = buffers, silent
	through.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, err error) {
		if why := body.refused.Load(); why != nil {
			err = *why
		} else if _, unverified := errors.AsType[*tls.CertificateVerificationError](err); unverified {
			err = refusal(fmt.Sprintf("%s is not vouched for by the system's roots or the secret's --ca, so nothing was sent (%v)", r.Host, err))
		}
		p.fail(w, r, err)
	}
	through.ServeHTTP(w, r)
}
