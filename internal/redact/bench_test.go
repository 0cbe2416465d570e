package redact

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"math/rand/v2"
	"testing"
)

func madeUpSecrets(n int) []Secret {
	r := rand.New(rand.NewPCG(1, 1))
	secrets := make([]Secret, n)
	for i := range secrets {
		value := []byte("sk_test_")
		for range 32 {
			value = append(value, unreserved[r.IntN(62)])
		}
		secrets[i] = Secret{Name: fmt.Sprint("K", i), Value: value}
	}
	return secrets
}

func BenchmarkMask(b *testing.B) {
	r := rand.New(rand.NewPCG(1, 2))
	for _, n := range []int{1, 100} {
		secrets := madeUpSecrets(n)
		for name, line := range map[string]func() string{
			"logs": func() string {
				return fmt.Sprintf("12:00:%02d INFO GET /v1/items/%d request=%016x status=200\n", r.IntN(60), r.IntN(1e6), r.Uint64())
			},
			"colour": func() string {
				return fmt.Sprintf("12:00:%02d \x1b[32mINFO\x1b[0m GET /v1/items/%d request=%016x status=200\n", r.IntN(60), r.IntN(1e6), r.Uint64())
			},
			"near-misses": func() string { return string(secrets[r.IntN(n)].Value[r.IntN(25):][:15]) + " " },
		} {
			var text bytes.Buffer
			for text.Len() < 4<<20 {
				text.WriteString(line())
			}
			b.Run(fmt.Sprint(name, "/", n), func(b *testing.B) {
				w := NewSet(secrets).Writer(io.Discard)
				b.SetBytes(int64(text.Len()))
				for b.Loop() {
					_, _ = w.Write(text.Bytes())
				}
			})
		}
	}
}

func BenchmarkIndex20Secrets(b *testing.B) {
	secrets := madeUpSecrets(20)
	for b.Loop() {
		newIndex(secrets)
	}
}

// BenchmarkWhole is for values that the writer does not hold. A near miss must cost what a miss of the same shape does.
func BenchmarkWhole(b *testing.B) {
	r := rand.New(rand.NewPCG(1, 2))
	secrets := madeUpSecrets(101)
	guess := func(s Secret) func() string { return func() string { return string(s.Value[:39]) + "_ " } }
	for name, line := range map[string]func() string{
		"logs": func() string {
			return fmt.Sprintf("12:00:%02d INFO GET /v1/items/%d request=%016x status=200\n", r.IntN(60), r.IntN(1e6), r.Uint64())
		},
		"hex":         func() string { return fmt.Sprintf("%016x%016x\n", r.Uint64(), r.Uint64()) },
		"binary":      func() string { return string(binary.LittleEndian.AppendUint64(nil, r.Uint64())) },
		"near-misses": guess(secrets[0]),
		"far-misses":  guess(secrets[100]),
	} {
		var text bytes.Buffer
		for text.Len() < 4<<20 {
			text.WriteString(line())
		}
		for kind, set := range map[string]*Set{
			"output": NewSet(nil, NewFingerprints(secrets[:100])), "reply": NewReplySet(secrets[99:100], func(string) {}),
		} {
			b.Run(kind+"/"+name, func(b *testing.B) {
				w := set.Writer(io.Discard)
				b.SetBytes(int64(text.Len()))
				for b.Loop() {
					_, _ = w.Write(text.Bytes())
				}
			})
		}
	}
}
