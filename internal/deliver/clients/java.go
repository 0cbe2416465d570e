package clients

import (
	"cmp"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"keygrant/internal/deliver/certs"
	"keygrant/internal/lazy"
	"keygrant/internal/sys/disk"
)

// setUpJava extends JAVA_TOOL_OPTIONS. No option gives a JVM a proxy password, so it gets a listener that needs none.
// If there is no JVM or its roots cannot be read, nothing changes, because it could then not verify other hosts.
func (s *Setup) setUpJava() {
	own := javaProperties(s.Env["JAVA_TOOL_OPTIONS"])
	roots := s.javaRoots(own)
	if len(roots) == 0 || s.err != nil {
		return
	}
	before := strings.FieldsFunc(own["http.nonProxyHosts"], func(r rune) bool { return r == '|' })
	upstream := map[string]string{"NO_PROXY": strings.Join(before, ",")}
	if host := own["https.proxyHost"]; host != "" {
		upstream["HTTPS_PROXY"] = "http://" + net.JoinHostPort(host, cmp.Or(own["https.proxyPort"], "443"))
	}
	var port string
	port, s.err = s.ListenWithoutAuth(upstream)
	password := cmp.Or(own["javax.net.ssl.trustStorePassword"], "changeit")
	store := s.file("roots.jks", keyStoreOf(append(roots, certs.Decode([]byte(s.Route.CA))...), password))
	options := []string{
		s.Env["JAVA_TOOL_OPTIONS"], "-Dhttps.proxyHost=127.0.0.1", "-Dhttps.proxyPort=" + port,
		javaQuote("-Djavax.net.ssl.trustStore=" + store),
		"-Daether.connector.http.useSystemProperties=true", // Maven, from 3.9
	}
	exempt := slices.DeleteFunc(slices.Clone(before), s.Route.bypassesProxy)
	if slices.ContainsFunc(s.Route.hosts(), func(h Host) bool { return slices.Contains(loopback, h.Name) }) {
		// The JVM adds loopback to any list but an empty one.
		options = append(options, "-Dhttp.nonProxyHosts=")
	} else if len(exempt) < len(before) {
		options = append(options, javaQuote("-Dhttp.nonProxyHosts="+strings.Join(append(exempt, "localhost"), "|")))
	}
	s.set("JAVA_TOOL_OPTIONS", strings.TrimSpace(strings.Join(options, " ")))
}

var (
	javaWord   = lazy.Regexp(`("[^"]*"|'[^']*'|\S)+`)
	javaQuoted = lazy.Regexp(`"([^"]*)"|'([^']*)'`)
)

// javaProperties reads the -D options as the JVM does: quotes of either kind keep spaces, and there are no escapes.
func javaProperties(options string) map[string]string {
	properties := map[string]string{}
	for _, word := range javaWord().FindAllString(options, -1) {
		if property, ok := strings.CutPrefix(javaQuoted().ReplaceAllString(word, "$1$2"), "-D"); ok {
			name, value, _ := strings.Cut(property, "=")
			properties[name] = value
		}
	}
	return properties
}

func javaQuote(option string) string {
	if !strings.ContainsAny(option, " \t\n'\"") {
		return option
	}
	return `"` + strings.ReplaceAll(option, `"`, `"'"'"`) + `"`
}

var keyStores = fileCache[[][]byte]{parse: certificatesInKeyStore}

// javaRoots returns the certificates that the command's JVM trusts.
func (s *Setup) javaRoots(properties map[string]string) [][]byte {
	if kind := strings.ToLower(properties["javax.net.ssl.trustStoreType"]); kind != "" && kind != "jks" && kind != "pkcs12" {
		return nil
	}
	stores := []string{properties["javax.net.ssl.trustStore"]}
	for _, home := range s.javaHomes() {
		for _, dir := range []string{"lib/security", "jre/lib/security"} {
			stores = append(stores, filepath.Join(home, dir, "jssecacerts"), filepath.Join(home, dir, "cacerts"))
		}
	}
	for _, path := range stores {
		if roots, err := keyStores.read(path); err == nil {
			return slices.Clip(roots) // the caller appends to it
		}
	}
	return nil
}

// javaHomes returns where the command's JVM may be, the likeliest first.
func (s *Setup) javaHomes() (homes []string) {
	if home := s.Env["JAVA_HOME"]; home != "" {
		homes = append(homes, home)
	}
	for _, dir := range filepath.SplitList(cmp.Or(s.Env["PATH"], s.Env["Path"])) {
		for _, name := range []string{"java", "java.exe"} {
			if _, err := os.Lstat(filepath.Join(dir, name)); err == nil {
				program, _ := disk.Resolve(filepath.Join(dir, name))
				homes = append(homes, filepath.Dir(filepath.Dir(program)))
			}
		}
	}
	// The java on a Mac's PATH only looks for one of these.
	installed, _ := filepath.Glob("/Library/Java/JavaVirtualMachines/*/Contents/Home")
	return append(homes, installed...)
}
