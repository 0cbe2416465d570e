package redact

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

const account = `{"type": "service_account", "project_id": "made-up-shop-471109", "token": "` + key + `"}`

func named(value string) []Secret { return []Secret{{Name: "K", Value: []byte(value)}} }

func othersOf(value string) *Set { return NewSet(nil, NewFingerprints(named(value))) }

// repliesOf returns a Set for replies, and the names that it has ended the access to.
func repliesOf(value string) (*Set, *[]string) {
	var ended []string
	return NewReplySet(named(value), func(name string) { ended = append(ended, name) }), &ended
}

func wrapped(text string, width int) string {
	var lines []string
	for line := range slices.Chunk([]byte(text), width) {
		lines = append(lines, string(line))
	}
	return strings.Join(lines, "\r\n")
}

func TestAWholeValueIsMaskedWhoeverWritesIt(t *testing.T) {
	const odd = `p@ss w/rd+"7Qz`
	long := strings.Repeat(body2, 40)
	for _, c := range []struct{ value, text string }{
		{key, key},
		{key, key[:9] + "\x1b[1m" + key[9:]},
		{key, wrapped(hex.EncodeToString([]byte(key)), 60)},
		{key, inUTF16(key, binary.BigEndian)},
		{key + "x", wrapped(base64.StdEncoding.EncodeToString([]byte(key+"x")), 20)},
		{odd, odd},
		{odd, url.QueryEscape(odd)},
		{"(){}<>;:,.", "(){}<>;:,."},
		{dbURL, dbURL},
		{dbURL, "s3cr3t-pw-77"},
		{account, account},
		{account, key},
		{body1 + "," + body2, body2},
		{pem, strings.ReplaceAll(pem, "\n", "\r\n")},
		{pem, body2},
		{long, long},
	} {
		for _, size := range []int{1, 50, 1 << 20} {
			for _, around := range []string{"", "x", strings.Repeat("some text\n", 2000), strings.Repeat("Zz", chunk/2-5)} {
				if size == 1 && len(around) > 1 {
					continue
				}
				replies, ended := repliesOf(c.value)
				for _, set := range []*Set{othersOf(c.value), replies} {
					got := strings.Replace(inPieces(set, around+c.text+around, size), "\x1b[m", "", 1)
					if got != around+marker+around || *ended != nil || !set.Finds([]byte(around+around+c.text+around)) {
						t.Fatalf("%.40q among %d bytes, in pieces of %d: %d bytes, ended %v", c.text, len(around), size, len(got), *ended)
					}
				}
			}
		}
	}
}

// A recorder notes when each piece of output came.
type recorder struct {
	screen
	began time.Time
}

func (r *recorder) Write(p []byte) (int, error) {
	return fmt.Fprintf(&r.screen, "%v %q\n", time.Since(r.began), p)
}

// playTo writes pieces with gaps between them, and returns all that a reader could notice.
func playTo(set *Set, pieces []string, gaps []time.Duration) string {
	out := &recorder{began: time.Now()}
	w := set.Writer(out)
	for i, piece := range pieces {
		_, _ = io.WriteString(w, piece)
		time.Sleep(gaps[i])
	}
	_ = w.Abort()
	return out.String()
}

func TestNothingShowsHowCloseAGuessIs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rand.New(rand.NewPCG(2, 1))
		const other = "Zq_81bn_Xw_0pLm5TtR2vvKe9aUu3YhGd6s"
		encodeParts := []string{key, hex.EncodeToString([]byte(key)), base64.RawStdEncoding.EncodeToString([]byte(key))[:46]}
		for round := range 400 {
			// A reply may hold less than a run, and other output anything less than the whole.
			inReply := round%2 == 0
			var pieces []string
			var gaps []time.Duration
			for range 1 + r.IntN(6) {
				guess := encodeParts[r.IntN(len(encodeParts))]
				guess = guess[r.IntN(2)*r.IntN(10) : len(guess)-1]
				if inReply {
					guess = guess[:1+r.IntN(runLength-1)]
				}
				pieces = append(pieces, strings.Repeat("text ", r.IntN(2)*r.IntN(5000))+"="+guess)
				gaps = append(gaps, []time.Duration{0, 7, 101, 2003}[r.IntN(4)]*time.Millisecond+time.Microsecond)
			}
			near, far := othersOf(key), othersOf(other)
			if inReply {
				near, _ = repliesOf(key)
				far, _ = repliesOf(other)
			}
			if a, b := playTo(near, pieces, gaps), playTo(far, pieces, gaps); a != b {
				t.Fatalf("round %d:\n%.500s\ndiffers from\n%.500s", round, a, b)
			}
		}
	})
}

func TestAWordWaitsForItsEndButNotForLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out screen
		w := othersOf(key).Writer(&out)
		for _, step := range []struct {
			text string
			wait time.Duration
			want string
		}{
			{"Password:", maxDelay, "Password:"},
			{" " + key[:20], WordWait / 2, "Password: "},
			{key[20:] + " " + key[:20], 2 * WordWait, "Password: " + marker + " " + key[:20]},
			{key[20:] + "\n", maxDelay, "Password: " + marker + " " + key[:20] + marker + "\n"},
		} {
			_, _ = io.WriteString(w, step.text)
			time.Sleep(step.wait)
			if out.String() != step.want {
				t.Fatalf("got %q, want %q", out.String(), step.want)
			}
		}
		time.Sleep(WordWait)
	})
}

func TestAValueThatCouldBeGuessedWholeHasNoFingerprint(t *testing.T) {
	for _, value := range []string{"482913", "hunter2", "postgres"} {
		text := "password=" + value + " " + hex.EncodeToString([]byte(value)) + "\n"
		if got := othersOf(value).String(text); got != text {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func TestPartOfAValueInAReplyEndsTheAccess(t *testing.T) {
	for _, c := range []struct{ value, text string }{
		{key, key[:16]},
		{key, key[len(key)-16:]},
		{key, key + " " + key[3:19]},
		{key, key[:8] + "\x1b[1m" + key[8:16]},
		{key, hex.EncodeToString([]byte(key[9:17]))},
		{key, base64.StdEncoding.EncodeToString([]byte(key[:15]))},
		{key, fmt.Sprintf("\n0000000 % x\n", key[:16])},
		{account, key[:16]},
		{pem, body2[:16]},
	} {
		for _, size := range []int{1, 1000} {
			set, ended := repliesOf(c.value)
			got := inPieces(set, "a "+c.text+" and what follows", size)
			if got != "" || !slices.Equal(*ended, []string{"K"}) || !errors.Is(set.Err(), ErrPartial) {
				t.Errorf("%q: got %q, and ended %v", c.text, got, *ended)
			}
			if later := set.String("a later reply"); later != "[REDACTED]" || len(*ended) != 1 {
				t.Errorf("%q: then got %q, and ended %v", c.text, later, *ended)
			}
		}
	}
}

func TestAnHonestReplyKeepsTheAccess(t *testing.T) {
	const front = "eyJhbGciOiJIUzI1NiIsInR5cCI6IkpXVCJ9.eyJpc3MiOiJtYWRlLXVwIn0."
	for _, c := range []struct{ value, text string }{
		{key, "Invalid API Key provided: " + key[:12] + "********" + key[len(key)-4:]},
		{account, `{"type": "service_account", "project_id": "made-up-shop-471109"}`},
		{dbURL, "postgres://app:***@db.internal.example.com:5432/app"},
		{"https://made-up-x7.example/api/v4", "https://made-up-x7.example/api/v3"},
		{front + body2, front + "another"},
		// What is around a password is no help in guessing at it.
		{dbURL, "postgres://app:s3cr3t-pw-7"},
	} {
		if set, ended := repliesOf(c.value); set.String(c.text) != c.text || *ended != nil {
			t.Errorf("%q was masked, and ended %v", c.text, *ended)
		}
	}
}
