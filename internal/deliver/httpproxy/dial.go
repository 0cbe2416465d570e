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

const dialPatience = 30 * time.Second

// These headers of a CONNECT are how keygrant's own clients ask for more.
const (
	// quietHeader asks for no answer, so that TLS can follow at once.
	quietHeader = "Keygrant-Quiet"
	// viaHeader names the proxy that the program would have reached a bound host through.
	viaHeader = "Keygrant-Via"
	// untouchedHeader asks for a plain tunnel to a bound host, in which nothing is swapped.
	untouchedHeader = "Keygrant-Untouched"
)

// A chooser picks the proxy for a URL, if any.
type chooser func(*url.URL) (*url.URL, error)

// proxyChooser goes by the variables in env.
func proxyChooser(env map[string]string) chooser {
	get := func(name string) string { return clients.Getenv(env, name) }
	all := get("ALL_PROXY")
	config := httpproxy.Config{
		HTTPProxy: cmp.Or(get("HTTP_PROXY"), all), HTTPSProxy: cmp.Or(get("HTTPS_PROXY"), all), NoProxy: get("NO_PROXY"),
	}
	return config.ProxyFunc()
}

// via returns the proxy for HTTPS to an address, or nil.
func (c chooser) via(address string) *url.URL {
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

// direct takes names under localhost to loopback, as RFC 6761 says and curl does.
func direct(ctx context.Context, network, address string) (net.Conn, error) {
	if host, port := split(address); strings.HasSuffix(host, ".localhost") {
		address = net.JoinHostPort("localhost", port)
	}
	return (&net.Dialer{Timeout: dialPatience}).DialContext(ctx, network, address)
}

// dialVia reaches an address through a proxy, to which it sends header, or directly if via is nil.
func dialVia(ctx context.Context, via *url.URL, address string, header http.Header) (net.Conn, error) {
	const network = "tcp"
	if via == nil {
		return direct(ctx, network, address)
	}
	ctx, cancel := context.WithTimeout(ctx, dialPatience)
	defer cancel()
	if strings.HasPrefix(via.Scheme, "socks5") {
		dialer, err := proxy.FromURL(via, proxy.Direct)
		if socks, ok := dialer.(proxy.ContextDialer); ok {
			return socks.DialContext(ctx, network, address)
		}
		return nil, err
	}
	conn, err := direct(ctx, network, HostAndPort(via))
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
