package run

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// percentVariable holds a percent sign. cmd has no escape for % on its command line, but it does not expand the
// result of an expansion.
const percentVariable = "KEYGRANT_PERCENT"

var (
	safeInCmd = regexp.MustCompile(`^[\w#$*+./:?@\\-]+$`)
	// Programs treat backslashes as escapes only before a quote.
	beforeQuote = regexp.MustCompile(`(\\*)("|$)`)
)

// batchLine returns a cmd command line that passes args to a batch file unchanged.
func batchLine(file string, args []string) (string, error) {
	words := []string{`"` + file + `"`}
	for _, arg := range args {
		if strings.ContainsAny(arg, "\r\n") {
			return "", errors.New("it is a batch file, and cmd cannot pass it an argument that contains a line break")
		}
		if !safeInCmd.MatchString(arg) {
			// Quotes are doubled so that cmd stays inside the quoted text, where characters such as & are literal.
			arg = `"` + beforeQuote.ReplaceAllString(arg, "$1$1$2$2") + `"`
		}
		words = append(words, arg)
	}
	// /d skips the registry's AutoRun, /v:off makes ! literal, and /s keeps all between the outer quotes unchanged.
	line := `cmd /d /e:on /v:off /s /c "` + strings.ReplaceAll(strings.Join(words, " "), "%", "%"+percentVariable+"%") + `"`
	if lengthInCmd(line) > maxCmdLine {
		return "", fmt.Errorf("it is a batch file, and its arguments are longer than the %d characters that cmd can take", maxCmdLine)
	}
	return line, nil
}
