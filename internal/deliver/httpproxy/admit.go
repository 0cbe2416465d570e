package httpproxy

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"

	"keygrant/internal/deliver/httpproxy/limits"
)

// admitTunnelled is admit for a request to a bound host.
func (x *exchange) admitTunnelled() error {
	r := x.in
	switch upgrade := r.Header.Get("Upgrade"); {
	case x.masker.Err() != nil:
		return refuse("%v", x.masker.Err())
	case net.JoinHostPort(split(r.Host)) != x.target || r.Method == http.MethodConnect:
		return refuse("a request in a tunnel to %s was for the host %s", x.target, r.Host)
	case upgrade != "" && !strings.EqualFold(upgrade, "websocket"):
		return refuse("a request to %s asked to switch to %s, whose replies cannot be masked. For the raw value, %s",
			x.target, upgrade, x.secrets.rawAdvice(anySecret))
	}
	for _, step := range []func() error{x.findSigner, x.holdBody, x.admit, x.awaitGuards, x.signChunks} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// admit finds the secrets that the request carries, provided that each allows it. It may replace its body.
func (x *exchange) admit() error {
	r := x.in
	x.leases.Poll()
	for _, s := range x.secrets {
		headers := s.headersHolding(r.Header)
		if carries, err := x.carries(s, headers); err != nil {
			return err
		} else if carries {
			x.carried = append(x.carried, s)
		}
		if stray := slices.DeleteFunc(headers, s.goesIn); len(stray) > 0 {
			x.report.notef("%s. The placeholder was left there. For the raw value, %s", s.keptOutOf(stray[0]), s.rawAdvice())
		}
	}
	for _, s := range x.carried {
		if slices.ContainsFunc(s.headersHolding(r.Header), s.goesIn) {
			if err := s.checkAlone(r.Header, x.carried); err != nil {
				return err
			}
		}
		if err := s.checkLimits(r); err != nil {
			return err
		}
	}
	return nil
}

// checkLimits may replace r.Body with one that fails when it is read.
func (s *bound) checkLimits(r *http.Request) error {
	if err := s.limits.Check(r); err != nil {
		return s.overLimit(r, err)
	}
	return s.limits.Guard(r, func(why error) error { return s.overLimit(r, why) })
}

// carries reports whether the request uses s, whose placeholder is in these headers. It returns an error if s may not go there.
func (x *exchange) carries(s *bound, headers []string) (bool, error) {
	r := x.in
	inQuery, inBody, inPath := s.in(r.URL.RawQuery), s.in(x.body), s.in(r.URL.Path) || s.inHost(r.Host)
	inQueryOrBody := inQuery || inBody
	sent := inQueryOrBody || inPath || headers != nil
	var err error
	switch {
	case !sent && s != x.signer:
		return false, nil
	case x.target == "":
		err = s.misplaced("a request without TLS, to "+r.Host, ". "+s.cure())
	case !s.goesTo(x.target):
		err = s.misplaced("a request to "+x.target, ". "+s.cure())
	case sent && (s.signsOnly || s == x.signer):
		err = s.neverSent(r.Host)
	case inPath:
		err = s.misplaced("a URL's path", ". For the raw value, "+s.rawAdvice())
	case inQuery && !s.Query && isPresigned([]byte(r.URL.RawQuery)):
		err = s.misplaced("a presigned URL", ". For the raw value, "+s.rawAdvice())
	case inQuery && !s.Query:
		err = s.misplaced("a query string", fmt.Sprintf(", unless the user runs `keygrant set %s --keep --query`", s.Name))
	case inBody && !s.Body:
		err = s.inBody(r.Host)
	case !s.isLive():
		err = refusal(s.Name + " was revoked after this command started: run it again")
	}
	swapped := inQueryOrBody || slices.ContainsFunc(headers, s.goesIn)
	return swapped || s == x.signer, err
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
	return refuse("the placeholder for %s was in %s. Its value goes only into the headers of HTTPS requests to %s%s",
		s.Name, where, strings.Join(s.Hosts, ", "), advice)
}

// swapPairs returns, for a Replacer, each way to write the placeholder and the value that goes in its place.
func (s *bound) swapPairs(escape func(string) string) []string {
	return []string{s.placeholder, escape(s.Value), escape(s.placeholder), escape(s.Value)}
}
