package redact

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

const (
	key    = "sk_made_up_4eC39HqLyjWDarjtT1zdp7dc"
	marker = "[K:REDACTED]"
	dbURL  = "postgres://app:s3cr3t-pw-77@db.internal.example.com:5432/app"
	body1  = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7madeUp0Key1x"
	body2  = "q8Zr5T0vXw3LmN6pKd2HsYc9BfJ4uEaG7oRiVx1WnQzA0yUtC5eMbS8kDjPl3Fh6"
	body3  = "Zm9vYg=="
	pem    = "-----BEGIN PRIVATE KEY-----\n" + body1 + "\n" + body2 + "\n" + body3 + "\n-----END PRIVATE KEY-----"
)

func setOf(value string) *Set { return NewSet([]Secret{{Name: "K", Value: []byte(value)}}) }

// inPieces masks text written size bytes at a time, with no pause.
func inPieces(set *Set, text string, size int) string {
	var out strings.Builder
	w := set.Writer(&out)
	w.noTimer = true
	for piece := range slices.Chunk([]byte(text), size) {
		_, _ = w.Write(piece)
	}
	_ = w.Close()
	return out.String()
}

func TestMasks(t *testing.T) {
	const odd = `fake"pw\x<&>9911`
	goJSON, _ := json.Marshal(map[string]string{"k": odd})
	pemJSON, _ := json.Marshal(pem)
	for _, c := range []struct{ name, value, text, want string }{
		{"whole", key, "a " + key + " b\n", "a " + marker + " b\n"},
		{"last bytes", key, "a " + key, "a " + marker},
		{"twice", key, key + key, marker + marker},
		{"one byte", "7", "a7b\n7\n", "a7b\n" + marker + "\n"},
		{"three bytes", "abc", "ababcab K=abc", "ababcab K=" + marker},
		{"short", "hunter2", "hunter hunter2", "hunter " + marker},
		{"hex", key, hex.EncodeToString([]byte(key + "\n")), marker + "0a"},
		{"upper hex", key, strings.ToUpper(hex.EncodeToString([]byte(key))), marker},
		{"query", "p@ss w/rd+", url.QueryEscape("p@ss w/rd+"), marker},
		{"python quote", "p@ss w/rd+", "p%40ss%20w/rd%2B", marker},
		{"lower-case percent", "p@ss w/rd+", "p%40ss%20w%2frd%2b", marker},
		{"UTF-16LE", key, inUTF16(key, binary.LittleEndian), marker},
		{"UTF-16BE", "pässwörd", inUTF16("pässwörd", binary.BigEndian), marker},
		{"Go JSON", odd, string(goJSON), `{"k":"` + marker + `"}`},
		{"Python JSON", odd, `{"k": "fake\"pw\\x<&>9911"}`, `{"k": "` + marker + `"}`},
		{"Python JSON, not ASCII", "pä😀ss", `"p\u00e4\ud83d\ude00ss"`, `"` + marker + `"`},
		{"set -x", "fake'pass'word42", `+ echo 'fake'\''pass'\''word42'`, "+ echo '" + marker + "'"},
		{"PEM", pem, pem + "\n", marker + "\n"},
		{"PEM with CRLF", pem, strings.ReplaceAll(pem+"\n", "\n", "\r\n"), marker + "\r\n"},
		{"PEM line", pem, "<" + body2 + ">", "<" + marker + ">"},
		{"PEM short last line", pem, "<" + body3 + ">", "<" + marker + ">"},
		{"PEM unquoted", pem, strings.Join(strings.Fields(pem), " "), marker},
		{"PEM in JSON", pem, string(pemJSON), `"` + marker + `"`},
		{"first 20", key, key[:20] + "\n", marker + "\n"},
		{"middle 16", key, "<" + key[9:25] + ">", "<" + marker + ">"},
		{"grep colour", key, "x" + key[:8] + "\x1b[01;31m\x1b[K" + key[8:12] + "\x1b[m\x1b[K" + key[12:] + "y", "x" + marker + "\x1b[my"},
		{"colour on every byte", "hunter2", strings.Join(strings.Split("hunter2", ""), "\x1b[38;5;196m"), marker + "\x1b[m"},
		{"after half a colour code", "my-pass-1", "\x1b[my-pass-1", "\x1b[" + marker},
		{"URL", dbURL, dbURL + "\n", marker + "\n"},
		{"URL password", dbURL, "bad password s3cr3t-pw-77\n", "bad password " + marker + "\n"},
		{"decoded URL password", "redis://:p%40ss99@db", "p@ss99", marker},
		{"password in a connection string", "host=db password=tiger99 user=app", "tiger99", marker},
		{"URL that is all scheme and host", "https://abc123.hooks.example.com", "https://abc123.hooks.example.com", marker},
		{"without its spaces", "  hunter2 ", "hunter2", marker},
	} {
		t.Run(c.name, func(t *testing.T) {
			for _, size := range []int{1, 2, 7, 50, len(c.text)} {
				if got := inPieces(setOf(c.value), c.text, size); got != c.want {
					t.Errorf("in pieces of %d: got %q, want %q", size, got, c.want)
				}
			}
		})
	}
}

