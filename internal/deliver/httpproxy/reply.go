package httpproxy

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"strings"

	"keygrant/internal/redact"
)

// A reply is the body of one response, on its way to the command.
type reply struct {
	mask    *redact.Set
	codings []string
	// live is set if its length is unknown, so that the client may be waiting for each piece.
	live      bool
	note      func(text string)
	rawAdvice func(name string) string

	// masked is set once a value has been found, and repacked if that changed its length.
	masked, repacked bool
}

// copy writes the body in src, which is length bytes long or -1.
func (r *reply) copy(dst io.Writer, src io.Reader, length int64) error {
	switch {
	case len(r.codings) == 0:
		return r.copyPlain(dst, src, length)
	case len(r.codings) == 1 && canStream(r.codings[0]):
		return r.copyCompressed(dst, src)
	}
	return r.copyWhole(dst, src)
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
	if r.live {
		src = &idleReader{src: src, mask: w, idle: func() error {
			_ = w.FlushWord()
			return send()
		}}
	}
	for {
		n, err := src.Read(in[:len(in)-1024]) // leaves room for what the mask held back
		left -= int64(n)
		_, _ = w.Write(in[:n]) // judge finds out if it fails
		switch {
		case err == io.EOF:
			_ = w.Close()
		case left == 0 && err == nil:
			continue // the end follows at once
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
	if err := cmp.Or(r.mask.Err(), damage(report, r.rawAdvice)); err != nil {
		return err
	}
	if report.Count > 0 && !r.masked {
		r.masked = true
		r.note(maskedNote(report))
	}
	return nil
}

func damage(report redact.Report, rawAdvice func(string) string) error {
	if report.Count == 0 || !report.Binary {
		return nil
	}
	return holdsValue(report, "binary data, which masking would damage", rawAdvice)
}

func holdsValue(report redact.Report, where string, rawAdvice func(string) string) error {
	return fmt.Errorf("it holds the value of %s in %s. For the raw value, %s", strings.Join(report.Names, ", "), where, rawAdvice(report.Names[0]))
}

func maskedNote(report redact.Report) string {
	return "the value of " + strings.Join(report.Names, ", ") + " was masked"
}
