package httpproxy

import (
	"bytes"
	"io"
	"regexp"
	"strings"
	"testing"

	"keygrant/internal/redact"
)

func TestAPlaceholderHasTheShapeOfItsValue(t *testing.T) {
	for value, shape := range map[string]string{
		"sk_live_0000madeUp0000madeUp1234":          `sk_live_[0-9A-Za-z]{24}`,
		"ghp_madeUp0123456789madeUp0123456789abcd":  `ghp_[0-9A-Za-z]{36}`,
		"9f8a7b6c-5d4e-4f2a-9b0c-9d8e7f6a5b4c":      `[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`,
		"eyJhbGciOiJub25lIn0.eyJtYWRlIjoidXAifQ.c2": `eyJ\w{16}\.\w{18}\.\w\w`,
		"my-correct-horse-battery-staple":           `[0-9a-z]{31}`,
		"my-pw!":                                    `[0-9a-z]{16}`,
	} {
		if got := Placeholder(value); got == Placeholder(value) || !regexp.MustCompile("^"+shape+"$").MatchString(got) {
			t.Errorf("%s became %s", value, got)
		}
	}
}

func TestHosts(t *testing.T) {
	for text, want := range map[string]string{
		"API.Example.com.": "api.example.com", "a.example:443": "a.example", "*.example.com:8443": "*.example.com:8443", "bücher.example": "xn--bcher-kva.example", "[::1]:1": "[::1]:1",
		"https://a.example": "", "a.example/v1": "", "*": "", "*.com": "", "a.*.example": "", "a.example:0": "", "": "", "me@a.example": "",
	} {
		if got, err := ParseHost(text); got != want || (err != nil) != (want == "") {
			t.Errorf("%q: got %q, %v", text, got, err)
		}
	}
	s := &boundSecret{Secret: Secret{Hosts: []string{"a.example", "*.b.example", "c.example:8443"}}}
	for want, targets := range map[bool]string{
		true:  "a.example:443 A.EXAMPLE.:443 x.b.example:443 x.y.b.example:443 c.example:8443",
		false: "a.example:8443 xa.example:443 a.example.evil:443 b.example:443 xb.example:443 c.example:443 x.a.example:443",
	} {
		for target := range strings.FieldsSeq(targets) {
			if s.allowsHost(target) != want {
				t.Errorf("%s: want %v", target, want)
			}
		}
	}
}

// FuzzSocketFrames checks that no frames from a server let a value through, and that what comes out is well framed.
func FuzzSocketFrames(f *testing.F) {
	const value = "made-up-value"
	mask := redact.NewSet([]redact.Secret{{Name: "K", Value: []byte(value)}})
	f.Add([]byte("\x01\x04made\x89\x00\x80\x09-up-value"))
	f.Add([]byte("\x82\x7e\x00\x0dmade-up-value\x88\x0dmade-up-value"))
	f.Fuzz(func(t *testing.T, frames []byte) {
		out, _ := io.ReadAll(&maskedSocket{frames: bytes.NewReader(frames), reply: &reply{mask: mask, note: func(string) {}, rawAdvice: boundSecrets{}.rawAdvice}})
		again := &maskedSocket{frames: bytes.NewReader(out), reply: &reply{mask: redact.NewSet(nil), note: func(string) {}}}
		for again.next() == nil {
			frame := again.ready.Next(len(out))
			if bytes.Contains(frame[2:], []byte(value)) || !bytes.HasPrefix(out, frame) {
				t.Fatalf("%q gave the frame %q", frames, frame)
			}
			out = out[len(frame):]
		}
		if len(out) > 0 {
			t.Errorf("%q left %q", frames, out)
		}
	})
}

func TestAnotherTokenFromTheSameIssuerArrivesWhole(t *testing.T) {
	const front = "eyJhbGciOiJIUzI1NiIsInR5cCI6IkpXVCJ9.eyJpc3MiOiJtYWRlLXVwIn0."
	mask := maskOf([]Secret{{Name: "K", Value: front + "madeUpSignature0123456789"}})
	if got := mask.String(front + "other " + front + "madeUpSignature0123456789"); got != front+"other [K:REDACTED]" {
		t.Errorf("got %s", got)
	}
}
