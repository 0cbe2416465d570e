package redact

import (
	"encoding/base64"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"keygrant/internal/lazy"
)

// checkMarked masks text at several sizes of write. What is to be masked is between « and ».
func checkMarked(t *testing.T, set *Set, text string) {
	t.Helper()
	want := lazy.Regexp(`(?s)«.*?»`)().ReplaceAllLiteralString(text, marker)
	text = strings.NewReplacer("«", "", "»", "").Replace(text)
	for _, size := range []int{1, 3, 64, len(text)} {
		if got := inPieces(set, text, size); got != want {
			t.Errorf("in pieces of %d:\n got %q\nwant %q", size, got, want)
			return
		}
	}
}

func b64(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func TestEverydayWordsAreMaskedOnlyAsCredentials(t *testing.T) {
	for _, value := range []string{"postgres", "app", "true", "1", "5432", "production", "Admin", "mysql", "changeme"} {
		set := NewSet([]Secret{{Name: "K", Value: []byte(value), Variables: []string{"DB"}}})
		for _, text := range []string{
			"ALTER TABLE t OWNER TO V;\n2\tV\tx\nwrVer V V.py\nV is up\nis V\n  V\n",
			`{"user":"V","primary_key": V} USER=V id=V KK=V K=Vx https://V:x@V/V "V","b"`,
			"\x1b[1;31mV\x1b[m ok, the token V of it",
			"«V»", "«V»\r\nx\n«V»\n", "\x1b[32m«V»\x1b[m\n", "\"«V»\"\n",
			`K=«V» DB="«V»" {'K': '«V»'} PGPASSWORD=«V»; {\"apiKey\":\"«V»\"} MY_KEY=«V»`,
			"V://V:«V»@db/V root:«V»@tcp(db)/x",
			"x --password «V» PASSWORD '«V»' curl -u 'me:«V»' Bearer «V»",
			"> Authorization: Basic «" + b64("me:"+value) + "»\r\nBasic «" + b64(value+":") + "» Basic " + b64("me:x"+value),
		} {
			if !strings.Contains(text, "Basic") {
				text = strings.ReplaceAll(text, "V", value)
			}
			checkMarked(t, set, text)
		}
	}
	checkMarked(t, setOf("postgres"), "«"+b64("postgres\n")+"»\n")
}

func TestShortRandomValuesAreMaskedAsWords(t *testing.T) {
	for _, value := range []string{"k7Qz", "x9Kq2", "482913", "hunter2", "xkqzvw"} {
		checkMarked(t, setOf(value), strings.ReplaceAll(`bad «V», aVb V0 \n«V» %20«V» mysql -p«V» («V»`, "V", value))
	}
}

func TestAPauseDoesNotEndAWord(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for rest, want := range map[string]string{"le\n": "x\napple\n", "\n": "x\n" + marker + "\n"} {
			var out screen
			w := setOf("app").Writer(&out)
			_, _ = io.WriteString(w, "x\napp")
			time.Sleep(time.Second)
			_, _ = io.WriteString(w, rest)
			if _ = w.Close(); out.String() != want {
				t.Errorf("got %q, want %q", out.String(), want)
			}
		}
	})
}

