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
	// lookAhead is an upper bound on the output that a decoder can still produce from the input that it has read.
	lookAhead = 8 << 10
	// maxUnchecked limits the compressed bytes that are buffered without producing any output.
	maxUnchecked = 8 << 20
)

var errUnchecked = errors.New("over 8 MiB of its compressed data produce no output")

// A checkpoint says that the first raw compressed bytes may be sent once the first text decoded bytes are checked.
type checkpoint struct{ raw, text int64 }

// A gzipChecker forwards a gzip body unchanged. It sends each byte only after checking everything that it decodes to.
type gzipChecker struct {
	*reply
	dst     io.Writer
	in      *bufio.Reader
	decoder gzip.Reader
	checker *redact.Writer

	// unsent holds the compressed bytes that were read and not yet sent, including those that in has buffered.
	unsent                 bytes.Buffer
	sent, decoded, checked int64
	// waiting is sorted by both raw and text.
	waiting []checkpoint
}

// copyGzip copies a gzip body, and fails if it contains a value. Masking would change its length and checksums.
func (r *reply) copyGzip(dst io.Writer, src io.Reader) error {
	g := &gzipChecker{reply: r, dst: dst}
	g.checker = r.mask.InPlace(writerFunc(func(text []byte) error {
		g.checked += int64(len(text))
		return nil
	}))
	g.in = bufio.NewReaderSize(io.TeeReader(r.flushWhenIdle(dst, src, g.checker, g.send), writerFunc(g.hold)), smallBody)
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
	_ = g.checker.Close() // send reports any error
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
		return g.valueFoundError(report, "its gzip header")
	}
	// The buffer is larger than the decoder's window, so each read returns all the output that is ready.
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

// check scans the next decoded text. flushed is set if the input so far will produce no more output.
func (g *gzipChecker) check(text []byte, flushed bool) {
	_, _ = g.checker.Write(text) // send reports any error
	g.decoded += int64(len(text))
	next := checkpoint{raw: g.sent + int64(len(g.taken())), text: g.decoded}
	if !flushed {
		next.text += lookAhead
	} else if g.isStream {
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
		return g.valueFoundError(report, "compressed data")
	}
	from := g.sent
	for len(g.waiting) > 0 && g.waiting[0].text <= g.checked {
		g.sent, g.waiting = g.waiting[0].raw, g.waiting[1:]
	}
	_, err := bytes.NewReader(g.unsent.Next(int(g.sent - from))).WriteTo(g.dst)
	return err
}
