package httpproxy

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
)

const (
	maxCodings  = 3
	maxWhole    = 16 << 20
	maxUnpacked = 1 << 30
)

// copyWhole checks all of a body before it sends any. It is for the codings that keygrant
// does not ask for, which a stored object can have all the same.
func (r *reply) copyWhole(dst io.Writer, src io.Reader) error {
	codings := strings.Join(r.codings, ", ")
	unchecked := func(why any) error {
		return fmt.Errorf("it is encoded as %s, and cannot be checked (%v). For the raw value, %s", codings, why, r.rawAdvice(anySecret))
	}
	if len(r.codings) > maxCodings {
		return unchecked("too many codings")
	}
	body, err := io.ReadAll(io.LimitReader(src, maxWhole+1))
	if err != nil || len(body) == 0 {
		return err
	}
	if len(body) > maxWhole {
		return unchecked("the limit for that is 16 MiB")
	}
	for peeled := range len(r.codings) + 1 { // the header of any layer can hold a value too
		checker := r.mask.InPlace(io.Discard)
		if err := unpack(checker, body, r.codings[len(r.codings)-peeled:]); err != nil {
			return unchecked(err)
		}
		if err := checker.Close(); err != nil {
			return err
		}
		if report := checker.Report(); report.Count > 0 {
			return holdsValue(report, "data encoded as "+codings, r.rawAdvice)
		}
	}
	_, err = dst.Write(body)
	return err
}

func unpack(dst io.Writer, body []byte, codings []string) error {
	var src io.Reader = bytes.NewReader(body)
	for _, coding := range slices.Backward(codings) {
		var err error
		src, err = decoded(coding, src)
		if err != nil {
			return err
		}
	}
	n, err := io.Copy(dst, io.LimitReader(src, maxUnpacked))
	if n == maxUnpacked {
		return errors.New("it unpacks to over 1 GiB")
	}
	return err
}

// decoded returns src without one coding.
func decoded(coding string, src io.Reader) (io.Reader, error) {
	switch {
	case coding == "br":
		return brotli.NewReader(src), nil
	case coding == "zstd":
		// With a concurrency of 1 it starts no goroutine, and needs no closing.
		return zstd.NewReader(src, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWhole))
	case !canStream(coding):
		return nil, errors.New("keygrant does not know that coding")
	}
	buffered := bufio.NewReader(src)
	start, _ := buffered.Peek(2)
	switch f := formatOf(coding, start); f {
	case nil:
		return buffered, nil
	case gzipFormat:
		return gzip.NewReader(buffered)
	default:
		return f.open(buffered)
	}
}
