package httpproxy

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"

	"keygrant/internal/redact"
)

const (
	echoed       = "sk_made_up_4eC39HqLyjWDarjtT1zdp7dc"
	echoedMasked = "[K:REDACTED]***********************"
)

func maskOf(secrets []Secret) *redact.Set {
	p := &Proxy{Config: Config{Secrets: secrets}}
	p.makeMasks()
	return p.mask
}

var echoedMask = maskOf([]Secret{{Name: "K", Value: echoed}})

func newReply(live bool, codings ...string) *reply {
	return &reply{mask: echoedMask, codings: codings, live: live, note: func(string) {}, rawAdvice: new(Proxy).rawAdvice}
}

type packer interface {
	io.WriteCloser
	Flush() error
}

// A packing is a way to compress, and the coding that it goes by.
type packing struct {
	coding string
	writer func(io.Writer) packer
}

var (
	gzipped    = packing{"gzip", func(w io.Writer) packer { return gzip.NewWriter(w) }}
	streamable = []packing{
		gzipped,
		{"gzip", func(w io.Writer) packer {
			stored, _ := gzip.NewWriterLevel(w, gzip.NoCompression)
			return stored
		}},
		{"deflate", func(w io.Writer) packer { return zlib.NewWriter(w) }},
		{"deflate", func(w io.Writer) packer {
			bare, _ := flate.NewWriter(w, flate.BestSpeed)
			return bare
		}},
	}
)

// pieces returns the compressed bytes of each text up to a flush, and then those of the end.
func (p packing) pieces(texts ...string) (pieces [][]byte) {
	var out bytes.Buffer
	w := p.writer(&out)
	for _, text := range texts {
		_, _ = io.WriteString(w, text)
		_ = w.Flush()
		pieces = append(pieces, slices.Clone(out.Next(out.Len())))
	}
	_ = w.Close()
	return append(pieces, out.Bytes())
}

func (p packing) pack(texts ...string) []byte { return slices.Concat(p.pieces(texts...)...) }

// unpacked returns all that a client could make of body.
func unpacked(body []byte, codings ...string) (string, error) {
	var text strings.Builder
	err := unpack(&text, body, codings)
	return text.String(), err
}

func prose(size int) string {
	r := rand.New(rand.NewPCG(1, uint64(size)))
	text := make([]byte, size)
	for i := range text {
		text[i] = "etaoin shrdlu,\n."[r.IntN(16)]
	}
	return string(text)
}

func TestABodyWithoutAValueIsUnchanged(t *testing.T) {
	t.Parallel()
	check := func(body []byte, codings ...string) {
		t.Helper()
		for _, live := range []bool{false, true} {
			var got bytes.Buffer
			if err := newReply(live, codings...).copy(&got, iotest.DataErrReader(bytes.NewReader(body)), -1); err != nil || !bytes.Equal(got.Bytes(), body) {
				t.Errorf("%v, live %v: %d bytes became %d, %v", codings, live, len(body), got.Len(), err)
			}
		}
	}
	for _, p := range streamable {
		check(nil, p.coding)
		check(p.pack(), p.coding)
		check(p.pack("a", "", echoed[:10], "b", echoed[:15]), p.coding)
		check(p.pack(prose(maxKept+100_000), "end"), p.coding)
	}
	check(slices.Concat(gzipped.pack("one"), gzipped.pack(), gzipped.pack("two"), make([]byte, 500)), "gzip")
	check([]byte("only labelled as compressed"), "gzip")
	check(gzipped.pack(string(gzipped.pack("twice"))), "gzip", "gzip")
	for _, p := range wholeOnly {
		check(p.pack(prose(1000)), p.coding)
	}
}

var wholeOnly = []packing{
	{"br", func(w io.Writer) packer { return brotli.NewWriter(w) }},
	{"zstd", func(w io.Writer) packer {
		packed, _ := zstd.NewWriter(w, zstd.WithEncoderConcurrency(1))
		return packed
	}},
}

