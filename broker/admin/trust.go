package admin

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"keygrant/broker/internal/prompt"
	"keygrant/broker/internal/rules"
	"keygrant/internal/approval"
	"keygrant/internal/audit"
	"keygrant/internal/policy"
	"keygrant/internal/policy/config"
	"keygrant/internal/policy/inventory"
	"keygrant/internal/sys/disk"
	"keygrant/secrets"
)

// ErrNothingToTrust means that the configs have not changed since a person last trusted them.
var ErrNothingToTrust = errors.New("there is nothing new to trust")

// A trustPlan is the records that one approval would write, and what they loosen.
type trustPlan struct {
	edit
	loosens []string
}

// Trust is the Change that shows what the personal config and Dir's config would loosen, and records them as trusted.
// For each of Servers, it also trusts the current definitions of the tools that say they are read-only.
type Trust struct {
	Dir     string
	Servers []string
}

func (t Trust) prepare(ctx context.Context, a *Admin, _ *Result) (ch change, err error) {
	dir, err := disk.RealDir(t.Dir)
	if err != nil {
		return ch, err
	}
	if err := a.startAgainIfLost(ctx, "keygrant trust"); err != nil {
		return ch, err
	}
	// Read the configs once. The same text is shown and stored, even if the files change meanwhile.
	configs, err := a.gate.Policies.Files(dir)
	if err != nil {
		return ch, err
	}
	readOnly := map[string]map[string]string{}
	for _, server := range t.Servers {
		if readOnly[server], err = a.readOnlyTools(server); err != nil {
			return ch, err
		}
	}
	ch.title = "keygrant trust"
	ch.plan = func(c *secrets.Catalog) (edit, error) {
		plan := &trustPlan{edit: edit{records: map[string]*record{}}}
		edited := errors.Is(a.store.Verify(ctx, c), secrets.ErrTampered)
		if edited {
			c = &secrets.Catalog{}
		}
		configs.Personal.Trusted = plan.addConfig(c, rules.PersonalRecord, configs.Personal.Current)
		configs.Project.Trusted = plan.addConfig(c, rules.ProjectPrefix+dir, configs.Project.Current)
		plan.loosens = configs.Loosens()
		for _, server := range t.Servers {
			plan.addAnnotations(c, server, readOnly[server])
		}
		if len(plan.records) == 0 && !edited {
			return edit{}, ErrNothingToTrust
		}
		return plan.finish(), nil
	}
	return ch, nil
}

func (a *Admin) readOnlyTools(server string) (map[string]string, error) {
	recorded := inventory.Latest(a.gate.Home, server)
	if recorded == nil || recorded.Tools == nil {
		return nil, fmt.Errorf("no tools of %s are recorded: run it once under `keygrant wrap`", server)
	}
	hashes := map[string]string{}
	for name, tool := range recorded.Tools {
		if (policy.Tool{Name: name, ReadOnly: tool.ReadOnly, Destructive: tool.Destructive}).SuggestsRoutine() {
			hashes[name] = tool.Hash
		}
	}
	return hashes, nil
}

// addConfig adds a config to the plan if it has changed. It returns the config that was last trusted.
func (p *trustPlan) addConfig(c *secrets.Catalog, name string, current *config.Config) *config.Config {
	layer := policy.Layer{Current: current}
	c.Record(name, &layer.Trusted)
	if !layer.Untrusted() {
		return layer.Trusted
	}
	if current == nil {
		p.records[name] = nil
		p.AddFact("Deleted", layer.Trusted.File)
		p.addLog(audit.Trust, "forgot "+layer.Trusted.File)
		return layer.Trusted
	}
	p.records[name] = &record{data: current}
	whole := *current
	whole.PDP.Text = ""
	text, _ := json.MarshalIndent(whole, "", "  ") // it is plain data
	p.AddFact("Config", current.File)
	if current.Ignored != nil {
		p.AddList("Ignored", current.Ignored)
	}
	p.Documents = append(p.Documents, approval.Document{Title: "the settings of " + current.File, Text: string(text)})
	if current.PDP.Text != "" {
		p.Documents = append(p.Documents, approval.Document{Title: "its Cedar policies", Text: current.PDP.Text})
	}
	p.addLog(audit.Trust, fmt.Sprintf("trusted %s (%.8x)", current.File, sha256.Sum256(append(text, current.PDP.Text...))))
	return layer.Trusted
}

func (p *trustPlan) addAnnotations(c *secrets.Catalog, server string, hashes map[string]string) {
	var before map[string]string
	c.Record(rules.AcceptedPrefix+server, &before)
	if maps.Equal(before, hashes) {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(hashes)) {
		if before[name] != hashes[name] {
			p.loosens = append(p.loosens, server+"."+name+": routine, because it says it is read-only")
		}
	}
	p.records[rules.AcceptedPrefix+server] = &record{data: hashes}
	p.addLog(audit.Trust, "accepted "+approval.Count(len(hashes), "tool")+" of "+server+" as read-only")
}

func (p *trustPlan) finish() edit {
	const onScreen = 18
	p.Question, p.Subject = "Trust this policy? It may loosen these:", strings.Join(p.loosens, "\n")
	switch {
	case len(p.loosens) == 0:
		p.Question = "Trust this policy? It loosens nothing."
	case len(p.loosens) > onScreen || len(approval.Line(p.Subject)) > prompt.MaxOnScreen:
		p.Documents = slices.Insert(p.Documents, 0, approval.Document{Title: "what it may loosen", Text: p.Subject})
		p.Question, p.Subject = "Trust this policy?", ""
		p.Warnings = []string{"It may loosen " + approval.Count(len(p.loosens), "setting") + ": read them before you allow."}
	}
	if len(p.log) == 0 {
		p.addLog(audit.Trust, "accepted an edited store")
	}
	return p.edit
}
