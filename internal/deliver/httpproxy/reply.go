package httpproxy

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"keygrant/internal/redact"
)

// A reply masks the body of one response.
type reply struct {
	mask    *redact.Set
	codings []string
	// isStream is set if the length is unknown, so the client may be waiting for each piece.
	isStream bool
	// holdBack is the unit of unfinished text that is not flushed when idle, because it may be the start of a value. A
	// LongWord is flushed after a longer wait.
	holdBack  redact.Unit
	note      func(text string)
	rawAdvice func(name string) string

	// masked is set once a value has been found.
	masked bool
	// paused is set once the body has been idle.
	paused bool
}

// copy masks src into dst. length is the body's length, or -1 if that is unknown.
func (r *reply) copy(dst io.Writer, src io.Reader, length int64) error {
	switch {
	case len(r.codings) == 0:
		return r.copyPlain(dst, src, length)
	case isGzip(r.codings):
		return r.copyGzip(dst, src)
	}
	if _, err := io.ReadFull(src, make([]byte, 1)); errors.Is(err, io.EOF) {
		return nil
	}
	return fmt.Errorf("it is encoded as %.40s, which keygrant cannot check for a value. "+
		"Store it on the host uncompressed or as gzip. For the raw value, %s", strings.Join(r.codings, ", "), r.rawAdvice(anySecret))
}

// codingsOf returns a body's content codings. It skips labels that mean no coding, which stored objects often have.
func codingsOf(header http.Header) (codings []string) {
	for coding := range strings.SplitSeq(strings.ToLower(strings.Join(header.Values("Content-Encoding"), ",")), ",") {
		coding = strings.TrimSpace(coding)
		if !slices.Contains([]string{"", "identity", "none", "binary", "utf-8", "utf8", "aws-chunked"}, coding) {
			codings = append(codings, coding)
		}
	}
	return codings
}

func isGzip(codings []string) bool {
	return len(codings) == 1 && strings.TrimPrefix(codings[0], "x-") == "gzip"
}

// copyPlain masks an uncompressed body in place, so that its length and offsets do not change.
func (r *reply) copyPlain(dst io.Writer, src io.Reader, left int64) error {
	in := buffers.Get()
	defer buffers.Put(in)
	space := buffers.Get()
	defer buffers.Put(space)
	checked := bytes.NewBuffer(space[:0])
	w := r.mask.InPlace(checked)
	send := func() error {
		if err := r.checkReport(w.Report()); err != nil {
			return err
		}
		_, err := checked.WriteTo(dst)
		return err
	}
	if left <= largeBody {
		src = r.flushWhenIdle(dst, src, w, send)
	}
	in = in[:len(in)-1024] // leaves room for what the mask held back
	small := 0 < left && left <= smallBody
	if small {
		in = in[:left]
	}
	for {
		n, err := src.Read(in)
		left -= int64(n)
		_, _ = w.Write(in[:n]) // checkReport reports any error
		switch {
		case err == io.EOF:
			_ = w.Close()
		case err == nil && (left == 0 || small):
			continue // the end follows at once, or there is a pause
		case r.isStream:
			_ = w.Flush()
		}
		if err := send(); err != nil {
			return err
		}
		if err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// checkReport returns an error if the masked body must not be forwarded. Otherwise it notes the first masking for the user.
func (r *reply) checkReport(report redact.Report) error {
	if err := cmp.Or(r.mask.Err(), r.checkBinary(report)); err != nil {
		return err
	}
	if report.Count > 0 && !r.masked {
		r.masked = true
		r.note(maskedNote(report))
	}
	return nil
}

// maskWhole masks a complete text.
func (r *reply) maskWhole(text []byte) ([]byte, redact.Report, error) {
	var masked bytes.Buffer
	w := r.mask.InPlace(&masked)
	_, _ = w.Write(text) // Close returns the same error
	err := w.Close()
	return masked.Bytes(), w.Report(), err
}

func (r *reply) checkBinary(report redact.Report) error {
	if report.Count == 0 || !report.Binary {
		return nil
	}
	return r.valueFoundError(report, "binary data, which masking would damage")
}

func (r *reply) valueFoundError(report redact.Report, where string) error {
	names := strings.Join(report.Names, ", ")
	return fmt.Errorf("it holds the value of %s in %s. For the raw value, %s", names, where, r.rawAdvice(report.Names[0]))
}

func maskedNote(report redact.Report) string {
	return "the value of " + strings.Join(report.Names, ", ") + " was masked"
}
