// Package apparmor installs the AppArmor profile that lets keygrant use user namespaces, which Ubuntu requires since 24.04.
package apparmor

import (
	"fmt"
	"os"
	"strings"

	"keygrant/internal/lazy"
	"keygrant/internal/run/confine"
)

// Caution is what a person should know before they install the profile.
const Caution = "The profile applies to keygrant's path. If you can write there, any program that is copied there gets namespaces too. " +
	"The .deb avoids that."

// IsNeeded reports whether there is no confinement because keygrant has no profile.
func IsNeeded(level confine.Level) bool {
	setting, _ := os.ReadFile("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
	return level == "" && string(setting) == "1\n"
}

// plainPath matches a path with no character that is special to AppArmor or to a shell.
var plainPath = lazy.Regexp(`^[\pL\pN /._+@-]+$`)

// Command returns the command that installs a profile for keygrant and keygrant-confine. helper is the real path of
// either. The command uses absolute paths, since confined code could have written to a directory on PATH.
func Command(helper string) ([]string, error) {
	program := strings.TrimSuffix(helper, "-confine")
	if !plainPath().MatchString(program) {
		return nil, fmt.Errorf("an AppArmor profile cannot name %q: install the .deb, or move keygrant to a plainer path", program)
	}
	// Each user has a profile of their own, beside that of the .deb.
	name := fmt.Sprint("keygrant-", os.Getuid())
	profile := fmt.Sprintf(`abi <abi/4.0>, profile %s "%s{,-confine}" flags=(unconfined) { userns, }`, name, program)
	file := "/etc/apparmor.d/" + name
	return []string{"/usr/bin/sudo", "/bin/sh", "-c", `echo "$0" >` + file + " && /sbin/apparmor_parser -r " + file, profile}, nil
}
