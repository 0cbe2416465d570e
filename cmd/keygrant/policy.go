package main

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"strings"

	"keygrant/broker"
	"keygrant/broker/admin"
	"keygrant/internal/policy"
	"keygrant/internal/policy/config"
)

type policyCmd struct {
	Explain policyExplainCmd `cmd:"" help:"Say what would happen to a call, and which rule decides."`
	Schema  policySchemaCmd  `cmd:"" help:"Print the config's JSON Schema, for an editor."`
}

func (policyCmd) Help() string {
	return `Examples:

	keygrant policy explain stripe.create_refund --args '{"amount": 500}'
	keygrant policy explain exec.STRIPE_KEY --json`
}

type policyExplainCmd struct {
	Tool  string `arg:"" name:"TOOL" help:"SERVER.TOOL, or exec.SECRET for a command."`
	Args  string `default:"{}" placeholder:"JSON" help:"The call's arguments, for an engine or a standing grant to see."`
	Agent string `placeholder:"NAME" help:"The name that the client gives."`
	JSON  bool   `help:"Print JSON."`
}

func (c policyExplainCmd) Run(ctx context.Context, a *app) error {
	server, name, _ := strings.Cut(c.Tool, ".")
	if server == "" || name == "" {
		return errors.New("a tool is named SERVER.TOOL, such as github.create_issue or exec.STRIPE_KEY")
	}
	if json.Unmarshal([]byte(c.Args), new(map[string]any)) != nil {
		return errors.New("--args is not a JSON object")
	}
	call := broker.ToolCall{Server: server, Name: name, Arguments: json.RawMessage(strings.TrimSpace(c.Args)), Client: c.Agent, Dir: "."}
	d, err := a.supervisor.Explain(ctx, call)
	if err != nil {
		return err
	}
	if rules, err := a.supervisor.Policy(ctx, "."); err == nil {
		noteUntrusted(rules)
	}
	if c.JSON {
		return printJSON(struct {
			Tool string `json:"tool"`
			policy.Decision
		}{c.Tool, d})
	}
	decision := string(d.Action)
	if d.Grant {
		decision += ", then no prompt for 15 minutes"
	} else if d.Action == policy.Ask {
		decision += ", every time"
	}
	printTable("", [][]string{{"tool:", c.Tool}, {"tier:", string(d.Tier)}, {"decision:", decision}, {"rule:", d.Rule}})
	return nil
}

func noteUntrusted(rules policy.Policy) {
	for _, layer := range []policy.Layer{rules.Personal, rules.Project} {
		if layer.Current != nil {
			noteIgnored(layer.Current.File, layer.Current.Ignored)
		}
		if layer.Current == nil && layer.Trusted != nil {
			note("%s has been deleted, but its restrictions hold until you run `keygrant trust`", layer.Trusted.File)
		} else if layer.Untrusted() {
			note("%s is not trusted in its current form, so it can only tighten the policy, "+
				"and no outside engine that it names is used: run `keygrant trust`", layer.Current.File)
		}
	}
}

func noteIgnored(file string, fields []string) {
	if fields != nil {
		note("these settings in %s are ignored: %s", file, strings.Join(fields, ", "))
	}
}

// noteUnknownServer warns if a KnoTrust config has no rules for the server. It may know the server by another name.
func noteUnknownServer(rules policy.Policy, server string) {
	if c := rules.Project.Current; c != nil && c.IsKnoTrusts && !c.HasServer(server) {
		note("%s has no tools of a server named %s: if it has this one under another name, give that as --server", c.File, server)
	}
}

type policySchemaCmd struct {
	Pack bool `help:"Print the schema of a pack instead."`
}

func (c policySchemaCmd) Run() error {
	schema, pack := config.JSONSchemas()
	if c.Pack {
		schema = pack
	}
	_, err := os.Stdout.Write(schema)
	return err
}

type trustCmd struct {
	Server []string `placeholder:"NAME" help:"Also make this wrapped server's read-only tools routine, until their definitions change."`
}

func (trustCmd) Help() string {
	return "An agent can edit a config, so a config can only tighten the policy until you trust it. " +
		"This shows what your personal config and this directory's config would loosen, and asks for an approval."
}

func (c trustCmd) Run(ctx context.Context, a *app) error {
	err := a.apply(ctx, admin.Trust{Dir: ".", Servers: c.Server})
	if errors.Is(err, admin.ErrNothingToTrust) {
		note("%v", err)
		return nil
	}
	return noteSuccess(err, "trusted")
}
