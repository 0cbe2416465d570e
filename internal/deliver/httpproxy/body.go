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

// maxSwapped bounds a body that a value goes into. It is held whole, as its length goes first.
const maxSwapped = 1 << 20

// escaperFor returns how a value is written in a body with these headers, or nil if none may go there.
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

// holdBody reads the request's body, if a value may go into it, and leaves it to be read again.
func (x *exchange) holdBody() error {
	r := x.in
	own := x.secrets.boundTo(x.target)
	wanted := x.signer == nil && own.find(func(s *bound) bool { return s.Body || s.kind.FormField != "" }) != nil
	fits := r.ContentLength != 0 && r.ContentLength <= maxSwapped
	if !wanted || !fits || escaperFor(r.Header) == nil {
		return nil
	}
	body, err := io.ReadAll(io.LimitReader(r.Body, maxSwapped+1))
	if len(body) <= maxSwapped {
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

// awaitGuards reads a held body to its end. A guard judges a large body only as
// it is read, and what swapBody sends in its place passes no guard.
func (x *exchange) awaitGuards() error {
	if x.body == "" {
		return nil
	}
	_, err := io.Copy(io.Discard, x.in.Body)
	x.in.Body = io.NopCloser(strings.NewReader(x.body))
	return err
}

// swapBody puts the values into the body that is held.
func (x *exchange) swapBody(out *http.Request) {
	if x.body == "" {
		return
	}
	escape := escaperFor(out.Header)
	var pairs []string
	for _, s := range x.carried {
		if escape != nil && s.Body && s.in(x.body) {
			pairs = append(pairs, s.swapPairs(escape)...)
		}
	}
	if pairs != nil {
		body := strings.NewReplacer(pairs...).Replace(x.body)
		out.Body, out.ContentLength = io.NopCloser(strings.NewReader(body)), int64(len(body))
	}
}

// inBody explains a placeholder in a body that its value cannot go into.
func (s *bound) inBody(host string) error {
	if s.signsOnly {
		return s.neverSent(host)
	}
	advice := fmt.Sprintf(", as a host could be told to publish a body. "+
		"For a form or JSON, the user can run `keygrant set %s --keep --body`", s.Name)
	if s.Body {
		advice = fmt.Sprintf(", and into a body there only if its Content-Type is a form or JSON "+
			"and it is uncompressed, unsigned and at most %d MiB", maxSwapped>>20)
	}
	return s.misplaced("the body of a request to "+host, advice)
}

// A watchedBody fails a request whose body holds a placeholder.
type watchedBody struct {
	io.ReadCloser
	secrets bindings
	host    string
	search  placeholderSearch
	// refused is kept, as the transport may report a failed write instead.
	refused atomic.Pointer[refusal]
}

func (b *watchedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if s := b.search.next(b.secrets, p[:n]); s != nil {
		n, err = 0, s.inBody(b.host)
	}
	if why, refused := errors.AsType[refusal](err); refused {
		b.refused.Store(new(why))
	}
	return n, err
}

// A placeholderSearch looks through text that comes in pieces.
type placeholderSearch struct{ tail []byte }

// next returns a secret whose placeholder has just passed, or nil.
func (p *placeholderSearch) next(secrets bindings, piece []byte) (found *bound) {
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

// moveFormField takes a placeholder out of the form field in which its provider also takes a key, and returns the rest of the body.
// The placeholder goes into Authorization instead, so that the value enters no body and passes the checks on headers.
func (s *bound) moveFormField(header http.Header, body string) string {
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
