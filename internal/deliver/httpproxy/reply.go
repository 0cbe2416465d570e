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

// A reply is the body of one response, on its way to the command.
type reply struct {
	mask    *redact.Set
	codings []string
	// live is set if its length is unknown, so that the client may be waiting for each piece.
	live bool
	// holds is kept back through any pause while it is unfinished, as it may be the beginning of a value. A LongWord only waits.
	holds     redact.Unit
	note      func(text string)
	rawAdvice func(name string) string

	// masked is set once a value has been found.
	masked bool
	// paused is set once the host has kept the client waiting.
	paused bool
}

// copy writes the body in src, which is length bytes long or -1.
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
		"Have the host keep it uncompressed or as gzip. For the raw value, %s", strings.Join(r.codings, ", "), r.rawAdvice(anySecret))
}

// codingsOf returns a body's codings, less the labels of stored objects that name none.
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

// copyPlain masks in place, so that the length, and any range of the same body, still fit.
func (r *reply) copyPlain(dst io.Writer, src io.Reader, left int64) error {
	in := buffers.Get()
	defer buffers.Put(in)
	space := buffers.Get()
	defer buffers.Put(space)
	checked := bytes.NewBuffer(space[:0])
	w := r.mask.InPlace(checked)
	send := func() error {
		if err := r.judge(w.Report()); err != nil {
			return err
		}
		_, err := checked.WriteTo(dst)
		return err
	}
	if left <= largeBody {
		src = r.idling(dst, src, w, send)
	}
	in = in[:len(in)-1024] // leaves room for what the mask held back
	small := 0 < left && left <= smallBody
	if small {
		in = in[:left]
	}
	for {
		n, err := src.Read(in)
		left -= int64(n)
		_, _ = w.Write(in[:n]) // judge finds out if it fails
		switch {
		case err == io.EOF:
			_ = w.Close()
		case err == nil && (left == 0 || small):
			continue // the end follows at once, or there is a pause
		case r.live:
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

// judge tells the user of the first masking, or returns why a masked body is of no use.
func (r *reply) judge(report redact.Report) error {
	if err := cmp.Or(r.mask.Err(), r.damage(report)); err != nil {
		return err
	}
	if report.Count > 0 && !r.masked {
		r.masked = true
		r.note(maskedNote(report))
	}
	return nil
}

// maskWhole masks text that nothing follows.
func (r *reply) maskWhole(text []byte) ([]byte, redact.Report, error) {
	var masked bytes.Buffer
	w := r.mask.InPlace(&masked)
	_, _ = w.Write(text) // Close returns the same error
	err := w.Close()
	return masked.Bytes(), w.Report(), err
}

func (r *reply) damage(report redact.Report) error {
	if report.Count == 0 || !report.Binary {
		return nil
	}
	return r.holdsValue(report, "binary data, which masking would damage")
}

func (r *reply) holdsValue(report redact.Report, where string) error {
	names := strings.Join(report.Names, ", ")
	return fmt.Errorf("it holds the value of %s in %s. For the raw value, %s", names, where, r.rawAdvice(report.Names[0]))
}

func maskedNote(report redact.Report) string {
	return "the value of " + strings.Join(report.Names, ", ") + " was masked"
}
