package httpproxy

import (
	"bytes"
	"compress/flate"
	"errors"
	"hash"
	"io"
	"slices"

	"keygrant/internal/redact"
)

const (
	// maxKept is how much decoded text is kept, so that it can be packed again if it holds a value.
	maxKept = 1 << 20
	// maxUnchecked bounds compressed bytes that have yet to decode to anything.
	maxUnchecked = 8 << 20
	// lookAhead is more than a decoder can still make of the bytes that it has already taken.
	lookAhead = 8 << 10
	// flushMarker ends the empty block with which a sender flushes.
	flushMarker = "\x00\x00\xff\xff"
)

var errUnchecked = errors.New("over 8 MiB of it decode to nothing")

func (r *reply) copyCompressed(dst io.Writer, src io.Reader) error {
	c := &compressed{reply: r, dst: dst, in: &tape{src: src}}
	c.checker = r.mask.InPlace(&c.kept)
	if r.live {
		c.in.src = &idleReader{src: src, mask: c.checker, idle: c.flushWord}
	}
	return c.copy()
}

// flushWord passes on a word that the sender flushed, and that nothing has followed.
func (c *compressed) flushWord() error {
	if c.last.kind == inBlock {
		return nil
	}
	_ = c.checker.FlushWord()
	return c.send(false)
}

// A mark is a point that the decoder has reached: what it had taken, and what it had given.
type mark struct {
	raw, text int64
	kind      markKind
}

type markKind int

const (
	inBlock     markKind = iota // other bits cannot follow on from here
	afterFlush                  // new blocks can
	afterMember                 // a new header can, as at the start
)

// A compressed passes on a body's own bytes, each only after all that it decodes to
// has been checked. From the first value on, it packs the masked text anew. That can
// begin only where the sender flushed, so a value far from such a point fails the body.
type compressed struct {
	*reply
	dst     io.Writer
	in      *tape
	format  *format
	checker *redact.Writer

	text  int64        // how much has been decoded
	last  mark         // the latest mark
	marks []mark       // those that have not been sent
	sent  mark         // the latest that has
	kept  bytes.Buffer // the checked text after it

	// sum and size are those of the text that the client has of the current member.
	sum    hash.Hash32
	size   uint32
	packer *flate.Writer
}

func (c *compressed) copy() error {
	start, err := c.in.peek(2)
	if err != nil {
		return err
	}
	c.format = formatOf(c.codings[0], start)
	if c.format == nil {
		return c.copyPlain(c.dst, c.in.rest(), -1)
	}
	c.sent.kind, c.sum = afterMember, c.format.newSum()
	for more := true; more; more = c.format == gzipFormat && string(start) == gzipMagic {
		if err := c.copyMember(); err != nil {
			return err
		}
		start, err = c.in.peek(2)
		if err != nil {
			return err
		}
	}
	_ = c.checker.Close()
	if err := c.send(true); err != nil {
		return err
	}
	if c.packer != nil {
		if err := c.packer.Close(); err != nil {
			return err
		}
		if _, err := c.dst.Write(c.format.trailer(c.sum.Sum32(), c.size)); err != nil {
			return err
		}
	}
	return c.copyPlain(c.dst, c.in.rest(), -1) // such as the padding of a tape archive
}

func (c *compressed) copyMember() error {
	from := c.in.taken()
	decoder, err := c.format.open(c.in)
	if err != nil {
		return err
	}
	c.in.starved = c.noticeFlush
	defer func() { c.in.starved = nil }()
	header := c.mask.InPlace(io.Discard)
	_, _ = header.Write(c.in.since(from))
	if err := header.Close(); err != nil {
		return err
	}
	if report := header.Report(); report.Count > 0 {
		return holdsValue(report, "its gzip header", c.rawAdvice)
	}
	c.last = mark{raw: c.in.taken(), text: c.text}
	// It is larger than the decoder's window, so that each read takes all that is ready.
	piece := buffers.Get()
	defer buffers.Put(piece)
	for {
		n, err := decoder.Read(piece)
		kind := inBlock
		switch {
		case err == io.EOF:
			kind = afterMember
		case err != nil:
			return err
		case c.in.endsWith(flushMarker):
			kind = afterFlush
		}
		c.text += int64(n)
		_, _ = c.checker.Write(piece[:n]) // judge finds out if it fails
		if err := c.reach(kind); err != nil || kind == afterMember {
			return err
		}
	}
}

// noticeFlush sees a flush that the decoder passes in silence, as it has no new text:
// a heartbeat, or one that comes just as the window has been emptied.
func (c *compressed) noticeFlush() error {
	const longest = 7 // an end of block, the empty block's header, and the marker
	fresh := c.in.taken() - c.last.raw
	if fresh == 0 || fresh > longest || !c.in.endsWith(flushMarker) {
		return nil
	}
	return c.reach(afterFlush)
}

func (c *compressed) reach(kind markKind) error {
	c.last = mark{raw: c.in.taken(), text: c.text, kind: kind}
	if n := len(c.marks); n > 0 && c.marks[n-1].text == c.text && c.marks[n-1].kind == kind {
		c.marks = c.marks[:n-1] // endless empty flushes must not add up
	}
	c.marks = append(c.marks, c.last)
	if kind != inBlock && c.live {
		_ = c.checker.Flush()
	}
	return c.send(false)
}

// send passes on what is due of the checked text, as it came or packed anew.
func (c *compressed) send(final bool) error {
	report := c.checker.Report()
	if report.Count > 0 && c.packer == nil && (c.sent.kind == inBlock || !c.live && c.sent.raw > 0) {
		return holdsValue(report, "compressed data whose beginning had already been passed on", c.rawAdvice)
	}
	if err := c.judge(report); err != nil {
		return err
	}
	if report.Count > 0 {
		return c.repack()
	}
	// Once a body cannot be packed anew, there is nothing to keep its text for.
	full := c.kept.Len() > maxKept || c.last.raw-c.sent.raw > maxKept || c.sent.kind == inBlock
	if !c.live && !full && !final {
		return nil
	}
	checked, due := c.sent.text+int64(c.kept.Len()), 0
	for i, m := range c.marks {
		if m.kind == inBlock && full && m.text+lookAhead <= checked || m.kind != inBlock && m.text <= checked {
			due = i + 1
		}
	}
	if due == 0 {
		return nil
	}
	for _, m := range c.marks[:due] {
		c.count(c.kept.Next(int(m.text - c.sent.text)))
		if m.kind == afterMember {
			c.sum.Reset()
			c.size = 0
		}
		c.sent = m
	}
	c.marks = slices.Delete(c.marks, 0, due)
	_, err := c.dst.Write(c.in.release(c.sent.raw))
	return err
}

func (c *compressed) count(text []byte) {
	_, _ = c.sum.Write(text)
	c.size += uint32(len(text))
}

func (c *compressed) repack() error {
	if c.packer == nil {
		c.repacked = true
		c.packer, _ = flate.NewWriter(c.dst, flate.BestSpeed) // the level is valid
		if c.sent.kind == afterMember {
			if _, err := io.WriteString(c.dst, c.format.header); err != nil {
				return err
			}
		}
	}
	c.in.release(c.last.raw)
	c.marks = nil
	c.count(c.kept.Bytes())
	if _, err := c.kept.WriteTo(c.packer); err != nil || c.last.kind == inBlock {
		return err
	}
	return c.packer.Flush()
}
