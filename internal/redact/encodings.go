package redact

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"html"
	"net/url"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
)

const (
	// minEncoded is the shortest value whose hex and base64 forms are masked within
	// other text. Those of a shorter one occur there by chance.
	minEncoded = 6
	// maxEncodedParts is how many parts of a value are masked in every encoding. The rest are masked only verbatim.
	maxEncodedParts = 32
	// largeValue is the size above which a value is treated as a file, and masked in fewer encodings.
	largeValue = 4 << 10
)

// formsOf returns the forms of a held secret.
func formsOf(secret Secret) []*form {
	value := string(secret.Value)
	var parts []part
	for i, p := range partsOf(value) {
		onlyVerbatim := i >= maxEncodedParts || i > 0 && len(p.text) > largeValue
		if !onlyVerbatim || len(p.text) < runLength || !strings.Contains(value, p.text) { // otherwise a run of the whole value finds it
			parts = append(parts, p)
		}
	}
	origins := originsOf(value)
	forms := encodeParts(secret, parts)
	for _, f := range forms {
		if !f.wraps && len(f.text) >= runLength {
			f.public, f.contents = publicBytes(string(f.text), origins), contentsOf(f.text)
		}
	}
	return forms
}

// encodeParts returns each part of a secret in every common encoding. Their total size is proportional to the value's
// size, however many fields it has.
func encodeParts(secret Secret, parts []part) []*form {
	o := ownerOf(secret)
	var forms []*form
	seen := map[string]bool{"": true}
	add := func(like form, texts ...string) {
		for _, text := range texts {
			if seen[text] {
				continue
			}
			seen[text] = true
			f := like
			f.owner, f.text = o, []byte(text)
			forms = append(forms, &f)
		}
	}
	room := len(secret.Value) + largeValue
	for i, p := range parts {
		add(form{rule: p.rule}, p.text)
		if i >= maxEncodedParts || len(p.text) > room {
			continue
		}
		room -= len(p.text)
		add(form{rule: p.rule, sparse: true}, quotedForms(p.text)...)
		add(form{rule: p.rule, sparse: true}, inCodePages(p.text)...)
		if p.rule == asCredential || len(p.text) < minEncoded {
			add(form{rule: p.rule}, exactEncodings(p.text)...)
			continue
		}
		add(form{wraps: true, sparse: true}, wrappedEncodings(p.text)...)
		if len(p.text) <= largeValue {
			add(form{sparse: true}, inUTF16(p.text, binary.LittleEndian), inUTF16(p.text, binary.BigEndian))
		}
	}
	return forms
}

const unreserved = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_."