func TestSecretFieldsAreMasked(t *testing.T) {
	for _, c := range [][2]string{
		{`{"user":"app","pass":"k7;Qz&9w,Lp2x"}`, "{\n  \"user\": \"app\",\n  \"pass\": \"«k7;Qz&9w,Lp2x»\"\n}\napp\n"},
		{`{"key":"ab\/Cd9\/ef+G7\/hi2"}`, "is «ab/Cd9/ef+G7/hi2»"},
		{`ab\/Cd9\/ef+G7\/hi2`, "is «ab/Cd9/ef+G7/hi2»"},
		{`{"a":[{"p":"Gr\u00fc9X!k2L"}],"pin":482913,"host":"pg01x.internal"}`, "«Grü9X!k2L» «482913» pg01x.internal"},
		{`{"auths":{"r":{"auth":"` + b64("me:Tr0ub4dor&3") + `"}}}`, "me «Tr0ub4dor&3»"},
		{`{"url":"redis://:Tr0ub4dor@db"}`, "x «Tr0ub4dor»"},
		{b64(`{"token":"Tr0ub4dor"}`), "x «Tr0ub4dor»"},
		{"\uFEFF{\"pw\":\"Tr0u b4dor\"}\r\n", "x «Tr0u b4dor»"},
		{`["aB3dE6gH9j","zY8xW5vU2t"]`, "x «zY8xW5vU2t»"},
		{"deploy:Hunter2Hunter9", "deploy «Hunter2Hunter9»"},
		{"deploy:Hun:ter=2 x9", "deploy «Hun:ter=2 x9»"},
		{"aB3dE6gH9j:x-oauth-basic", "x «aB3dE6gH9j»"},
		{"machine api1x.example login deploy01 password Tr0ub4;dor\nmachine b\n  login c\n  password \"two w0rds\"\n", "api1x.example deploy01 «Tr0ub4;dor» «two w0rds»"},
		{"# note\ndb:5432:shop:app:Tr0ub\\:4dor\n*:*:*:me:s3cr3t-77\n", "5432 shop «Tr0ub:4dor» «s3cr3t-77»"},
		{"Server=db;User Id=sa;Password=Tr0 ub&4dor;Encrypt=true", "sa true «Tr0 ub&4dor»"},
		{"Driver=x;PWD={Tr0;ub}}4dor};UID=sa", "x «Tr0;ub}4dor»"},
		{`host=db password='Tr0 ub\'4' sslmode=require`, "require «Tr0 ub'4»"},
		{"app:Tr0@ub4dor@tcp(db:3306)/shop?charset=utf8mb4", "utf8mb4 «Tr0@ub4dor»"},
		{"scott/Tr0ub4dor@db:1521/x", "scott «Tr0ub4dor»"},
		{"jdbc:oracle:thin:scott/Tr0ub4dor@db:1521/x", "scott «Tr0ub4dor»"},
		{"jdbc:oracle:thin:scott/Tr0ub4dor@//db:1521/x", "scott «Tr0ub4dor»"},
		{"jdbc:oracle:oci:scott/Tr0ub4dor@(DESCRIPTION=(ADDRESS=(HOST=db)))", "scott «Tr0ub4dor»"},
		{"silent\nuser = \"scott:Tr0ub4dor\"\nproxy-user: me:s3cr3t-77\n", "scott «Tr0ub4dor» «s3cr3t-77»"},
		{`{"login": "scott:Tr0ub4dor"}`, "scott «Tr0ub4dor»"},
		{"jdbc:oracle:thin:scott/Tr0ub4dor@tcps://db:1522/x?wallet_location=/w", "scott «Tr0ub4dor»"},
		{`jdbc:oracle:thin:scott/"Tr0@ub4dor"@db_high?TNS_ADMIN=/w`, "scott «Tr0@ub4dor»"},
		{`user "scott:Tr0ub4dor"`, "scott «Tr0ub4dor»"},
		{`{"last_login": "2026-01-02T10:11:12Z", "key": "Tr0ub4dor"}`, "10:11:12Z «Tr0ub4dor»"},
		{"jdbc:mysql://db/shop?user=app&password=Tr0%26ub4dor&ssl=true", "app «Tr0&ub4dor»"},
		{"aB3dE6gH9j,zY8xW5vU2t; qR4sT7uV1w", "x «aB3dE6gH9j» «zY8xW5vU2t» «qR4sT7uV1w»"},
		{"aB3dE6g=\r\nzY8xW5v=\r\n", "x «zY8xW5v=»"},
		{"postgres://app:Tr0/ub4#d@or@db/shop", "shop «Tr0/ub4#d@or»"},
		{"postgres://shop1:shop1@db/shop1", "OWNER TO shop1; password=«shop1»"},
		{"https://hooks.example/T1/aB3dE6gH9j", "x «aB3dE6gH9j»"},
		{"[default]\nregion = eu-west-1\nsecret_key = Tr0ub4dor\n", "eu-west-1 «Tr0ub4dor»"},
		{"users:\n- name: admin01\n  token: Tr0ub4dor # ours\n", "admin01 «Tr0ub4dor»"},
		{"<server><password>Tr0ub4dor</password></server>", "x «Tr0ub4dor»"},
		{"Bearer aB3dE6gH9j", "x «aB3dE6gH9j»"},
		{"Grüße-9Xk2Lp", `$'«Gr\303\274\303\237e-9Xk2Lp»' b'«Gr\xc3\xbc\xc3\x9fe-9Xk2Lp»' «Gr??e-9Xk2Lp»`},
	} {
		t.Run(c[0], func(t *testing.T) { checkMarked(t, setOf(c[0]), c[1]) })
	}
}

func TestWellKnownKeys(t *testing.T) {
	const own = "sk_live_51madeUpAccount0aB3dE6gH9j"
	set := setOf(own)
	set.WellKnownKeys = true
	token := "ghp_" + strings.Repeat("aB3dE6", 40)
	text := own + " sk_live_51madeUpAccount0zY8xW5vU2t\\n" + token + " npm_config_x task_test_0123456789abcdefg\n" + pem + "\n" + token
	want := marker + " [Stripe key:REDACTED]\\n[GitHub token:REDACTED] npm_config_x task_test_0123456789abcdefg\n-----[private key:REDACTED]\n[GitHub token:REDACTED]"
	for _, size := range []int{1, 7, len(text)} {
		// A key that begins as a secret does may go by either name.
		got := strings.Replace(inPieces(set, text, size), marker+" "+marker, marker+" [Stripe key:REDACTED]", 1)
		if got != want {
			t.Errorf("in pieces of %d: got %q", size, got)
		}
	}
}

