package httpproxy

import (
	"crypto/tls"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"
)

// BenchmarkRequest has the client, the proxy and the host in one process, on a connection that is kept alive.
func BenchmarkRequest(b *testing.B) {
	for coding, body := range map[string][]byte{"identity": []byte(prose(1000)), "gzip": gzipped.pack(prose(4 << 20))} {
		b.Run(coding, func(b *testing.B) {
			host := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Encoding", coding)
				_, _ = w.Write(body)
			}))
			defer host.Close()
			ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: host.Certificate().Raw})
			p, err := Start(Config{
				Secrets: []Secret{{Name: "K", Value: echoed, Hosts: []string{host.Listener.Addr().String()}, CA: string(ca)}},
				Leases:  fakeLeases{},
			})
			if err != nil {
				b.Fatal(err)
			}
			defer p.Close(false)
			client := &http.Transport{
				Proxy:           http.ProxyURL(&url.URL{Scheme: "http", Host: p.address, User: url.UserPassword("keygrant", p.Token)}),
				TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableCompression: true,
			}
			r, _ := http.NewRequestWithContext(b.Context(), http.MethodGet, host.URL, nil)
			r.Header.Set("Authorization", "Bearer "+p.PlaceholderOf("K"))
			b.ReportAllocs()
			for b.Loop() {
				response, err := client.RoundTrip(r)
				if err != nil {
					b.Fatal(err)
				}
				n, _ := io.Copy(io.Discard, response.Body)
				if _ = response.Body.Close(); n != int64(len(body)) {
					b.Fatalf("got %d bytes of %d", n, len(body))
				}
			}
		})
	}
}
