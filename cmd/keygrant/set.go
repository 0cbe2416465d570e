package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"strings"

	"keygrant/broker"
	"keygrant/broker/admin"
	"keygrant/internal/approval"
	"keygrant/internal/approval/terminal"
	"keygrant/internal/command/shell"
	"keygrant/internal/deliver/usual"
	"keygrant/internal/sys/control"
	"keygrant/internal/sys/disk"
)

type setCmd struct {
	Name     string  `arg:"" optional:"" name:"NAME" help:"The secret's name, which is also the variable that a command gets."`
	Desc     *string `placeholder:"TEXT" help:"What the secret is for. Agents can read this."`
	File     *bool   `negatable:"" help:"Give commands the path of a private file that holds the value, byte for byte."`
	From     string  `xor:"value" placeholder:"REF" help:"Fetch the value from a password manager after each approval."`
	Keep     bool    `xor:"value" help:"Keep the stored value, and change only its settings."`
	Previous bool    `xor:"value" help:"Bring back the value that was replaced or removed in the last 30 days. Repeat it for older ones."`

	FromCommand *string `xor:"value" placeholder:"'COMMAND'" help:"Get the value by running this command at each use, with no shell."`

	Project    bool   `help:"Store it for this project only, not as a shared secret."`
	Env        string `placeholder:"NAME" help:"Store it for this environment. With no secret, set the default environment."`
	Production *bool  `negatable:"" help:"Mark it as production: every prompt says so, and no pass covers it."`

	Host     []string `xor:"host" placeholder:"HOST" help:"Bind it to this name, *.name or name:port. Commands get a placeholder."`
	CA       string   `name:"ca" placeholder:"FILE" help:"Also trust these PEM certificates for those hosts."`
	Query    *bool    `negatable:"" help:"Put the value into query strings as well as headers."`
	Body     *bool    `negatable:"" help:"Put the value into form and JSON bodies as well as headers."`
	Allow    []string `xor:"allow" sep:"none" placeholder:"'METHOD PATH'" help:"Allow only matching requests. Replaces the earlier rules."`
	AllowAny bool     `xor:"allow" help:"Drop the rules of --allow."`
	ReadOnly *bool    `negatable:"" help:"Use the value only for GET, HEAD, OPTIONS and git's fetch."`
	AllowRaw *bool    `negatable:"" help:"Let a command ask for the real value, such as to presign a URL. The prompt then warns."`
	Unbind   bool     `xor:"host" help:"Drop the binding to hosts, or store a well-known key without one."`
}

func (setCmd) Help() string {
	return `Type the value at a hidden prompt, or pipe it in. One final line break is removed. ` +
		`Replacing a secret needs an approval. If this project has a secret of that name, that secret is replaced.

REF is op://VAULT/ITEM/FIELD, bw://ITEM[/FIELD], pass://PATH or vault://PATH#FIELD.

Examples:

	keygrant set STRIPE_KEY --desc "Stripe, test mode"
	keygrant set STRIPE_KEY --env development
	keygrant set --env staging
	keygrant set GH_TOKEN --from-command 'gh auth token'
	keygrant set STRIPE_KEY --host api.stripe.com
	keygrant set STRIPE_KEY --keep --allow 'GET /v1/*' --allow 'POST /v1/refunds'
	keygrant set STRIPE_KEY --previous
	keygrant set KUBECONFIG --file < kubeconfig
	keygrant set NPM_TOKEN --from op://dev/npm/token`
}

func (c setCmd) Run(ctx context.Context, a *app) error {
	if c.Name == "" {
		return c.setDefaultEnv(ctx, a)
	}
	where := admin.Where{InProject: c.Project, Env: c.Env, WithRemoved: c.Previous, MustExist: c.Keep || c.Previous}
	address, candidates, err := a.chooseSecret(ctx, c.Name, where)
	if err != nil {
		return err
	}
	secret, err := a.admin.Locate(ctx, address, where)
	if err != nil {
		return err
	}
	shadowed := secret.CheckShadowed()
	if wasPlaced := candidates.IsNew && address != c.Name; wasPlaced {
		if shadowed != nil {
			return shadowed
		}
		secret = a.admin.WithReference(ctx, secret)
	}
	secret.Description, secret.File, secret.Production, secret.From, secret.Keep = c.Desc, c.File, c.Production, c.From, c.Keep
	secret.Previous = c.Previous
	secret.HostBinding = admin.HostBinding{
		Hosts: c.Host, Query: c.Query, Body: c.Body, AllowRaw: c.AllowRaw, Unbind: c.Unbind,
		Allow: c.Allow, AllowAny: c.AllowAny, ReadOnly: c.ReadOnly,
	}
	if c.CA != "" {
		if secret.CA, err = disk.ReadText(c.CA, 32<<10); err != nil || secret.CA == "" {
			return cmp.Or(err, errors.New("the --ca file is empty"))
		}
	}
	if c.FromCommand != nil {
		if secret.From, err = a.admin.FromCommand(*c.FromCommand); err != nil {
			return err
		}
	}
	listed, err := a.admin.Preview(secret)
	switch {
	case err != nil, secret.From != "", c.Keep, c.Previous:
	case !listed.File:
		secret.Value, err = a.readValue(ctx, listed.Label())
	case isTerminal(os.Stdin):
		secret.Value, err = a.promptValue(ctx, listed.Label())
		if len(secret.Value) > 0 {
			secret.Value = append(secret.Value, '\n') // a pasted key is not valid without it
		}
	default:
		secret.Value, err = readInput(ctx, broker.MaxValue+1)
	}
	if err == nil && !c.Previous && isTerminal(os.Stdin) {
		err = a.offerBinding(ctx, &secret)
	}
	if err != nil {
		return err
	}
	if err := a.store(ctx, secret); err != nil {
		return err
	}
	switch {
	case shadowed != nil:
		note("warning: %v", shadowed)
	case c.Env != "" && secret.Unlisted:
		note("it is only for %s; other environments keep what they had", c.Env)
	case !candidates.IsNew:
	case secret.Project == nil:
		note("it is shared, so only a command that names it gets it; to give it to this project, run: %s",
			shell.Join([]string{"keygrant", "rename", c.Name, candidates.Options[0].Address}))
	case !secret.Unlisted:
		note("added its reference to %s", secret.EnvFile)
	}
	return nil
}

