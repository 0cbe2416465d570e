package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"keygrant/broker"
	"keygrant/broker/admin"
	"keygrant/broker/supervise"
	"keygrant/dialog"
	"keygrant/internal/approval"
	"keygrant/internal/approval/browser"
	"keygrant/internal/approval/terminal"
	"keygrant/internal/run"
	"keygrant/internal/run/confine"
	"keygrant/internal/run/confine/relay"
	"keygrant/internal/setup/agents"
	"keygrant/internal/sys/desktop"
	"keygrant/internal/sys/disk"
	"keygrant/internal/sys/homedir"
	"keygrant/internal/sys/proc"
	"keygrant/phone"
)

// An app holds what every command needs.
type app struct {
	role, version string
	// command is what follows --.
	command []string
	// environ is the environment that keygrant started with. Commands inherit it.
	environ []string
	// confined is set if this process is confined, and so cannot reach the home.
	confined bool
	// relayed is set if this process runs for confined code, and uses that code's standard streams.
	relayed       *relay.Session
	dialogTimeout time.Duration
	broker        *broker.Broker
	admin         *admin.Admin
	supervisor    *supervise.Supervisor
}

func (a *app) is(roles ...string) bool { return slices.Contains(roles, a.role) }

// wire builds the broker and its channels. It touches no keychain or display.
func (a *app) wire(ctx context.Context, homeFlag string) error {
	home, err := homedir.Find(ctx, homeFlag, noteLine)
	if err != nil {
		return err
	}
	a.confined = confine.Inside(home)
	if a.confined && !a.is("exec", "mcp", "wrap", "completion") {
		if os.Getenv(run.ShellVariable) != "" {
			return fmt.Errorf("`keygrant %s` does not work in a keygrant shell, which is confined: "+
				"type exit, or use another terminal", a.role)
		}
		if os.Getenv(relay.Variable) != "" {
			return fmt.Errorf("`keygrant %s` cannot reach keygrant's home from a confined command: run it in your own terminal, "+
				"or start the script with `keygrant exec --unconfined`. "+
				"An agent uses the MCP tools list_secrets and run_with_secrets", a.role)
		}
		return confine.ErrInside
	}
	if err := disk.RemoveLeftovers(home); err != nil && !a.confined {
		noteLine("warning: a file with values in plain text may be left: " + err.Error())
	}
	server := a.is("mcp", "wrap")
	// These commands are shielded later, just before they hold a value. Until then they must be able to verify each
	// other.
	if !a.is("exec", "mcp", "wrap", "approve", "unlock") {
		proc.Shield()
	}
	err = a.findDesktop(server && !a.confined)
	// A bad setting must not block a command that never shows a prompt, especially revoke.
	if err != nil && !a.is("revoke", "status", "list", "audit", "completion") {
		return err
	}
	channels := a.channels(home)
	// A server's terminal belongs to the agent, and a relayed exec's terminal belongs to confined code. Neither may
	// approve.
	if server || a.relayed != nil {
		channels.Terminal = nil
	}
	config := broker.Config{Home: home, Role: a.role, Server: server, Channels: channels, Environ: a.environ, Warn: noteLine}
	if server {
		config.PromptWarnings = a.shellWarnings
	}
	a.broker = broker.New(config)
	a.admin, a.supervisor = a.broker.Admin, a.broker.Supervisor
	return nil
}

// shellWarnings returns warnings about the agent's shell. An agent starts its server in its project, so this checks the
// current directory.
func (a *app) shellWarnings() []string {
	m, err := a.machine()
	if err != nil {
		return []string{"Whether the agent's shell is confined could not be checked: " + err.Error()}
	}
	return m.ShellWarnings()
}

func (a *app) findDesktop(forServer bool) (err error) {
	desktop.DropUnexpanded(agents.Forwarded()...)
	desktop.Recover(forServer)
	a.dialogTimeout, err = dialog.Timeout()
	return err
}

func (a *app) channels(home string) broker.Channels {
	return broker.Channels{
		Dialog:   dialog.New(home, a.dialogTimeout),
		Terminal: terminal.Channel{},
		Phone:    func(pairing []byte) (approval.Remote, error) { return phone.Open(home, pairing) },
		Browser:  func(open func(context.Context, string) error) approval.Channel { return browser.Channel{Open: open} },
	}
}

// untilSignal returns a context that a signal ends, with the matching exitStatus as its cause.
func untilSignal() (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	for _, sig := range []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		if !signal.Ignored(sig) { // as under nohup; a command inherits that
			signal.Notify(signals, sig)
		}
	}
	go func() {
		if number, ok := (<-signals).(syscall.Signal); ok {
			cancel(exitStatus(128 + int(number)))
		}
	}()
	return ctx, func() { cancel(nil) }
}
