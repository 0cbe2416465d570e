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
	lines := slices.Concat(secretLines("wants", w.Secrets), placeLines(w.Dir, parent), fold(where, detailWidth, 2))
	return item{since(w.Since), fold(w.Command, textWidth, 3), lines}
}

func unansweredItem(m audit.Missed) item {
	lines := slices.Concat(secretLines("wanted", m.Secrets), placeLines(m.Dir, ""))
	if m.Times > 1 {
		lines = append(lines, fmt.Sprintf("asked %d times", m.Times))
	}
	if m.Unshown {
		lines = append(lines, "could not be shown to you: `keygrant audit` says why")
	}
	return item{"  " + ago(m.Time), fold(m.Command, textWidth, 2), lines}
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
	return item{since(r.Since), fold(command, textWidth, 2), append(lines, placeLines(r.Dir, parent)...)}
}

func grantItem(g control.Grant, p control.Process) item {
	what := g.Command
	if g.Pass != "" {
		what = "any command in " + g.Pass
	}
	return item{left(g.Expires), fold(what, textWidth, 2), slices.Concat(secretLines("may use", g.Secrets), placeLines(g.Dir, p.Parent))}
}

func serverItem(p control.Process) item {
	what := fmt.Sprintf("keygrant %s (process %d)", p.Role, p.PID)
	if p.Unlocked {
		what += ", unlocked"
	}
	return item{since(p.Started), fold(what, textWidth, 1), placeLines(p.Dir, p.Parent)}
}

func since(t time.Time) string { return "  for " + roughly(time.Since(t)) }

func left(t time.Time) string { return "  " + roughly(time.Until(t)) + " left" }

// secretLines names secrets, saying only once whose they are: "A, B (shop); C".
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
	return fold(heading+" "+strings.Join(groups, "; "), detailWidth, 4)
}

// placeLines says where something runs and which program started its keygrant, as far as each is known.
func placeLines(dir, parent string) []string {
	from := ""
	if parent != "" {
		from = fold("from "+parent, detailWidth/3, 1)[0]
	}
	switch {
	case dir == "" && from == "":
		return nil
	case dir == "":
		return []string{from}
	case from != "":
		from = ", " + from
	}
	return []string{"in " + shortPath(dir, detailWidth-len("in ")-columns(from)) + from}
}
