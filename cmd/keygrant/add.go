package main

import (
	"context"
	"fmt"

	"keygrant/broker/admin"
	"keygrant/internal/approval"
	"keygrant/internal/policy/config"
	"keygrant/internal/policy/pack"
	"keygrant/internal/sys/disk"
)

type addCmd struct {
	Pack addPackCmd `cmd:"" help:"Merge a policy pack into the config."`
	PDP  addPDPCmd  `cmd:"" name:"pdp" help:"Choose the policy engine."`
}

func (addCmd) Help() string {
	return `Examples:

	keygrant add pack github                 # built in: filesystem, github, slack, stripe
	keygrant add pack ./packs/acme.yaml --key acme.pub --server billing
	keygrant add pdp cedar
	keygrant add pdp opa --url http://127.0.0.1:8181`
}

// A configChoice is the flag that says which config to change.
type configChoice struct {
	Personal bool `help:"Change your personal config, not the one in this directory."`
}

func (c configChoice) edit(a *app) (*config.Draft, error) {
	if c.Personal {
		return config.Edit(a.broker.Home)
	}
	dir, err := disk.RealDir(".")
	if err != nil {
		return nil, err
	}
	return config.Edit(dir)
}

func saveConfig(d *config.Draft) error {
	return noteSuccess(d.Save(), "wrote %s; until you run `keygrant trust`, it can only tighten the policy", d.File)
}

type addPackCmd struct {
	Path   string `arg:"" name:"PATH" help:"A pack's file, or the name of a built-in one."`
	Server string `placeholder:"NAME" help:"Apply the pack to this server, not to the one that the pack names."`
	Key    string `placeholder:"KEY" help:"Verify PATH.minisig with this minisign public key, or key file."`
	Yes    bool   `short:"y" help:"Write without asking. You must still run keygrant trust."`
	DryRun bool   `aliases:"diff" help:"Only show the change (also --diff)."`
	configChoice
}

func (c addPackCmd) Run(ctx context.Context, a *app) error {
	loaded, err := pack.Load(c.Path, c.Key)
	if err != nil {
		return err
	}
	loaded, server, err := pack.Target(loaded, c.Server)
	if err == nil {
		err = admin.CheckServerName(server)
	}
	if err != nil {
		return err
	}
	rules, err := a.supervisor.Policy(ctx, ".")
	if err != nil {
		return err
	}
	draft, err := c.edit(a)
	if err != nil {
		return err
	}
	changes, err := pack.Merge(draft, loaded, server, rules, c.Personal)
	if err != nil {
		return err
	}
	printPack(loaded, changes)
	noteIgnored(c.Path, loaded.Ignored)
	if draft.Text == draft.Before {
		note("%s already has this pack", draft.File)
		return nil
	}
	if proceed, err := confirm(ctx, "Merge it into "+draft.File+"?", c.Yes, c.DryRun); !proceed {
		return err
	}
	return saveConfig(draft)
}

func printPack(p config.Pack, changes []pack.TierChange) {
	signed := "not signed"
	if p.SignedBy != "" {
		signed = "signature verified with " + p.SignedBy
	}
	fmt.Println(approval.Line(fmt.Sprintf("Pack %s, version %s, %s", p.ID, p.Version, signed)))
	var rows [][]string
	for _, c := range changes {
		way := "unchanged"
		if c.After.Above(c.Before) {
			way = "stricter"
		} else if c.Before.Above(c.After) {
			way = "LOOSER"
		}
		rows = append(rows, []string{c.Pattern, string(c.Before) + " -> " + string(c.After), way, c.Note})
	}
	printTable("  ", rows)
}

type addPDPCmd struct {
	Engine    string `arg:"" name:"ENGINE" enum:"L0,cedar,opa,authzen_http" help:"L0, cedar, opa or authzen_http."`
	URL       string `placeholder:"URL" help:"The address of the opa or authzen_http engine."`
	TokenFile string `placeholder:"FILE" type:"path" help:"A file that holds a bearer token for that engine."`
	configChoice
}

func (c addPDPCmd) Run(a *app) error {
	draft, err := c.edit(a)
	if err != nil {
		return err
	}
	starter, err := draft.ChooseEngine(c.Engine, c.URL, c.TokenFile)
	if starter != "" {
		note("wrote a starter policy to %s", starter)
	}
	if err != nil {
		return err
	}
	return saveConfig(draft)
}
