package rules

import (
	"context"
	"encoding/json"
	"path/filepath"
	"slices"
	"time"

	"keygrant/broker/internal/ask"
	"keygrant/broker/internal/plan"
	"keygrant/internal/policy"
	"keygrant/secrets"
)

// A CommandDecision is the policy's decision on a command that it does not refuse.
type CommandDecision struct {
	Route ask.Route
	// AlwaysAsks names a secret of the command that needs an approval every time, if there is one.
	AlwaysAsks string

	place    plan.Place
	dir      string
	passLife time.Duration
	// policies holds, by directory, the policy of the command's directory and of each other relevant one that has a config.
	policies map[string]policy.Policy
}

// ForCommand applies the policy to a command. A policy can only refuse the command, or forbid its grant or pass. An agent
// chooses the directory, so the configs of each secret's own project apply too.
func (cache *PolicyCache) ForCommand(ctx context.Context, p *plan.Plan) (*CommandDecision, error) {
	r := &CommandDecision{place: p.Place, dir: p.Dir, policies: map[string]policy.Policy{}}
	if err := r.load(ctx, cache, p.Entries); err != nil {
		return nil, err
	}
	var names []string
	for _, e := range p.Entries {
		names = append(names, e.Name)
	}
	arguments, _ := json.Marshal(map[string]any{"command": p.Text, "cwd": p.Dir, "secrets": names}) // it is plain data
	for _, e := range p.Entries {
		tool := policy.Tool{Server: policy.CommandServer, Name: e.Name}
		for _, rules := range r.policiesFor(e) {
			d := rules.Decide(ctx, policy.Call{Tool: tool, Agent: p.Caller.Client, Arguments: arguments})
			if d.Action == policy.Deny {
				return nil, denied(tool.FullName(), d.Rule)
			}
			if !d.Grant {
				r.AlwaysAsks, r.passLife = e.Name, 0
			}
		}
	}
	return r, nil
}

func (r *CommandDecision) load(ctx context.Context, cache *PolicyCache, entries []secrets.Entry) error {
	dirs := upTo(r.dir, r.place.Project.Root)
	for _, e := range entries {
		dirs = append(dirs, r.dirsOf(e)...)
	}
	for i, dir := range dirs {
		if slices.Index(dirs, dir) < i {
			continue
		}
		rules, err := cache.ForDir(ctx, dir)
		if err != nil {
			return err
		}
		trusted := rules.Project.Trusted
		if i == 0 {
			r.Route, r.passLife = routeOf(rules), rules.PassLife()
		} else if trusted == nil && rules.Project.Current == nil {
			continue
		}
		if trusted != nil && len(trusted.Approval.ChannelOrder) > 0 {
			r.Route = routeOf(rules)
		}
		r.policies[dir], r.passLife = rules, min(r.passLife, rules.PassLife())
	}
	return nil
}

// dirsOf returns the directories from a secret's env file up to its project's root, in this checkout and in the original one.
func (r *CommandDecision) dirsOf(e secrets.Entry) (dirs []string) {
	if e.Owner.Project == "" {
		return nil
	}
	roots := []string{r.place.Catalog.Projects()[e.Owner.Project].Root}
	if r.place.Owns(e) {
		roots = append(roots, r.place.Project.Main, r.place.Project.Root)
	}
	for _, root := range slices.Compact(roots) {
		if filepath.IsAbs(root) { // a backup may come from another system
			dirs = append(dirs, upTo(filepath.Dir(filepath.Join(root, e.Owner.File)), root)...)
		}
	}
	return dirs
}

// upTo returns dir and its parents, up to root.
func upTo(dir, root string) []string {
	dirs := []string{dir}
	for len(dir) > len(root) {
		dir = filepath.Dir(dir)
		dirs = append(dirs, dir)
	}
	return dirs
}

func (r *CommandDecision) policiesFor(e secrets.Entry) (policies []policy.Policy) {
	dirs := append(upTo(r.dir, r.place.Project.Root), r.dirsOf(e)...)
	for _, dir := range slices.Compact(slices.Sorted(slices.Values(dirs))) {
		if rules, found := r.policies[dir]; found && !rules.Empty() {
			policies = append(policies, rules)
		}
	}
	return policies
}

// PassLife returns the maximum age of a pass that covers the command, or 0 if no pass may.
func (r *CommandDecision) PassLife() time.Duration { return r.passLife }

// LetsPassCover reports whether a pass may include a secret. The policy is applied again to each command under the pass.
func (r *CommandDecision) LetsPassCover(e secrets.Entry) bool {
	return !slices.ContainsFunc(r.policiesFor(e), func(rules policy.Policy) bool { return !rules.LetsPassCover(e.Name) })
}
