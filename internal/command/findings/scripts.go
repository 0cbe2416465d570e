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

// checkScripts lists the scripts that are new or changed, and warns about those that cannot be shown.
func (r *reporter) checkScripts() {
	// The prompt may shorten the line, so changed scripts come first. The maps' key is Script.Maybe.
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
		text := strings.TrimSuffix(replaceKeys(script.Text, labelWithHash), "\n")
		shown := approval.Document{Title: "the script " + script.Label, Text: text}
		r.report.ToRemember[subject] = script.Hash + "\n" + text
		if hash == "" {
			fresh[script.Maybe] = append(fresh[script.Maybe], script.Label+" (new)")
		} else {
			changed[script.Maybe] = append(changed[script.Maybe], script.Label+" (changed since you last approved it)")
		}
		if before != "" && !script.Unread {
			shown = scriptDiff(script.Label, before, text)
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

// HideKeys returns a script's text for a prompt, which may be sent to a phone.
// It removes what looks like a key, but only where that cannot be code.
func HideKeys(text string) string {
	return replaceKeys(text, func(string) string { return "[left out]" })
}

// labelWithHash replaces a key with a label. It includes just enough of the key's hash to show when the key changes.
func labelWithHash(key string) string {
	return fmt.Sprintf("[left out %.2x]", sha256.Sum256([]byte(key)))
}

func replaceKeys(text string, leftOut func(key string) string) string {
	for _, key := range slices.Backward(keyshape.Find(text)) {
		text = text[:key.Shared] + leftOut(text[key.Shared:key.End]) + text[key.End:]
	}
	inURL := regexp.MustCompile(`(://[\w.%-]*:)([\w.%!*+=~-]+)@`)
	text = inURL.ReplaceAllStringFunc(text, func(login string) string {
		parts := inURL.FindStringSubmatch(login)
		return parts[1] + leftOut(parts[2]) + "@"
	})
	// A value with a space is kept, because it could be a command that the script runs later.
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

// scriptDiff returns the lines that differ between two versions of a script, with one line of context.
func scriptDiff(label, before, after string) approval.Document {
	before, after = before+"\n", after+"\n"
	unified, _ := udiff.ToUnified("", "", before, udiff.Lines(before, after), 1) // the edits are consistent
	_, hunks, _ := strings.Cut(hunkHeader().ReplaceAllString(unified, "..."), "\n...\n")
	return approval.Document{Title: "changes to the script " + label, Text: strings.TrimSuffix(hunks, "\n"), Diff: true, Optional: true}
}
