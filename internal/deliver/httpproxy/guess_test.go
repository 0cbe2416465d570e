package httpproxy

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gobwas/ws"

	"keygrant/internal/redact"
)

func TestNoKindOfReplyPassesPartOfAValue(t *testing.T) {
	guess := "guess " + echoed[:16] + " end"
	body := func(isStream bool, data []byte, codings ...string) func(*masker) error {
		return func(p *masker) error {
			var out bytes.Buffer
			r := newReply(isStream, codings...)
			r.mask = p.Set
			err := r.copy(&out, bytes.NewReader(data), -1)
			if text, _ := unpacked(out.Bytes(), codings...); strings.Contains(text, "end") {
				return nil
			}
			return err
		}
	}
	for kind, pass := range map[string]func(*masker) error{
		"plain": body(false, []byte(guess)), "live": body(true, []byte(guess)),
		"gzip": body(false, gzipped.pack(guess), "gzip"), "live gzip": body(true, gzipped.pack(guess[:12], guess[12:]), "gzip"),
		"header": func(p *masker) error {
			p.maskHeaders(http.Header{"X-Echo": {guess}})
			return p.Err()
		},
		"WebSocket": func(p *masker) error {
			return (&maskedSocket{frames: bytes.NewReader(ws.MustCompileFrame(ws.NewTextFrame([]byte(guess)))), reply: &reply{mask: p.Set}}).next()
		},
	} {
		ended := ""
		p, report := maskerOf(Config{Secrets: []Secret{{Name: "K", Value: echoed}}, Leases: fakeLeases{ended: &ended}})
		if got := report.scrub(guess); got != guess || ended != "" {
			t.Fatalf("the proxy's own words became %q", got)
		}
		if err := pass(p); !errors.Is(err, redact.ErrPartial) || ended != "K" {
			t.Errorf("%s: got %v, and ended %q", kind, err, ended)
		}
	}
}

func TestAStreamThatStopsInAWordGoesOn(t *testing.T) {
	for _, word := range []string{echoed[:12], "zq_some_word"} {
		for codings, first := range map[string][]byte{"": []byte("a " + word), "gzip": gzipped.pieces("a " + word)[0]} {
			synctest.Test(t, func(t *testing.T) {
				fromHost, host := io.Pipe()
				client, toClient := io.Pipe()
				go func() {
					_ = toClient.CloseWithError(newReply(true, strings.Fields(codings)...).copy(toClient, fromHost, -1))
				}()
				began := time.Now()
				_, _ = host.Write(first)
				_, err := io.ReadFull(client, make([]byte, len(first)))
				if waited := time.Since(began); err != nil || waited != redact.WordWait {
					t.Errorf("%s, %q: waited %v, %v", word, codings, waited, err)
				}
				_ = host.Close()
				_, _ = io.Copy(io.Discard, client)
			})
		}
	}
}

func TestShareHost(t *testing.T) {
	for other, want := range map[string]bool{
		"a.example": true, "x.b.example": true, "*.b.example": true, "*.x.b.example": true, "*.example": true,
		"a.example:8443": false, "b.example": false, "*.a.example": false,
	} {
		if ShareHost([]string{"a.example", "*.b.example"}, []string{other}) != want {
			t.Errorf("%s: want %v", other, want)
		}
	}
}
