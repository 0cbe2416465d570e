package doctor

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"keygrant/internal/setup/leftovers"
)

// Leftovers is the result of a search for copies of secrets.
type Leftovers struct {
	leftovers.Report
	// Unknown names the stored secrets that have no fingerprint. Err is set if the fingerprints may be incomplete.
	Unknown []string
	Err     error
	// ListsAll lists every file, instead of grouping them by directory.
	ListsAll bool
}

// An advice is the finding to report for one class of keys.
type advice struct {
	check string
	level Level
	text  string
	fix   string
}

const replaceIt = "replace each at its provider, and store the new one with `keygrant set NAME`"

var (
	inSource = advice{"project", Fail, "these files hold keys:",
		"delete each there; first store any new one with `keygrant set NAME` (--file for a whole file)"}
	inGenerated = advice{"leftovers", Warn, "build output or a nested repository holds secrets:",
		"delete those files, or build them again; replace a key that was published"}
	inConfig = advice{"leftovers", Warn, "agents' settings hold secrets:",
		"run `keygrant init`, and delete by hand any that it leaves"}
	inTranscript = advice{"leftovers", Warn, "these transcripts hold secrets, which have been sent to the model's provider:",
		"run `keygrant doctor --fix` to remove the stored ones; then " + replaceIt}
	inHistory = advice{"leftovers", Warn, "these histories and backups hold secrets:",
		"run `keygrant doctor --fix` to remove the stored ones"}
	lookalike = advice{"leftovers", Warn, "these transcripts, histories or backups hold what looks like a key that is not stored:",
		"delete it by hand; a real key in a transcript has been sent to the model's provider, so replace it"}
)

func adviceFor(kind leftovers.Kind, key leftovers.Key) advice {
	switch {
	case kind == leftovers.Source:
		return inSource
	case kind == leftovers.Generated:
		return inGenerated
	case kind == leftovers.Config:
		return inConfig
	case key.IsGuess:
		return lookalike
	case kind == leftovers.Transcript:
		return inTranscript
	}
	return inHistory
}

// Findings returns what was found, and last of all, what was searched.
func (l Leftovers) Findings() (findings []Finding) {
	for _, a := range []advice{inSource, inGenerated, inConfig, inTranscript, inHistory, lookalike} {
		var hits []leftovers.Hit
		for _, hit := range l.Hits {
			hit.Keys = slices.DeleteFunc(slices.Clone(hit.Keys), func(key leftovers.Key) bool { return adviceFor(hit.Kind, key) != a })
			if len(hit.Keys) > 0 {
				hits = append(hits, hit)
			}
		}
		if hits != nil {
			findings = append(findings, Finding{a.check, a.level, a.text, placesOf(hits, l.ListsAll), a.fix})
		}
	}
	return append(findings, l.coverage())
}

// coverage reports what was searched and what was skipped. It warns only of gaps that a normal search does not have.
func (l Leftovers) coverage() Finding {
	f := Finding{Check: "leftovers", Level: OK, Text: "searched " + count(l.Searched, "file") + " for copies of secrets"}
	for _, gap := range slices.Sorted(maps.Keys(l.Gaps)) {
		line := string(gap)
		if names := l.Gaps[gap]; names != nil {
			line += ", such as " + names[0]
		}
		f.Places = append(f.Places, line)
	}
	if l.Gaps[leftovers.Unreadable] != nil {
		f.Level = Warn
	}
	if l.Unknown != nil {
		f.Places = append(f.Places, "for values that have no fingerprint, as they are short or kept elsewhere: "+someOf(l.Unknown))
	}
	if l.Gaps[leftovers.OutOfTime] != nil {
		f.Level, f.Fix = Warn, "run `keygrant doctor --fix` to search the rest; it changes nothing unless you allow that"
	}
	if l.Err != nil {
		f.Level, f.Places = Warn, append(f.Places, "for every stored value, as "+l.Err.Error())
		f.Fix = "approve any request to rebuild the fingerprints"
	}
	if f.Places != nil {
		f.Text += ", but did not search:"
	}
	return f
}

// placesOf returns a line for each file. If there are many, it returns one for each directory, unless all is set.
func placesOf(hits []leftovers.Hit, all bool) (lines []string) {
	const few = 6
	var order []string
	groups := map[string][]leftovers.Hit{}
	for _, hit := range hits {
		name := hit.Group
		if all || len(hits) <= few {
			name = hit.Path
		}
		if groups[name] == nil {
			order = append(order, name)
		}
		groups[name] = append(groups[name], hit)
	}
	for _, name := range order {
		var names []string
		for _, hit := range groups[name] {
			for _, key := range hit.Keys {
				names = append(names, key.Name)
			}
		}
		names = slices.Compact(slices.Sorted(slices.Values(names)))
		first := groups[name][0]
		where, what := first.Name, someOf(names)
		if n := len(groups[name]); n > 1 {
			where = fmt.Sprintf("%s (%d files)", name, n)
		} else if line := first.Keys[0].Line; line > 0 {
			where += fmt.Sprint(":", line)
		}
		if all {
			what = strings.Join(names, ", ")
		}
		lines = append(lines, where+": "+what)
	}
	return lines
}

func someOf(names []string) string {
	const most = 5
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

// AfterFix is like Findings, but reports the result of each edit in place of the stored values in that file.
func (l Leftovers) AfterFix(edits []*leftovers.Edit) (findings []Finding) {
	byReason := map[string][]leftovers.Hit{}
	var sent []string
	for _, e := range edits {
		reason := ""
		if inFile, ok := errors.AsType[*fs.PathError](e.Err); ok {
			reason = inFile.Err.Error() // the path is not masked
		} else if e.Err != nil {
			reason = e.Err.Error()
		}
		hit := e.Hit
		hit.Keys = slices.DeleteFunc(slices.Clone(hit.Keys), func(key leftovers.Key) bool { return !key.IsStored })
		byReason[reason] = append(byReason[reason], hit)
		if e.Kind == leftovers.Transcript {
			sent = append(sent, e.StoredNames()...)
		}
	}
	for _, reason := range slices.Sorted(maps.Keys(byReason)) {
		hits := byReason[reason]
		f := Finding{Check: "fix", Level: OK, Text: "removed stored values from " + count(len(hits), "file") + ":"}
		if reason != "" {
			f = Finding{Check: "fix", Level: Warn, Text: "left " + count(len(hits), "file") + " (" + reason + "):",
				Fix: "close any program that uses it and try again, or delete the session or the value yourself"}
		}
		f.Places = placesOf(hits, l.ListsAll)
		findings = append(findings, f)
	}
	if sent != nil {
		sent = slices.Compact(slices.Sorted(slices.Values(sent)))
		findings = append(findings, Finding{"fix", Warn, "these have been sent to a model's provider:", sent, replaceIt})
	}
	l.Hits = slices.Clone(l.Hits)
	for i, hit := range l.Hits {
		if hit.Kind >= leftovers.Transcript {
			l.Hits[i].Keys = slices.DeleteFunc(slices.Clone(hit.Keys), func(key leftovers.Key) bool { return key.IsStored })
		}
	}
	return append(findings, l.Findings()...)
}
