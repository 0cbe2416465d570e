package httpproxy

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"keygrant/internal/redact"
)

const (
	echoed       = "sk_made_up_4eC39HqLyjWDarjtT1zdp7dc"
	echoedMasked = "[K:REDACTED]***********************"
)

func maskerOf(config Config) (*masker, *reporter) {
	if config.Leases == nil {
		config.Leases = fakeLeases{}
	}
	secrets, _ := newBoundSecrets(config.Secrets)
	report := newReporter(config, secrets)
	return newMasker(config, report), report
}

func maskOf(secrets []Secret) *redact.Set {
	m, _ := maskerOf(Config{Secrets: secrets})
	return m.Set
}

var echoedMask = maskOf([]Secret{{Name: "K", Value: echoed}})

func newReply(isStream bool, codings ...string) *reply {
	return &reply{mask: echoedMask, codings: codings, isStream: isStream, note: func(string) {}, rawAdvice: boundSecrets{}.rawAdvice}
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
	if len(codings) == 0 || !bytes.HasPrefix(body, []byte(gzipMagic)) {
		return string(body), nil
	}
	decoder, err := gzip.NewReader(bytes.NewReader(body))
	if err != nil {
		return "", err
	}
	text, err := io.ReadAll(decoder)
	return string(text), err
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
		for _, isStream := range []bool{false, true} {
			var got bytes.Buffer
			if err := newReply(isStream, codings...).copy(&got, iotest.DataErrReader(bytes.NewReader(body)), -1); err != nil || !bytes.Equal(got.Bytes(), body) {
				t.Errorf("%v, live %v: %d bytes became %d, %v", codings, isStream, len(body), got.Len(), err)
			}
		}
	}
	for _, p := range streamable {
		check(nil, p.coding)
		check(p.pack(), p.coding)
		check(p.pack("a", "", echoed[:10], "b", echoed[:15]), p.coding)
		check(p.pack(prose(1_200_000), "end"), p.coding)
	}
	check(slices.Concat(gzipped.pack("one"), gzipped.pack(), gzipped.pack("two"), make([]byte, 500)), "gzip")
	check([]byte("only labelled as compressed"), "gzip")
	check(gzipped.pack("text"), "x-gzip")
	check(nil, "br")
}

func TestABodyThatIsOnlyLabelledGzipIsMasked(t *testing.T) {
	var out bytes.Buffer
	err := newReply(false, "gzip").copy(&out, strings.NewReader("not packed "+echoed), -1)
	if err != nil || out.String() != "not packed "+echoedMasked {
		t.Errorf("got %q, %v", &out, err)
	}
}

func TestNoLengthOrFlushLetsACompressedValueThrough(t *testing.T) {
	t.Parallel()
	text, random := prose(200_000), rand.New(rand.NewPCG(3, 4))
	for i := range 120 {
		at := (1+random.IntN(4))<<15 - random.IntN(2*len(echoed)) // near the end of the decoder's window
		plain := text[:at] + " " + echoed + " " + text[:random.IntN(50_000)]
		flush := random.IntN(len(plain))
		var out bytes.Buffer
		body := streamable[i%2].pack(plain[:flush], plain[flush:])
		err := newReply(i%3 == 0, "gzip").copy(&out, iotest.HalfReader(bytes.NewReader(body)), -1)
		if got, _ := unpacked(out.Bytes(), "gzip"); err == nil || len(got) > at+1 || !bytes.HasPrefix(body, out.Bytes()) {
			t.Fatalf("with the value at %d and a flush at %d, the client has %d bytes, %v", at, flush, len(got), err)
		}
	}
}

