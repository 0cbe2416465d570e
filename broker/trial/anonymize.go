package trial

import (
	"os"
	"os/user"
	"regexp"
	"strings"
)

const hidden = "(hidden)"

var (
	// A path may contain spaces, so this matches up to the end of its clause.
	pathPattern = regexp.MustCompile(`\S*[/\\].*?(: |; |$)`)
	// This matches names with a dot, addresses, ports and displays.
	addressPattern = regexp.MustCompile(`\S*(\w\.\w|@|:[\w:])\S*`)
	versionPattern = regexp.MustCompile(`^\d+\.\d+\W*$`)
)

// anonymize removes paths, addresses, and user and host names from an error's text.
func anonymize(text string) string {
	host, _ := os.Hostname()
	host, _, _ = strings.Cut(host, ".")
	names := []string{host, os.Getenv("USER"), os.Getenv("USERNAME"), os.Getenv("USERDOMAIN")}
	if u, err := user.Current(); err == nil {
		names = append(names, u.Username, u.Name)
	}
	return hide(text, names)
}

func hide(text string, names []string) string {
	text = strings.ReplaceAll(strings.TrimSpace(text), "\n", "; ")
	text = pathPattern.ReplaceAllString(text, hidden+"$1")
	text = addressPattern.ReplaceAllStringFunc(text, func(word string) string {
		if versionPattern.MatchString(word) {
			return word
		}
		return hidden + word[len(strings.TrimRight(word, ":;,")):]
	})
	for _, name := range names {
		if name = strings.ToValidUTF8(name, ""); name != "" {
			text = regexp.MustCompile(`(?i)(^|[^\pL\pN])`+regexp.QuoteMeta(name)+`($|[^\pL\pN])`).ReplaceAllString(text, "${1}"+hidden+"$2")
		}
	}
	return text
}
