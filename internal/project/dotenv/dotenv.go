// Package dotenv reads .env files. It never expands or runs anything in them.
//
// The format has no standard. Like most loaders, Parse skips a line that it does not understand.
// It also reports the values that loaders read differently.
package dotenv

import (
	"cmp"
	"fmt"
	"strings"

	"keygrant/internal/lazy"
	"keygrant/internal/sys/disk"
)

// MaxSize limits the size of one file, and MaxTotal the size of all the files of one command.
const (
	MaxSize  = 1 << 20
	MaxTotal = 4 << 20
)

// ErrTotal means that a command's env files are larger than MaxTotal.
var ErrTotal = fmt.Errorf("the command's env files are over the limit of %d MiB in all", MaxTotal>>20)

// CheckLines returns an error if a file has too many lines to parse. An entry takes far more memory than its text.
func CheckLines(path, text string) error {
	const most = 20_000
	if strings.Count(lineEnds.Replace(text), "\n") > most {
		return fmt.Errorf("%s is over the limit of %d lines", path, most)
	}
	return nil
}

// ReadFile returns the text of a file, or an error if it is over the limits.
func ReadFile(path string) (string, error) {
	text, err := disk.ReadText(path, MaxSize)
	if err := cmp.Or(err, CheckLines(path, text)); err != nil {
		return "", err
	}
	return text, nil
}

// An Entry is one assignment.
type Entry struct {
	Name, Value string
	Line        int
	// Commented is set if it follows a #, and Bare if it has no =.
	Commented, Bare bool
	// Quote is the quote character around the value, or "".
	Quote string
	// Escaped lists the characters that follow a backslash in double quotes.
	Escaped string
	// Unsure says why loaders read the value differently, if they do.
	Unsure string
	// Unclosed is set if the value has an opening quote and no closing one.
	Unclosed bool

	// These are offsets in the text. From and To enclose the entry, without its indent and line break.
	// Head is where it begins after any #. Start and End enclose the value, inside its quotes.
	From, Head, Start, End, To int
}

// blanks includes the no-break space that comes with text copied from a web page.
const blanks = " \t\u00a0"

var (
	head     = lazy.Regexp(`^(#[` + blanks + `]*)?(?:export[` + blanks + `]+)?([\w.-]+)[` + blanks + `]*(=|:[ \t]|$)[` + blanks + `]*`)
	lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")
)

// Parse returns the assignments in text, in order, with those that are commented out.
func Parse(text string) (entries []Entry) {
	for at, line := 0, 1; at < len(text); {
		from := len(text) - len(strings.TrimLeft(text[at:], blanks+"\r\n"))
		line += strings.Count(lineEnds.Replace(text[at:from]), "\n")
		e := Entry{Line: line, From: from, To: endOfLine(text, from)}
		if e.read(text) {
			entries = append(entries, e)
			line += strings.Count(lineEnds.Replace(text[e.From:e.To]), "\n")
		}
		at = e.To
	}
	return entries
}

func endOfLine(text string, from int) int {
	if n := strings.IndexAny(text[from:], "\r\n"); n >= 0 {
		return from + n
	}
	return len(text)
}

func (e *Entry) read(text string) bool {
	parts := head().FindStringSubmatch(text[e.From:e.To])
	if parts == nil || parts[1] != "" && parts[3] != "=" {
		return false
	}
	e.Name, e.Commented, e.Bare = parts[2], parts[1] != "", parts[3] == ""
	e.Head, e.Start = e.From+len(parts[1]), e.From+len(parts[0])
	if e.Commented {
		text = text[:e.To]
	}
	isQuoted := e.Start < e.To && strings.ContainsRune("'\"`", rune(text[e.Start]))
	if !isQuoted || !e.readQuoted(text) {
		e.readPlain(text)
	}
	switch written := text[e.Start:e.End]; {
	case strings.HasPrefix(parts[3], ":"):
		e.Unsure = "only some loaders read NAME: value"
	case isQuoted && e.Quote == "":
		e.Unsure = "loaders disagree on where its quotes end"
	case e.Quote == "`":
		e.Unsure = "loaders disagree on backticks"
	case strings.Contains(written, "$"):
		e.Unsure = "some loaders expand its $, even in single quotes"
	case e.Quote == "" && strings.Contains(written, "#"):
		e.Unsure = "loaders disagree on its #"
	case strings.Trim(e.Escaped, "n") != "", e.Quote != `"` && strings.Contains(written, `\\`), strings.HasSuffix(written, `\`):
		e.Unsure = "loaders disagree on its backslash"
	}
	return true
}

// readPlain reads an unquoted value. As in a shell, # begins a comment only after a blank.
func (e *Entry) readPlain(text string) {
	before := strings.TrimRight(text[:e.Start], blanks)
	padded := text[len(before):e.To]
	for _, blank := range blanks {
		padded, _, _ = strings.Cut(padded, string(blank)+"#")
	}
	e.Value = strings.Trim(padded, blanks)
	e.End = e.Start + len(e.Value)
}

var unescape = strings.NewReplacer(`\n`, "\n", `\r`, "\r", `\"`, `"`, `\\`, `\`, `\$`, `$`)

// readQuoted reads a quoted value. It returns false unless the closing quote is followed by only blanks or a comment.
func (e *Entry) readQuoted(text string) bool {
	quote, escaped := text[e.Start], ""
	end := e.Start + 1
	for ; end < len(text) && text[end] != quote; end++ {
		if text[end] == '\\' && quote == '"' && end+1 < len(text) {
			end++
			if !strings.Contains(escaped, text[end:end+1]) {
				escaped += text[end : end+1]
			}
		}
	}
	to := endOfLine(text, end)
	if end == len(text) || !strings.HasPrefix(strings.TrimLeft(text[end+1:to], blanks)+"#", "#") {
		e.Unclosed = end >= e.To && !e.Commented
		return false
	}
	e.Quote, e.Escaped, e.Start, e.End, e.To = string(quote), escaped, e.Start+1, end, to
	e.Value = lineEnds.Replace(text[e.Start:e.End])
	if quote == '"' {
		e.Value = unescape.Replace(e.Value)
	}
	return true
}

// Escape is the reverse of parsing.
// It returns value as it is written between quotes, with the escapes listed in escaped and with eol as the line break.
func Escape(value, escaped, eol string) string {
	var pairs []string
	for _, c := range escaped {
		if written := `\` + string(c); unescape.Replace(written) != written {
			pairs = append(pairs, unescape.Replace(written), written)
		}
	}
	return strings.NewReplacer(append(pairs, "\n", eol)...).Replace(value)
}

// LineEnd returns how the lines of text end.
func LineEnd(text string) string {
	switch rest := text[endOfLine(text, 0):]; {
	case strings.HasPrefix(rest, "\r\n"):
		return "\r\n"
	case strings.HasPrefix(rest, "\r"):
		return "\r"
	}
	return "\n"
}

var use = lazy.Regexp(`\$[{(]?([A-Za-z_]\w*)`)

// Uses returns the variables that a loader may expand in the value.
func (e Entry) Uses() (names []string) {
	for _, match := range use().FindAllStringSubmatch(e.Value, -1) {
		names = append(names, match[1])
	}
	return names
}
