package httpproxy

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"keygrant/internal/plainjson"
)

// maxInjectedBody limits a body that a value is injected into. The body is buffered, because its length is sent first.
const maxInjectedBody = 1 << 20

// escaperFor returns the function that escapes a value for a body with these headers, or nil if no value may be injected.
func escaperFor(header http.Header) func(string) string {
	kind, _, _ := mime.ParseMediaType(header.Get("Content-Type"))
	switch {
	case header.Get("Content-Encoding") != "":
		return nil
	case kind == "application/x-www-form-urlencoded":
		return url.QueryEscape
	case kind == "application/json" || strings.HasSuffix(kind, "+json"):
		return escapeJSON
	}
	return nil
}

func escapeJSON(value string) string {
	quoted, _ := plainjson.Marshal(value) // a string always encodes
	return string(quoted[1 : len(quoted)-1])
}

// bufferBody reads the body into x.body if a value may be injected into it. The request's body can still be read afterwards.
func (x *exchange) bufferBody() error {
	r := x.request
	own := x.secrets.boundTo(x.target)
	wanted := x.signer == nil && own.find(func(s *boundSecret) bool { return s.Body || s.kind.FormField != "" }) != nil
	fits := r.ContentLength != 0 && r.ContentLength <= maxInjectedBody
	if !wanted || !fits || escaperFor(r.Header) == nil {
		return nil
	}
	body, err := io.ReadAll(io.LimitReader(r.Body, maxInjectedBody+1))
	if len(body) <= maxInjectedBody {
		x.body = string(body)
		for _, s := range own {
			x.body = s.moveFormField(r.Header, x.body)
		}
		body = []byte(x.body)
		r.ContentLength, r.TransferEncoding = int64(len(body)), nil
	}
	r.Body = io.NopCloser(io.MultiReader(bytes.NewReader(body), r.Body))
	return err
}

// finishBodyChecks reads a buffered body to its end. Limits check a large body only while it is read, and injectBody
// replaces the reader that does so.
func (x *exchange) finishBodyChecks() error {
	if x.body == "" {
		return nil
	}
	_, err := io.Copy(io.Discard, x.request.Body)
	x.request.Body = io.NopCloser(strings.NewReader(x.body))
	return err
}

// injectBody replaces the placeholders in the buffered body with their values.
func (x *exchange) injectBody(out *http.Request) {
	if x.body == "" {
		return
	}
	escape := escaperFor(out.Header)
	var pairs []string
	for _, s := range x.used {
		if escape != nil && s.Body && s.appearsIn(x.body) {
			pairs = append(pairs, s.replacePairs(escape)...)
		}
	}
	if pairs != nil {
		body := strings.NewReplacer(pairs...).Replace(x.body)
		out.Body, out.ContentLength = io.NopCloser(strings.NewReader(body)), int64(len(body))
	}
}

// bodyError explains why the value cannot be injected into a body that contains its placeholder.
func (s *boundSecret) bodyError(host string) error {
	if s.signsOnly {
		return s.signingKeyError(host)
	}
	advice := fmt.Sprintf(", as a host could be told to publish a body. "+
		"For a form or JSON, the user can run `keygrant set %s --keep --body`", s.Name)
	if s.Body {
		advice = fmt.Sprintf(", and into a body there only if its Content-Type is a form or JSON "+
			"and it is uncompressed, unsigned and at most %d MiB", maxInjectedBody>>20)
	}
	return s.misplacedError("the body of a request to "+host, advice)
}

// A scannedBody is a request body that fails when a placeholder is read from it.
type scannedBody struct {
	io.ReadCloser
	secrets boundSecrets
	host    string
	search  placeholderScanner
	// refused stores the reason, because the transport may report a failed write instead.
	refused atomic.Pointer[refusal]
}

func (b *scannedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if s := b.search.next(b.secrets, p[:n]); s != nil {
		n, err = 0, s.bodyError(b.host)
	}
	if why, refused := errors.AsType[refusal](err); refused {
		b.refused.Store(new(why))
	}
	return n, err
}

// A placeholderScanner finds placeholders in a stream, even across two reads.
type placeholderScanner struct{ tail []byte }

// next scans the next piece, and returns a secret whose placeholder it found, or nil.
func (p *placeholderScanner) next(secrets boundSecrets, piece []byte) (found *boundSecret) {
	p.tail = append(p.tail, piece...)
	longest := 0
	for _, s := range secrets {
		longest = max(longest, len(s.placeholder))
		if bytes.Contains(p.tail, []byte(s.placeholder)) {
			found = s
		}
	}
	p.tail = p.tail[:copy(p.tail, p.tail[max(0, len(p.tail)-longest):])]
	return found
}

// moveFormField handles providers that also accept a key in a form field. It moves the placeholder from that field to
// the Authorization header, and returns the remaining body. The value then enters no body, and the checks on headers
// apply.
func (s *boundSecret) moveFormField(header http.Header, body string) string {
	if s.kind.FormField == "" || !strings.HasPrefix(header.Get("Content-Type"), "application/x-www-form-urlencoded") {
		return body
	}
	fields := strings.Split(body, "&")
	at := slices.Index(fields, s.kind.FormField+"="+s.placeholder)
	own := "Bearer " + s.placeholder
	if sent := header.Get("Authorization"); at < 0 || sent != "" && sent != own {
		return body
	}
	header.Set("Authorization", own)
	return strings.Join(slices.Delete(fields, at, at+1), "&")
}
