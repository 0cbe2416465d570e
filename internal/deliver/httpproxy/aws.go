package httpproxy

import (
	"bytes"
	"net/http"
	"slices"
	"strings"

	"keygrant/internal/deliver/httpproxy/sigv4"
	"keygrant/internal/lazy"
)

var (
	awsKeyName  = lazy.Regexp(`(?i)SECRET_?ACCESS_?KEY|(^|[_/])(AWS|S3|R2|MINIO)_SECRET(_KEY)?$`)
	awsKeyShape = lazy.Regexp(`^[A-Za-z0-9+/]{40}$`)
	awsHost     = lazy.Regexp(`\.(amazonaws\.com(\.cn)?|api\.aws)$`)
)

// isAWSKey reports whether s is a secret access key. Such a key only signs and is never sent,
// since S3 would store a header that held it. Any other bound secret can sign too.
func isAWSKey(s Secret) bool {
	// The shape is not enough: API Gateway's keys have it too, and do go in a header.
	likeOne := strings.Contains(strings.ToUpper(s.Name), "SECRET") && awsKeyShape().MatchString(s.Value)
	return awsKeyName().MatchString(s.Name) || likeOne && slices.ContainsFunc(s.Hosts, awsHost().MatchString)
}

func isSigningKey(s *bound) bool { return s.signsOnly }

func (s *bound) neverSent(host string) error {
	return refuse("the placeholder for %s was in a request to %s. An AWS secret key only signs requests, and is never sent", s.Name, host)
}

// findSigner notes the secret whose placeholder the request was signed with, if there is one.
func (x *exchange) findSigner() error {
	signature := sigv4.Parse(x.in)
	if signature == nil {
		return nil
	}
	var placeholders []string
	for _, s := range x.secrets {
		placeholders = append(placeholders, s.placeholder)
	}
	at, err := signature.Verify(x.in, placeholders)
	if at < 0 {
		return err // it may be good as it is, with credentials from a role
	}
	x.signer, x.signature = x.secrets[at], signature
	return nil
}

// signChunks comes after all that reads the body ahead, as a chunk's signature builds on the request's.
func (x *exchange) signChunks() (err error) {
	if x.signer == nil {
		return nil
	}
	body, err := x.signature.Body(x.in.Body)
	if err != nil {
		return refuse("a request to %s cannot use %s: %v. For the raw value, %s", x.in.Host, x.signer.Name, err, x.signer.rawAdvice())
	}
	x.in.Body = body
	return nil
}

// explainUnsigned says why a host may have turned down a signature that was passed on as it came.
func (x *exchange) explainUnsigned(status int) {
	r := x.in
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
	token := r.Header.Get("X-Amz-Security-Token")
	if s := x.secrets.boundTo(x.target).find(isSigningKey); s != nil {
		x.report.notef("%s answered %d to a request that keygrant could not sign with %s: %s. For the raw value, %s",
			r.Host, status, s.Name, why, s.rawAdvice())
	} else if x.carried.find(func(s *bound) bool { return s.placeholder == token }) != nil {
		x.report.notef("a bound session token spoils a signature unless the secret access key is bound to the same hosts: " +
			"bind both, or neither")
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
