package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"keygrant/broker/admin"
	"keygrant/internal/agentshell"
	"keygrant/internal/approval"
	"keygrant/internal/command/shell"
	"keygrant/internal/deliver/usual"
	"keygrant/internal/project/importer"
	"keygrant/internal/run/confine"
	"keygrant/internal/setup/agents"
	"keygrant/internal/setup/apparmor"
	"keygrant/internal/sys/disk"
	"keygrant/mcpserver/wrap"
)

type initCmd struct {
	Agents  []string `arg:"" optional:"" name:"AGENT" help:"claude, codex, gemini, opencode, cursor, vscode or claude-desktop."`
	Wrap    bool     `negatable:"" default:"true" help:"Offer to put the agents' other MCP servers behind keygrant wrap (the default)."`
	Confine bool     `negatable:"" default:"true" help:"Confine the agents' own shells, away from keygrant and the desktop (the default)."`
	Undo    bool     `help:"Undo what init did. Writing a token back in plain text needs an approval."`
	Yes     bool     `short:"y" help:"Do not ask for confirmation."`
	DryRun  bool     `help:"Only show the diff."`
}

func (initCmd) Help() string {
	return `Run it in your project: it adds a few lines of instructions for agents there. It shows a diff first. It is safe to run again.

With no AGENT, it sets up every agent that is installed.

Examples:

	keygrant init
	keygrant init claude codex --no-wrap --yes
	keygrant init --undo`
}

func (a *app) machine() (agents.Machine, error) {
	dir, err := disk.RealDir(".")
	if err != nil {
		return agents.Machine{}, err
	}
	return agents.ThisMachine(a.broker.Home, dir)
}

func (c initCmd) Run(ctx context.Context, a *app) error {
	m, err := a.machine()
	if err != nil {
		return err
	}
	picked, err := m.Pick(c.Agents)
	if err != nil {
		return err
	}
	if c.Undo {
		return c.undo(ctx, a, m)
	}
	m.Level, _ = confine.DetectForCommands(ctx, m.Home)
	if c.Confine && apparmor.IsNeeded(m.Level) {
		if installed, err := c.offerProfile(ctx); installed || err != nil {
			return err
		}
	}
	servers, exceptions, err := m.Survey(picked)
	for _, exception := range exceptions {
		noteLine(exception.Text + ": " + exception.Fix)
	}
	if err != nil {
		return err
	}
	if servers, err = c.chooseServers(ctx, servers); err != nil {
		return err
	}
	if err := a.supervisor.CheckFingerprints(ctx); err != nil {
		noteLine("agents' own tools cannot mask stored values until you next approve a command: " + err.Error())
	}
	m.Confine = c.Confine
	m.TestShell = func(command []string, level confine.Level) error { return agentshell.Test(ctx, command, level, m.Home) }
	accept := func(question string) (bool, error) { return confirm(ctx, question, c.Yes, c.DryRun) }
	if proceed, err := m.ConfirmLevel(accept); !proceed {
		return err
	}
	plan := m.Init(picked, servers, wrap.Name)
	if plan.Err() == nil && plan.Changed() == nil {
		note("everything is already set up")
		noteAll(plan.Advice)
		return c.offerGH(ctx, a)
	}
	if proceed, err := c.show(ctx, plan); err != nil {
		return err
	} else if !proceed {
		return c.offerGH(ctx, a) // a dry run only prints the offer
	}
	if err := plan.Commit(func() error { return a.admin.StoreTokens(ctx, servers, noteToken) }); err != nil {
		return err
	}
	if slices.ContainsFunc(servers, func(s *agents.Server) bool { return len(s.Tokens) > 0 }) {
		a.noteLeftovers(ctx, nil)
	}
	fmt.Printf("\nkeygrant is set up for %s. Next:\n", strings.Join(agents.Names(picked), ", "))
	status, err := a.supervisor.Status(ctx)
	for _, step := range plan.NextSteps(len(servers) > 0, err == nil && !status.Passphrase) {
		fmt.Println("  - " + approval.Line(step))
	}
	return c.offerGH(ctx, a)
}

