package approval

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	// What passes these bounds goes into a document, so that the command always fits.
	maxFindings = 7
	maxLine     = 130

	shortenedSign = " (see Details)"
)

// A Severity says how much a finding matters. When there is no room for all, the gravest show.
type Severity int

// The gravities, the least first. All but Informs are those of a warning, and so is the zero value.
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

	// kind and about are the format and arguments that made Text.
	kind  string
	about []any
}

// IsWarning reports whether the finding is more than a note.
func (f Finding) IsWarning() bool { return f.Severity != Info }

// Note returns a finding that only informs.
func Note(label, text string) Finding { return Finding{Label: label, Text: text, Severity: Info} }

// Warning returns a finding. Those of one format that differ in one string share a line.
func Warning(gravity Severity, format string, args ...any) Finding {
	return Finding{Text: fmt.Sprintf(format, args...), Severity: gravity, kind: format, about: args}
}

// A group is like findings, whose argument number varying takes each of items.
type group struct {
	Finding
	varying int
	items   []string
}

// join adds f to the group, if it is alike.
func (g *group) join(f Finding) bool {
	if f.kind == "" || f.kind != g.kind || f.Severity != g.Severity {
		return false
	}
	var differing []int
	for i := range f.about {
		if fmt.Sprint(f.about[i]) != fmt.Sprint(g.about[i]) {
			differing = append(differing, i)
		}
	}
	if len(differing) != 1 || g.items != nil && differing[0] != g.varying {
		return false
	}
	item, isText := f.about[differing[0]].(string)
	if !isText {
		return false
	}
	if g.items == nil {
		g.varying, g.items = differing[0], []string{fmt.Sprint(g.about[differing[0]])}
	}
	g.items = append(g.items, item)
	return true
}

// text words the group with at most so many items, each cut to width.
func (g *group) text(items, width int) string {
	if g.kind == "" {
		return cut(g.Text, width)
	}
	args := slices.Clone(g.about)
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
	return fmt.Sprintf(g.kind, args...)
}

// line words the group in one line. It cuts names rather than the sentence, whose end may be its point.
func (g *group) line() (text string, whole bool) {
	const narrowest = 32
	if text = g.text(len(g.items), maxLine+1); fitsLine(text) {
		return text, true
	}
	if slices.Contains(essential, g.Label) {
		return shortenList(g.Text), false
	}
	for items := min(max(len(g.items), 1), 8); items > 0; items-- {
		for width := maxLine; width >= narrowest; width -= 7 {
			if text = g.text(items, width) + shortenedSign; fitsLine(text) {
				return text, false
			}
		}
	}
	return shorten(g.text(1, narrowest)), false
}

func fitsLine(text string) bool { return utf8.RuneCountInString(Line(text)) <= maxLine }

func cut(text string, width int) string { return Shorten(text, width, "...") }

func shorten(text string) string {
	for width := maxLine; ; width-- {
		if short := cut(text, width) + shortenedSign; fitsLine(short) {
			return short
		}
	}
}

// shortenList keeps the first items whole. If not even one fits it keeps that one's end,
// which has a host's domain or a file's name, and whether it is new or changed.
func shortenList(text string) string {
	items := strings.Split(text, ", ")
	more := func(shown int) string {
		if shown == len(items) {
			return shortenedSign
		}
		return fmt.Sprintf(" and %d more%s", len(items)-shown, shortenedSign)
	}
	for shown := min(len(items), maxLine); shown > 0; shown-- {
		if line := strings.Join(items[:shown], ", ") + more(shown); fitsLine(line) {
			return line
		}
	}
	first := []rune(items[0])
	for width := min(len(first), maxLine); ; width-- {
		if line := "..." + string(first[len(first)-width:]) + more(1); fitsLine(line) {
			return line
		}
	}
}

// essential are the notes that no number of warnings pushes off the screen, in their order.
var essential = []string{"Hosts", "Runs", "May run"}

// AddFindings puts warnings and notes on screen, the gravest first. What is shortened
// or left out says so, and is whole in a document.
func (r *Request) AddFindings(findings []Finding) {
	var warnings, notes, others []*group
	for _, f := range findings {
		switch {
		case f.IsWarning():
			if !slices.ContainsFunc(warnings, func(g *group) bool { return g.join(f) }) {
				warnings = append(warnings, &group{Finding: f})
			}
		case slices.Contains(essential, f.Label):
			notes = append(notes, &group{Finding: f})
		default:
			others = append(others, &group{Finding: f})
		}
	}
	slices.SortStableFunc(warnings, func(a, b *group) int { return cmp.Compare(b.Severity, a.Severity) })
	slices.SortStableFunc(notes, func(a, b *group) int { return slices.Index(essential, a.Label) - slices.Index(essential, b.Label) })

	shown := slices.Concat(notes, firstOfEachKind(warnings), others)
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

// firstOfEachKind orders warnings for the room there is, so that many of one kind do not hide another as grave.
func firstOfEachKind(warnings []*group) []*group {
	place, counts := map[*group]int{}, map[string]int{}
	for _, g := range warnings {
		place[g] = counts[g.kind]
		counts[g.kind]++
	}
	return slices.SortedStableFunc(slices.Values(warnings), func(a, b *group) int {
		return cmp.Or(cmp.Compare(b.Severity, a.Severity), cmp.Compare(place[a], place[b]))
	})
}

// AddList adds a fact that lists items, if there are any. Of a long list it names the first, and a document has them all.
func (r *Request) AddList(label string, items []string) {
	r.AddFact(label, r.list("names under "+label, items, 3*maxLine))
}

// AddLongList is AddList for items that a person must not miss, which get more room.
func (r *Request) AddLongList(label string, items []string) {
	r.AddFact(label, r.list("names under "+label, items, MaxSubject/2))
}

// SetSubjectList is AddList for a request that is about the items, which get more room.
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
	return fmt.Sprintf("%s and %d more%s", strings.Join(items[:named], ", "), len(items)-named, shortenedSign)
}
