package approval

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	// Findings beyond these limits go into a document, so that the command always fits on screen.
	maxFindings = 7
	maxLine     = 130

	seeDetails = " (see Details)"
)

// A Severity says how much a finding matters. If there is no room for all findings, the most severe are shown.
type Severity int

// The severities, lowest first. All except Info are warnings, and so is the zero value.
const (
	Info Severity = iota - 1
	Minor
	Exposure      // a value could be read where it should not be
	Impersonation // a host or a program may not be what it seems
	Unchecked     // code or traffic that the prompt cannot show
	ProtectionOff // one of keygrant's protections is off
)

// A Finding is a few words about a command.
type Finding struct {
	// Label is shown before the text of a note.
	Label, Text string
	Severity    Severity

	// format and about are the format and arguments that made Text.
	format string
	args   []any
}

// IsWarning reports whether the finding is a warning, not a note.
func (f Finding) IsWarning() bool { return f.Severity != Info }

// Note returns a finding that only informs.
func Note(label, text string) Finding { return Finding{Label: label, Text: text, Severity: Info} }

// Warning returns a warning. Warnings with the same format that differ in one string argument are shown on one line.
func Warning(severity Severity, format string, args ...any) Finding {
	return Finding{Text: fmt.Sprintf(format, args...), Severity: severity, format: format, args: args}
}

// A group is findings that differ only in one argument. varying is its index, and items are its values.
type group struct {
	Finding
	varying int
	items   []string
}

// join adds f to the group if it belongs there, and reports whether it did.
func (g *group) join(f Finding) bool {
	if f.format == "" || f.format != g.format || f.Severity != g.Severity {
		return false
	}
	var differing []int
	for i := range f.args {
		if fmt.Sprint(f.args[i]) != fmt.Sprint(g.args[i]) {
			differing = append(differing, i)
		}
	}
	if len(differing) != 1 || g.items != nil && differing[0] != g.varying {
		return false
	}
	item, isText := f.args[differing[0]].(string)
	if !isText {
		return false
	}
	if g.items == nil {
		g.varying, g.items = differing[0], []string{fmt.Sprint(g.args[differing[0]])}
	}
	g.items = append(g.items, item)
	return true
}

// text formats the group with at most items of its items, each cut to width.
func (g *group) text(items, width int) string {
	if g.format == "" {
		return cut(g.Text, width)
	}
	args := slices.Clone(g.args)
	for i, arg := range args {
		if text, isText := arg.(string); isText {
			args[i] = cut(text, width)
		}
	}
	if g.items != nil {
		var listed []string
		for _, item := range g.items[:min(items, len(g.items))] {
			listed = append(listed, cut(item, width))
		}
		list := strings.Join(listed, ", ")
		if left := len(g.items) - len(listed); left > 0 {
			list += fmt.Sprintf(" and %d more", left)
		}
		args[g.varying] = list
	}
	return fmt.Sprintf(g.format, args...)
}

// line formats the group to fit one line, and reports whether nothing was cut. It cuts the arguments before the
// sentence, whose end may be the important part.
func (g *group) line() (text string, whole bool) {
	const minWidth = 32
	if text = g.text(len(g.items), maxLine+1); fitsOnLine(text) {
		return text, true
	}
	if slices.Contains(essentialLabels, g.Label) {
		return shortenList(g.Text), false
	}
	for items := min(max(len(g.items), 1), 8); items > 0; items-- {
		for width := maxLine; width >= minWidth; width -= 7 {
			if text = g.text(items, width) + seeDetails; fitsOnLine(text) {
				return text, false
			}
		}
	}
	return shorten(g.text(1, minWidth)), false
}

func fitsOnLine(text string) bool { return utf8.RuneCountInString(Line(text)) <= maxLine }

func cut(text string, width int) string { return Shorten(text, width, "...") }

func shorten(text string) string {
	for width := maxLine; ; width-- {
		if short := cut(text, width) + seeDetails; fitsOnLine(short) {
			return short
		}
	}
}

