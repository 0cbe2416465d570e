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

// askForReadable keeps a host from compressing a reply. A stored object may come compressed all the same.
func askForReadable(out *http.Request) {
	out.Header.Del("Sec-WebSocket-Extensions")
	out.Header.Set("Accept-Encoding", "identity")
}

// A masker hides the values in whatever comes back from a bound host. Once a reply has held part of one, it lets nothing through.
type masker struct {
	*redact.Set
	secrets bindings
}

func newMasker(config Config, report *reporter) *masker {
	endAccess := func(name string) {
		report.noteGuess(name)
		config.Leases.EndAccess(name)
	}
	return &masker{redact.NewReplySet(report.secrets.held(), endAccess, config.neighbours()), report.secrets}
}

// maskHeaders gives a whole value back as its placeholder, so that a client can send it again.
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

// A maskedWriter masks the headers of 1xx responses, which ReverseProxy passes straight
// on, and keeps the server from changing the headers of the last or holding its body back.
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
func (x *exchange) maskResponse(response *http.Response, asked *rangeRequest) error {
	if x.signer != nil {
		if err := x.signature.Conceal(response); err != nil {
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
		response.Body = &cutBody{ReadCloser: response.Body, skip: keep.first, left: keep.length()}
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
	r := &reply{mask: mask, rawAdvice: x.secrets.rawAdvice, codings: codingsOf(response.Header), live: response.ContentLength < 0}
	r.note = func(text string) { x.report.notef("in a reply from %s, %s", response.Request.Host, text) }
	if socket, ok := response.Body.(io.ReadWriteCloser); ok && response.StatusCode == http.StatusSwitchingProtocols {
		sent := &sentFrames{report: x.report, host: response.Request.Host}
		response.Body = &maskedSocket{ReadWriteCloser: socket, frames: bufio.NewReader(socket), reply: r, sent: sent}
		return
	}
	for _, s := range x.secrets {
		if int64(len(s.Value)) <= response.ContentLength {
			r.holds = max(r.holds, redact.UnitOf(s.Value))
		}
	}
	x.masker.maskHeaders(response.Trailer)
	host := &hostBody{ReadCloser: response.Body}
	body := newPulledBody(func(dst io.Writer) error {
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
		_ = x.flush() // without the status, a client might take it for a stale connection
	}
	body.closed = func() error {
		defer func() { x.masker.maskHeaders(response.Trailer) }() // they arrive with the end of the body
		return host.Close()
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
	if r.paused {
		response.ContentLength = -1 // ReverseProxy then sends the headers at once, Content-Length included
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
	maps.DeleteFunc(header, func(name string, _ []string) bool { return checksumHeader().MatchString(name) })
}

var checksumHeader = lazy.Regexp(`^(X-Amz-Checksum-.*|Content-Md5|(Content-|Repr-)?Digest|X-Amz-Crc32|X-Goog-Hash)$`)
