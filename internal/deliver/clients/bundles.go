package clients

import (
	"cmp"
	"crypto/sha256"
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

// overridingVariables win over all else that a program is told, so they are set only if they were.
var overridingVariables = []string{"GIT_SSL_CAINFO", "NIX_SSL_CERT_FILE"}

// certificateCache holds the results of certs.Filter by the hash of the text, so it is never out of date.
var certificateCache = struct {
	sync.Mutex
	byHash map[[sha256.Size]byte][]byte
}{byHash: map[[sha256.Size]byte][]byte{}}

func readCertificates(path string) []byte {
	data, _ := disk.Read(path, 16<<20)
	hash := sha256.Sum256(data)
	certificateCache.Lock()
	defer certificateCache.Unlock()
	certificates, isCached := certificateCache.byHash[hash]
	if !isCached {
		if len(certificateCache.byHash) == 8 {
			clear(certificateCache.byHash)
		}
		certificates = slices.Clip(certs.Filter(data)) // callers append to it
		certificateCache.byHash[hash] = certificates
	}
	return certificates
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
