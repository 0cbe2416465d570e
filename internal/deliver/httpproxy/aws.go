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

// isAWSKey reports whether s is an AWS secret access key. Such a key is only used to sign. It is never sent, because
// S3 would store a header that contained it. Other bound secrets can sign too.
func isAWSKey(s Secret) bool {
	// The shape is not enough: API Gateway's keys have it too, and do go in a header.
	looksLikeKey := strings.Contains(strings.ToUpper(s.Name), "SECRET") && awsKeyShape().MatchString(s.Value)
	return awsKeyName().MatchString(s.Name) || looksLikeKey && slices.ContainsFunc(s.Hosts, awsHost().MatchString)
}

func isSigningKey(s *boundSecret) bool { return s.signsOnly }

func (s *boundSecret) signingKeyError(host string) error {
	return refuse("the placeholder for %s was in a request to %s. An AWS secret key only signs requests, and is never sent", s.Name, host)
}

// findSigner sets x.signer to the secret whose placeholder signed the request, if any.
func (x *exchange) findSigner() error {
	signature := sigv4.Parse(x.request)
	if signature == nil {
		return nil
	}
	var placeholders []string
	for _, s := range x.secrets {
		placeholders = append(placeholders, s.placeholder)
	}
	at, err := signature.Verify(x.request, placeholders)
	if at < 0 {
		return err // the signature may be valid, made with a role's credentials
	}
	x.signer, x.signature = x.secrets[at], signature
	return nil
}

// signChunks makes the body re-sign its chunks. It must run after every step that reads the body, because a chunk's
// signature depends on the request's.
func (x *exchange) signChunks() (err error) {
	if x.signer == nil {
		return nil
	}
	body, err := x.signature.Body(x.request.Body)
	if err != nil {
		return refuse("a request to %s cannot use %s: %v. For the raw value, %s", x.request.Host, x.signer.Name, err, x.signer.rawAdvice())
	}
	x.request.Body = body
	return nil
}

// explainUnsigned adds a note on why a host may have rejected a signature that the proxy forwarded unchanged.
func (x *exchange) explainUnsigned(status int) {
	r := x.request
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
	} else if x.used.find(func(s *boundSecret) bool { return s.placeholder == token }) != nil {
		x.report.notef("a bound session token makes the signature invalid unless the secret access key is bound to the same hosts: " +
			"bind both, or neither")
	}
}

func isSigned(r *http.Request) bool {
	return sigv4.Parse(r) != nil || isPresigned([]byte(r.URL.RawQuery))
}

// signsAcceptEncoding reports whether r's signature covers the Accept-Encoding header.
func signsAcceptEncoding(r *http.Request) bool {
	return isSigned(r) && strings.Contains(r.Header.Get("Authorization")+r.URL.RawQuery, "accept-encoding")
}

func isPresigned(text []byte) bool {
	return bytes.Contains(text, []byte("X-Amz-Signature")) || bytes.Contains(text, []byte("AWSAccessKeyId"))
}
