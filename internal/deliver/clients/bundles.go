package clients

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"keygrant/internal/deliver/certs"
	"keygrant/internal/sys/disk"
)

// bundleVariables each name a file that replaces a program's trusted roots.
var bundleVariables = strings.Fields(`SSL_CERT_FILE REQUESTS_CA_BUNDLE CURL_CA_BUNDLE AWS_CA_BUNDLE PIP_CERT
	CARGO_HTTP_CAINFO DENO_CERT GRPC_DEFAULT_SSL_ROOTS_FILE_PATH CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE HTTPLIB2_CA_CERTS`)

// overridingVariables override a program's other settings, so they are changed only if they are already set.
var overridingVariables = []string{"GIT_SSL_CAINFO", "NIX_SSL_CERT_FILE"}

// A fileCache caches the parsed content of a few files, so that each command does not read the same roots again.
type fileCache[T any] struct {
	parse func([]byte) T

	mu sync.Mutex
	// parsed is keyed by a file's path and its disk.Identity.
	parsed map[[2]string]T
}

// read returns the parsed content of a file. Callers share it, and must not change it.
func (c *fileCache[T]) read(path string) (T, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	isSettled := disk.Settled(path)
	key := [2]string{path, disk.Identity(path)}
	if content, isCached := c.parsed[key]; isCached {
		return content, nil
	}
	data, err := disk.Read(path, 16<<20)
	content := c.parse(data)
	if err == nil && isSettled {
		if c.parsed == nil || len(c.parsed) == 8 {
			c.parsed = map[[2]string]T{}
		}
		c.parsed[key] = content
	}
	return content, err
}

var pemFiles = fileCache[[]byte]{parse: certs.Filter}

// readCertificates returns the PEM certificates in a file, or nil if it cannot be read.
func readCertificates(path string) []byte {
	certificates, _ := pemFiles.read(path)
	return slices.Clip(certificates) // callers append to it
}

// RootsIn returns the certificates in a file, or the system's if it has none.
func RootsIn(path string) []byte {
	if roots := readCertificates(path); roots != nil {
		return roots
	}
	return systemRoots()
}

// setBundles adds the proxy's CA to what each program trusted before, and returns the file in SSL_CERT_FILE.
func (s *Setup) setBundles() (bundle string) {
	written := map[string]string{}
	extend := func(name string) {
		source := cmp.Or(s.Env[name], s.Env["SSL_CERT_FILE"])
		if written[source] == "" {
			written[source] = s.file(fmt.Sprintf("roots-%d.pem", len(written)), append(RootsIn(source), s.Route.CA...))
		}
		s.set(name, written[source])
	}
	for _, name := range bundleVariables {
		extend(name)
	}
	for _, name := range overridingVariables {
		if s.Env[name] != "" {
			extend(name)
		}
	}
	return written[s.Env["SSL_CERT_FILE"]]
}
