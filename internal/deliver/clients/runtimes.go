package clients

import (
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"keygrant/internal/lazy"
	"keygrant/internal/sys/disk"
)

const separator = string(os.PathListSeparator)

// setUpPHP adds a directory to those whose settings PHP reads, as its curl ignores the variables for roots.
// An empty entry in the list stands for PHP's own directory.
func (s *Setup) setUpPHP(bundle string) {
	settings := s.file("keygrant.ini", []byte(`curl.cainfo = "`+filepath.ToSlash(bundle)+"\"\n"))
	s.set("PHP_INI_SCAN_DIR", s.Env["PHP_INI_SCAN_DIR"]+separator+filepath.Dir(settings))
}

// rubyPreload is for Net::HTTP, which reads only http_proxy, even for HTTPS.
const rubyPreload = "ENV['http_proxy'] = ENV['https_proxy'] if ENV['https_proxy']\n"

// setUpRuby sets http_proxy in Ruby alone, so that other programs' plain HTTP goes as before.
func (s *Setup) setUpRuby() {
	script := s.file("keygrant-preload.rb", []byte(rubyPreload))
	if strings.ContainsAny(script, " \t") { // RUBYOPT has no quotes
		s.set("RUBYLIB", strings.Trim(s.Env["RUBYLIB"]+separator+filepath.Dir(script), separator))
		script = filepath.Base(script)
	}
	s.set("RUBYOPT", strings.TrimSpace(s.Env["RUBYOPT"]+" -r"+filepath.ToSlash(script)))
}

// setUpGo makes programs built with Go 1.27 or later read SSL_CERT_FILE on macOS and Windows, whatever Go version
// their module names. The user's own settings come last, and win.
func (s *Setup) setUpGo() {
	s.set("GODEBUG", strings.TrimSuffix("x509sslcertoverrideplatform=1,"+s.Env["GODEBUG"], ","))
}

//go:embed preload.cjs
var preload []byte

const preloadName = "keygrant-preload.cjs"

var preloadOption = lazy.Regexp(`--require "(\\.|[^"\\])*` + regexp.QuoteMeta(preloadName) + `" ?`)

// setUpNode makes Node preload the script that sends it to the proxy. It also sets the CA, for Bun and for libraries
// that follow HTTPS_PROXY in a Node without the script.
func (s *Setup) setUpNode() {
	// Remove an outer command's script. This one handles its hosts too.
	own := preloadOption().ReplaceAllString(s.Env["NODE_OPTIONS"], "")
	path := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(s.file(preloadName, preload))
	s.set("NODE_OPTIONS", strings.TrimSpace(`--require "`+path+`" `+own))
	s.set("NODE_EXTRA_CA_CERTS", s.file("extra-roots.pem", append(readCertificates(s.Env["NODE_EXTRA_CA_CERTS"]), s.Route.CA...)))
}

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