func TestLeavesAlone(t *testing.T) {
	noise := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(noise)
	for _, c := range []struct{ name, value, text string }{
		{"15 bytes", key, key[:15] + "\n"},
		{"Stripe account", "sk_test_51MadeUpAcct0Id9x" + strings.Repeat("madeUp7Kq2", 8), `{"id":"acct_1MadeUpAcct0Id9x"}`},
		{"armour", pem, "-----BEGIN PRIVATE KEY-----\n-----END PRIVATE KEY-----\n"},
		{"scheme and host", dbURL, "postgres:// at db.internal.example.com:5432\n"},
		{"origin", "https://hooks.example.com/services/T0/B1/xyzzy", "POST https://hooks.example.com/\n"},
		{"password that is the scheme", "postgres://postgres:postgres@db/app", "postgres is up"},
		{"other JSON", "{\n  \"id\": \"abc\",\n  \"token\": \"made-up-123456\"\n}", `{"ok":"feed"}` + "\n{\n}\n"},
		{"indentation", "{\n                    \"a\": \"made-up\"\n}", "x\n                    \"b\""},
		{"random bytes", key, string(noise)},
		{"UTF-8", key, strings.Repeat("日本語 é 😀", 40)},
		{"colour", key, strings.Repeat("\x1b[31mred\x1b[0m\x1b", 40)},
		{"digits on separate lines", "1234", "1\n2\n3\n4\n"},
	} {
		t.Run(c.name, func(t *testing.T) {
			for _, size := range []int{1 + len(c.text)/1000, len(c.text)} {
				if got := inPieces(setOf(c.value), c.text, size); got != c.text {
					t.Errorf("in pieces of %d: got %.200q", size, got)
				}
			}
		})
	}
}

func TestBase64AtEveryAlignmentAndWrap(t *testing.T) {
	for _, value := range []string{"pw>>?~9a", "made-up-pw??>>77", key, strings.Repeat(key+"~?", 5)} {
		set := setOf(value)
		for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
			for before := range 60 {
				for _, lineEnd := range []string{"\n", "\r\n"} {
					encoded := encoding.EncodeToString([]byte(strings.Repeat("u", before) + value + "\n"))
					text := string(bytes.Join(slices.Collect(slices.Chunk([]byte(encoded), 76)), []byte(lineEnd))) + lineEnd
					got := inPieces(set, text, 5)
					left := strings.NewReplacer(marker, "", lineEnd, "").Replace(got)
					if hidden := len(encoded) - len(left); strings.Count(got, marker) != 1 || hidden < len(value)*4/3-1 || !strings.HasSuffix(got, lineEnd) {
						t.Fatalf("%q after %d bytes: got %q", value, before, got)
					}
				}
			}
		}
	}
}

func TestValueThatBeginsWithAnother(t *testing.T) {
	for _, a := range []string{"k7Qz", "hunter2", key, strings.Repeat(key, 4)} {
		b := a + "-and-more"
		set := NewSet([]Secret{{Name: "B", Value: []byte(b)}, {Name: "A", Value: []byte(a)}})
		for _, size := range []int{1, 1000} {
			if got := inPieces(set, b+" "+a+"\n", size); got != "[B:REDACTED] [A:REDACTED]\n" {
				t.Errorf("A = %q in pieces of %d: got %q", a, size, got)
			}
		}
	}
}

// A screen is a destination that a test can read while a timer writes to it.
type screen struct {
	mu   sync.Mutex
	text string
}

func (s *screen) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.text += string(p)
	return len(p), nil
}

func (s *screen) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text
}

func TestValueSplitByAPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, value := range []string{"hunter2", key, dbURL, pem} {
			for at := 1; at < len(value); at++ {
				var out screen
				w := setOf(value).Writer(&out)
				_, _ = io.WriteString(w, "<"+value[:at])
				time.Sleep(time.Second)
				_, _ = io.WriteString(w, value[at:]+">")
				_ = w.Close()
				want := "<" + marker + ">"
				if at <= maxShown {
					want = "<" + value[:at] + marker + ">"
				}
				if out.String() != want {
					t.Fatalf("%q split at %d: got %q, want %q", value, at, out.String(), want)
				}
			}
		}
	})
}

func TestPromptShowsPromptly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for text, want := range map[string]string{"Continue? ": "Continue? ", "ask": "ask", key: marker} {
			var out screen
			w := setOf(key).Writer(&out)
			_, _ = io.WriteString(w, text)
			time.Sleep(50 * time.Millisecond)
			if out.String() != want {
				t.Errorf("got %q, want %q", out.String(), want)
			}
		}
	})
}

func TestSteadyTrickleIsNotHeldBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out screen
		w := setOf(key).Writer(&out)
		for range 20 {
			_, _ = io.WriteString(w, ".")
			time.Sleep(10 * time.Millisecond)
		}
		if got := len(out.String()); got < 10 {
			t.Errorf("after 200 ms only %d of 20 dots show", got)
		}
		_ = w.Close()
	})
}

func TestAbortMasksACutValue(t *testing.T) {
	var out screen
	w := setOf(key).Writer(&out)
	_, _ = io.WriteString(w, "x "+key[:10])
	if err := w.Abort(); err != nil || out.String() != "x "+marker {
		t.Errorf("got %q, %v", out.String(), err)
	}
}

func TestWriteReportsTheDestinationsError(t *testing.T) {
	r, dst := io.Pipe()
	_ = r.Close()
	if _, err := setOf(key).Writer(dst).Write(make([]byte, 1000)); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v", err)
	}
}

func TestMemoryIsFlat(t *testing.T) {
	for _, unit := range []string{"plain text\n", "\x1b[0m", key, "a"} {
		w := NewSet([]Secret{{Name: "K", Value: []byte(key)}, {Name: "A", Value: bytes.Repeat([]byte("a"), 40)}}).Writer(io.Discard)
		w.noTimer = true
		for range 20 {
			_, _ = io.WriteString(w, strings.Repeat(unit, 100_000/len(unit)))
		}
		if len(w.buf) > maxHeld {
			t.Errorf("%q: %d bytes are kept", unit, len(w.buf))
		}
	}
}
