// Package varname checks and parses the names of secrets, which are also the names of their variables.
package varname

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Max is the length of the longest name.
const Max = 100

// These variables decide which code a command runs. Storing a new secret needs no approval, so a secret with such a
// name could change a command without that showing in the prompt.
var (
	codeVariables = strings.Fields(`PATH PATHEXT COMSPEC SYSTEMROOT HOME USERPROFILE SHELL IFS PWD CDPATH ENV BASH_ENV
		SHELLOPTS BASHOPTS PS4 PROMPT_COMMAND ZDOTDIR XDG_CONFIG_HOME PAGER EDITOR VISUAL BROWSER LESSOPEN
		GCONV_PATH GLIBC_TUNABLES NODE_OPTIONS NODE_PATH PYTHONPATH PYTHONHOME PYTHONSTARTUP PYTHONWARNINGS
		PERL5OPT PERL5LIB PERLLIB RUBYOPT RUBYLIB CLASSPATH JAVA_TOOL_OPTIONS _JAVA_OPTIONS JDK_JAVA_OPTIONS
		DOTNET_STARTUP_HOOKS PSMODULEPATH GOFLAGS MAKEFLAGS MAKEFILES RUSTC_WRAPPER OPENSSL_CONF CURL_HOME WGETRC
		GIT_SSH GIT_SSH_COMMAND GIT_ASKPASS GIT_EXEC_PATH GIT_PAGER GIT_EDITOR GIT_EXTERNAL_DIFF GIT_PROXY_COMMAND
		SSH_ASKPASS SUDO_ASKPASS NPM_CONFIG_SCRIPT_SHELL NPM_CONFIG_NODE_OPTIONS
		LD_PRELOAD LD_LIBRARY_PATH LD_AUDIT LD_ORIGIN_PATH LD_DEBUG LD_DEBUG_OUTPUT LD_PROFILE LD_PROFILE_OUTPUT`)
	// LD_ is not a prefix here, because LaunchDarkly's keys begin with it.
	codePrefixes = []string{"DYLD_", "BASH_FUNC_", "GIT_CONFIG", "KEYGRANT_"}
)

// controlsCode reports whether a variable of this name decides which code a command runs.
func controlsCode(name string) bool {
	name = strings.ToUpper(name) // Windows ignores case
	return slices.Contains(codeVariables, name) ||
		slices.ContainsFunc(codePrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// IsPart reports whether r can occur in a name.
func IsPart(r rune) bool {
	return strings.ContainsRune("_0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz", r)
}

// Check returns an error if a secret cannot have this name. The error does not quote a malformed name, which may be a
// value typed in the wrong place.
func Check(name string) error {
	switch {
	case name == "":
		return errors.New("a name is empty")
	case len(name) > Max:
		return fmt.Errorf("a name is over the limit of %d characters", Max)
	case strings.ContainsFunc(name, func(r rune) bool { return !IsPart(r) }):
		return errors.New("a name may hold only letters, digits and _, since it becomes an environment variable")
	case name[0] <= '9':
		return errors.New("a name cannot begin with a digit, since it becomes an environment variable")
	case controlsCode(name):
		return fmt.Errorf("%s cannot hold a secret: that variable decides which code a command runs", name)
	}
	return nil
}

// From converts any text to capitals, digits and _, for use in a name.
func From(text string) string {
	name := strings.Join(strings.FieldsFunc(strings.ToUpper(text), func(r rune) bool { return !IsPart(r) }), "_")
	return name[:min(len(name), Max)]
}

// Suggest returns " (did you mean X?)" for the known word that is nearest to a
// mistyped one, or "" if none is near.
func Suggest(word string, known []string) string {
	best, bestDistance := "", 1+min(3, max(1, len(word)/3))
	for _, candidate := range known {
		if len(word) > 2*len(candidate)+3 {
			continue
		}
		a, b := strings.ToUpper(word), strings.ToUpper(candidate)
		distance := levenshtein.ComputeDistance(a, b)
		if len(a) >= 4 && strings.Contains(b, a) {
			distance = min(distance, 1)
		}
		if distance < bestDistance {
			best, bestDistance = candidate, distance
		}
	}
	if best == "" {
		return ""
	}
	return " (did you mean " + best + "?)"
}
