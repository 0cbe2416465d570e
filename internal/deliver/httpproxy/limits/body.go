package limits

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
)

// smallBody is the largest body that is checked before any of the request is sent.
const smallBody = 64 << 10

var errUnclearType = errors.New("its Content-Type is ambiguous, so its body cannot be checked for _method")

// CheckBody checks the body of a POST for a field that overrides the method. Servers look for one only in a POST. It
// replaces r.Body. A large body is checked while it streams: reading it then fails before the end. refuse wraps each
// reason into the error to return.
func (l Limits) CheckBody(r *http.Request, refuse func(why error) error) error {
	if !l.Any() || r.Method != http.MethodPost || r.ContentLength == 0 {
		return nil
	}
	scan, err := scannerFor(r.Header)
	if err != nil {
		return refuse(err)
	} else if scan == nil {
		return nil
	}
	head := &http.Request{Method: r.Method, Host: r.Host, URL: r.URL, Header: r.Header}
	check := func(body io.Reader) error {
		return scan(body, func(name, value string) error {
			if !overridesMethod(name) {
				return nil
			}
			return l.checkMethod(head, asMethod(value, "the field "+name))
		})
	}
	if r.ContentLength > 0 && r.ContentLength <= smallBody {
		body := make([]byte, r.ContentLength)
		if _, err := io.ReadFull(r.Body, body); err != nil {
			return err
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		if err := check(bytes.NewReader(body)); err != nil {
			return refuse(err)
		}
		return nil
	}
	checked, w := io.Pipe()
	context.AfterFunc(r.Context(), func() { _ = checked.Close() })
	body := &delayedTee{from: r.Body, to: w}
	r.Body = checked
	go func() {
		err := check(body)
		if err == nil {
			err = body.finish()
		} else if body.ioErr == nil {
			err = refuse(err)
		}
		w.CloseWithError(err)
	}()
	return nil
}

// A delayedTee is an io.TeeReader that writes each piece one read late, so that the last piece can be withheld.
type delayedTee struct {
	from io.Reader
	to   io.Writer
	held []byte
	// ioErr is set if either connection failed. That is not a refusal.
	ioErr error
}

func (t *delayedTee) Read(p []byte) (int, error) {
	n, err := t.from.Read(p)
	if n > 0 && len(t.held) > 0 {
		if _, failed := t.to.Write(t.held); failed != nil {
			err = failed
		}
	}
	if n > 0 {
		t.held = append(t.held[:0], p[:n]...)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		t.ioErr = err
	}
	return n, err
}

func (t *delayedTee) finish() error {
	if _, err := io.Copy(io.Discard, t); err != nil {
		return err
	}
	_, err := t.to.Write(t.held)
	return err
}

// A fieldFunc is called with the start of each field's name and value. An error stops the scan.
type fieldFunc func(name, value string) error

func lowerHeader(header http.Header, name string) string {
	return strings.ToLower(strings.Join(header.Values(name), ","))
}

// scannerFor returns the scanner for a body's content type, or nil if that type has no fields.
func scannerFor(header http.Header) (func(io.Reader, fieldFunc) error, error) {
	// A header that Connection names is dropped on the way.
	if len(header.Values("Content-Type")) > 1 || strings.Contains(lowerHeader(header, "Connection"), "content-") {
		return nil, errUnclearType
	}
	var scans []func(*bufio.Reader, fieldFunc) error
	kind := strings.ToLower(header.Get("Content-Type"))
	// Rack parses a body as a form if it has no type, or has a multipart type with no boundary.
	multipart := strings.HasPrefix(kind, "multipart/")
	lacksBoundary := multipart && !strings.Contains(kind, "boundary=")
	if kind == "" || lacksBoundary || strings.Contains(kind, "x-www-form-urlencoded") {
		scans = append(scans, scanForm)
	} else if multipart {
		scans = append(scans, scanMultipart)
	}
	// Laravel looks for this anywhere in the header.
	if strings.Contains(kind, "/json") || strings.Contains(kind, "+json") {
		scans = append(scans, scanJSON)
	}
	coding := lowerHeader(header, "Content-Encoding")
	switch {
	case scans == nil:
		return nil, nil
	case len(scans) > 1:
		return nil, errUnclearType
	case coding != "" && coding != "identity" && coding != "gzip":
		return nil, fmt.Errorf("its body is encoded as %.20s, so it cannot be checked for _method", coding)
	}
	return func(body io.Reader, onField fieldFunc) (err error) {
		if coding == "gzip" {
			if body, err = gzip.NewReader(body); err != nil {
				return err
			}
		}
		err = scans[0](bufio.NewReaderSize(body, maxPartHead), onField)
		if errors.Is(err, io.EOF) {
			return nil
		}
		return err
	}, nil
}
