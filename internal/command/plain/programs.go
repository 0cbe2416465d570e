package plain

import (
	"slices"
	"strings"

	"keygrant/internal/redact/keyshape"
)

// A program is one that runs no project code, with the options that keep it so. Any other option is refused.
type program struct {
	// isLauncher is set if it only starts another program, whose call is judged by itself.
	isLauncher bool
	// flags take no value, valued take one, and pairs take two.
	flags, valued, pairs string
	// needs lists options of which one must be given.
	needs string
	// operands is how many it may have, since further ones are files.
	operands int
	// namesFile reports whether the value of an option, or an operand if option is "", leads to a file.
	namesFile func(option, value string) bool
	// startup lists every file that it may read as it starts. Each begins with / or a variable, and may end in *.
	startup string
	// isPlain reports whether a start-up file pulls in no other. isSQL is set if one holds statements.
	isPlain func(p program, text string) bool
	isSQL   bool
	// settings are more files, which say where it connects to and can pull in nothing.
	settings string
}

const many = 1000

var programs = map[string]program{
	"curl": {
		flags: `-s -S -f -L -i -I -v -k -g -G -N -q -4 -6 -# --silent --show-error --fail --fail-with-body --location --include
			--insecure --globoff --get --no-buffer --disable --compressed --http1.1 --http2 --no-progress-meter --progress-bar --ipv4 --ipv6
			--head --verbose --retry-all-errors --retry-connrefused --basic --tlsv1.2 --tlsv1.3`,
		valued: `-H -d -u -X -m -A -e -w -o -D -x --header --data --data-raw --data-binary --data-urlencode --json --user --oauth2-bearer
			--aws-sigv4 --request --url --max-time --connect-timeout --retry --retry-delay --retry-max-time --max-redirs --user-agent
			--referer --write-out --output --dump-header --proxy --noproxy`,
		operands: many, namesFile: curlNamesFile, isPlain: isPlainCurlrc,
		startup: `CURL_HOME/.curlrc CURL_HOME/_curlrc CURL_HOME/.config/curlrc XDG_CONFIG_HOME/.curlrc XDG_CONFIG_HOME/_curlrc
			XDG_CONFIG_HOME/curlrc HOME/.curlrc HOME/_curlrc HOME/.config/curlrc USERPROFILE/.curlrc USERPROFILE/_curlrc
			APPDATA/.curlrc APPDATA/_curlrc BESIDE/.curlrc BESIDE/_curlrc`,
	},
	"psql": {
		flags: `-A -t -q -X -x -w -e -H -z -0 -1 --no-align --tuples-only --quiet --no-psqlrc --expanded --no-password --csv --html
			--single-transaction`,
		valued: "-c -d -h -p -U -F -P -v --command --dbname --host --port --username --field-separator --pset --set --variable",
		needs:  "-c --command", operands: 2, namesFile: psqlNamesFile, isSQL: true,
		isPlain: func(_ program, text string) bool { return hasOnlyPlainMetaCommands(text) },
		startup: `PSQLRC* HOME/.psqlrc* APPDATA/postgresql/psqlrc.conf* PGSYSCONFDIR/psqlrc* BESIDE/../etc/psqlrc* /etc/psqlrc*
			/etc/postgresql-common/psqlrc* /usr/local/etc/postgresql/psqlrc* /opt/homebrew/etc/postgresql/psqlrc*`,
		settings: "PGSERVICEFILE HOME/.pg_service.conf APPDATA/postgresql/.pg_service.conf PGSYSCONFDIR/pg_service.conf HOME/.postgresqlrc",
	},
	"jq": {
		flags: `-r -c -e -j -n -s -a -R -S -M -C --raw-output --compact-output --exit-status --join-output --null-input --slurp --raw-input
			--sort-keys --tab`,
		valued: "--indent", pairs: "--arg --argjson", operands: 1,
		namesFile: func(option, value string) bool { return option == "" && jqModule().MatchString(value) },
		isPlain:   func(_ program, text string) bool { return !jqModule().MatchString(text) },
		startup:   "HOME/.jq USERPROFILE/.jq",
	},
	"head":    {flags: digits, valued: "-n -c --lines --bytes"},
	"tail":    {flags: digits, valued: "-n -c --lines --bytes"},
	"wc":      {flags: "-l -c -w -m"},
	"grep":    {flags: "-i -v -o -q -c -n -w -x -E -F", valued: "-m -A -B -C", operands: 1},
	"sleep":   {operands: 1},
	"timeout": {isLauncher: true},
}

const digits = "-0 -1 -2 -3 -4 -5 -6 -7 -8 -9"

var (
	// webAddress leaves out file: and a scheme that curl's braces and ranges would spell.
	webAddress = keyshape.Pattern(`^(?i:https?://|\$\{\w+\}|[\w.-]+(:\d+)?([/?]|$))`)
	// curlrcLine matches an option, with or without its dashes, and its value.
	curlrcLine = keyshape.Pattern(`^([^\s=:]+)[\s=:]*(.*)$`)
	jqModule   = keyshape.Pattern(`\b(import|include)\s*["#]|\bmodulemeta\b`)
	// fileSetting matches what names a file in a connection string, as sslkey= and passfile= do.
	fileSetting = keyshape.Pattern(`(file|cert|key|crl|dir)\s*=`)
	metaCommand = keyshape.Pattern(`\\(\w*)`)
)

func curlNamesFile(option, value string) bool {
	switch option {
	case "", "--url":
		return !webAddress().MatchString(value)
	case "-o", "--output", "-D", "--dump-header":
		return !slices.Contains([]string{"-", "/dev/null"}, value)
	case "--data-urlencode":
		name, _, _ := strings.Cut(value, "=")
		return strings.Contains(name, "@")
	case "-w", "--write-out":
		return strings.HasPrefix(value, "@") || strings.Contains(value, "%output{")
	}
	return strings.HasPrefix(value, "@")
}

// isPlainCurlrc holds each line to the rules for the command line. It may not add an address, which the prompt would not show.
func isPlainCurlrc(curl program, text string) bool {
	curl.operands = 0
	for line := range strings.FieldsFuncSeq(text, func(c rune) bool { return c == '\n' || c == '\r' }) {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		match := curlrcLine().FindStringSubmatch(line)
		if match == nil {
			return false
		}
		args := []string{match[1]}
		if line[0] != '-' {
			args[0] = "--" + args[0]
		}
		if match[2] != "" {
			args = append(args, strings.NewReplacer(`"`, "", `\`, "").Replace(match[2]))
		}
		if args[0] == "--url" || curl.check(args) != nil {
			return false
		}
	}
	return true
}

func psqlNamesFile(option, value string) bool {
	switch option {
	case "-c", "--command": // anything else goes to the server as it is
		return strings.HasPrefix(strings.TrimSpace(value), `\`) && !hasOnlyPlainMetaCommands(value)
	case "", "-d", "--dbname":
		return fileSetting().MatchString(value)
	case "-v", "--set", "--variable":
		return !hasOnlyPlainMetaCommands(value)
	}
	return false
}

// hasOnlyPlainMetaCommands looks at every backslash, within quotes too, since psql runs a variable's value. A backquote starts a shell.
func hasOnlyPlainMetaCommands(text string) bool {
	plain := strings.Fields("set unset pset timing x a t echo encoding conninfo l n")
	for _, match := range metaCommand().FindAllStringSubmatch(text, -1) {
		if describes := strings.HasPrefix(match[1], "d"); !describes && !slices.Contains(plain, match[1]) {
			return false
		}
	}
	return !strings.Contains(text, "`")
}
