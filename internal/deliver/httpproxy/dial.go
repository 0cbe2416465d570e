package httpproxy

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"
	"golang.org/x/net/proxy"

	"keygrant/internal/deliver/clients"
)

const dialTimeout = 30 * time.Second

// keygrant's own clients send these headers with a CONNECT.
const (
	// quietHeader asks the proxy not to answer the CONNECT, so that TLS can start at once.
	quietHeader = "Keygrant-Quiet"
	// viaHeader names the proxy that the program would have used to reach a bound host.
	viaHeader = "Keygrant-Via"
	// passthroughHeader asks for a plain tunnel to a bound host, with no injection.
	passthroughHeader = "Keygrant-Untouched"
)

// A proxySelector returns the proxy for a URL, or nil for a direct connection.
type proxySelector func(*url.URL) (*url.URL, error)

// newProxySelector follows the proxy variables in env.
func newProxySelector(env map[string]string) proxySelector {
	get := func(name string) string { return clients.Getenv(env, name) }
	all := get("ALL_PROXY")
	config := httpproxy.Config{
		HTTPProxy: cmp.Or(get("HTTP_PROXY"), all), HTTPSProxy: cmp.Or(get("HTTPS_PROXY"), all), NoProxy: get("NO_PROXY"),
	}
	return config.ProxyFunc()
}

// via returns the proxy for HTTPS to an address, or nil.
func (c proxySelector) via(address string) *url.URL {
	via, _ := c(&url.URL{Scheme: "https", Host: address}) // only plain HTTP can fail
	return via
}

func viaOf(r *http.Request) *url.URL {
	via, err := url.Parse(r.Header.Get(viaHeader))
	if err != nil || via.Host == "" {
		return nil
	}
	return via
}

// dialDirect connects without a proxy. Names under .localhost go to loopback, as in RFC 6761 and curl.
func dialDirect(ctx context.Context, network, address string) (net.Conn, error) {
	if host, port := splitHostPort(address); strings.HasSuffix(host, ".localhost") {
		address = net.JoinHostPort("localhost", port)
	}
	return (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, network, address)
}

// dialVia connects to address through the proxy via, or directly if via is nil. header is added to the CONNECT.
func dialVia(ctx context.Context, via *url.URL, address string, header http.Header) (net.Conn, error) {
	const network = "tcp"
	if via == nil {
		return dialDirect(ctx, network, address)
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	if strings.HasPrefix(via.Scheme, "socks5") {
		dialer, err := proxy.FromURL(via, proxy.Direct)
		if socks, ok := dialer.(proxy.ContextDialer); ok {
			return socks.DialContext(ctx, network, address)
		}
		return nil, err
	}
	conn, err := dialDirect(ctx, network, HostAndPort(via))
	if err != nil {
		return nil, fmt.Errorf("reaching the proxy %s: %w", via.Host, err)
	}
	if via.Scheme == "https" {
		conn = tls.Client(conn, &tls.Config{ServerName: via.Hostname()})
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	tunnel, err := connectThrough(conn, via, address, header)
	if err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("reaching %s through the proxy %s: %w", address, via.Host, err)
	}
	return tunnel, nil
}

func connectThrough(conn net.Conn, via *url.URL, address string, header http.Header) (net.Conn, error) {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: http.Header{}}
	maps.Copy(request.Header, header)
	if via.User != nil {
		password, _ := via.User.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+encodeBasic(via.User.Username()+":"+password))
	}
	if err := request.Write(conn); err != nil {
		return nil, err
	}
	buffered := bufio.NewReader(conn)
	response, err := http.ReadResponse(buffered, request) //nolint:bodyclose // what follows is the tunnel
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("it answered %d", response.StatusCode)
	}
	return &tunnelConn{Conn: conn, reader: buffered}, err
}
