package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"keygrant/internal/audit"
	"keygrant/internal/sys/control"
)

func waitingItem(w control.Waiting, parent string) item {
	where := fmt.Sprintf("waiting at %s, as request %s", strings.Join(w.Channels, ", "), w.ID)
	lines := slices.Concat(secretLines("wants", w.Secrets), placeLines(w.Dir, parent), wrapText(where, detailWidth, 2))
	return item{timeSince(w.Since), wrapText(w.Command, textWidth, 3), lines}
}

func unansweredItem(m audit.UnansweredRequest) item {
	lines := slices.Concat(secretLines("wanted", m.Secrets), placeLines(m.Dir, ""))
	if m.Times > 1 {
		lines = append(lines, fmt.Sprintf("asked %d times", m.Times))
	}
	if m.Unshown {
		lines = append(lines, "could not be shown to you: `keygrant audit` says why")
	}
	return item{"  " + ago(m.Time), wrapText(m.Command, textWidth, 2), lines}
}

func runningItem(r control.Running, parent string) item {
	command := r.Command
	if r.Server != "" {
		command = "the server " + r.Server + ": " + command
	} else if r.Shell {
		command = "a shell: " + command
	}
	var lines []string
	for _, kind := range []struct {
		heading              string
		placeholder, revoked bool
	}{
		{"Real values, revoked:", false, true},
		{"Real values:", false, false},
		{"Placeholder only:", true, false},
		{"Placeholder only, revoked:", true, true},
	} {
		var labels []string
		for _, s := range r.Secrets {
			if s.Placeholder == kind.placeholder && s.Revoked == kind.revoked {
				labels = append(labels, s.Label)
			}
		}
		lines = append(lines, secretLines(kind.heading, labels)...)
	}
	return item{timeSince(r.Since), wrapText(command, textWidth, 2), append(lines, placeLines(r.Dir, parent)...)}
}

func grantItem(g control.Grant, p control.Process) item {
	what := g.Command
	if g.Pass != "" {
		what = "any command in " + g.Pass
	}
	lines := slices.Concat(secretLines("may use", g.Secrets), placeLines(g.Dir, p.Parent))
	return item{timeLeft(g.Expires), wrapText(what, textWidth, 2), lines}
}

func serverItem(p control.Process) item {
	what := fmt.Sprintf("keygrant %s (process %d)", p.Role, p.PID)
	if p.Unlocked {
		what += ", unlocked"
	}
	return item{timeSince(p.Started), wrapText(what, textWidth, 1), placeLines(p.Dir, p.Parent)}
}

func timeSince(t time.Time) string { return "  for " + formatDuration(time.Since(t)) }

func timeLeft(t time.Time) string { return "  " + formatDuration(time.Until(t)) + " left" }

// secretLines lists secrets, grouped by owner: "A, B (shop); C".
func secretLines(heading string, labels []string) []string {
	if len(labels) == 0 {
		return nil
	}
	var owners, groups []string
	names := map[string][]string{}
	for _, label := range labels {
		name, _, _ := strings.Cut(label, " ")
		owner := label[len(name):]
		if names[owner] == nil {
			owners = append(owners, owner)
		}
		names[owner] = append(names[owner], name)
	}
	for _, owner := range owners {
		groups = append(groups, strings.Join(names[owner], ", ")+owner)
	}
	return wrapText(heading+" "+strings.Join(groups, "; "), detailWidth, 4)
}

// placeLines says in which directory something runs, and which program started its keygrant. Either may be empty.
func placeLines(dir, parent string) []string {
	from := ""
	if parent != "" {
		from = wrapText("from "+parent, detailWidth/3, 1)[0]
	}
	switch {
	case dir == "" && from == "":
		return nil
	case dir == "":
		return []string{from}
	case from != "":
		from = ", " + from
	}
	return []string{"in " + shortPath(dir, detailWidth-len("in ")-displayWidth(from)) + from}
}