func TestAValueThatCannotBeMaskedFailsTheBody(t *testing.T) {
	t.Parallel()
	check := func(why string, body []byte, codings ...string) {
		t.Helper()
		for _, isStream := range []bool{false, true} {
			var out bytes.Buffer
			err := newReply(isStream, codings...).copy(&out, bytes.NewReader(body), -1)
			got, _ := unpacked(out.Bytes(), codings...)
			if err == nil || !strings.Contains(err.Error(), why) || strings.Contains(got+out.String(), echoed[:4]) {
				t.Errorf("%v, live %v: want %q, got %v after %d bytes", codings, isStream, why, err, len(got))
			}
		}
	}
	check("K in binary data", []byte("\x00\x01"+echoed))
	check("K in compressed data", gzipped.pack("\x00\x01"+echoed), "gzip")
	// These put the value before, across and after the end of the decoder's window.
	long := strings.Repeat("0123456789abcde\n", 1<<17)
	for _, short := range []int{40, 20, 0} {
		check("K in compressed data", gzipped.pack(long[short:]+echoed+long[:100_000]), "gzip")
	}
	check("K in its gzip header", packing{writer: func(w io.Writer) packer {
		named := gzip.NewWriter(w)
		named.Name = echoed
		return named
	}}.pack("text"), "gzip")
	for _, p := range streamable {
		check("K in compressed data", p.pack(`{"key":"`+echoed+`"}`), p.coding)
		check("K in compressed data", p.pack("a\n", "b "+echoed[:9], echoed[9:]+"\n", "c\n"), p.coding)
	}
	check("K in compressed data", slices.Concat(gzipped.pack("a\n"), gzipped.pack("b\n", echoed[:9]), gzipped.pack(echoed[9:])), "gzip")
	check("encoded as gzip, gzip, which keygrant cannot check", gzipped.pack(string(gzipped.pack(echoed))), "gzip", "gzip")
	for _, coding := range []string{"br", "zstd", "deflate", "compress"} {
		check("encoded as "+coding+", which keygrant cannot check", []byte(echoed), coding)
		check("--raw NAME", []byte(echoed), coding)
	}
}

// FuzzCompressed checks that any gzip stream arrives as it was, or fails, and never with the value.
func FuzzCompressed(f *testing.F) {
	f.Add(gzipped.pack("a", "b"), true)
	f.Add(gzipped.pack("a", echoed, "b"), true)
	f.Add(slices.Concat(gzipped.pack("a"), streamable[1].pack(echoed[:9], echoed[9:])), false)
	f.Fuzz(func(t *testing.T, body []byte, isStream bool) {
		var out bytes.Buffer
		r := newReply(isStream, "gzip")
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
	events := []string{"data: 1\n\n", prose(40_000) + "\n\n", "", "data: " + echoed + "\n\n", "data: 2\n\n"}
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
	}
	check(plain)
	events = slices.Delete(events, 3, 4) // the value would end a compressed stream
	for _, event := range events {
		members = append(members, gzipped.pack(event))
	}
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
	// What is in use counts, and not all that was allocated: under the race detector, a sync.Pool drops things at random.
	inUse := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before, used := inUse(), int64(0)
	src := &sender{pieces: slices.Collect(slices.Chunk(bomb, len(bomb)/16)), before: func(int) { used = max(used, inUse()-before) }}
	if err := newReply(false, "gzip").copy(io.Discard, src, -1); !errors.Is(err, io.ErrUnexpectedEOF) || used > 16<<20 {
		t.Errorf("65 MiB took %d bytes, %v", used, err)
	}

	emptyBlocks := bytes.Repeat([]byte("\x02\x08\x20\x80\x00"), maxUnchecked/4)
	if err := newReply(true, "gzip").copy(io.Discard, bytes.NewReader(slices.Concat(pieces[0], emptyBlocks)), -1); !errors.Is(err, errUnchecked) {
		t.Errorf("empty blocks: %v", err)
	}
}

func TestAHostIsAskedForAnUncompressedReply(t *testing.T) {
	d := newDesk(t, Secret{Name: "K", Value: echoed})
	d.host.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, "asked for "+strings.Join(r.Header.Values("Accept-Encoding"), "+"))
	})
	for _, offer := range []string{"", "GZIP,deflate", "deflate, gzip, br, zstd", "br;q=1, gzip;q=0.5, *"} {
		d.has(d.send("GET /", "", "Authorization", "$K", "Accept-Encoding", offer), "asked for identity")
	}
	// keygrant cannot sign again with a key that is the command's own.
	const signed = "AWS4-HMAC-SHA256 Credential=ID/20260101/us-east-1/s3/aws4_request, SignedHeaders=accept-encoding;host, Signature=00"
	d.has(d.send("GET /", "", "Authorization", signed, "X-Amz-Date", "20260101T000000Z", "Accept-Encoding", "gzip"), "asked for gzip")
}

func TestAStripeAccountsIDArrivesWhole(t *testing.T) {
	const account = "1MadeUpAcct0Id9x"
	rest := strings.Repeat("madeUp7Kq2", 8)
	mask := maskOf([]Secret{{Name: "K", Value: "sk_test_5" + account + rest}})
	if got := mask.String("acct_" + account + " sk_test_5" + account + rest); got != "acct_"+account+" [K:REDACTED]" {
		t.Errorf("got %s", got)
	}
}