func (c initCmd) chooseServers(ctx context.Context, servers []*agents.Server) ([]*agents.Server, error) {
	if !c.Wrap {
		return nil, nil
	}
	if len(servers) == 0 || !mayAsk(c.Yes, c.DryRun) {
		return servers, nil
	}
	var choices []string
	for _, s := range servers {
		choices = append(choices, fmt.Sprintf("%s, in %s, with %s in plain text", s.Name, s.Agent.Name, count(len(s.Tokens), "token")))
	}
	const heading = "These MCP servers can go behind keygrant, which stores their tokens and asks before risky calls:"
	answer, err := askChoice(ctx, heading, choices, "Wrap them? [y/N, or numbers] ")
	if isYes(answer) {
		return servers, err
	}
	var chosen []*agents.Server
	for i, server := range servers {
		if slices.Contains(splitAnswer(answer), fmt.Sprint(i+1)) {
			chosen = append(chosen, server)
		}
	}
	return chosen, err
}

func (c initCmd) show(ctx context.Context, plan *agents.Plan) (proceed bool, err error) {
	if err := plan.Err(); err != nil {
		return false, fmt.Errorf("%w; nothing was changed", err)
	}
	for line := range strings.Lines(plan.Diff()) {
		fmt.Println(approval.Line(strings.ReplaceAll(strings.TrimRight(line, " \r\n"), "\t", "    ")))
	}
	noteAll(plan.Costs())
	return confirm(ctx, "Change "+count(len(plan.Changed()), "file")+"?", c.Yes, c.DryRun)
}

func noteToken(listed admin.Listing, value string) {
	if listed.Hosts != nil {
		note("stored %s", listed.Summary())
	}
	suggestBinding(listed, usual.For(listed.Name, value))
}

func (c initCmd) undo(ctx context.Context, a *app, m agents.Machine) error {
	plan := m.PlanUndo(c.Agents, a.admin.HasValue)
	noteAll(plan.Lost)
	if plan.IsEmpty() {
		noteAll(plan.Advice)
		note("there is nothing to undo")
		if c.DryRun {
			return nil
		}
		return plan.Write(nil) // a crash may have left the journal to clear
	}
	if plan.Names != nil {
		note("the references to %s will become their values", strings.Join(plan.Names, ", "))
	}
	if proceed, err := c.show(ctx, plan.Plan); !proceed {
		return err
	}
	values, err := a.admin.Reveal(ctx, "keygrant init --undo", importer.Undo{}, plan.Names, plan.Files)
	if err != nil {
		return err
	}
	if err := plan.Write(values); err != nil {
		return err
	}
	outcome := "undone"
	if len(plan.Advice) > 0 {
		outcome = "undone, apart from what is named above"
	}
	noteAll(plan.Advice)
	note("%s; your secrets and policy are still in %s", outcome, m.Home)
	return nil
}

// offerProfile shows the command that installs the AppArmor profile, and runs it only after a yes at a terminal.
func (c initCmd) offerProfile(ctx context.Context) (installed bool, err error) {
	words, err := apparmor.Command(confine.Helper())
	if err != nil {
		noteLine(err.Error())
		return false, nil
	}
	note("nothing can be confined here until AppArmor has a profile for keygrant. Install it with this, and run `keygrant init` again:")
	fmt.Printf("\n  %s\n\n%s\n", shell.Join(words), apparmor.Caution)
	if !mayAsk(c.Yes, c.DryRun) {
		return false, nil
	}
	if agreed, err := askYes(ctx, "Run that command now?"); !agreed {
		return false, err
	}
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := cmd.Run(); err != nil {
		return false, fmt.Errorf("the profile was not installed: %w", err)
	}
	// A process gets its profile when it starts, so this one cannot continue.
	note("the profile is installed: run `keygrant init` again")
	return true, nil
}

// offerGH offers to let commands use gh's logins. The rest of init is done by then, so it returns an error only if
// interrupted.
func (c initCmd) offerGH(ctx context.Context, a *app) error {
	offers, err := a.admin.GHLogins()
	if err != nil {
		note("gh's login cannot be offered to agents: %v", err)
	}
	for _, secret := range offers {
		note("gh is signed in. Agents can use that login without seeing it, as %s from the %s", secret.Name, secret.From)
		if c.DryRun {
			continue
		}
		proceed, err := confirm(ctx, "Set that up?", c.Yes, false)
		if proceed {
			err = a.store(ctx, secret)
		}
		if err != nil {
			note("%s was not stored: %v; `keygrant init` offers it again", secret.Name, err)
		}
	}
	if !c.DryRun {
		a.admin.MaskGHTokens(ctx)
	}
	return ctx.Err()
}
