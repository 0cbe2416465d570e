package httpproxy

import (
	"bytes"
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

// signedGet is the Authorization of a GET of /o, which covers its range if it has one, as the AWS SDKs' do.
func signedGet(key, host, wanted string) string {
	const scope = "20260101/us-east-1/sts/aws4_request"
	names, lines := "host;x-amz-date", "host:"+host+"\nx-amz-date:20260101T000000Z\n"
	if wanted != "" {
		names, lines = "host;range;x-amz-date", strings.Replace(lines, "\n", "\nrange:"+wanted+"\n", 1)
	}
	request := sha256.Sum256(fmt.Appendf(nil, "GET\n/o\n\n%s\n%s\n%x", lines, names, sha256.Sum256(nil)))
	signature := []byte("AWS4" + key)
	for _, text := range append(strings.Split(scope, "/"), fmt.Sprintf("AWS4-HMAC-SHA256\n20260101T000000Z\n%s\n%x", scope, request)) {
		mac := hmac.New(sha256.New, signature)
		mac.Write([]byte(text))
		signature = mac.Sum(nil)
	}
	return fmt.Sprintf("AWS4-HMAC-SHA256 Credential=ID/%s, SignedHeaders=%s, Signature=%x", scope, names, signature)
}

func TestASignedRangeOfACompressedObjectArrives(t *testing.T) {
	d := newDesk(t, Secret{Name: "K", Value: echoed})
	object := gzipped.pack(prose(1000))
	d.host.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != signedGet(echoed, r.Host, r.Header.Get("Range")) {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		w.Header().Set("Content-Encoding", "gzip")
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(object))
	})
	authorization := signedGet(d.proxy.PlaceholderOf("K"), d.host.Listener.Addr().String(), "bytes=100-199")
	got := d.send("GET /o", "", "Range", "bytes=100-199", "X-Amz-Date", "20260101T000000Z", "Authorization", authorization)
	if got != "206 Partial Content "+string(object[100:200]) {
		t.Errorf("got %q", got)
	}
}

// serveRanges has the host serve a text, with the key that it was sent in place of KEY. rewrite may change the range.
func (d *desk) serveRanges(text string, rewrite func(r *http.Request) string) {
	d.host.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if rewrite != nil {
			r.Header.Set("Range", rewrite(r))
		}
		body := strings.ReplaceAll(text, "KEY", r.Header.Get("Authorization"))
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(body))
	})
}

func TestAnEchoedKeyCannotBePutTogetherFromRanges(t *testing.T) {
	for _, pad := range []string{" ", prose(10_000) + " "} {
		for _, header := range []string{"Range", "x-ms-range"} {
			t.Run(fmt.Sprint(header, len(pad)), func(t *testing.T) {
				d := newDesk(t, Secret{Name: "K", Value: echoed})
				d.serveRanges(pad+"KEY "+pad, func(r *http.Request) string { return r.Header.Get(header) })
				var joined string
				for at := len(pad); at < len(pad)+len(echoed); at += 5 {
					reply := d.send("GET /", "", "Authorization", "$K", header, fmt.Sprintf("bytes=%d-%d", at, at+4))
					joined += strings.TrimPrefix(reply, "206 Partial Content ")
				}
				if joined != echoedMasked {
					t.Errorf("got %q", joined)
				}
			})
		}
	}
}

func TestARangeOfAStoredKeyIsMaskedForARequestWithoutIt(t *testing.T) {
	d := newDesk(t, Secret{Name: "K", Value: echoed})
	d.serveRanges(echoed, nil)
	d.has(d.send("GET /", "", "Range", "bytes=27-34"), "206 Partial Content ********")
}

