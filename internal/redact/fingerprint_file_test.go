package redact

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const (
	hexDigits     = "0123456789abcdef"
	alphanumerics = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
)

func drawn(r *rand.Rand, alphabet string, n int) string {
	text := make([]byte, n)
	for i := range text {
		text[i] = alphabet[r.IntN(len(alphabet))]
	}
	return string(text)
}

func drawnUUID(r *rand.Rand) string {
	h := drawn(r, hexDigits, 32)
	return h[:8] + "-" + h[8:12] + "-4" + h[13:16] + "-a" + h[17:20] + "-" + h[20:]
}

// mixedKeys returns keys of the usual kinds, in many lengths.
func mixedKeys(n int) (keys []string) {
	r := rand.New(rand.NewPCG(3, 4))
	kinds := []func() string{
		func() string { return drawn(r, alphanumerics, 16+r.IntN(80)) },
		func() string { return "key_live_" + drawn(r, alphanumerics+"-_", 24+r.IntN(100)) },
		func() string { return drawn(r, hexDigits, []int{20, 32, 40, 48, 64}[r.IntN(5)]) },
		func() string { return drawnUUID(r) },
		func() string {
			return "postgres://app:" + drawn(r, alphanumerics, 16+r.IntN(20)) + "@db.example:5432/app"
		},
	}
	for i := range n {
		keys = append(keys, kinds[i%len(kinds)]())
	}
	return keys
}

func homeWith(t testing.TB, values ...string) (home string) {
	home = t.TempDir()
	var added []KnownValue
	for _, value := range values {
		added = append(added, KnownValue{Name: "K", Value: []byte(value)})
	}
	if err := HomeFingerprints(home).Rewrite(nil, added, "", func([]byte) []byte { return make([]byte, signatureSize) }); err != nil {
		t.Fatal(err)
	}
	return home
}

func TestStoredKeysAreFoundWholeInEveryUsualForm(t *testing.T) {
	keys := mixedKeys(500)
	home := homeWith(t, keys...)
	f := HomeFingerprints(home)
	file, _ := os.ReadFile(filepath.Join(home, FingerprintFile))
	for _, key := range keys {
		inner := []byte("user:" + key + "\n")
		for _, form := range []string{
			key, "x" + key + "9", "0a" + key + "0a", hex.EncodeToString(inner), strings.ToUpper(hex.EncodeToString(inner)),
			base64.StdEncoding.EncodeToString(inner), base64.URLEncoding.EncodeToString(inner[1:]), key[:9] + "\n" + key[9:],
		} {
			if len(f.Find([]byte("a line\nit is "+form+", and more"))) != 1 {
				t.Fatalf("%s is not found as %s", key, form)
			}
		}
		if !strings.Contains(key, "://") && len(f.Find([]byte(key[1:]+" "+key[:len(key)-1])))+bytes.Count(file, []byte(key[8:16])) > 0 {
			t.Fatalf("part of %s is recognised, or is in the file", key)
		}
	}
}

func TestOnlyWhatIsTooRandomToGuessIsOnDisk(t *testing.T) {
	const strong = "Zq8madeUp3Vn5Xr1Tb7Hk2"
	for _, value := range []string{
		"Tr0ub4dor&3", "k7Qz9wLp2x4m", "9f8a7b6c5d4e3f2a", "4829137560918273645", "correct horse battery staple",
		"MySuperSecretPassword2024", "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa", "0123456789abcdef0123456789abcdef",
		"k7Qz9wk7Qz9wk7Qz9wk7Qz9wk7Qz9w", "change-this-secret-in-production-please", "sk_test_k7Qz9wLp2x", "myapp_production_9f8a7b6c5d4e",
		"postgres://app:Tr0ub4dor@ep-k7qz9wlp2x4m8vn5.eu-central-1.db.example:5432/shop?sslmode=require",
		"Server=k7qz9wlp2x4m8vn5.db.example;Database=shop;User Id=app;Password=Tr0ub4dor",
		`{"host":"k7qz9wlp2x4m8vn5.db.example","password":"Tr0ub4dor"}`, "app:Tr0ub4dor@tcp(k7qz9wlp2x4m8vn5.db.example)/shop",
		base64.StdEncoding.EncodeToString([]byte("administrator:Tr0ub4dor")), "Basic " + base64.StdEncoding.EncodeToString([]byte("administrator:Tr0ub4dor")),
		"MyC0mp4nyP4ssw0rd2024", "Sup3rS3cr3tP@ssw0rd!", "Th1s1sMyS3cr3tK3y", "JohnSmith19850412", "1qaz2wsx3edc4rfv5tgb",
		"qwertyuiopasdfghjklzxcvbnm",
		"Bearer k7Qz9wLp2x", "https://k7qz9wlp2x4m8vn5.db.example/",
	} {
		if prints := HomeFingerprints(homeWith(t, value)).table().prints; len(prints) > 0 {
			t.Errorf("%s has %d fingerprints", value, len(prints))
		}
	}
	pem := "-----BEGIN PRIVATE KEY-----\n" + strong + strong[3:] + "Rt5Lw3Zc9Qm2Xv7Bn\nk7Qz9wLp2x==\n-----END PRIVATE KEY-----\n"
	for value, weak := range map[string]string{
		`{"token":"` + strong + `","password":"Tr0ub4dor&3"}`: "Tr0ub4dor&3",
		pem: "k7Qz9wLp2x==",
		"django-insecure-8k!v=2q&x7m(z4w#p9r)t1n5b=3c&j6h^d0f$g+y-s_l%e@a": "3c&j6h^d0f",
		"Bearer " + strong:                 "Bearer ",
		"https://rpc.example/v2/" + strong: "https://rpc.example/v2/",
		"https://9f8a7b6c5d4e3f2a1b0c7d3e5f9a2b4c@o1.ingest.example/42": "o1.ingest.example",
		"xK9#mP2$vL8@nQ4!wR7z": "xK9#mP2$",
	} {
		f := HomeFingerprints(homeWith(t, value))
		if got := NewSet(nil, f).String(value); strings.TrimSpace(got) != "[K:REDACTED]" || f.Find([]byte(weak)) != nil {
			t.Errorf("%s became %s, and its weak part has %d matches", value, got, len(f.Find([]byte(weak))))
		}
	}
}

