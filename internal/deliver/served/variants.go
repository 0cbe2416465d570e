package served

import (
	"slices"
	"strings"

	"keygrant/internal/lazy"
)

// minVariantLength prevents masking a few letters wherever they appear.
const minVariantLength = 4

var (
	expansion = lazy.Regexp(`\$\{[^}]*\}|\$\w+`)
	// A shell takes one digit for a parameter's name, and has parameters such as $$.
	shellExpansion = lazy.Regexp(`\$\{[^}]*\}|\$[A-Za-z_]\w*|\$[\d$!*@]`)
	backslash      = lazy.Regexp(`(?s)\\(.)`)
)

// decodings are the changes that some env loaders make to a value.
var decodings = []func(string) string{
	func(value string) string { return strings.SplitN(value, "#", 2)[0] },
	func(value string) string { return expansion().ReplaceAllString(value, "") },
	func(value string) string { return shellExpansion().ReplaceAllString(value, "") },
	strings.NewReplacer("$$", "$").Replace,
	strings.NewReplacer(`\\`, `\`, `\n`, "\n", `\r`, "\r", `\t`, "\t", `\$`, "$", `\"`, `"`, `\'`, "'").Replace,
	func(value string) string { return backslash().ReplaceAllString(value, "$1") },
	strings.NewReplacer(`"`, "", "'", "").Replace,
}

// Variants returns the other strings that a loader may turn value into, so that they can be masked too.
func Variants(value string) []string {
	variants := []string{value}
	// Parts of a long value are masked wherever they stand, so it needs only one decoding at a time.
	isLong := len(value) > 200
	for _, decode := range decodings {
		sources := variants
		if isLong {
			sources = variants[:1]
		}
		for _, source := range sources {
			if variant := decode(source); len(variant) >= minVariantLength && !slices.Contains(variants, variant) {
				variants = append(variants, variant)
			}
		}
	}
	return variants[1:]
}