// shortenList fits a list on one line, keeping its first items whole. If not even one fits, it keeps that item's end,
// which has a host's domain or a file's name, and says whether it is new or changed.
func shortenList(text string) string {
	items := strings.Split(text, ", ")
	more := func(shown int) string {
		if shown == len(items) {
			return seeDetails
		}
		return fmt.Sprintf(" and %d more%s", len(items)-shown, seeDetails)
	}
	for shown := min(len(items), maxLine); shown > 0; shown-- {
		if line := strings.Join(items[:shown], ", ") + more(shown); fitsOnLine(line) {
			return line
		}
	}
	first := []rune(items[0])
	for width := min(len(first), maxLine); ; width-- {
		if line := "..." + string(first[len(first)-width:]) + more(1); fitsOnLine(line) {
			return line
		}
	}
}

// essentialLabels are the labels of the notes that are always shown, however many warnings there are, in their order.
var essentialLabels = []string{"Hosts", "Runs", "May run"}

// AddFindings adds warnings and notes to the request, the most severe first. If any is shortened or left out, the
// prompt says so, and a document has them all in full.
func (r *Request) AddFindings(findings []Finding) {
	var warnings, notes, others []*group
	for _, f := range findings {
		switch {
		case f.IsWarning():
			if !slices.ContainsFunc(warnings, func(g *group) bool { return g.join(f) }) {
				warnings = append(warnings, &group{Finding: f})
			}
		case slices.Contains(essentialLabels, f.Label):
			notes = append(notes, &group{Finding: f})
		default:
			others = append(others, &group{Finding: f})
		}
	}
	slices.SortStableFunc(warnings, func(a, b *group) int { return cmp.Compare(b.Severity, a.Severity) })
	slices.SortStableFunc(notes, func(a, b *group) int {
		return slices.Index(essentialLabels, a.Label) - slices.Index(essentialLabels, b.Label)
	})

	shown := slices.Concat(notes, interleaveByFormat(warnings), others)
	left := 0
	if len(shown) > maxFindings {
		shown, left = shown[:maxFindings-1], len(shown)-maxFindings+1
	}
	var all strings.Builder
	complete := left == 0
	for _, g := range slices.Concat(warnings, notes, others) {
		all.WriteString(strings.TrimPrefix(g.Label+": ", ": ") + g.text(len(g.items), 1<<30) + "\n")
		if !slices.Contains(shown, g) {
			continue
		}
		text, whole := g.line()
		complete = complete && whole
		if g.IsWarning() {
			r.Warnings = append(r.Warnings, text)
		} else {
			r.Notes = append(r.Notes, Fact{g.Label, text})
		}
	}
	if left > 0 {
		r.Notes = append(r.Notes, Fact{"More", fmt.Sprintf("%d findings under Details", left)})
	}
	if !complete {
		r.Documents = append(r.Documents, Document{Title: "all the findings", Text: all.String()})
	}
}

// interleaveByFormat sorts warnings by severity, and alternates between formats within each, so that many warnings of
// one kind cannot push an equally severe one off the screen.
func interleaveByFormat(warnings []*group) []*group {
	place, counts := map[*group]int{}, map[string]int{}
	for _, g := range warnings {
		place[g] = counts[g.format]
		counts[g.format]++
	}
	return slices.SortedStableFunc(slices.Values(warnings), func(a, b *group) int {
		return cmp.Or(cmp.Compare(b.Severity, a.Severity), cmp.Compare(place[a], place[b]))
	})
}

// AddList adds a fact that lists items, if there are any. A long list is shortened, and a document has it in full.
func (r *Request) AddList(label string, items []string) {
	r.AddFact(label, r.list("names under "+label, items, 3*maxLine))
}

// AddLongList is AddList for items that a person must not miss, which get more room.
func (r *Request) AddLongList(label string, items []string) {
	r.AddFact(label, r.list("names under "+label, items, MaxSubject/2))
}

// SetSubjectList makes a list of items the request's subject. It is shortened as by AddLongList.
func (r *Request) SetSubjectList(noun string, items []string) {
	r.Subject = r.list(noun, items, MaxSubject/2)
}

func (r *Request) list(noun string, items []string, room int) string {
	named := 0
	for ; named < len(items); named++ {
		room -= len(Line(items[named])) + len(", ")
		if room < 0 && named > 0 {
			break
		}
	}
	all := strings.Join(items, ", ")
	if named == len(items) {
		return all
	}
	r.Documents = append(r.Documents, Document{Title: "all the " + noun, Text: all})
	return fmt.Sprintf("%s and %d more%s", strings.Join(items[:named], ", "), len(items)-named, seeDetails)
}
