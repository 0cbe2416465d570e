//go:build linux

package integration

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"path"
	"strings"
	"testing"
	"time"
)

// maskedValue is what stands for value in the body of a reply.
var maskedValue = "[K:REDACTED]" + strings.Repeat("*", len(value)-len("[K:REDACTED]"))

func gzipOf(data []byte) []byte {
	var packed bytes.Buffer
	w, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	_, _ = w.Write(data)
	_ = w.Close()
	return packed.Bytes()
}

// storedFiles serves files as an object store does: with ranges, and a .gz as gzip-encoded whatever was asked for.
func storedFiles(files map[string][]byte) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		name := path.Base(r.URL.Path)
		data := files[name]
		w.Header().Set("ETag", `"`+name+`"`)
		w.Header()["Content-Type"] = nil
		if strings.HasSuffix(name, ".gz") {
			w = encodedAs{w, "gzip"}
		} else if strings.HasSuffix(name, ".br") {
			w = encodedAs{w, "br"}
		}
		switch r.URL.RawQuery {
		case "empty":
			w.WriteHeader(http.StatusNoContent)
		case "chunked":
			w.Header().Set("Trailer", "X-Sum")
			w.WriteHeader(http.StatusOK)
			_ = http.NewResponseController(w).Flush()
			_, _ = w.Write(data)
			w.Header().Set("X-Sum", "1")
		case "cut", "cut-chunked":
			if r.URL.RawQuery == "cut" {
				w.Header().Set("Content-Length", fmt.Sprint(len(data)))
			}
			w.WriteHeader(http.StatusOK)
			_, _ = w.Write(data[:len(data)/2])
			_ = http.NewResponseController(w).Flush()
			panic(http.ErrAbortHandler)
		default:
			http.ServeContent(w, r, "", time.Unix(1e9, 0), bytes.NewReader(data))
		}
	}
}

// encodedAs names the coding at the last moment, as ServeContent would otherwise leave out the length.
type encodedAs struct {
	http.ResponseWriter
	coding string
}

func (w encodedAs) WriteHeader(status int) {
	w.Header().Set("Content-Encoding", w.coding)
	w.ResponseWriter.WriteHeader(status)
}

func (w encodedAs) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// downloads prints the checksum, the exit status and the headers of each way to fetch a file.
// It passes -k because loading the roots would take most of its time.
const downloads = `
get() {
	echo "== $*"
	curl -sk --suppress-connect-headers -u "me:$K" -o got -D head "$@"
	echo "exit $?"
	grep -vi '^date:' head | sort
	case "$*" in *-I*) ;; *) cksum < got ;; esac
	: > got
}
for version in --http1.1 --http2; do
	for file in noise.bin noise.tar.gz; do
		get $version "$URL/$file"
		get $version "$URL/$file?chunked"
		get $version -I "$URL/$file"
		get $version -r 1000-1999 "$URL/$file"
		curl -sk -r 0-99999 -o got "$URL/$file"
		get $version -C - "$URL/$file"
	done
	get $version --compressed "$URL/noise.tar.gz"
	get $version --compressed "$URL/small.json.gz"
	get $version "$URL/small.json.gz"
	get $version -H 'If-None-Match: "noise.bin"' "$URL/noise.bin"
	get $version "$URL/noise.bin?empty"
done
head -c 5000 noise.tar.gz > part.tar.gz
wget -q --ca-certificate "$SSL_CERT_FILE" -c -O part.tar.gz "$URL/noise.tar.gz" && cmp part.tar.gz noise.tar.gz && echo resumed
`

func TestRepliesFromABoundHost(t *testing.T) {
	need(t, "wget")
	w, api := boundServer(t)
	noise := make([]byte, 1500_000)
	_, _ = io.ReadFull(rand.NewChaCha8([32]byte{}), noise)
	echo := []byte(`{"key":"` + value + `"}`)
	files := map[string][]byte{
		"noise.bin": noise, "noise.tar.gz": gzipOf(noise), "small.json.gz": gzipOf([]byte(`{"a":1}`)),
		"echo.json": echo, "echo.json.gz": gzipOf(echo), "key.bin": append([]byte{0}, value...),
		"page.br": noise[:100], "late.txt.gz": gzipOf(append(bytes.Repeat([]byte("text\n"), 500_000), value...)),
	}
	api.files = storedFiles(files)
	w.write("noise.tar.gz", string(files["noise.tar.gz"]))
	w.write("downloads.sh", downloads)
	w = w.with("URL=" + api.url + "/files")
	direct := w.shell("K=none; sed /^wget/d downloads.sh | sh").exits(0, "HTTP/2 206", "HTTP/1.1 304", "HTTP/2 204", "content-encoding: gzip", "X-Sum: 1")

	p := w.unmasked(`sh downloads.sh > through
		for version in --http1.1 --http2; do
			for file in 'noise.bin?cut' 'noise.bin?cut-chunked' 'small.json.gz?cut' 'small.json.gz?cut-chunked' key.bin late.txt.gz echo.json.gz page.br; do
				curl -sk $version -o failed "$URL/$file" && echo "$file passed"
			done
		done 2>&1
		curl -sk -r 10-40 "$URL/echo.json.gz" && echo "a range passed"
		curl -sk --compressed "$URL/echo.json.gz" > unpacked
		curl -sik "$URL/echo.json" > plain`)
	equal(t, p.exits(0), "")
	w.write("direct", direct+"resumed\n")
	w.shell("diff -U12 direct through").exits(0)
	has(t, p.stderr.String(), "K in binary data", "K in compressed data", "encoded as br", "the value of K was masked")

	masked := `{"key":"` + maskedValue + `"}`
	has(t, w.read("plain"), fmt.Sprint("content-length: ", len(echo)), masked)
	equal(t, w.read("unpacked"), "")
}
