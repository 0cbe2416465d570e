package policy

import (
	"slices"
	"strings"
	"unicode"

	"keygrant/internal/lazy"
	"keygrant/internal/policy/config"
)

// Glob reports whether text matches a pattern in which * is any run of characters and ? is any one.
func Glob(pattern, text string) bool {
	p, t := []rune(pattern), []rune(text)
	at, star, resume := 0, -1, 0
	for i := 0; i < len(t); {
		switch {
		case at < len(p) && p[at] == '*':
			star, resume = at, i
			at++
		case at < len(p) && (p[at] == '?' || p[at] == t[i]):
			at, i = at+1, i+1
		case star >= 0:
			resume++
			at, i = star+1, resume
		default:
			return false
		}
	}
	return !slices.ContainsFunc(p[at:], func(r rune) bool { return r != '*' })
}

// Matches is Glob for a tool's name. It ignores case, as some servers do.
func Matches(pattern, name string) bool {
	if !strings.ContainsAny(pattern, "*?") {
		return strings.EqualFold(pattern, name)
	}
	return Glob(strings.ToLower(pattern), strings.ToLower(name))
}

func firstMatch(patterns []string, name string) (string, bool) {
	if at := slices.IndexFunc(patterns, func(pattern string) bool { return Matches(pattern, name) }); at >= 0 {
		return patterns[at], true
	}
	return "", false
}

// specificity counts a pattern's fixed characters. An exact name beats any pattern.
func specificity(pattern string) int {
	if wild := strings.Count(pattern, "*") + strings.Count(pattern, "?"); wild > 0 {
		return len(pattern) - wild
	}
	return config.MaxPattern + 1
}

var destructiveWords = strings.Fields(`delete del drop refund remove rm rmdir unlink destroy purge erase wipe truncate
	revoke terminate kill cancel reset uninstall prune payout`)

// camelWord matches one word of a camelCase name, such as Drop in DBDrop.
var camelWord = lazy.Regexp(`\p{Lu}?\p{Ll}+`)

// looksDestructive reports whether a word of a tool's name is one of destructiveWords.
func looksDestructive(name string) bool {
	spaced := strings.ToLower(camelWord().ReplaceAllString(name, " $0 "))
	words := strings.FieldsFunc(spaced, func(r rune) bool { return !unicode.IsLetter(r) })
	return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(destructiveWords, word) })
}
