package broker

import (
	"context"
	"slices"

	"keygrant/broker/internal/gate"
	"keygrant/broker/internal/grant"
	"keygrant/broker/internal/plan"
	"keygrant/internal/deliver"
	"keygrant/internal/deliver/httpproxy"
	"keygrant/internal/deliver/postgres"
	"keygrant/internal/deliver/served"
	"keygrant/internal/redact"
	"keygrant/internal/run"
	"keygrant/internal/run/confine/relay"
	"keygrant/secrets"
)

// A release is an approved job with its decrypted values.
type release struct {
	*job
	confinement confinement
	// given has one secret for each of the plan's Bindings.
	given []deliver.Secret
	// all has every value, for masking. held has those that the program gets as real values.
	all, held redact.Held
	// proxy configures the proxy for bound secrets. It does not hold their values.
	proxy httpproxy.Config
	// names maps the host names of remote databases, including those of an outer command.
	names postgres.Names
}

// A delivery is a process that is ready to start, with its variables, files and proxies.
type delivery struct {
	*deliver.Delivery
	process run.Command
	// relay is set for a confined exec.
	relay *relay.Relay
	// releaseOverlays is set if the process has served files.
	releaseOverlays func()
}

func (d *delivery) Close(failed bool) (notes []string) {
	d.relay.Close()
	if d.releaseOverlays != nil {
		d.releaseOverlays()
	}
	return d.Delivery.Close(failed)
}

// open decrypts the job's values. It is the only place where values leave the keeper for a command or a server.
func (j *job) open(ctx context.Context, approved *gate.Approval) (*release, error) {
	p := j.plan
	// Marking needs the key. decide may not have had it, because the passphrase comes with the Allow.
	if p.Catalog.HasPassphrase() {
		if err := j.gate.Store.WithRetry(func(now *secrets.Catalog) error { return j.markPlanned(ctx, now, p) }); err != nil {
			return nil, err
		}
	}
	r := &release{job: j, confinement: confinement{level: j.level}}
	r.proxy = httpproxy.Config{Env: p.Environ, Log: j.trail, Leases: grant.Leases{Table: j.gate.Grants, Plan: p, Trail: j.trail}}
	if root := approved.PassRoot(); root != "" {
		level, err := j.levels.forPasses(ctx)
		if err != nil {
			return nil, err
		}
		r.confinement = confinement{level: level, passRoot: root}
	}
	values, err := j.gate.Keeper.Open(approved)
	if err != nil {
		return nil, err
	}
	for _, binding := range p.Bindings {
		e := binding.Entry
		s := deliver.Secret{Var: binding.Var, Name: p.NameOf(e), Value: values[e.ID()], File: e.File, FileOnly: binding.FileOnly}
		masked := redact.Secret{Name: s.Name, Value: s.Value, Variables: []string{s.Var}}
		if p.IsBound(e) {
			s.Bound, s.Production = new(plan.Restrictions(e)), binding.Production
			s.Bound.Named = p.Mentions(s.Var)
		} else {
			r.held = append(r.held, masked)
			if p.FilesOf(binding) != nil && !e.File {
				for _, reading := range served.Variants(string(s.Value)) {
					r.held = append(r.held, redact.Secret{Name: s.Name, Value: []byte(reading), Variables: masked.Variables})
				}
			}
		}
		r.given, r.all = append(r.given, s), append(r.all, masked)
	}
	redact.Remember(r.all)
	if approved.Channel != "" { // a person read the prompt
		j.review().Accept()
	}
	r.proxy.SameHostSecrets, err = j.gate.Keeper.Fingerprints(ctx, p.Catalog, p.SameHostSecrets())
	return r, err
}

// toProgram gives each value as a variable, a file or a placeholder.
func (r *release) toProgram() (*delivery, error) {
	p := r.plan
	var database postgres.Config
	if p.Hosts != nil {
		database = postgres.Config{Dir: p.Dir, Env: p.ValuesOf(postgres.Variables()), Leases: r.proxy.Leases, Log: r.trail}
	}
	if r.confinement.level != "" && postgres.CanMapNames() {
		database.Names = &r.names
	}
	d, err := deliver.Prepare(r.given, r.proxy, database)
	if err != nil {
		return nil, err
	}
	process := r.confinement.apply(p.Command, r.Home, d.Dir())
	process.Env = slices.Concat(process.Env, d.Env)
	ready := &delivery{Delivery: d, process: process}
	if err := r.serveFiles(ready); err != nil {
		ready.Close(false)
		return nil, err
	}
	return ready, nil
}

// serveFiles fills in the plan's env files, and mounts them and the other overlays for a confined process.
func (r *release) serveFiles(d *delivery) (err error) {
	for _, file := range r.plan.Served {
		lines := map[string]deliver.Secret{}
		for i, binding := range r.plan.Bindings {
			if file.Lines[binding.Var] == binding.Entry.ID() {
				lines[binding.Var] = r.given[i]
			}
		}
		if err := d.Serve(file.File, lines); err != nil {
			return err
		}
	}
	if d.process.Confine != nil {
		d.releaseOverlays, err = d.process.Spec.Overlay(d.Overlays)
		d.process.Confine = d.process.Spec.Apply
	}
	return err
}

// outputMask returns the mask for a command's output. Only the values that the command holds are matched in part. Bound
// values, and values that other commands may write to a file, are matched only whole.
func (r *release) outputMask(placeholders redact.Held) *redact.Set {
	return redact.NewSet(slices.Concat(r.held, placeholders), redact.Released, r.proxy.SameHostSecrets)
}

// replyMask returns the mask for a server's replies. The agent cannot read the server's values, but it can make the server
// repeat a guess. So a partial match revokes the secret.
func (r *release) replyMask(held, placeholders redact.Held) *redact.Set {
	return r.forModel(redact.NewReplySet(held, r.proxy.Leases.EndAccess,
		redact.Released, r.proxy.SameHostSecrets, redact.NewFingerprints(placeholders)))
}

// forModel extends a mask to every stored value, and to well-known keys even if they are not stored.
func (b *Broker) forModel(mask *redact.Set) *redact.Set {
	return mask.ForModel(b.gate.Store.Fingerprints())
}

// checkMask returns an error if the fingerprints cannot be read. A model could then see stored values in the output.
func (b *Broker) checkMask() error {
	_, err := b.gate.Store.Fingerprints().Seal()
	return err
}
