package clients

import (
	"fmt"
	"path/filepath"
	"strconv"

	"keygrant/internal/sys/disk"
)

// setUpWget is for a wget that is built with GnuTLS, which reads no variable for its roots.
// It extends the system's file, since the user's may hold passwords that a confined command must not get.
// For the same reason, a file that the caller names is never copied.
func (s *Setup) setUpWget(bundle string) {
	if s.Env["SYSTEM_WGETRC"] != "" {
		return
	}
	var settings []byte
	for _, path := range []string{"/etc/wgetrc", "/opt/homebrew/etc/wgetrc", "/usr/local/etc/wgetrc"} {
		if data, err := disk.Read(path, 1<<20); err == nil {
			settings = data
			break
		}
	}
	s.set("SYSTEM_WGETRC", s.file("wgetrc", fmt.Appendf(settings, "\nca_certificate = %s\n", bundle)))
}

// setUpSchannelCurl is for the curl that comes with Windows, which ignores CURL_CA_BUNDLE,
// and refuses a certificate that has no revocation list. The user's own settings come last, and win.
func (s *Setup) setUpSchannelCurl(bundle string) {
	settings := fmt.Appendf(nil, "cacert = %s\nssl-revoke-best-effort\n", strconv.Quote(filepath.ToSlash(bundle)))
	if own := s.ownCurlrc(); own != "" {
		settings = fmt.Appendf(settings, "config = %s\n", strconv.Quote(filepath.ToSlash(own)))
	}
	s.set("CURL_HOME", filepath.Dir(s.file(".curlrc", settings)))
}

func (s *Setup) ownCurlrc() string {
	for _, variable := range []string{"CURL_HOME", "XDG_CONFIG_HOME", "HOME", "USERPROFILE", "APPDATA"} {
		for _, name := range []string{".curlrc", "_curlrc"} {
			candidate := filepath.Join(s.Env[variable], name)
			if s.Env[variable] != "" && disk.Exists(candidate) {
				return candidate
			}
		}
	}
	return ""
}
