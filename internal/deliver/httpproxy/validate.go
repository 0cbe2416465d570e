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

// validateTunnelled checks a request inside a tunnel to a bound host. It returns an error if the request must not be sent.
func (x *exchange) validateTunnelled() error {
	r := x.request
	switch upgrade := r.Header.Get("Upgrade"); {
	case x.masker.Err() != nil:
		return refuse("%v", x.masker.Err())
	case net.JoinHostPort(splitHostPort(r.Host)) != x.target || r.Method == http.MethodConnect:
		return refuse("a request in a tunnel to %s was for the host %s", x.target, r.Host)
	case upgrade != "" && !strings.EqualFold(upgrade, "websocket"):
		return refuse("a request to %s asked to switch to %s, whose replies cannot be masked. For the raw value, %s",
			x.target, upgrade, x.secrets.rawAdvice(anySecret))
	}
	for _, step := range []func() error{x.findSigner, x.bufferBody, x.validate, x.finishBodyChecks, x.signChunks} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// validate finds the secrets that the request uses, and returns an error unless each allows it. It may replace the body.
func (x *exchange) validate() error {
	r := x.request
	x.leases.Poll()
	for _, s := range x.secrets {
		headers := s.headersWithPlaceholder(r.Header)
		if uses, err := x.usesSecret(s, headers); err != nil {
			return err
		} else if uses {
			x.used = append(x.used, s)
		}
		if disallowed := slices.DeleteFunc(headers, s.allowsHeader); len(disallowed) > 0 {
			x.report.notef("%s. The placeholder was left there. For the raw value, %s", s.headerNotAllowed(disallowed[0]), s.rawAdvice())
		}
	}
	for _, s := range x.used {
		if slices.ContainsFunc(s.headersWithPlaceholder(r.Header), s.allowsHeader) {
			if err := s.checkOnlyCredential(r.Header, x.used); err != nil {
				return err
			}
		}
		if err := s.checkLimits(r); err != nil {
			return err
		}
	}
	return nil
}

// checkLimits applies --allow and --read-only. It may replace r.Body with one that fails if the body breaks a limit.
func (s *boundSecret) checkLimits(r *http.Request) error {
	if err := s.limits.Check(r); err != nil {
		return s.limitError(r, err)
	}
	return s.limits.CheckBody(r, func(why error) error { return s.limitError(r, why) })
}

// usesSecret reports whether the request needs the value of s. headers are those that contain its placeholder. It
// returns an error if the value may not be sent that way.
func (x *exchange) usesSecret(s *boundSecret, headers []string) (bool, error) {
	r := x.request
	inQuery, inBody, inPath := s.appearsIn(r.URL.RawQuery), s.appearsIn(x.body), s.appearsIn(r.URL.Path) || s.inHost(r.Host)
	inQueryOrBody := inQuery || inBody
	sent := inQueryOrBody || inPath || headers != nil
	var err error
	switch {
	case !sent && s != x.signer:
		return false, nil
	case x.target == "":
		err = s.misplacedError("a request without TLS, to "+r.Host, ". "+s.unbindAdvice())
	case !s.allowsHost(x.target):
		err = s.misplacedError("a request to "+x.target, ". "+s.unbindAdvice())
	case sent && (s.signsOnly || s == x.signer):
		err = s.signingKeyError(r.Host)
	case inPath:
		err = s.misplacedError("a URL's path", ". For the raw value, "+s.rawAdvice())
	case inQuery && !s.Query && isPresigned([]byte(r.URL.RawQuery)):
		err = s.misplacedError("a presigned URL", ". For the raw value, "+s.rawAdvice())
	case inQuery && !s.Query:
		err = s.misplacedError("a query string", fmt.Sprintf(", unless the user runs `keygrant set %s --keep --query`", s.Name))
	case inBody && !s.Body:
		err = s.bodyError(r.Host)
	case !s.isActive():
		err = refusal(s.Name + " was revoked after this command started: run it again")
	}
	injected := inQueryOrBody || slices.ContainsFunc(headers, s.allowsHeader)
	return injected || s == x.signer, err
}

// limitError explains why the secret's limits refuse a request, and how to change them.
func (s *boundSecret) limitError(r *http.Request, why error) error {
	text := fmt.Sprintf("%s may not be used for %.20s %s%.150s: %v", s.Name, r.Method, r.Host, r.URL.EscapedPath(), why)
	withheld, isWithheld := errors.AsType[*limits.CredentialError](why)
	switch {
	case isWithheld && s.Allow == nil:
		text += fmt.Sprintf(". The user can allow it with `keygrant set %s --keep --allow '* /*' --allow '%s'`", s.Name, withheld.Rule)
	case isWithheld:
		text += fmt.Sprintf(". To allow it, the user can run `keygrant set %s --keep` with the current rules and `--allow '%s'`",
			s.Name, withheld.Rule)
	case s.limits.Any():
		text += fmt.Sprintf(". The user can change its limits with `keygrant set %s --keep`", s.Name)
	}
	if s.limits.Any() {
		text += ". It is " + limits.Describe(s.Allow, s.ReadOnly)
	}
	return refusal(text)
}

func (s *boundSecret) misplacedError(where, advice string) error {
	return refuse("the placeholder for %s was in %s. Its value goes only into the headers of HTTPS requests to %s%s",
		s.Name, where, strings.Join(s.Hosts, ", "), advice)
}

// replacePairs returns the arguments for a Replacer that replaces the placeholder, plain or escaped, with the escaped value.
func (s *boundSecret) replacePairs(escape func(string) string) []string {
	return []string{s.placeholder, escape(s.Value), escape(s.placeholder), escape(s.Value)}
}
