package clients

import (
	"slices"
	"unsafe"

	"golang.org/x/crypto/x509roots/fallback/bundle"
	"golang.org/x/sys/windows"

	"keygrant/internal/deliver/certs"
)

// systemRoots returns the system's trusted certificates as PEM. Windows fetches a root only
// when it is first needed, so Mozilla's, which Python, Node and Git bring, fill the gaps.
func systemRoots() []byte { return withPublicRoots(inStore("ROOT"), inStore("Disallowed")) }

func withPublicRoots(trusted, disallowed []string) (roots []byte) {
	for root := range bundle.Roots() {
		if root.Constraint == nil { // a file of roots cannot say "trusted until"
			trusted = append(trusted, string(root.Certificate))
		}
	}
	slices.Sort(trusted)
	for _, certificate := range slices.Compact(trusted) {
		if !slices.Contains(disallowed, certificate) {
			roots = append(roots, certs.Encode([]byte(certificate))...)
		}
	}
	return roots
}

// inStore returns each certificate of a system store as DER.
func inStore(name string) (certificates []string) {
	store, err := windows.CertOpenSystemStore(0, windows.StringToUTF16Ptr(name))
	if err != nil {
		return nil
	}
	defer func() { _ = windows.CertCloseStore(store, 0) }()
	for c, _ := windows.CertEnumCertificatesInStore(store, nil); c != nil; c, _ = windows.CertEnumCertificatesInStore(store, c) {
		certificates = append(certificates, string(unsafe.Slice(c.EncodedCert, c.Length)))
	}
	return certificates
}