// chooseSecret returns the address that a name means. If it could mean several, it asks the person. With piped input it
// uses the default, so that a script can continue.
func (a *app) chooseSecret(ctx context.Context, name string, where admin.Where) (string, admin.Candidates, error) {
	found, err := a.admin.Candidates(name, where)
	canAsk := isTerminal(os.Stdin) && terminal.Exists()
	if err != nil || found.Question == "" || !canAsk {
		return found.Default, found, err
	}
	width := 0
	for _, option := range found.Options {
		width = max(width, len(option.Address))
	}
	var choices []string
	for _, option := range found.Options {
		choices = append(choices, fmt.Sprintf("%-*s %s", width+1, option.Address, option.Meaning))
	}
	at, err := pickOne(ctx, found.Question, choices, "")
	if err != nil {
		return "", found, err
	}
	return found.Options[at].Address, found, nil
}

func (c setCmd) setDefaultEnv(ctx context.Context, a *app) error {
	if c.Env == "" || !reflect.DeepEqual(c, setCmd{Env: c.Env, Project: c.Project}) {
		return errors.New("name the secret, as in `keygrant set STRIPE_KEY`")
	}
	return noteSuccess(a.broker.SetDefaultEnv(ctx, ".", c.Env), "commands that name no environment now get %s", c.Env)
}

func (a *app) store(ctx context.Context, secret admin.Secret) error {
	done, err := a.admin.Apply(ctx, secret)
	if err != nil {
		return err
	}
	listed := done.Secrets[0]
	action := "replaced"
	switch {
	case secret.Previous:
		action = "brought back the earlier value of"
	case secret.Keep:
		action = "changed"
	case listed.IsNew:
		action = "stored"
	}
	note("%s %s", action, listed.Summary())
	noteHolding(done.Holding, func(s control.Held) bool { return s.Label == listed.Label() })
	if secret.Previous {
		return nil
	}
	if listed.IsNew && secret.Hosts == nil && listed.Hosts != nil {
		note("commands get a placeholder for it; to let them hold the value, run: %s", setCommand(listed.Address, "--keep", "--unbind"))
	}
	suggestBinding(listed, listed.Usual)
	return nil
}

// apply makes a change whose result has nothing to print.
func (a *app) apply(ctx context.Context, change admin.Change) error {
	_, err := a.admin.Apply(ctx, change)
	return err
}

// offerBinding lets a person who typed a new secret decline the binding that it would get by default.
func (a *app) offerBinding(ctx context.Context, secret *admin.Secret) error {
	b := usual.For(secret.Name, string(secret.Value))
	listed, err := a.admin.Preview(*secret)
	isByDefault := listed.IsNew && listed.Hosts != nil && secret.Hosts == nil
	if err != nil || !isByDefault {
		return err
	}
	heading := "It looks like " + cmp.Or(b.Kind, "a login's token") + ". If it is bound, commands get a placeholder, and never the value."
	answer, err := askChoice(ctx, heading, nil, "Bind it to "+approval.Line(strings.Join(listed.Hosts, ", "))+"? [Y/n] ")
	secret.Unbind = answer != "" && !isYes(answer)
	return err
}

// suggestBinding prints the command that binds a well-known key, if the secret is not bound.
func suggestBinding(listed admin.Listing, b usual.Binding) {
	if b.IsDefault() && listed.Hosts == nil && !listed.File {
		note("%s looks like %s; to give commands only a placeholder, run: %s",
			listed.Name, b.Kind, bindCommand(listed.Address, b.Hosts))
	}
}

func setCommand(address string, flags ...string) string {
	return shell.Join(append([]string{"keygrant", "set", address}, flags...))
}

func bindCommand(address string, hosts []string) string {
	return setCommand(address, "--keep", "--host", strings.Join(hosts, ","), "--allow-raw")
}