func TestNoOtherRangeShowsAPartOfAKey(t *testing.T) {
	d := newDesk(t, Secret{Name: "K", Value: echoed})
	// This host takes any unit, and a range in its query.
	d.serveRanges("KEY", func(r *http.Request) string {
		return cmp.Or(r.URL.Query().Get("range"), strings.Replace(r.Header.Get("Range"), "items", "bytes", 1))
	})
	for _, c := range [][3]string{
		{"/", "bytes=-8", "206 Partial Content ********"},
		{"/", "bytes=27-", "206 Partial Content ********"},
		{"/", "BYTES = 27 - 99", "206 Partial Content ********"},
		{"/", "bytes=12-19,27-34", "200 OK " + echoedMasked},
		{"/", "bytes=+27-34", "200 OK " + echoedMasked},
		{"/", "bytes=27-9223372036854775807", "206 Partial Content ********"},
		{"/", "items=27-34", "403"},
		{"/?partNumber=1", "items=27-34", "403"},
		{"/?range=bytes=27-34", "", "403"},
		{"/?range=bytes=27-34", "bytes=27-34", "403"},
		{"/?range=bytes=0-19", "bytes=0-19", "403"},
		{"/?range=bytes=12-19,27-34", "", "403"},
	} {
		if got := d.send("GET "+c[0], "", "Authorization", "$K", "Range", c[1]); !strings.HasPrefix(got, c[2]) {
			t.Errorf("%q: got %q", c, got)
		}
	}
}

func TestARangeArrivesAsWithoutTheProxy(t *testing.T) {
	d := newDesk(t, Secret{Name: "K", Value: echoed})
	text := prose(100_000)
	d.serveRanges(text, nil)
	ranges := strings.Fields("0- 0-0 99999- 100000- 100001-100002 200000- -1 -100000 -200000 4096-4097 95903-95904 5-200000")
	random := rand.New(rand.NewPCG(1, 2))
	for range 20 {
		first := random.IntN(len(text))
		ranges = append(ranges, fmt.Sprint(first, "-", first+random.IntN(len(text))))
	}
	for _, wanted := range ranges {
		r, direct := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil), httptest.NewRecorder()
		r.Header.Set("Range", "bytes="+wanted)
		d.host.Config.Handler.ServeHTTP(direct, r)
		got := d.send("GET /", "", "Authorization", "$K", "Range", "bytes="+wanted)
		if want := fmt.Sprint(direct.Code, " ", http.StatusText(direct.Code), " "); !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %.40q", wanted, got)
		} else if direct.Code == http.StatusPartialContent && got != want+direct.Body.String() {
			t.Errorf("%s: got %d bytes for %d", wanted, len(got)-len(want), direct.Body.Len())
		}
	}
}

func TestAHostThatSendsLessOfARangeGivesNoPartOfAKey(t *testing.T) {
	d := newDesk(t, Secret{Name: "K", Value: echoed})
	text := prose(10_000)
	d.serveRanges(text+"KEY", func(*http.Request) string { return "bytes=0-10014" })
	if got := d.send("GET /", "", "Authorization", "$K", "Range", "bytes=0-"); got != "206 Partial Content "+text[:10_015-4096] {
		t.Errorf("got %d bytes, which end in %q", len(got), got[len(got)-20:])
	}
}

func TestARangeOfRowsPassesUntouched(t *testing.T) {
	d := newDesk(t, Secret{Name: "K", Value: echoed})
	d.host.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Range", r.Header.Get("Range")+"/50")
		w.WriteHeader(http.StatusPartialContent)
		_, _ = fmt.Fprint(w, w.Header().Get("Content-Range"))
	})
	d.has(d.send("GET /", "", "Authorization", "$K", "Range", "10-19"), "206 Partial Content 10-19/50")
}

func TestAKeyThatTheMarginCutsKeepsTheAccess(t *testing.T) {
	d := newDesk(t, Secret{Name: "K", Value: echoed})
	pad := prose(10_000)
	text := pad + echoed + pad
	d.serveRanges(text, nil)
	for cut := len(pad); cut <= len(pad)+len(echoed); cut++ {
		for _, first := range []int{cut + 4096, cut - 4096 - 10} {
			got := d.send("GET /", "", "Range", fmt.Sprintf("bytes=%d-%d", first, first+9))
			if got != "206 Partial Content "+text[first:first+10] {
				t.Fatalf("from %d: got %q", first, got)
			}
		}
	}
	d.serveRanges(pad+echoed[:16]+" "+pad, nil)
	d.has(d.send("GET /", "", "Range", "bytes=9000-9009"), "403")
}
