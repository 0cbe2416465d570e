package httpproxy

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"

	"keygrant/internal/redact"
)

// askForReadable keeps a host from compressing a reply. A stored object may come compressed all the same.
func askForReadable(out *http.Request) {
	out.Header.Del("Sec-WebSocket-Extensions")
	out.Header.Set("Accept-Encoding", "identity")
}

func (p *Proxy) makeMasks() {
	var held redact.Held
	for _, s := range p.Secrets {
		held = append(held, redact.Secret{Name: s.Name, Value: []byte(s.Value)})
	}
	neighbours := cmp.Or(p.Neighbours, redact.NewFingerprints(nil))
	p.mask = redact.NewReplySet(held, p.endAccess, neighbours)
	p.whole = redact.NewSet(nil, redact.NewFingerprints(held), neighbours)
}

// endAccess is called when a reply holds part of a value. No reply from a bound host is passed on after it.
func (p *Proxy) endAccess(name string) {
	p.mu.Lock()
	p.notes = slices.Insert(p.notes, 0, fmt.Sprintf("a reply held part of %s, which could confirm a guess at it. "+
		"So the reply was stopped, and %[1]s was revoked: the next command that uses it will ask the user", name))
	p.mu.Unlock()
	if p.EndAccess != nil {
		p.EndAccess(name)
	}
}

// refusedSinceGuess returns an error once a reply has held part of a value.
func (p *Proxy) refusedSinceGuess() error {
	if err := p.mask.Err(); err != nil {
		return refusal(err.Error())
	}
	return nil
}

// maskHeaders gives a whole value back as its placeholder, so that a client can send it again.
func (p *Proxy) maskHeaders(header http.Header) {
	for name, values := range header {
		for _, s := range p.secrets {
			if len(s.Value) < 8 {
				continue
			}
			if len(name) >= len(s.Value) && strings.Contains(strings.ToLower(name), strings.ToLower(s.Value)) {
				delete(header, name)
			}
			for i := range values {
				values[i] = strings.ReplaceAll(values[i], s.Value, s.placeholder)
			}
		}
		for i, value := range values {
			if name != "Content-Length" && p.mask.Finds([]byte(value)) {
				values[i] = p.mask.String(value)
			}
		}
	}
}

// A maskedWriter masks the headers of 1xx responses, which ReverseProxy passes straight
// on, and keeps the server from changing the headers of the last or holding its body back.
type maskedWriter struct {
	http.ResponseWriter
	p *Proxy
	// resend sends a changed copy of the request, where a range cannot be checked by itself.
	resend func(*http.Request) (*http.Response, error)
	// left is how much of a body of known length is still to come.
	left int64
	// flushing is held for each flush, as ReverseProxy has a timer that flushes too.
	flushing sync.Mutex
}

func (w *maskedWriter) WriteHeader(status int) {
	header := w.Header()
	if status < http.StatusOK {
		w.p.maskHeaders(header)
		w.ResponseWriter.WriteHeader(status)
		return
	}
	w.left, _ = strconv.ParseInt(header.Get("Content-Length"), 10, 64)
	if _, typed := header["Content-Type"]; !typed {
		header["Content-Type"] = nil // or the server would guess one
	}
	if !allowsBody(status) {
		for _, name := range []string{"Content-Length", "Content-Type"} {
			header[strings.ToLower(name)] = header[name] // the server drops them under their usual spelling
			delete(header, name)
		}
	}
	w.ResponseWriter.WriteHeader(status)
}

// Write leaves the last piece for the server to send with the end of the reply, which
// makes a small reply one packet. ReverseProxy flushes a body of unknown length itself.
func (w *maskedWriter) Write(piece []byte) (int, error) {
	n, err := w.ResponseWriter.Write(piece)
	w.left -= int64(n)
	if err == nil && w.left > 0 {
		err = w.FlushError()
	}
	return n, err
}

func (w *maskedWriter) FlushError() error {
	w.flushing.Lock()
	defer w.flushing.Unlock()
	return http.NewResponseController(w.ResponseWriter).Flush()
}

func (w *maskedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// maskResponse leaves a reply that holds no value exactly as it is, less the margins of a range. A body that
// cannot be passed on is cut off, since many clients would save an error page as if it were the file.
func (w *maskedWriter) maskResponse(response *http.Response, asked *rangeRequest) error {
	margins, err := asked.narrow(response)
	if err != nil {
		return err
	}
	keep := span{margins.Before, margins.Length - margins.After - 1}
	if isGzip(codingsOf(response.Header)) && isRange(response) && hasBody(response) {
		margins = redact.Margins{}
		if keep, err = refetchWhole(response, w.resend); err != nil {
			return err
		}
	}
	w.maskBody(response, w.p.mask.WithMargins(margins))
	if keep.length() > 0 && hasBody(response) {
		response.Body = &cutBody{ReadCloser: response.Body, skip: keep.first, left: keep.length()}
	}
	w.p.maskHeaders(response.Header)
	return w.p.refusedSinceGuess()
}

func hasBody(response *http.Response) bool {
	return response.Request.Method != http.MethodHead && response.ContentLength != 0 && allowsBody(response.StatusCode)
}

func allowsBody(status int) bool {
	return status != http.StatusNoContent && status != http.StatusNotModified
}

func (w *maskedWriter) maskBody(response *http.Response, mask *redact.Set) {
	p := w.p
	response.Status = http.StatusText(response.StatusCode)
	r := &reply{mask: mask, rawAdvice: p.rawAdvice, codings: codingsOf(response.Header), live: response.ContentLength < 0}
	r.note = func(text string) { p.note(p.scrub(fmt.Sprintf("in a reply from %s, %s", response.Request.Host, text))) }
	if socket, ok := response.Body.(io.ReadWriteCloser); ok && response.StatusCode == http.StatusSwitchingProtocols {
		response.Body = &maskedSocket{ReadWriteCloser: socket, frames: bufio.NewReader(socket), reply: r}
		return
	}
	p.maskHeaders(response.Trailer)
	upstream := &hostBody{ReadCloser: response.Body}
	write := func(dst io.Writer) error {
		if !hasBody(response) {
			return nil
		}
		return r.copy(dst, upstream, response.ContentLength)
	}
	body := newPulledBody(write, !r.live && len(r.codings) == 0 && response.ContentLength <= smallBody)
	body.ended = func(err error) {
		if err == nil || response.Request.Context().Err() != nil {
			return
		}
		if !upstream.cut {
			r.note("the body was not passed on in full: " + err.Error())
		}
		_ = w.FlushError() // without the status, a client might take it for a stale connection
	}
	body.closed = func() error {
		defer func() { p.maskHeaders(response.Trailer) }() // they arrive with the end of the body
		return upstream.Close()
	}
	response.Body = body
	if r.live {
		return
	}
	// This is no stream, so its headers can wait to say what became of its beginning.
	body.begin()
	if r.masked {
		dropChecksums(response.Header)
	}
}

// A hostBody knows whether the host cut it off, which the client sees as it would without keygrant.
type hostBody struct {
	io.ReadCloser
	cut bool
}

func (b *hostBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.cut = b.cut || err != nil && err != io.EOF
	return n, err
}

// dropChecksums removes the headers by which a client would reject a masked body.
func dropChecksums(header http.Header) {
	for name := range header {
		if strings.HasPrefix(name, "X-Amz-Checksum-") || slices.Contains([]string{"Content-Md5", "Content-Digest", "Repr-Digest", "Digest", "X-Amz-Crc32", "X-Goog-Hash"}, name) {
			delete(header, name)
		}
	}
}
