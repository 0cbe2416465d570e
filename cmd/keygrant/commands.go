package main

import (
	"context"
	"reflect"
	"strings"

	"github.com/alecthomas/kong"
)

type commandLine struct {
	Home    string           `help:"Where keygrant keeps its files (default: $$KEYGRANT_HOME, or keygrant in your config directory; on Windows, ~/.keygrant)." placeholder:"DIR"`
	Version kong.VersionFlag `help:"Print the version."`

	Init       initCmd       `cmd:"" group:"Set-up" help:"Set up your AI agents to use keygrant."`
	Import     importCmd     `cmd:"" group:"Set-up" help:"Move a project's secrets from its env files into keygrant."`
	Doctor     doctorCmd     `cmd:"" group:"Set-up" help:"Check the set-up, and say how to fix each problem."`
	Uninstall  uninstallCmd  `cmd:"" group:"Set-up" help:"Put every secret back in its file, and undo init."`
	Completion completionCmd `cmd:"" group:"Set-up" help:"Print a shell's completion script."`

	Set        setCmd        `cmd:"" group:"Secrets" help:"Store a secret."`
	Show       showCmd       `cmd:"" group:"Secrets" help:"Show a secret's value on the screen, after an approval."`
	List       listCmd       `cmd:"" group:"Secrets" help:"List this project's secrets and the shared ones."`
	Rename     renameCmd     `cmd:"" group:"Secrets" help:"Give a secret a new name."`
	Rm         rmCmd         `cmd:"" group:"Secrets" help:"Remove secrets."`
	Passphrase passphraseCmd `cmd:"" group:"Secrets" help:"Protect the store with a passphrase."`
	Backup     backupCmd     `cmd:"" group:"Secrets" help:"Export secrets to an encrypted file, or make a recovery key."`
	Restore    restoreCmd    `cmd:"" group:"Secrets" help:"Restore secrets from a backup, or with the recovery key."`

	Exec    execCmd    `cmd:"" group:"Running" help:"Run a command with secrets, after an approval."`
	MCP     mcpCmd     `cmd:"" group:"Running" help:"Run the MCP server that an agent talks to."`
	Wrap    wrapCmd    `cmd:"" group:"Running" help:"Run another MCP server, and apply the policy to its tool calls."`
	Confine confineCmd `cmd:"" group:"Running" help:"Run an agent where it cannot reach keygrant or the desktop."`

	Trust  trustCmd  `cmd:"" group:"Policy" help:"Review the policy config, and trust it."`
	Policy policyCmd `cmd:"" group:"Policy" help:"Explain a decision, or print the config's schema."`
	Add    addCmd    `cmd:"" group:"Policy" help:"Add a pack of rules or a policy engine to the config."`
	Grant  grantCmd  `cmd:"" group:"Policy" help:"Allow some calls to a wrapped server without a prompt, for a limited time."`

	Status  statusCmd  `cmd:"" group:"Approvals" help:"Show waiting requests, running commands, grants and passes."`
	Approve approveCmd `cmd:"" group:"Approvals" help:"Answer a request that is waiting in another process."`
	Unlock  unlockCmd  `cmd:"" group:"Approvals" help:"Unlock one running server with the passphrase."`
	Phone   phoneCmd   `cmd:"" group:"Approvals" help:"Approve from your phone."`
	Revoke  revokeCmd  `cmd:"" group:"Approvals" help:"End grants and passes in every running server."`
	Audit   auditCmd   `cmd:"" group:"Approvals" help:"Read or check the audit log."`
}

const description = `keygrant lets an AI agent use a secret without seeing it, and only after you approve the exact command.

Examples:

	keygrant set STRIPE_KEY
	keygrant exec STRIPE_KEY -- sh -c 'curl -u "$$STRIPE_KEY:" https://api.stripe.com/v1/balance'`

func (a *app) parser(ctx context.Context, line *commandLine) *kong.Kong {
	return kong.Must(line,
		kong.Name("keygrant"), kong.Description(description), kong.Vars{"version": "keygrant " + a.version},
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true, WrapUpperBound: 100}),
		kong.BindTo(ctx, (*context.Context)(nil)), onlyCommand(a.role),
	)
}

// onlyCommand leaves the other commands out of kong's grammar, to start faster. It keeps them all if command is
// unknown.
func onlyCommand(command string) kong.Option {
	var others []string
	isKnown := false
	for field := range reflect.TypeFor[commandLine]().Fields() {
		switch _, isCommand := field.Tag.Lookup("cmd"); {
		case !isCommand:
		case strings.ToLower(field.Name) == command:
			isKnown = true
		default:
			others = append(others, field.Name)
		}
	}
	if !isKnown {
		return kong.IgnoreFields()
	}
	return kong.IgnoreFields(`^commandLine\.(` + strings.Join(others, "|") + `)$`)
}
