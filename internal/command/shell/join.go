package shell

import (
	"strings"

	"keygrant/internal/lazy"
)

var needsNoQuotes = lazy.Regexp(`^[\w@%+=:,./-]+$`)

// Join returns args as a person would type them in sh. Different args never give
// the same text. Unlike syntax.Quote, it leaves odd characters for the prompt to mark.
func Join(args []string) string {
	quoted := make([]string, len(args))
	for i, arg := range args {
		switch {
		case needsNoQuotes().MatchString(arg) && (i > 0 || !strings.Contains(arg, "=")):
			quoted[i] = arg
		case strings.Contains(arg, "'") && !strings.ContainsAny(arg, "\"$`\\!"):
			quoted[i] = `"` + arg + `"`
		default:
			quoted[i] = "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}
