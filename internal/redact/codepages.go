package redact

import (
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
)

// codePages are the single-byte ones that Windows has for a console (OEM) and for other output (ANSI).
var codePages = []*charmap.Charmap{
	charmap.CodePage437, charmap.CodePage850, charmap.CodePage852, charmap.CodePage855, charmap.CodePage858,
	charmap.CodePage860, charmap.CodePage862, charmap.CodePage863, charmap.CodePage865, charmap.CodePage866,
	charmap.Windows874, charmap.Windows1250, charmap.Windows1251, charmap.Windows1252, charmap.Windows1253,
	charmap.Windows1254, charmap.Windows1255, charmap.Windows1256, charmap.Windows1257, charmap.Windows1258,
}

// inCodePages returns a value that is not ASCII as programs on Windows print it, with ? for what a code page lacks.
// It adds what a reader that expects UTF-8, as PowerShell does, makes of each.
func inCodePages(value string) (texts []string) {
	if len(value) > largeValue || !utf8.ValidString(value) || utf8.RuneCountInString(value) == len(value) {
		return nil
	}
	for _, page := range codePages {
		var encoded []byte
		for _, r := range value {
			b, ok := page.EncodeRune(r)
			if !ok {
				b = '?'
			}
			encoded = append(encoded, b)
		}
		for _, text := range []string{string(encoded), string([]rune(string(encoded)))} {
			// A row of marks gives nothing away, and would match other text.
			if lost := strings.Count(text, "?") + strings.Count(text, "\ufffd"); 2*lost < len(encoded) {
				texts = append(texts, text)
			}
		}
	}
	return texts
}