func TestAddReachesAnOpenStream(t *testing.T) {
	var out screen
	others := NewFingerprints(nil)
	set := NewSet(nil, others)
	w := set.With([]Secret{{Name: "T", Value: []byte("aB3dE6gH9j")}}).Writer(&out)
	_, _ = io.WriteString(w, "aB3dE6gH9j ")
	others.Add([]Secret{{Name: "K", Value: []byte(key)}})
	_, _ = io.WriteString(w, key)
	if _ = w.Close(); out.String() != "[T:REDACTED] "+marker || set.Finds([]byte("aB3dE6gH9j")) {
		t.Errorf("got %q", out.String())
	}
}

func TestReportTellsBinaryFromText(t *testing.T) {
	filler := strings.Repeat("text ", 1000)
	for text, binary := range map[string]bool{
		"caf\xe9 \x1b[1m\t" + key + "\r\n": false, "\x00" + filler + key: true, key + filler + "\x00": true, "\x12#" + key: true, "\xa1k\xb9" + key: true,
	} {
		w := setOf(key).Writer(io.Discard)
		_, _ = io.WriteString(w, text)
		_ = w.Close()
		if r := w.Report(); r.Binary != binary || r.Count != 1 || r.Names[0] != "K" {
			t.Errorf("%.20q: %+v", text, r)
		}
	}
}

func TestLargeValuesAreMaskedInProportion(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for kind, piece := range map[string]func() string{
		"binary":   func() string { return string([]byte{byte(r.Uint32())}) },
		"PEM":      func() string { return b64(fmt.Sprintf("%048x", r.Uint64()))[40:] + b64(fmt.Sprint(r.Uint64())) + "\n" },
		"keys":     func() string { return fmt.Sprintf("k%09x\n", r.Uint64()>>28) },
		"settings": func() string { return fmt.Sprintf("key%d = \"%x/ü\"\n", r.IntN(1000), r.Uint32()) },
	} {
		var value strings.Builder
		for value.Len() < 64<<10 {
			value.WriteString(piece())
		}
		var before, after runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&before)
		set := setOf(value.String())
		set.index()
		runtime.GC()
		runtime.ReadMemStats(&after)
		if each := (int(after.HeapAlloc) - int(before.HeapAlloc)) / value.Len(); each > 56 {
			t.Errorf("%s: %d bytes for each of the value's", kind, each)
		}
		wrapped := lazy.Regexp(`.{76}`)().ReplaceAllString(b64("x"+value.String()), "$0\n")
		for _, text := range []string{value.String(), value.String()[30_000:30_016], wrapped, wrapped[30_000:30_160], fmt.Sprintf("%x", value.String())} {
			if left := strings.ReplaceAll(inPieces(set, text, 100), marker, ""); len(left) > 6 {
				t.Errorf("%s: %.100q shows of %.20q", kind, left, text)
			}
		}
	}
}

func TestScrub(t *testing.T) {
	Remember([]Secret{{Name: "K", Value: []byte(dbURL)}, {Name: "PIN", Value: []byte("482913")}})
	for text, want := range map[string]string{
		"psql " + dbURL + " s3cr3t-pw-77":                     "psql " + marker + " " + marker,
		"X=sk_test_0000madeUp0000madeUp":                      "X=[Stripe key:REDACTED]",
		`{"token":"aB3dE6gH9j"} redis://:tiger@db`:            `{"token":"[REDACTED]"} redis://:[REDACTED]@db`,
		"-H 'Authorization: Bearer aB3dE6gH9j' -u a:9x8Y7z6W": "-H 'Authorization: Bearer [REDACTED]' -u a:[REDACTED]",
		// Neither a guess nor a piece is confirmed, and nothing that runs is hidden.
		"482913 " + dbURL[:20]: "",
		"git show 9f8a7b6c5d4e3f2a; TOKEN=./a1b2c3d4.sh PASSWORD=$A1B2C3D4 https://me:$K@db --secret AUTH0_KEY": "",
	} {
		if got := Scrub(text); got != want && (want != "" || got != text) {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func TestAURLThatSharesNoSecretIsLeftIntact(t *testing.T) {
	for value, text := range map[string]string{
		"postgres://app:pw@localhost/db":                          "postgres://app@localhost/other «postgres://app:pw@localhost/db»",
		"postgresql://app:Tr0ub4dor@localhost/db":                 `postgresql://app@localhost/other postgresql:\/\/app:*** postgresql%3A%2F%2Fapp «postgresql://app:Tr0u»`,
		"postgres://shop_rw:Tr0ub4dor@db.example/shop?ssl=verify": "postgres://shop_rw@db.example/shop?ssl=verify",
		"postgres://postgres:postgres@postgres:5432/shop":         "postgres://postgres@postgres:5432/shop «postgres://postgres:postgres@postgres:5432/shop»",
		"https://aB3dE6gH9jkL:x@git.example/aB3dE6gH9j":           "«https://aB3dE6gH9j» «git.example/aB3dE»",
		"redis://me:pw@cache.example/0?token=tiger":               "«example/0?token=tiger»",
	} {
		t.Run(value, func(t *testing.T) { checkMarked(t, setOf(value), text) })
	}
}
