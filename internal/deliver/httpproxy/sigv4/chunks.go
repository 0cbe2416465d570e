package sigv4

import (
	"bufio"
	"bytes"
	"crypto/hmac"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
)

// These replace the body's hash in a request whose body contains signatures.
const (
	chunks            = "STREAMING-AWS4-HMAC-SHA256-PAYLOAD"
	chunksWithTrailer = chunks + "-TRAILER"
	events            = "STREAMING-AWS4-HMAC-SHA256-EVENTS"
)

const (
	// maxChunk limits memory: a chunk is buffered, because its signature is sent first. The SDKs send 64 KiB to 1 MiB.
	maxChunk   = 16 << 20
	maxTrailer = 16 << 10
)

// Body wraps body so that its signed chunks, if any, are re-signed. The length does not change. Do not read it before Sign.
func (s *Signature) Body(body io.ReadCloser) (io.ReadCloser, error) {
	switch s.payload {
	case events:
		return nil, errors.New("it streams signed events, which keygrant cannot sign again")
	case chunks, chunksWithTrailer:
		return &chunkSigner{Closer: body, from: bufio.NewReader(body), seed: s}, nil
	}
	return body, nil
}

type chunkSigner struct {
	io.Closer
	from          *bufio.Reader
	seed          *Signature
	client, proxy chain

	buffer, ready []byte
	// err is what Read returns once nothing is ready.
	err error
}

func (c *chunkSigner) Read(p []byte) (int, error) {
	if c.proxy.key == nil {
		c.client, c.proxy = c.seed.client, c.seed.proxy
	}
	if len(c.ready) == 0 && c.err == nil {
		c.err = c.next()
	}
	if len(c.ready) == 0 {
		return 0, c.err
	}
	n := copy(p, c.ready)
	c.ready = c.ready[n:]
	return n, nil
}

// next reads and re-signs one chunk. It returns io.EOF with the last one.
func (c *chunkSigner) next() error {
	const mark = ";chunk-signature="
	line, err := c.from.ReadSlice('\n')
	if err != nil {
		return chunkReadError(err)
	}
	digits, signature, _ := strings.Cut(strings.TrimRight(string(line), "\r\n"), mark)
	size, err := strconv.ParseUint(digits, 16, 32)
	if err != nil || size > maxChunk {
		return fmt.Errorf("a signed chunk is malformed, or over the limit of %d MiB", maxChunk>>20)
	}
	head, length := len(line), len(line)
	if size > 0 {
		length += int(size) + len("\r\n")
	}
	c.buffer = slices.Grow(append(c.buffer[:0], line...), length-head)[:length]
	if _, err := io.ReadFull(c.from, c.buffer[head:]); err != nil {
		return chunkReadError(err)
	}
	if err := c.advance(signature, algorithm+"-PAYLOAD", emptyHash+"\n"+hashOf(c.buffer[head:head+int(size)])); err != nil {
		return err
	}
	copy(c.buffer[len(digits)+len(mark):], c.proxy.last)
	if size > 0 {
		c.ready = c.buffer
		return nil
	}
	trailer, err := c.trailer()
	if err != nil {
		return err
	}
	c.ready = append(c.buffer, trailer...)
	return io.EOF
}

// trailer returns everything after the last chunk, re-signed if it is signed.
func (c *chunkSigner) trailer() ([]byte, error) {
	const mark = "x-amz-trailer-signature:"
	rest, err := io.ReadAll(io.LimitReader(c.from, maxTrailer))
	if err != nil || c.seed.payload != chunksWithTrailer {
		return rest, err
	}
	fields, signature, _ := bytes.Cut(rest, []byte(mark))
	var canonical []byte
	for line := range bytes.FieldsFuncSeq(fields, func(r rune) bool { return r == '\r' || r == '\n' }) {
		canonical = append(append(canonical, line...), '\n')
	}
	signature = bytes.TrimSpace(signature)
	if err := c.advance(string(signature), algorithm+"-TRAILER", hashOf(canonical)); err != nil {
		return nil, err
	}
	copy(signature, c.proxy.last)
	return rest, nil
}

// advance verifies the client's next signature, and computes the proxy's.
func (c *chunkSigner) advance(given, kind, hashes string) error {
	c.client.last = c.seed.sign(c.client.key, kind, c.client.last, hashes)
	if !hmac.Equal([]byte(given), []byte(c.client.last)) {
		return errors.New("the signature of a chunk or a trailer is wrong, so the upload was stopped")
	}
	c.proxy.last = c.seed.sign(c.proxy.key, kind, c.proxy.last, hashes)
	return nil
}

func chunkReadError(err error) error {
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return fmt.Errorf("reading a signed chunk: %w", err)
}
