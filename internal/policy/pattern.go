package policy

import (
	"slices"
	"strings"
	"unicode"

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

// destructiveWord returns the word in a tool's name that sounds destructive, or "".
func destructiveWord(name string) string {
	var spaced strings.Builder
	runes := []rune(name)
	for i, r := range runes {
		// A capital begins a word after a small letter, or before one as in DBDrop.
		afterSmall := i > 0 && unicode.IsLower(runes[i-1])
		beforeSmall := i+1 < len(runes) && unicode.IsLower(runes[i+1])
		if unicode.IsUpper(r) && (afterSmall || beforeSmall) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(r))
	}
	for word := range strings.FieldsFuncSeq(spaced.String(), func(r rune) bool { return !unicode.IsLetter(r) }) {
		if slices.Contains(destructiveWords, word) {
			return word
		}
	}
	return ""
}
