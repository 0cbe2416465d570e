package origin

import (
	"strings"

	"keygrant/internal/lazy"
)

// A template is text in which $NAME and ${NAME} are variables, and $$ is a dollar sign.
type template string

var reference = lazy.Regexp(`\$(\$|[A-Za-z_]\w*|\{[A-Za-z_]\w*\})`)

func (t template) expand(valueOf func(variable string) string) string {
	return reference().ReplaceAllStringFunc(string(t), func(found string) string {
		if found == "$$" {
			return "$"
		}
		return valueOf(strings.Trim(found, "${}"))
	})
}

func (t template) variables() (found []string) {
	t.expand(func(variable string) string {
		found = append(found, variable)
		return ""
	})
	return found
}
