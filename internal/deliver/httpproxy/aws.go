package httpproxy

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"keygrant/internal/deliver/httpproxy/sigv4"
	"keygrant/internal/redact/keyshape"
)

var (
	awsKeyName  = keyshape.Pattern(`(?i)SECRET_?ACCESS_?KEY|(^|_)(AWS|S3|R2|MINIO)_SECRET(_KEY)?$`)
	awsKeyShape = keyshape.Pattern(`^[A-Za-z0-9+/]{40}$`)
	awsHost     = keyshape.Pattern(`\.(amazonaws\.com(\.cn)?|api\.aws)$`)
)

// isAWSKey reports whether s is a secret access key. Such a key only signs and is never sent,
// since S3 would store a header that held it. Any other bound secret can sign too.
func isAWSKey(s Secret) bool {
	// The shape is not enough: API Gateway's keys have it too, and do go in a header.
	likeOne := strings.Contains(strings.ToUpper(s.Name), "SECRET") && awsKeyShape().MatchString(s.Value)
	return awsKeyName().MatchString(s.Name) || likeOne && slices.ContainsFunc(s.Hosts, awsHost().MatchString)
}

func (s *bound) neverSent(host string) error {
	return refusal(fmt.Sprintf("the placeholder for %s was in a request to %s. An AWS secret key only signs requests, and is never sent", s.Name, host))
}

// findSigner notes the secret whose placeholder r was signed with, if there is one.
func (p *Proxy) findSigner(r *http.Request, u *use) error {
	signature := sigv4.Parse(r)
	if signature == nil {
		return nil
	}
	placeholders := make([]string, len(p.secrets))
	for i, s := range p.secrets {
		placeholders[i] = s.placeholder
	}
	at, err := signature.Verify(r, placeholders)
	if at < 0 {
		return err // it may be good as it is, with credentials from a role
	}
	u.signer, u.signature = p.secrets[at], signature
	return nil
}

// signChunks comes after all that reads the body ahead, as a chunk's signature builds on the request's.
func (u *use) signChunks(r *http.Request) error {
	if u.signer == nil {
		return nil
	}
	body, err := u.signature.Body(r.Body)
	if err != nil {
		return refusal(fmt.Sprintf("a request to %s cannot use %s: %v. For the raw value, %s", r.Host, u.signer.Name, err, u.signer.rawAdvice()))
	}
	r.Body = body
	return nil
}

// explainUnsigned says why a host may have turned down a signature that was passed on as it came.
func (p *Proxy) explainUnsigned(r *http.Request, u *use, status int) {
	if status != http.StatusBadRequest && status != http.StatusUnauthorized && status != http.StatusForbidden {
		return
	}
	var why string
	switch authorization := r.Header.Get("Authorization"); {
	case isPresigned([]byte(r.URL.RawQuery)):
		why = "it has a presigned URL"
	case strings.HasPrefix(authorization, "AWS4-ECDSA-"):
		why = "it is signed with SigV4A"
	case strings.HasPrefix(authorization, "AWS "):
		why = "it is signed with Signature Version 2"
	case strings.HasPrefix(authorization, "AWS4-"):
		why = "its signature is wrong, is by another key, or covers a body over 64 MiB whose hash is in no header"
	default:
		return
	}
	for _, s := range p.secrets {
		if s.signsOnly && s.goesTo(u.target) {
			p.note(p.scrub(fmt.Sprintf("%s answered %d to a request that keygrant could not sign with %s: %s. For the raw value, %s", r.Host, status, s.Name, why, s.rawAdvice())))
			return
		}
	}
	if token := r.Header.Get("X-Amz-Security-Token"); slices.ContainsFunc(u.carried, func(s *bound) bool { return s.placeholder == token }) {
		p.note("a bound session token spoils a signature unless the secret access key is bound to the same hosts: bind both, or neither")
	}
}

func isSigned(r *http.Request) bool {
	return sigv4.Parse(r) != nil || isPresigned([]byte(r.URL.RawQuery))
}

// signsAcceptEncoding reports whether a change to that header would spoil r's signature.
func signsAcceptEncoding(r *http.Request) bool {
	return isSigned(r) && strings.Contains(r.Header.Get("Authorization")+r.URL.RawQuery, "accept-encoding")
}

func isPresigned(text []byte) bool {
	return bytes.Contains(text, []byte("X-Amz-Signature")) || bytes.Contains(text, []byte("AWSAccessKeyId"))
}

// watchPresigned is shown the command and its output. A URL is presigned without a request, so only they show that it was.
func (p *Proxy) watchPresigned(text []byte) {
	at := slices.IndexFunc(p.secrets, func(s *bound) bool { return s.signsOnly })
	if at >= 0 && (isPresigned(text) || bytes.Contains(text, []byte(" s3 presign "))) {
		s := p.secrets[at]
		p.note(fmt.Sprintf("a URL that the command presigned with %s will not work, as it had only a placeholder. For the raw value, %s", s.Name, s.rawAdvice()))
	}
}
