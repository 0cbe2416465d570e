package served

import (
	"slices"
	"strings"

	"keygrant/internal/lazy"
)

// shortestReading keeps a few letters from being masked wherever they turn up.
const shortestReading = 4

var (
	expansion = lazy.Regexp(`\$\{[^}]*\}|\$\w+`)
	// A shell takes one digit for a parameter's name, and has parameters such as $$.
	shellExpansion = lazy.Regexp(`\$\{[^}]*\}|\$[A-Za-z_]\w*|\$[\d$!*@]`)
	backslash      = lazy.Regexp(`(?s)\\(.)`)
)

// decodings are the things that some loaders do to a value, and others do not.
var decodings = []func(string) string{
	func(value string) string { return strings.SplitN(value, "#", 2)[0] },
	func(value string) string { return expansion().ReplaceAllString(value, "") },
	func(value string) string { return shellExpansion().ReplaceAllString(value, "") },
	strings.NewReplacer("$$", "$").Replace,
	strings.NewReplacer(`\\`, `\`, `\n`, "\n", `\r`, "\r", `\t`, "\t", `\$`, "$", `\"`, `"`, `\'`, "'").Replace,
	func(value string) string { return backslash().ReplaceAllString(value, "$1") },
	strings.NewReplacer(`"`, "", "'", "").Replace,
}

// Readings returns the other values that a loader may make of one in a served file, so that they can be masked too.
func Readings(value string) []string {
	readings := []string{value}
	// Parts of a long value are masked wherever they stand, so it needs only one decoding at a time.
	isLong := len(value) > 200
	for _, decode := range decodings {
		sources := readings
		if isLong {
			sources = readings[:1]
		}
		for _, source := range sources {
			if reading := decode(source); len(reading) >= shortestReading && !slices.Contains(readings, reading) {
				readings = append(readings, reading)
			}
		}
	}
	return readings[1:]
}
