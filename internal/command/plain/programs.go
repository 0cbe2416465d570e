package plain

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"

	"keygrant/internal/command/shell"
	"keygrant/internal/lazy"
)

// A program is an allowlist entry: a program that runs no project code, and the options that are safe.
// Any other option is refused.
type program struct {
	// letters are the short options that take no value, and flags are the long ones. withValue take the next word as a value.
	letters, flags, withValue string
	// operands is the largest number of operands. Any more would be file names.
	operands int
	// startup lists the config files that it may read when it starts, relative to a home directory.
	startup string
}

var programs = map[string]program{
	"curl": {
		letters: "sSfLiIvkgGNq46#",
		flags: `--silent --show-error --fail --fail-with-body --location --include --insecure --globoff --get --no-buffer --disable
			--compressed --http1.1 --http2 --no-progress-meter --progress-bar --ipv4 --ipv6 --head --verbose --retry-all-errors
			--retry-connrefused --basic --tlsv1.2 --tlsv1.3 -XGET -XPOST -XPUT -XPATCH`,
		withValue: `-H -d -u -X -m -A -e -w -o -D -x --header --data --data-raw --data-binary --json --user --oauth2-bearer
			--aws-sigv4 --request --max-time --connect-timeout --retry --retry-delay --retry-max-time --max-redirs --user-agent
			--referer --write-out --output --dump-header --proxy --noproxy`,
		operands: 1000, startup: ".curlrc _curlrc curlrc .config/curlrc",
	},
	"jq": {
		letters: "rcejnsaRSMC", flags: "--raw-output --compact-output --exit-status --slurp --sort-keys --tab",
		operands: 1, startup: ".jq",
	},
	"head":    {letters: "0123456789", withValue: "-n -c"},
	"tail":    {letters: "0123456789", withValue: "-n -c"},
	"wc":      {letters: "lcwm"},
	"grep":    {letters: "ivoqcnwxEF", withValue: "-m -A -B -C", operands: 1},
	"sleep":   {operands: 1},
	"timeout": {},
}

var (
	// webAddress does not match file: URLs, or a scheme that is written with curl's braces or ranges.
	webAddress = lazy.Regexp(`^(?i:https?://|\$\{\w+\}|[\w.-]+(:\d+)?([/?]|$))`)
	jqModule   = lazy.Regexp(`\b(import|include)\s*["#]|\bmodulemeta\b`)
)

// allows reports whether every argument is on the allowlist and names no file.
func (p program) allows(name string, args []string) bool {
	for i := 0; i < len(args); i++ {
		option := args[i]
		if !strings.HasPrefix(option, "--") { // what is left of a cluster such as -sSu
			option = "-" + strings.TrimLeft(strings.TrimPrefix(option, "-"), p.letters)
		}
		switch {
		case !strings.HasPrefix(args[i], "-"):
			p.operands--
			if name == "curl" && !webAddress().MatchString(args[i]) || jqModule().MatchString(args[i]) {
				return false
			}
		case option == "-", slices.Contains(strings.Fields(p.flags), args[i]):
		case slices.Contains(strings.Fields(p.withValue), option) && i+1 < len(args):
			if i++; namesFile(option, args[i]) {
				return false
			}
		default:
			return false
		}
	}
	return p.operands >= 0
}

func namesFile(option, value string) bool {
	if shell.OneOf(option, "-o", "--output", "-D", "--dump-header") {
		return !shell.OneOf(value, "-", "/dev/null")
	}
	return strings.HasPrefix(value, "@") || strings.Contains(value, "%output{")
}

// checkStartup returns an error if the program in file could read a start-up file, because that can name any other file.
func (p program) checkStartup(file string, env shell.Env) error {
	homes := []string{filepath.Dir(file)}
	if account, err := user.Current(); err == nil { // curl also looks in the account's home directory
		homes = append(homes, account.HomeDir)
	}
	for name := range strings.FieldsSeq("HOME CURL_HOME XDG_CONFIG_HOME USERPROFILE APPDATA") {
		if home := env.Lookup(name).Text; home != "" {
			homes = append(homes, shell.NativePath(home))
		}
	}
	for _, home := range homes {
		for name := range strings.FieldsSeq(p.startup) {
			path := filepath.Join(home, name)
			if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) || !filepath.IsAbs(path) {
				return fmt.Errorf("it may read the start-up file %s", path)
			}
		}
	}
	return nil
}