// quotedForms returns value as text formats, shells and URLs quote it.
func quotedForms(value string) []string {
	if strings.Trim(value, unreserved) == "" {
		return []string{value}
	}
	plainJSON := inJSON(value, func(rune) bool { return false })
	texts := []string{
		value,
		strings.ReplaceAll(value, "\n", "\r\n"), // through a terminal
	}
	if len(value) > largeValue {
		if utf8.ValidString(value) {
			texts = append(texts, plainJSON)
		}
		return texts
	}
	quoted := strconv.Quote(value)
	texts = append(texts,
		strings.ReplaceAll(value, "\r\n", "\n"),        // read as text
		strings.Join(strings.Fields(value), " "),       // echo $K
		strings.ReplaceAll(value, "'", `'\''`),         // set -x in bash and zsh
		strings.ReplaceAll(value, "'", `'"'"'`),        // set -x in ash
		strings.ReplaceAll(value, "'", "''"),           // SQL and YAML
		strings.ReplaceAll(value, `"`, `""`),           // CSV
		backslashed(value, "\"\\$`"),                   // export -p
		backslashed(value, `'\`),                       // Python's repr
		backslashed(value, " !\"$&'()*,;<>?[\\]^`{|}"), // printf %q
		quoted[1:len(quoted)-1],
		html.EscapeString(value),
		plainJSON,
		strings.ReplaceAll(plainJSON, "/", `\/`),                       // PHP
		inJSON(plainJSON, func(rune) bool { return false }),            // JSON inside JSON
		inJSON(value, func(r rune) bool { return r >= utf8.RuneSelf }), // Python
		inJSON(value, func(r rune) bool { return strings.ContainsRune("<>&\u2028\u2029", r) }), // Go
		url.QueryEscape(url.QueryEscape(value)),                                                // a URL within a URL
		singleQuoted(value, `\%03o`),                                                           // $'...' in bash, where the locale is C
		singleQuoted(value, `\x%02x`),                                                          // Python's bytes
	)
	// Encoders disagree on which marks to leave alone.
	for _, safe := range []string{"~", "~/", "*", "~!*'()", "~$&+:=@"} {
		upper := percentEncoded(value, unreserved+safe, "%%%02X")
		lower := percentEncoded(value, unreserved+safe, "%%%02x")
		texts = append(texts, upper, lower, strings.ReplaceAll(upper, "%20", "+"), strings.ReplaceAll(lower, "%20", "+"))
	}
	return texts
}

// escapeBytes returns value with each special byte written in format.
func escapeBytes(value, format string, special func(c byte) bool) string {
	var b strings.Builder
	for _, c := range []byte(value) {
		if special(c) {
			fmt.Fprintf(&b, format, c)
		} else {
			b.WriteByte(c)
		}
	}
	return b.String()
}

func backslashed(value, special string) string {
	return escapeBytes(value, `\%c`, func(c byte) bool { return strings.IndexByte(special, c) >= 0 })
}

func percentEncoded(value, safe, format string) string {
	return escapeBytes(value, format, func(c byte) bool { return strings.IndexByte(safe, c) < 0 })
}

var quoteEscapes = strings.NewReplacer("'", `\'`, `\`, `\\`, "\n", `\n`, "\r", `\r`, "\t", `\t`)

// singleQuoted returns the inside of a single-quoted string, with what is not printable ASCII in format.
func singleQuoted(value, format string) string {
	return escapeBytes(quoteEscapes.Replace(value), format, func(c byte) bool { return c < ' ' || c > '~' })
}

// inJSON returns value as the inside of a JSON string. Runes for which escaped is true are written as \uXXXX.
func inJSON(value string, escaped func(rune) bool) string {
	var b strings.Builder
	for _, r := range value {
		if i := strings.IndexRune("\"\\\n\r\t\b\f", r); i >= 0 {
			b.Write([]byte{'\\', `"\nrtbf`[i]})
		} else if r < ' ' || escaped(r) {
			for _, unit := range utf16.AppendRune(nil, r) {
				fmt.Fprintf(&b, `\u%04x`, unit)
			}
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// wrappedEncodings returns value in hex, and in base64 at each of the three alignments. It drops the base64 characters at
// each end that depend on neighbouring bytes.
func wrappedEncodings(value string) []string {
	lower := hex.EncodeToString([]byte(value))
	texts, encodings := []string{lower}, []*base64.Encoding{base64.RawStdEncoding}
	if len(value) <= largeValue {
		texts = append(texts, strings.ToUpper(lower))
		encodings = append(encodings, base64.RawURLEncoding)
	}
	for _, encoding := range encodings {
		for before := range 3 {
			text := encoding.EncodeToString(append(make([]byte, before), value...))
			texts = append(texts, text[(before*8+5)/6:(before+len(value))*8/6])
		}
	}
	return texts
}

// exactEncodings returns value by itself in base64 and hex, with and without the line break that echo adds.
func exactEncodings(value string) (texts []string) {
	if len(value) < 4 {
		return nil
	}
	for _, data := range [][]byte{[]byte(value), []byte(value + "\n")} {
		texts = append(texts, base64.StdEncoding.EncodeToString(data), hex.EncodeToString(data))
	}
	return texts
}

func inUTF16(value string, order binary.AppendByteOrder) string {
	var b []byte
	for _, unit := range utf16.Encode([]rune(value)) {
		b = order.AppendUint16(b, unit)
	}
	return string(b)
}

// codePages are the single-byte ones that Windows has for a console (OEM) and for other output (ANSI).
var codePages = []*charmap.Charmap{
	charmap.CodePage437, charmap.CodePage850, charmap.CodePage852, charmap.CodePage855, charmap.CodePage858,
	charmap.CodePage860, charmap.CodePage862, charmap.CodePage863, charmap.CodePage865, charmap.CodePage866,
	charmap.Windows874, charmap.Windows1250, charmap.Windows1251, charmap.Windows1252, charmap.Windows1253,
	charmap.Windows1254, charmap.Windows1255, charmap.Windows1256, charmap.Windows1257, charmap.Windows1258,
}

// inCodePages returns a non-ASCII value as Windows programs print it, with ? for a character that the code page lacks. It
// also returns each result as a UTF-8 reader, such as PowerShell, decodes it.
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
			// Mostly question marks reveal nothing, and would match unrelated text.
			if lost := strings.Count(text, "?") + strings.Count(text, "\ufffd"); 2*lost < len(encoded) {
				texts = append(texts, text)
			}
		}
	}
	return texts
}