func TestACompressedValueIsMaskedAndStillUnpacks(t *testing.T) {
	t.Parallel()
	check := func(coding string, body []byte, want string) {
		t.Helper()
		for _, live := range []bool{false, true} {
			var out bytes.Buffer
			err := newReply(live, coding).copy(&out, iotest.HalfReader(bytes.NewReader(body)), -1)
			if got, unpackErr := unpacked(out.Bytes(), coding); err != nil || unpackErr != nil || got != want {
				t.Errorf("%s, live %v: got %.99q, %v, %v", coding, live, got, err, unpackErr)
			}
		}
	}
	long := prose(100_000)
	for _, p := range streamable {
		check(p.coding, p.pack(`{"key":"`+echoed+`"}`), `{"key":"`+echoedMasked+`"}`)
		check(p.coding, p.pack("a\n", "b "+echoed[:9], echoed[9:]+"\n", "c\n"), "a\nb "+echoedMasked+"\nc\n")
		check(p.coding, p.pack(long, long+echoed+long), long+long+echoedMasked+long)
	}
	check("gzip", slices.Concat(gzipped.pack("a\n"), gzipped.pack("b\n", echoed[:9]), gzipped.pack(echoed[9:])), "a\nb\n"+echoedMasked)
	check("gzip", []byte("not packed "+echoed), "not packed "+echoedMasked)
}

func TestAValueThatCannotBeMaskedFailsTheBody(t *testing.T) {
	t.Parallel()
	check := func(why string, body []byte, codings ...string) {
		t.Helper()
		for _, live := range []bool{false, true} {
			var out bytes.Buffer
			err := newReply(live, codings...).copy(&out, bytes.NewReader(body), -1)
			got, _ := unpacked(out.Bytes(), codings...)
			if err == nil || !strings.Contains(err.Error(), why) || strings.Contains(got+out.String(), echoed[:4]) {
				t.Errorf("%v, live %v: want %q, got %v after %d bytes", codings, live, why, err, len(got))
			}
		}
	}
	check("K in binary data", []byte("\x00\x01"+echoed))
	check("K in binary data", gzipped.pack("\x00\x01"+echoed), "gzip")
	// These put the value before, across and after the end of the decoder's window.
	long := strings.Repeat("0123456789abcde\n", 2*maxKept/16)
	for _, short := range []int{40, 20, 0} {
		check("had already been passed on", gzipped.pack(long[short:]+echoed+long[:100_000]), "gzip")
	}
	check("K in its gzip header", packing{writer: func(w io.Writer) packer {
		named := gzip.NewWriter(w)
		named.Name = echoed
		return named
	}}.pack("text"), "gzip")
	check("K in data encoded as gzip, gzip", gzipped.pack(string(gzipped.pack(echoed))), "gzip", "gzip")
	for _, p := range wholeOnly {
		check("K in data encoded as "+p.coding, p.pack(echoed), p.coding)
	}
	check("does not know that coding", []byte("text"), "compress")
}

// FuzzCompressed checks that any gzip stream arrives as it was, or masked and whole, or fails, and never with the value.
func FuzzCompressed(f *testing.F) {
	f.Add(gzipped.pack("a", "b"), true)
	f.Add(gzipped.pack("a", echoed, "b"), true)
	f.Add(slices.Concat(gzipped.pack("a"), streamable[1].pack(echoed[:9], echoed[9:])), false)
	f.Fuzz(func(t *testing.T, body []byte, live bool) {
		var out bytes.Buffer
		r := newReply(live, "gzip")
		err := r.copy(&out, iotest.HalfReader(bytes.NewReader(body)), -1)
		got, gotErr := unpacked(out.Bytes(), "gzip")
		want, wantErr := unpacked(body, "gzip")
		switch {
		case strings.Contains(got, echoed):
			t.Errorf("the value is in %q", got)
		case err == nil && !r.masked && !bytes.Equal(out.Bytes(), body):
			t.Errorf("it became %q", out.Bytes())
		case err == nil && wantErr == nil && (gotErr != nil || len(got) != len(want)):
			t.Errorf("%q became %q, %v", want, got, gotErr)
		}
	})
}

// A sender gives one piece at each read, and first tells how many it has given.
type sender struct {
	pieces [][]byte
	given  int
	before func(given int)
	piece  []byte
}

