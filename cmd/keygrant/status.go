package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"keygrant/broker/supervise"
	"keygrant/internal/sys/control"
)

// maxUnanswered limits the list of unanswered requests, so that many retries do not push the rest off the screen.
const maxUnanswered = 5

type statusCmd struct {
	JSON bool `help:"Print JSON, with nothing shortened."`
}

func (c statusCmd) Run(ctx context.Context, a *app) error {
	status, err := a.supervisor.Status(ctx)
	if err != nil {
		return err
	}
	if c.JSON {
		return printJSON(status)
	}
	printStatus(os.Stdout, status)
	for _, problem := range status.Problems {
		noteProblems(problem)
	}
	return nil
}

func printStatus(w io.Writer, status supervise.Status) {
	for _, i := range summaryOf(status) {
		i.print(w)
	}
	var waiting, unanswered, running, passes, grants, standing, servers []item
	for _, p := range status.Processes {
		for _, request := range p.Waiting {
			waiting = append(waiting, waitingItem(request, p.Parent))
		}
		for _, command := range p.Running {
			running = append(running, runningItem(command, p.Parent))
		}
		for _, g := range p.Grants {
			if g.Pass != "" {
				passes = append(passes, grantItem(g, p))
			} else {
				grants = append(grants, grantItem(g, p))
			}
		}
		if p.Server {
			servers = append(servers, serverItem(p))
		}
	}
	for _, missed := range status.Unanswered[:min(len(status.Unanswered), maxUnanswered)] {
		unanswered = append(unanswered, unansweredItem(missed))
	}
	if more := len(status.Unanswered) - maxUnanswered; more > 0 {
		unanswered = append(unanswered, item{title: []string{fmt.Sprintf("and %d more, which `keygrant status --json` lists", more)}})
	}
	for _, g := range status.Standing {
		standing = append(standing, item{timeLeft(g.Expires), wrapText(g.String(), textWidth, 3), wrapText("id "+g.ID, detailWidth, 1)})
	}

	printSection(w, "Waiting for your answer", waiting)
	printSection(w, "Went unanswered", unanswered)
	printSection(w, "Running with secrets", running)
	printSection(w, "Passes", passes)
	printSection(w, "Grants", grants)
	printSection(w, "Standing grants", standing)
	printSection(w, "Servers", servers)
	if len(status.Processes) == 0 && len(status.Problems) == 0 {
		fmt.Fprintln(w, "\nNo server is running, and no request is waiting.")
	}
}

func printSection(w io.Writer, title string, items []item) {
	if len(items) > 0 {
		fmt.Fprintf(w, "\n%s\n", title)
	}
	for _, i := range items {
		i.print(w)
	}
}

func summaryOf(status supervise.Status) []item {
	store := "not set up yet"
	if status.Store != "" {
		store = count(status.Secrets, "secret") + " in the " + status.Store + ", with no passphrase"
		if status.Passphrase {
			store = strings.Replace(store, "with no", "under a", 1)
		}
	}
	summary := []item{{margin: "Home:", title: []string{shortPath(status.Home, textWidth)}}}
	add := func(label, text string) {
		summary = append(summary, item{margin: label, title: wrapText(text, textWidth, 6)})
	}
	add("Store:", store)
	add("Phone:", cmp.Or(status.Phone, "not paired"))
	if status.PhoneTopic != "" {
		add("Topic:", status.PhoneTopic)
	} else if status.Phone != "" && status.Passphrase {
		add("Topic:", "if the phone uses ntfy, `keygrant phone test` shows it after the passphrase")
	}
	add("Confinement:", status.Confinement.Describe())
	if status.Exposure != "" {
		add("Warning:", status.Exposure)
	}
	return summary
}

func describeProcess(p control.Process) string {
	text := fmt.Sprintf("keygrant %s (process %d), started by %s %s in %s", p.Role, p.PID, p.Parent, ago(p.Started), p.Dir)
	if p.Unlocked {
		text += ", unlocked"
	}
	return text
}
