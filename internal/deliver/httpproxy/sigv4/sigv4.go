// Package sigv4 re-signs a request that has an AWS Signature Version 4, using another key.
//
// Clients and services differ in how they make a request canonical. This package finds the style that reproduces the
// client's signature, and signs in the same style. The server then treats the request as if the client had held the
// key. The AWS SDK's signer cannot be given a style or a list of headers, and does not sign trailers.
package sigv4

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
)

const (
	algorithm = "AWS4-HMAC-SHA256"
	emptyHash = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
	unsigned  = "UNSIGNED-PAYLOAD"

	// maxHashed limits a signed body whose hash is in no header. It must be buffered, because the signature is sent
	// first. Lambda's largest upload fits.
	maxHashed = 64 << 20
)

// A Signature is the signature of one request. Call Verify, then Sign.
type Signature struct {
	scope, time string
	headers     []string
	// client is the signature that the client sent, and proxy the one that Sign made.
	client, proxy chain

	// Verify sets these to the style and the body hash that the client signed.
	style   style
	payload string
}

// A chain is a signing key, and the signature that the next one builds on.
type chain struct {
	key  []byte
	last string
}

func fieldsOf(authorization string) (fields map[string]string) {
	rest, ok := strings.CutPrefix(authorization, algorithm+" ")
	if !ok {
		return nil
	}
	fields = map[string]string{}
	for field := range strings.SplitSeq(rest, ",") {
		name, value, _ := strings.Cut(strings.TrimSpace(field), "=")
		fields[name] = value
	}
	return fields
}

// Parse returns the signature in r's Authorization header, or nil. The signature must cover the host, or one host
// could replay it at another.
func Parse(r *http.Request) *Signature {
	fields := fieldsOf(r.Header.Get("Authorization"))
	if fields == nil || len(r.Header.Values("Authorization")) > 1 {
		return nil
	}
	credential := strings.Split(fields["Credential"], "/")
	s := &Signature{
		time: r.Header.Get("X-Amz-Date"), headers: strings.Split(fields["SignedHeaders"], ";"), client: chain{last: fields["Signature"]},
	}
	if date, err := http.ParseTime(r.Header.Get("Date")); s.time == "" && err == nil {
		s.time = date.UTC().Format("20060102T150405Z")
	}
	if len(credential) < 5 || s.time == "" || !slices.Contains(s.headers, "host") {
		return nil
	}
	s.scope = strings.Join(credential[len(credential)-4:], "/")
	return s
}

// Verify returns the index of the secret key that r was signed with, or -1. It may replace r.Body.
func (s *Signature) Verify(r *http.Request, secretKeys []string) (int, error) {
	if declared := r.Header.Get("X-Amz-Content-Sha256"); declared != "" {
		return s.find(r, secretKeys, declared), nil
	}
	// curl signs an uploaded file as if it were empty, and sends no header that says so.
	if at := s.find(r, secretKeys, emptyHash, unsigned); at >= 0 || r.ContentLength == 0 || r.ContentLength > maxHashed {
		return at, nil
	}
	// A stream of events would not end before its reply begins.
	if r.Header.Get("Content-Type") == "application/vnd.amazon.eventstream" {
		return s.find(r, secretKeys, events), nil
	}
	var body bytes.Buffer
	body.Grow(int(max(r.ContentLength, 0)) + bytes.MinRead)
	if _, err := body.ReadFrom(io.LimitReader(r.Body, maxHashed)); err != nil {
		return -1, fmt.Errorf("reading a signed request: %w", err)
	}
	at := s.find(r, secretKeys, hashOf(body.Bytes()))
	r.Body = io.NopCloser(io.MultiReader(&body, r.Body))
	return at, nil
}

func (s *Signature) find(r *http.Request, secretKeys []string, payloads ...string) int {
	path, _, _ := strings.Cut(r.RequestURI, "?")
	if !strings.HasPrefix(path, "/") {
		path = r.URL.EscapedPath()
	}
	headers := canonicalHeaders(r, s.headers)
	// The service's usual style comes first. S3 signs a path as it is sent, other services
	// clean it and encode it a second time, and older curl signs a query as it is typed.
	pathStyles := []func(string) string{cleanedPath, encodedPath, recodedPath, asSent}
	if strings.Contains(s.scope, "/s3") {
		slices.Reverse(pathStyles)
	}
	for at, secretKey := range secretKeys {
		s.client.key = s.signingKey(secretKey)
		for _, s.payload = range payloads {
			for _, s.style.query = range []func(string) string{sortedQuery, asSent} {
				for _, s.style.path = range pathStyles {
					if hmac.Equal([]byte(s.signRequest(s.client.key, r, path, headers)), []byte(s.client.last)) {
						return at
					}
				}
			}
		}
	}
	return -1
}

// Sign signs out, the outgoing copy of the verified request, with secretKey.
func (s *Signature) Sign(out *http.Request, secretKey string) {
	// Hop-by-hop headers have been removed, and the outgoing body may be framed differently, so those are not signed.
	headers := slices.DeleteFunc(slices.Clone(s.headers), func(name string) bool {
		unframed := name == "transfer-encoding" || name == "content-length" && out.ContentLength <= 0
		return unframed || name == "expect" || headerValues(out, name) == nil
	})
	s.proxy.key = s.signingKey(secretKey)
	s.proxy.last = s.signRequest(s.proxy.key, out, out.URL.EscapedPath(), canonicalHeaders(out, headers))
	credential := fieldsOf(out.Header.Get("Authorization"))["Credential"]
	out.Header.Set("Authorization", fmt.Sprintf("%s Credential=%s, SignedHeaders=%s, Signature=%s",
		algorithm, credential, strings.Join(headers, ";"), s.proxy.last))
}

func (s *Signature) signRequest(key []byte, r *http.Request, path, headers string) string {
	canonical := strings.Join([]string{r.Method, s.style.path(path), s.style.query(r.URL.RawQuery), headers, s.payload}, "\n")
	return s.sign(key, algorithm, hashOf([]byte(canonical)))
}

func (s *Signature) sign(key []byte, kind string, lines ...string) string {
	return hex.EncodeToString(mac(key, kind+"\n"+s.time+"\n"+s.scope+"\n"+strings.Join(lines, "\n")))
}

func (s *Signature) signingKey(secretKey string) []byte {
	key := []byte("AWS4" + secretKey)
	for part := range strings.SplitSeq(s.scope, "/") {
		key = mac(key, part)
	}
	return key
}

func mac(key []byte, text string) []byte {
	h := hmac.New(sha256.New, key)
	h.Write([]byte(text))
	return h.Sum(nil)
}

func hashOf(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}
