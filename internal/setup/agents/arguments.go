package agents

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"keygrant/internal/lazy"
	"keygrant/internal/redact/keyshape"
)

var (
	headerPattern = lazy.Regexp(`^([\w-]{2,}): *(?:Bearer |Basic |token )?([^/\s]\S*)$`) // one letter is a drive
	bearerPattern = lazy.Regexp(`^(?i:bearer|basic) \S+$`)
	scriptFlag    = lazy.Regexp(`^(-[a-z]*c|(?i:/c|/k|-command))$`)
	assignment    = lazy.Regexp(`^\w+=`)
	wordPattern   = lazy.Regexp(`(?:"(?:\\.|[^"\\])*"|'[^']*'|\\.|[^\s;&|()<>"'\\])+`)
	quotePattern  = lazy.Regexp(`"(?:\\.|[^"\\])*"|'[^']*'|\\.`)
)

// leaksInArguments finds secrets in a command's arguments. It recognises --flag=VALUE, NAME=VALUE, --flag VALUE, headers,
// JSON, well-known keys, and command lines that hold any of those. No two leaks overlap.
func leaksInArguments(path, args []string) (leaks []leak) {
	for i, arg := range args {
		previous := ""
		if i > 0 {
			previous = args[i-1]
		}
		found := leaksInArgument(previous, arg)
		for _, key := range keyshape.Find(arg) {
			found = append(found, leak{name: "secret", value: arg[key.Start:key.End], at: key.Start})
		}
		first := len(leaks)
		for _, l := range found {
			if !slices.ContainsFunc(leaks[first:], l.overlaps) {
				l.path, l.argument = path, i
				leaks = append(leaks, l)
			}
		}
	}
	return leaks
}

func (l leak) overlaps(other leak) bool {
	return min(l.at, other.at) >= 0 && l.at < other.at+len(other.value) && other.at < l.at+len(l.value)
}

func leaksInArgument(previous, arg string) []leak {
	name, value, assigned := strings.Cut(arg, "=")
	if !assigned || strings.ContainsAny(name, ":/ {") {
		name, value, assigned = "", arg, false
		if strings.HasPrefix(previous, "--") && !strings.Contains(previous, "=") && !strings.HasPrefix(arg, "-") {
			name = previous
		}
	}
	isOption := strings.HasPrefix(name, "-")
	var object map[string]any
	if header := headerPattern().FindStringSubmatch(value); header != nil {
		name, value = header[1], header[2]
	} else if strings.HasPrefix(value, "{") && json.Unmarshal([]byte(value), &object) == nil {
		return leaksInJSON(arg, object)
	} else if scriptFlag().MatchString(previous) || strings.ContainsAny(value, " \t\n") && !bearerPattern().MatchString(value) {
		// Several words are one value only where a name says so, as in --password 'two words'.
		setsVariable := slices.Contains([]string{"env", "--env"}, previous) || previous == "-e" && !strings.Contains(value, ";")
		alone := isOption || assigned && setsVariable
		line := arg
		if isOption {
			line = value
		}
		isOneValue := alone && isSecretName(name) && keyshape.Find(value) == nil
		if !isOneValue && !isPlainWord(line) {
			return leaksInLine(line, len(arg)-len(line))
		}
	}
	// Without a name, looking random is not enough: package names and hashes look random too.
	if secret, why := keyshape.Judge(name, value); secret && (name != "" || why != keyshape.Random) {
		return []leak{{name: cmp.Or(strings.TrimLeft(name, "-"), "secret"), value: value, at: len(arg) - len(value)}}
	}
	return nil
}

func isPlainWord(text string) bool { return !strings.ContainsAny(text, " \t\n;&|()<>\"'") }

func leaksInJSON(arg string, object map[string]any) (leaks []leak) {
	from := map[string]int{}
	for _, l := range leaksIn(nil, object) {
		quoted := `"` + l.value + `"`
		if l.at = strings.Index(arg[from[l.value]:], quoted); l.at >= 0 {
			l.at += from[l.value] + 1
			from[l.value] = l.at + len(l.value)
		} else {
			l.at = strings.LastIndex(arg, l.value)
		}
		leaks = append(leaks, l)
	}
	return leaks
}

// leaksInLine finds secrets in a command line that starts at offset in its argument. The line need not be for sh. A wrong
// split only changes how much text moves, and the server gets the moved text back unchanged.
func leaksInLine(line string, offset int) (leaks []leak) {
	var words []string
	var spans [][]int
	for _, span := range wordPattern().FindAllStringIndex(line, -1) {
		word := line[span[0]:span[1]]
		if assignment().MatchString(word) { // treat its value as one word, as after env
			words = append(words, "env")
			spans = append(spans, span)
		}
		words = append(words, literal(word))
		spans = append(spans, span)
	}
	for _, l := range leaksInArguments(nil, words) {
		span := spans[l.argument]
		if l.at = strings.LastIndex(line[span[0]:span[1]], l.value); l.at >= 0 {
			l.at += offset + span[0]
		}
		leaks = append(leaks, l)
	}
	return leaks
}

// literal returns a word without its quotes, or "" if a shell would compute it.
func literal(word string) string {
	computed := strings.ContainsAny(quotePattern().ReplaceAllString(word, ""), "$`")
	text := quotePattern().ReplaceAllStringFunc(word, func(part string) string {
		if part[0] == '\\' {
			return part[1:]
		}
		if part[0] == '"' {
			computed = computed || strings.ContainsAny(strings.ReplaceAll(part, `\$`, ""), "$`")
			return strings.NewReplacer(`\"`, `"`, `\\`, `\`, `\$`, `$`).Replace(part[1 : len(part)-1])
		}
		return part[1 : len(part)-1]
	})
	if computed {
		return ""
	}
	return text
}
