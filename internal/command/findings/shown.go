package findings

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"keygrant/internal/approval"
	"keygrant/internal/lazy"
	"keygrant/internal/redact/keyshape"
)

func (r *reporter) scripts() {
	// The line may be shortened, so what has changed comes first. The key is whether a script only may run.
	changed, fresh := map[bool][]string{}, map[bool][]string{}
	var unchanged []string
	for _, script := range r.Scripts {
		if script.Unread {
			r.warn(approval.Unchecked, "%s is too large to show, or cannot be read.", script.Label)
		}
		// The text is remembered with the hash, to show later what has changed.
		subject := "script " + script.Path
		hash, before, _ := strings.Cut(r.history(subject), "\n")
		if hash == script.Hash {
			unchanged = append(unchanged, script.Label)
			continue
		}
		shown := approval.Document{Title: "the script " + script.Label, Text: strings.TrimSuffix(withoutKeys(script.Text, tagged), "\n")}
		r.report.ToRemember[subject] = script.Hash + "\n" + shown.Text
		if hash == "" {
			fresh[script.Maybe] = append(fresh[script.Maybe], script.Label+" (new)")
		} else {
			changed[script.Maybe] = append(changed[script.Maybe], script.Label+" (changed since you last approved it)")
		}
		if before != "" && !script.Unread {
			shown = changes(script.Label, before, shown.Text)
		}
		if shown.Text != "" {
			r.report.NewScripts = append(r.report.NewScripts, shown)
		}
	}
	r.note("Runs", strings.Join(append(changed[false], fresh[false]...), ", "))
	r.note("May run", strings.Join(append(changed[true], fresh[true]...), ", "))
	r.detail("Unchanged scripts", strings.Join(unchanged, ", "))
	if r.Skipped != "" {
		r.warn(approval.Unchecked, "Not all of it was checked: %s.", r.Skipped)
	}
	for _, why := range r.CannotShow {
		r.warn(approval.Unchecked, "A script cannot be shown: %s.", why)
	}
}

// HideKeys returns a script's text for a prompt, which may go to a phone. What looks
// like a key is left out, where it can be nothing but data.
func HideKeys(text string) string {
	return withoutKeys(text, func(string) string { return "[left out]" })
}

// tagged stands for a key with just enough of its hash to show that it has changed.
func tagged(key string) string { return fmt.Sprintf("[left out %.2x]", sha256.Sum256([]byte(key))) }

func withoutKeys(text string, leftOut func(key string) string) string {
	for _, key := range slices.Backward(keyshape.Find(text)) {
		text = text[:key.Shared] + leftOut(text[key.Shared:key.End]) + text[key.End:]
	}
	inURL := regexp.MustCompile(`(://[\w.%-]*:)([\w.%!*+=~-]+)@`)
	text = inURL.ReplaceAllStringFunc(text, func(login string) string {
		parts := inURL.FindStringSubmatch(login)
		return parts[1] + leftOut(parts[2]) + "@"
	})
	// A value with a space could be a command that the script goes on to run.
	assignment := regexp.MustCompile(`(?m)^((?:export )?(\w+)=["']?)([\w.%!*+=~@#,:^-]+)(["']?\r?)$`)
	return assignment.ReplaceAllStringFunc(text, func(line string) string {
		parts := assignment.FindStringSubmatch(line)
		if secret, _ := keyshape.Judge(parts[2], parts[3]); secret {
			return parts[1] + leftOut(parts[3]) + parts[4]
		}
		return line
	})
}

var hunkHeader = lazy.Regexp(`(?m)^@@.*`)

// changes returns the lines that differ between two texts of a script, with those around them.
func changes(label, before, after string) approval.Document {
	before, after = before+"\n", after+"\n"
	unified, _ := udiff.ToUnified("", "", before, udiff.Lines(before, after), 1) // the edits are consistent
	_, hunks, _ := strings.Cut(hunkHeader().ReplaceAllString(unified, "..."), "\n...\n")
	return approval.Document{Title: "changes to the script " + label, Text: strings.TrimSuffix(hunks, "\n"), Diff: true, Optional: true}
}
