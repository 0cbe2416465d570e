package httpproxy

import (
	"bufio"
	"io"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"keygrant/internal/lazy"
	"keygrant/internal/redact"
)

// disableCompression asks the host for an uncompressed response. A stored object may still arrive compressed.
func disableCompression(out *http.Request) {
	out.Header.Del("Sec-WebSocket-Extensions")
	out.Header.Set("Accept-Encoding", "identity")
}

// A masker masks values in the responses of bound hosts. After one response has contained part of a value, it blocks them all.
type masker struct {
	*redact.Set
	secrets boundSecrets
}

func newMasker(config Config, report *reporter) *masker {
	endAccess := func(name string) {
		report.noteGuess(name)
		config.Leases.EndAccess(name)
	}
	return &masker{redact.NewReplySet(report.secrets.values(), endAccess, config.sameHostSecrets()), report.secrets}
}

// maskHeaders masks values in headers. A whole value becomes its placeholder, so that a client can send it back.
func (m *masker) maskHeaders(header http.Header) {
	for name, values := range header {
		for _, s := range m.secrets {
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
			if name != "Content-Length" && m.Finds([]byte(value)) {
				values[i] = m.String(value)
			}
		}
	}
}

// A maskedWriter masks the headers of 1xx responses, which ReverseProxy forwards directly. It also stops the server
// from changing the final response's headers or buffering its body.
type maskedWriter struct {
	http.ResponseWriter
	masker *masker
	// left is how much of a body of known length is still to come.
	left int64
	// flushing is held for each flush, as ReverseProxy has a timer that flushes too.
	flushing sync.Mutex
}

func (w *maskedWriter) WriteHeader(status int) {
	header := w.Header()
	if status < http.StatusOK {
		w.masker.maskHeaders(header)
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

// Write flushes every piece but the last, so that a small response is one packet. ReverseProxy flushes a body of unknown length.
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

// maskResponse masks the headers and wraps the body. A response with no value is unchanged, except for a range's
// margins. A body that cannot be forwarded is cut off, because many clients would save an error page as the file.
func (x *exchange) maskResponse(response *http.Response, asked *rangeRequest) error {
	if x.signer != nil {
		if err := x.signature.MaskResponse(response); err != nil {
			return err
		}
	}
	margins, err := asked.narrow(response)
	if err != nil {
		return err
	}
	keep := span{margins.Before, margins.Length - margins.After - 1}
	if isGzip(codingsOf(response.Header)) && isRange(response) && hasBody(response) {
		margins = redact.Margins{}
		if keep, err = refetchWhole(response, x.send); err != nil {
			return err
		}
	}
	x.maskBody(response, x.masker.WithMargins(margins))
	if keep.length() > 0 && hasBody(response) {
		response.Body = &rangeBody{ReadCloser: response.Body, skip: keep.first, left: keep.length()}
	}
	x.masker.maskHeaders(response.Header)
	if err := x.masker.Err(); err != nil {
		return refuse("%v", err)
	}
	return nil
}

func hasBody(response *http.Response) bool {
	return response.Request.Method != http.MethodHead && response.ContentLength != 0 && allowsBody(response.StatusCode)
}

func allowsBody(status int) bool {
	return status != http.StatusNoContent && status != http.StatusNotModified
}

func (x *exchange) maskBody(response *http.Response, mask *redact.Set) {
	response.Status = http.StatusText(response.StatusCode)
	r := &reply{mask: mask, rawAdvice: x.secrets.rawAdvice, codings: codingsOf(response.Header), isStream: response.ContentLength < 0}
	r.note = func(text string) { x.report.notef("in a reply from %s, %s", response.Request.Host, text) }
	if socket, ok := response.Body.(io.ReadWriteCloser); ok && response.StatusCode == http.StatusSwitchingProtocols {
		sent := &sentFrames{report: x.report, host: response.Request.Host}
		response.Body = &maskedSocket{ReadWriteCloser: socket, frames: bufio.NewReader(socket), reply: r, sent: sent}
		return
	}
	for _, s := range x.secrets {
		if int64(len(s.Value)) <= response.ContentLength {
			r.holdBack = max(r.holdBack, redact.UnitOf(s.Value))
		}
	}
	x.masker.maskHeaders(response.Trailer)
	host := &hostBody{ReadCloser: response.Body}
	body := newPullReader(func(dst io.Writer) error {
		if !hasBody(response) {
			return nil
		}
		return r.copy(dst, host, response.ContentLength)
	})
	body.ended = func(err error) {
		if err == nil || response.Request.Context().Err() != nil {
			return
		}
		if !host.cut {
			r.note("the body was not passed on in full: " + err.Error())
		}
		_ = x.flush() // send the status, or a client may assume a stale connection and retry
	}
	body.closed = func() error {
		defer func() { x.masker.maskHeaders(response.Trailer) }() // they arrive with the end of the body
		return host.Close()
	}
	response.Body = body
	if r.isStream {
		return
	}
	// The length is known, so read the start of the body first. The headers depend on whether it was masked.
	body.begin()
	if r.masked {
		dropChecksums(response.Header)
	}
	if r.paused {
		response.ContentLength = -1 // ReverseProxy then sends the headers at once, Content-Length included
	}
}

// A hostBody records whether the host cut the body off. That needs no note, as the client would see the same without keygrant.
type hostBody struct {
	io.ReadCloser
	cut bool
}

func (b *hostBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.cut = b.cut || err != nil && err != io.EOF
	return n, err
}

// dropChecksums removes checksum headers, which would make a client reject a changed body.
func dropChecksums(header http.Header) {
	maps.DeleteFunc(header, func(name string, _ []string) bool { return checksumHeader().MatchString(name) })
}

var checksumHeader = lazy.Regexp(`^(X-Amz-Checksum-.*|Content-Md5|(Content-|Repr-)?Digest|X-Amz-Crc32|X-Goog-Hash)$`)
