package httpproxy

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"keygrant/internal/deliver/httpproxy/limits"
	"keygrant/internal/deliver/httpproxy/sigv4"
	"keygrant/internal/redact/keyshape"
)

func bind(s Secret) (*bound, error) {
	uses, err := limits.New(s.Allow, s.ReadOnly)
	b := &bound{Secret: s, placeholder: Placeholder(s.Value), kind: keyshape.KindOf(s.Value), signsOnly: isAWSKey(s)}
	b.limits = uses.Withholding(b.kind.CredentialRoutes)
	return b, errors.Join(err, CheckValue(s.Value))
}

// A use is what one request does with the secrets.
type use struct {
	// target is the host and port, or "" for a request without TLS.
	target string
	// carried has each secret that the request holds the placeholder of, or is signed with.
	carried []*bound
	// body is set if it is held, for a value to go into it.
	body string

	signer    *bound
	signature *sigv4.Signature
}

// admit returns what a request does with the secrets, provided that each allows it. It may replace r.Body.
func (p *Proxy) admit(r *http.Request, target string) (*use, error) {
	u := &use{target: target}
	if target != "" {
		if err := p.findSigner(r, u); err != nil {
			return nil, err
		}
		if err := p.holdBody(r, u); err != nil {
			return nil, err
		}
	}
	p.Notice()
	for _, s := range p.secrets {
		if carries, err := u.carries(r, s); err != nil {
			return nil, err
		} else if carries {
			u.carried = append(u.carried, s)
		}
		if stray := slices.DeleteFunc(s.headersHolding(r.Header), s.goesIn); len(stray) > 0 {
			p.note(p.scrub(s.keptOutOf(stray[0]) + ". The placeholder was left there. For the raw value, " + s.rawAdvice()))
		}
	}
	for _, s := range u.carried {
		if slices.ContainsFunc(s.headersHolding(r.Header), s.goesIn) {
			if err := s.checkAlone(r.Header, u.carried); err != nil {
				return nil, err
			}
		}
		if err := s.limits.Check(r); err != nil {
			return nil, s.overLimit(r, err)
		}
		if err := s.limits.Guard(r, func(why error) error { return s.overLimit(r, why) }); err != nil {
			return nil, err
		}
	}
	if err := u.awaitGuards(r); err != nil {
		return nil, err
	}
	return u, u.signChunks(r)
}

// carries reports whether r uses s, and returns an error if s may not go there.
func (u *use) carries(r *http.Request, s *bound) (bool, error) {
	inQuery, inPath := s.in(r.URL.RawQuery), s.in(r.URL.Path) || strings.Contains(strings.ToLower(r.Host), strings.ToLower(s.placeholder))
	inBody := s.in(u.body)
	headers := s.headersHolding(r.Header)
	sent := inQuery || inPath || inBody || headers != nil
	var err error
	switch {
	case !sent && s != u.signer:
		return false, nil
	case u.target == "":
		err = s.misplaced("a request without TLS, to "+r.Host, "")
	case !s.goesTo(u.target):
		err = s.misplaced("a request to "+u.target, "")
	case sent && (s.signsOnly || s == u.signer):
		err = s.neverSent(r.Host)
	case inPath:
		err = s.misplaced("a URL's path", ". For the raw value, "+s.rawAdvice())
	case inQuery && !s.Query && isPresigned([]byte(r.URL.RawQuery)):
		err = s.misplaced("a presigned URL", ". For the raw value, "+s.rawAdvice())
	case inQuery && !s.Query:
		err = s.misplaced("a query string", fmt.Sprintf(", unless the user runs `keygrant set %s --keep --query`", s.Name))
	case inBody && !s.Body:
		err = s.inBody(r.Host)
	case s.lease.Err() != nil:
		err = refusal(s.Name + " was revoked after this command started: run it again")
	}
	swapped := inQuery || inBody || slices.ContainsFunc(headers, s.goesIn)
	return swapped || s == u.signer, err
}

// complete is the only place where a bound value goes into a request, or signs one.
func (u *use) complete(out *http.Request) {
	if slices.ContainsFunc(u.carried, func(s *bound) bool { return s.Allow != nil }) {
		limits.Normalize(out.URL)
	}
	u.swapBody(out)
	for _, s := range u.carried {
		if s != u.signer {
			s.swap(out)
		}
	}
	if u.signer != nil {
		u.signature.Sign(out, u.signer.Value)
	}
}

// overLimit explains a request that the secret's limits do not allow.
func (s *bound) overLimit(r *http.Request, why error) error {
	text := fmt.Sprintf("%s may not be used for %.20s %s%.150s: %v", s.Name, r.Method, r.Host, r.URL.EscapedPath(), why)
	withheld, isWithheld := errors.AsType[*limits.CredentialError](why)
	switch {
	case isWithheld && s.Allow == nil:
		text += fmt.Sprintf(". The user can allow it with `keygrant set %s --keep --allow '* /*' --allow '%s'`", s.Name, withheld.Rule)
	case isWithheld:
		text += fmt.Sprintf(". The user can repeat its rules with `keygrant set %s --keep`, and add `--allow '%s'`", s.Name, withheld.Rule)
	case s.limits.Any():
		text += fmt.Sprintf(". The user can change its limits with `keygrant set %s --keep`", s.Name)
	}
	if s.limits.Any() {
		text += ". It is " + limits.Describe(s.Allow, s.ReadOnly)
	}
	return refusal(text)
}

func (s *bound) misplaced(where, advice string) error {
	return refusal(fmt.Sprintf("the placeholder for %s was in %s. Its value goes only into the headers of HTTPS requests to %s%s", s.Name, where, strings.Join(s.Hosts, ", "), advice))
}

// in reports whether the placeholder is in text, as it is or percent-encoded.
func (s *bound) in(text string) bool {
	return strings.Contains(text, s.placeholder) || strings.Contains(text, url.QueryEscape(s.placeholder))
}

func (s *bound) swap(out *http.Request) {
	s.swapHeaders(out.Header)
	if escaped := url.QueryEscape(s.Value); s.Query {
		out.URL.RawQuery = strings.NewReplacer(s.placeholder, escaped, url.QueryEscape(s.placeholder), escaped).Replace(out.URL.RawQuery)
	}
}