func (s *sender) Read(p []byte) (int, error) {
	if len(s.piece) == 0 {
		s.before(s.given)
		if s.given == len(s.pieces) {
			return 0, io.EOF
		}
		s.piece = s.pieces[s.given]
		s.given++
	}
	n := copy(p, s.piece)
	s.piece = s.piece[n:]
	return n, nil
}

func TestEachEventIsPassedOnBeforeTheNextIsAwaited(t *testing.T) {
	// The second ends just as the decoder's window is full.
	events := []string{"data: 1\n\n", prose(32<<10-11) + "\n\n", "", "data: " + echoed + "\n\n", "data: 2\n\n"}
	check := func(pieces [][]byte, codings ...string) {
		t.Helper()
		var out bytes.Buffer
		src := &sender{pieces: pieces, before: func(given int) {
			want := strings.ReplaceAll(strings.Join(events[:min(given, len(events))], ""), echoed, echoedMasked)
			if got, _ := unpacked(out.Bytes(), codings...); got != want {
				t.Errorf("%v: after %d events, the client has %d bytes of %d", codings, given, len(got), len(want))
			}
		}}
		if err := newReply(true, codings...).copy(&out, src, -1); err != nil {
			t.Error(err)
		}
	}
	var plain, members [][]byte
	for _, event := range events {
		plain = append(plain, []byte(event))
		members = append(members, gzipped.pack(event))
	}
	check(plain)
	check(members, "gzip")
	for _, p := range streamable {
		check(p.pieces(events...), p.coding)
	}
}

func TestACutOffBodyFailsAndShowsNoStartOfAValue(t *testing.T) {
	cut := errors.New("cut")
	for codings, body := range map[string][]byte{"": []byte("a " + echoed[:12]), "gzip": gzipped.pieces("a " + echoed[:12])[0]} {
		var out bytes.Buffer
		err := newReply(true, strings.Fields(codings)...).copy(&out, io.MultiReader(bytes.NewReader(body), iotest.ErrReader(cut)), -1)
		if got, _ := unpacked(out.Bytes(), strings.Fields(codings)...); !errors.Is(err, cut) || len(got) > len("a ") {
			t.Errorf("%q: got %q, %v", codings, got, err)
		}
	}
}

func TestABombCostsBoundedMemory(t *testing.T) {
	// Each flush makes a piece that can be repeated.
	pieces := gzipped.pieces(strings.Repeat("\n", 1<<20), strings.Repeat("\n", 4<<20))
	bomb := slices.Concat(pieces[0], bytes.Repeat(pieces[1], 16))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	err := newReply(false, "gzip").copy(io.Discard, bytes.NewReader(bomb), -1)
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, io.ErrUnexpectedEOF) || used > 16<<20 {
		t.Errorf("65 MiB took %d bytes, %v", used, err)
	}

	emptyBlocks := bytes.Repeat([]byte("\x02\x08\x20\x80\x00"), maxUnchecked/4)
	if err := newReply(true, "gzip").copy(io.Discard, bytes.NewReader(slices.Concat(pieces[0], emptyBlocks)), -1); !errors.Is(err, errUnchecked) {
		t.Errorf("empty blocks: %v", err)
	}
}

func TestOnlyCodingsThatStreamAreAskedFor(t *testing.T) {
	for offer, want := range map[string]string{
		"": "", "GZIP,deflate": "GZIP,deflate", "deflate, gzip, br, zstd": "deflate, gzip", "br;q=1, gzip;q=0.5, *": "gzip;q=0.5", "br": "identity",
	} {
		out := &http.Request{Header: http.Header{"Accept-Encoding": strings.Split(offer, "\n")}}
		askForReadable(out)
		if got := out.Header.Get("Accept-Encoding"); got != want {
			t.Errorf("%q became %q", offer, got)
		}
	}
}

func TestAStripeAccountsIDArrivesWhole(t *testing.T) {
	const account = "1MadeUpAcct0Id9x"
	rest := strings.Repeat("madeUp7Kq2", 8)
	mask := maskOf([]Secret{{Name: "K", Value: "sk_test_5" + account + rest}})
	if got := mask.String("acct_" + account + " sk_test_5" + account + rest); got != "acct_"+account+" [K:REDACTED]" {
		t.Errorf("got %s", got)
	}
}
