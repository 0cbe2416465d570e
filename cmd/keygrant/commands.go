package main

import (
	"context"
	"reflect"
	"strings"

	"github.com/alecthomas/kong"
)

type commandLine struct {
	Home    string           `help:"Where keygrant keeps its files (default: $$KEYGRANT_HOME, or keygrant in the user's config directory; on Windows, ~/.keygrant)." placeholder:"DIR"`
	Version kong.VersionFlag `help:"Print the version."`

	Init       initCmd       `cmd:"" group:"Set-up" help:"Register keygrant with your agents."`
	Import     importCmd     `cmd:"" group:"Set-up" help:"Move a project's secrets out of its env files."`
	Doctor     doctorCmd     `cmd:"" group:"Set-up" help:"Check everything, and say how to fix it."`
	Uninstall  uninstallCmd  `cmd:"" group:"Set-up" help:"Put every secret back in its file, and undo init."`
	Completion completionCmd `cmd:"" group:"Set-up" help:"Print a shell's completion script."`

	Set        setCmd        `cmd:"" group:"Secrets" help:"Store a secret."`
	Show       showCmd       `cmd:"" group:"Secrets" help:"Show you a secret's value, after an approval."`
	List       listCmd       `cmd:"" group:"Secrets" help:"List this project's secrets and the shared ones."`
	Rename     renameCmd     `cmd:"" group:"Secrets" help:"Give a secret a new name."`
	Rm         rmCmd         `cmd:"" group:"Secrets" help:"Remove secrets."`
	Passphrase passphraseCmd `cmd:"" group:"Secrets" help:"Keep the key under a passphrase."`
	Backup     backupCmd     `cmd:"" group:"Secrets" help:"Export every secret, or one project's, to an encrypted file, or make a recovery key."`
	Restore    restoreCmd    `cmd:"" group:"Secrets" help:"Add the secrets of a backup, or recover them with the recovery key."`

	Exec    execCmd    `cmd:"" group:"Running" help:"Ask, then run a command with secrets."`
	MCP     mcpCmd     `cmd:"" group:"Running" help:"Serve an agent over MCP, on standard input and output."`
	Wrap    wrapCmd    `cmd:"" group:"Running" help:"Run another MCP server under the policy."`
	Confine confineCmd `cmd:"" group:"Running" help:"Run an agent where it cannot reach keygrant or the desktop."`

	Trust  trustCmd  `cmd:"" group:"Policy" help:"Approve the config as it now is."`
	Policy policyCmd `cmd:"" group:"Policy" help:"Explain a decision, or print the config's schema."`
	Add    addCmd    `cmd:"" group:"Policy" help:"Add a pack or an engine to the config."`
	Grant  grantCmd  `cmd:"" group:"Policy" help:"Let some calls to a wrapped server run without asking, for a time."`

	Status  statusCmd  `cmd:"" group:"Approvals" help:"Show what waits, what runs, and live grants and passes."`
	Approve approveCmd `cmd:"" group:"Approvals" help:"Answer a request that is waiting in another process."`
	Unlock  unlockCmd  `cmd:"" group:"Approvals" help:"Give the key to one running server."`
	Phone   phoneCmd   `cmd:"" group:"Approvals" help:"Approve from your phone."`
	Revoke  revokeCmd  `cmd:"" group:"Approvals" help:"End grants and passes in every running server."`
	Audit   auditCmd   `cmd:"" group:"Approvals" help:"Read or check the audit log."`
}

const description = `keygrant lets an AI agent use a secret without seeing it, and only after you have read the exact command.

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
