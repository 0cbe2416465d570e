package clients

import (
	"os"
	"path/filepath"
	"strings"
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

// setUpGo has a program that was built with Go 1.27 or later read SSL_CERT_FILE on macOS and Windows, whichever Go its module names.
// The user's own settings come last, and win.
func (s *Setup) setUpGo() {
	s.set("GODEBUG", strings.TrimSuffix("x509sslcertoverrideplatform=1,"+s.Env["GODEBUG"], ","))
}
