package httpproxy

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"io"

	"keygrant/internal/redact"
)

const (
	gzipMagic = "\x1f\x8b"
	// flushMarker ends the empty block with which a sender flushes.
	flushMarker = "\x00\x00\xff\xff"
	// lookAhead is more than a decoder can still make of the bytes that it has already taken.
	lookAhead = 8 << 10
	// maxUnchecked bounds compressed bytes that have yet to decode to anything.
	maxUnchecked = 8 << 20
)

var errUnchecked = errors.New("over 8 MiB of it decode to nothing")

// A checkpoint says that a body may be passed on up to raw, once its text has been checked up to text.
type checkpoint struct{ raw, text int64 }

// A gzipChecker passes on a body's own bytes, each only after all that it decodes to has been checked.
type gzipChecker struct {
	*reply
	dst     io.Writer
	in      *bufio.Reader
	decoder gzip.Reader
	checker *redact.Writer

	// unsent follows the bytes that have been sent. It ends with those that in has buffered.
	unsent                 bytes.Buffer
	sent, decoded, checked int64
	// waiting rises in both raw and text.
	waiting []checkpoint
}

// copyGzip fails at the first value, which cannot be masked without changing the body's length and checksums.
func (r *reply) copyGzip(dst io.Writer, src io.Reader) error {
	g := &gzipChecker{reply: r, dst: dst}
	g.checker = r.mask.InPlace(writerFunc(func(text []byte) error {
		g.checked += int64(len(text))
		return nil
	}))
	g.in = bufio.NewReaderSize(io.TeeReader(r.idling(dst, src, g.checker, g.send), writerFunc(g.hold)), smallBody)
	for {
		start, err := g.in.Peek(len(gzipMagic))
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if string(start) != gzipMagic {
			break
		}
		if err := g.copyMember(); err != nil {
			return err
		}
	}
	_ = g.checker.Close() // send finds out if it fails
	if err := g.send(); err != nil {
		return err
	}
	// What is left is the padding of a tape archive, or a body that is only labelled as gzip.
	return r.copyPlain(dst, io.MultiReader(&g.unsent, src), -1)
}

func (g *gzipChecker) hold(raw []byte) error {
	if g.unsent.Len() > maxUnchecked {
		return errUnchecked
	}
	g.unsent.Write(raw)
	return nil
}

// taken returns the unsent bytes that the decoder has read.
func (g *gzipChecker) taken() []byte { return g.unsent.Bytes()[:g.unsent.Len()-g.in.Buffered()] }

func (g *gzipChecker) copyMember() error {
	start := g.sent + int64(len(g.taken()))
	if err := g.decoder.Reset(g.in); err != nil {
		return err
	}
	g.decoder.Multistream(false) // or the next member's header would go unchecked
	if _, report, err := g.maskWhole(g.taken()[start-g.sent:]); err != nil {
		return err
	} else if report.Count > 0 {
		return g.holdsValue(report, "its gzip header")
	}
	// It is larger than the decoder's window, so that each read takes all that is ready.
	piece := buffers.Get()
	defer buffers.Put(piece)
	for {
		n, err := g.decoder.Read(piece)
		ended := errors.Is(err, io.EOF)
		if err != nil && !ended {
			return err
		}
		g.check(piece[:n], ended || bytes.HasSuffix(g.taken(), []byte(flushMarker)))
		if err := g.send(); err != nil || ended {
			return err
		}
	}
}

// check takes the next text. flushed is set if the bytes taken so far decode to nothing more.
func (g *gzipChecker) check(text []byte, flushed bool) {
	_, _ = g.checker.Write(text) // send finds out if it fails
	g.decoded += int64(len(text))
	next := checkpoint{raw: g.sent + int64(len(g.taken())), text: g.decoded}
	if !flushed {
		next.text += lookAhead
	} else if g.live {
		_ = g.checker.Flush()
	}
	for len(g.waiting) > 0 && g.waiting[len(g.waiting)-1].text >= next.text {
		g.waiting = g.waiting[:len(g.waiting)-1]
	}
	g.waiting = append(g.waiting, next)
}

// send passes on the bytes whose text has been checked.
func (g *gzipChecker) send() error {
	if err := g.mask.Err(); err != nil {
		return err
	}
	if report := g.checker.Report(); report.Count > 0 {
		return g.holdsValue(report, "compressed data")
	}
	from := g.sent
	for len(g.waiting) > 0 && g.waiting[0].text <= g.checked {
		g.sent, g.waiting = g.waiting[0].raw, g.waiting[1:]
	}
	_, err := bytes.NewReader(g.unsent.Next(int(g.sent - from))).WriteTo(g.dst)
	return err
}