func TestOrdinaryRandomKeysAreOnDisk(t *testing.T) {
	var r *rand.Rand
	for kind, draw := range map[string]func() string{
		"hex":    func() string { return drawn(r, hexDigits, 20) },
		"HEX":    func() string { return strings.ToUpper(drawn(r, hexDigits, 20)) },
		"UUID":   func() string { return drawnUUID(r) },
		"mixed":  func() string { return drawn(r, alphanumerics, 16) },
		"lower":  func() string { return drawn(r, alphanumerics[26:52], 32) },
		"base64": func() string { return drawn(r, alphanumerics+"+/", 22) + "==" },
		"DeepL":  func() string { return drawnUUID(r) + ":fx" },
		"any":    func() string { return drawn(r, alphanumerics+"!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~", 32) },
		"marks":  func() string { return drawn(r, alphanumerics+"!@#$%^&*()-_=+;,", 32) },
	} {
		r = rand.New(rand.NewPCG(5, 6))
		var missed []string
		for range 2000 {
			if key := draw(); !isUnguessable(part{text: key}) {
				missed = append(missed, key)
			}
		}
		if len(missed) > 2 { // chance makes a word now and then
			t.Errorf("%d of 2000 %s keys are left out, such as %s", len(missed), kind, missed[:3])
		}
	}
}

func TestADamagedFileIsAnErrorAndAnEditedOneNoCrash(t *testing.T) {
	key := mixedKeys(1)[0]
	home := homeWith(t, key)
	path := filepath.Join(home, FingerprintFile)
	good, _ := os.ReadFile(path)
	running, _ := OpenFingerprints(home)
	for _, damaged := range [][]byte{nil, good[:len(good)/2], slices.Concat([]byte("x"), good[1:])} {
		_ = os.WriteFile(path, damaged, 0o600)
		if _, err := OpenFingerprints(home); err == nil || running.Find([]byte(key)) == nil {
			t.Fatalf("the error is %v, or a running process has stopped masking", err)
		}
	}
	end := len(good) - sha256.Size - signatureSize
	for at := range end {
		for _, to := range []byte{0, 9, 0xff} {
			edited := slices.Clone(good)
			edited[at] = to
			hash := sha256.Sum256(edited[:end])
			copy(edited[end:], hash[:])
			if table, _ := decodeFile(edited); table != nil {
				table.find(nil, []byte("it is "+key+" or (("+key+"))"))
			}
		}
	}
}

func BenchmarkOpen1000(b *testing.B) {
	home := homeWith(b, mixedKeys(1000)...)
	for b.Loop() {
		HomeFingerprints(home).Find([]byte("the first line of output"))
	}
}

func BenchmarkStored1000(b *testing.B) {
	set := NewSet(nil).ForModel(HomeFingerprints(homeWith(b, mixedKeys(1000)...)))
	r := rand.New(rand.NewPCG(1, 2))
	for name, line := range map[string]func() string{
		"log": func() string {
			return fmt.Sprintf("2027-01-02T12:%02d:%02d.%03dZ INFO request finished id=%s commit=%s GET https://api.example.com/v1/items/%d status=200\n",
				r.IntN(60), r.IntN(60), r.IntN(1000), drawnUUID(r), drawn(r, hexDigits, 40), r.IntN(1e6))
		},
		"plain": func() string {
			return fmt.Sprintf("2026-12-31T12:00:%02d INFO GET /v1/items/%d request=%016x status=200\n", r.IntN(60), r.IntN(1e6), r.Uint64())
		},
		"minified": func() string {
			return fmt.Sprintf("function %s(e,t){return e.getBoundingClientRect().top+t.%s||null};", drawn(r, alphanumerics[:52], 2), drawn(r, alphanumerics[:52], 6))
		},
		"base64": func() string { return drawn(r, alphanumerics+"+/", 76) + "\n" },
	} {
		var text bytes.Buffer
		for text.Len() < 1<<20 {
			text.WriteString(line())
		}
		b.Run(name, func(b *testing.B) {
			w := set.Writer(io.Discard)
			b.SetBytes(int64(text.Len()))
			for b.Loop() {
				for piece := range slices.Chunk(text.Bytes(), 64<<10) {
					_, _ = w.Write(piece)
				}
			}
		})
	}
}
