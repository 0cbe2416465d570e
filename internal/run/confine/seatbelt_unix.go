//go:build unix

package confine

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// seatbelt denies both the sysctl and pidinfo, as either one lets a process read the environment of another.
const seatbelt = `(version 1)
(allow default)
(deny mach-lookup (global-name "com.apple.SecurityServer" "com.apple.securityd.xpc"
  "com.apple.windowserver.active" "com.apple.coreservices.appleevents"))
(deny mach-lookup (global-name-prefix "com.apple.pasteboard."))
(deny appleevent-send)
(deny lsopen)
(deny job-creation)
(deny sysctl-read (sysctl-name-regex #"procargs"))
(deny process-info-pidinfo)
(allow process-info-pidinfo (target same-sandbox))
`

const seatbeltWrites = `(deny file-write*)
(allow file-write* (regex #"^/dev/(null|zero|tty|ptmx|dtracehelper|stdout|stderr|ttys[0-9]+|fd/[0-9]+)$"))
(deny user-preference-write)
`

// seatbeltOptions returns the options for macOS's sandbox-exec. It is built on all Unix systems so that it can be
// tested on Linux. Paths are passed as parameters, so that none can be parsed as part of the profile.
func (s Spec) seatbeltOptions() (options []string, err error) {
	var profile strings.Builder
	profile.WriteString(seatbelt)
	rule := func(format string, paths ...string) {
		for _, path := range paths {
			resolved, _ := filepath.EvalSymlinks(path)
			for _, each := range slices.Compact([]string{path, resolved}) {
				if each != "" {
					name := fmt.Sprint("P", len(options))
					options = append(options, "-D", name+"="+each)
					fmt.Fprintf(&profile, format+"\n", `(param "`+name+`")`)
				}
			}
		}
	}
	secret, fixed := slices.Concat([]string{s.Home}, s.Hidden, s.Files), slices.Concat(s.Fixed, s.InProject)
	if _, err := resolveStrict(slices.Concat(secret, fixed)...); err != nil {
		return nil, err
	}
	if p := s.Pass; p != nil {
		if err := p.resolve(); err != nil {
			return nil, err
		}
		// Of the rules that match a path, the last decides.
		profile.WriteString(seatbeltWrites)
		for _, place := range p.places() {
			if p.isWritablePlace(place) {
				rule("(allow file-write* (subpath %s))", place)
			} else {
				rule("(deny file-write* (subpath %s))", place)
			}
			if place == p.Project {
				rule(`(deny file-write* (require-all (subpath %s) (regex #"/\.[gG][iI][tT]$")))`, place)
			}
		}
		rule("(deny file-write* file-link (subpath %s))", p.Guarded...)
		rule("(deny file-write-create file-write-unlink file-write-mode file-write-acl (literal %s))",
			slices.Concat(p.Passed, p.places())...)
	}
	rule("(deny file-read* file-write* (subpath %s))", secret...)
	rule("(deny network-outbound (remote unix-socket (subpath %s)))", append(s.Sockets, secret...)...)
	rule("(deny file-write* (subpath %s))", fixed...)
	rule("(deny file-write-unlink (literal %s))", ancestors(append(secret, fixed...))...)
	rule("(allow file-read* file-write* (subpath %s))", s.kept()...)
	rule("(allow network-outbound (remote unix-socket (subpath %s)))", s.kept()...)
	return append(options, "-p", profile.String()), nil
}
