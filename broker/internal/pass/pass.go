// Package pass has all the rules of a pass. [Offer] decides which secrets a pass may include, and [Pass.Check] which
// commands it covers. Both return an error when in doubt, and an error leads to a prompt.
package pass

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"keygrant/broker/internal/keeper"
	"keygrant/broker/internal/plan"
	"keygrant/internal/approval"
	"keygrant/internal/command/findings"
	"keygrant/internal/project/layers"
	"keygrant/internal/run/confine"
	"keygrant/secrets"
)

// maxShared limits the length of the list of shared secrets and their hosts, because the prompt never shortens it.
const maxShared = approval.MaxSubject / 2

// A Pass lets one server run any ordinary command in one project, with the secrets that its prompt named.
type Pass struct {
	// ProjectID is empty for a project that has no secrets of its own.
	ProjectID, ProjectName string
	// Root is the checkout that commands may write to.
	Root string
	Env  string
	Use  keeper.Use
	Life time.Duration
}

// Label names the project and the environment.
func (p *Pass) Label() string { return strings.TrimSuffix(p.ProjectName+", "+p.Env, ", ") }

// A Policy is what the configs say of passes, for one command.
type Policy interface {
	// PassLife returns the maximum age of a pass, or 0 if passes are forbidden.
	PassLife() time.Duration
	// LetsPassCover returns false for a secret that needs an approval every time.
	LetsPassCover(secrets.Entry) bool
}

// A Command is an agent's command, with everything that the rules need.
type Command struct {
	Plan   *plan.Plan
	Policy Policy
	// Report returns the findings about the command. It is slow, so it is called after the other checks.
	Report func() findings.Report
}

// checkEligible returns an error if no pass may cover the command, whatever its text.
func (c *Command) checkEligible() error {
	switch p := c.Plan; {
	case p.Confinement != plan.WherePossible:
		return errors.New("it runs unconfined")
	case p.WantsRaw():
		return errors.New("it wants a raw value")
	case p.IsForProduction():
		return errors.New("it is for production")
	case c.Policy.PassLife() == 0:
		return errors.New("the policy forbids passes")
	}
	return nil
}

// Offer returns the pass to offer in a command's prompt, or an error that says why there is none.
func Offer(c *Command) (*Pass, error) {
	if err := c.checkEligible(); err != nil {
		return nil, err
	}
	p := c.Plan
	project, stored := p.Place.Project, p.Catalog.Projects()[p.Place.Project.ID]
	switch {
	case !confine.AllowsPass(project.Root):
		return nil, fmt.Errorf("%s is not a project's directory", project.Root)
	case p.Place.IsCopy():
		return nil, errors.New("this directory is only a copy of the project")
	case c.Report().Destructive:
		return nil, errDestructive
	}
	env := p.Place.Env
	for _, e := range p.Entries {
		env = cmp.Or(env, e.Env())
	}
	entries, err := c.secretsFor(env)
	if err != nil {
		return nil, err
	}
	return &Pass{
		ProjectID: project.ID, ProjectName: cmp.Or(stored.Name, filepath.Base(project.Root)), Root: project.Root,
		Env: env, Life: c.Policy.PassLife(),
		Use: p.Use(entries),
	}, nil
}

// secretsFor returns the command's own secrets, and the project's other secrets that a pass for env may include.
func (c *Command) secretsFor(env string) ([]secrets.Entry, error) {
	shared := 0
	for _, e := range c.Plan.Entries {
		if err := c.checkSecret(e, env); err != nil {
			return nil, fmt.Errorf("%s %w", e.Name, err)
		}
		if e.Owner.Project == "" {
			shared += len(e.Name) + len(strings.Join(e.Hosts, " and "))
		}
	}
	if shared > maxShared {
		return nil, errors.New("it has too many shared secrets to list")
	}
	return slices.DeleteFunc(c.Plan.Catalog.Entries(), func(e secrets.Entry) bool {
		if has(c.Plan.Entries, e) {
			return false
		}
		// Never add a shared secret, which is not limited to this project, or fetch more from a password manager than was asked for.
		if e.Owner.Project == "" || e.From != "" {
			return true
		}
		return c.checkSecret(e, env) != nil
	}), nil
}

// checkSecret returns an error if a pass for env may not include the secret. Its text follows the secret's name.
func (c *Command) checkSecret(e secrets.Entry, env string) error {
	switch {
	case !c.Plan.Place.Owns(e):
		return errors.New("belongs to another project")
	case e.Owner.Project == "" && e.Hosts == nil:
		return errors.New("is shared by all projects, and is not bound to hosts")
	case e.Env() != "" && e.Env() != env && !isTestInDevelopment(e.Env(), env):
		return errors.New("is for another environment")
	case e.IsProduction():
		return errors.New("is for production")
	case !c.Policy.LetsPassCover(e):
		return errors.New("needs an approval every time")
	}
	return nil
}

// isTestInDevelopment reports whether a test secret is used under a development pass, whose commands may run tests.
func isTestInDevelopment(own, env string) bool {
	return layers.IsTest(own) && layers.IsDevelopment(env)
}

// A NeedsReviewError means that a pass covers a command's directory and secrets, but a person must still read the command.
// A new pass would not cover it either.
type NeedsReviewError string

func (e NeedsReviewError) Error() string { return string(e) }

const errDestructive = NeedsReviewError("it looks destructive")

// ErrElsewhere means that a pass is for another checkout.
var ErrElsewhere = errors.New("it runs outside the pass's directory")

// Check returns nil if the pass, at the given age, lets the command run without a prompt. wasDenied is set if the person
// recently denied the command.
func (p *Pass) Check(c *Command, age time.Duration, wasDenied bool) error {
	if err := c.checkEligible(); err != nil {
		return err
	}
	switch {
	case age >= c.Policy.PassLife():
		return errors.New("the pass is older than the policy allows")
	case !p.contains(c.Plan):
		return ErrElsewhere
	// Another environment's plain settings could send the same secrets to that environment's servers. Development and test are
	// exempt, because they stay on the person's machine.
	case slices.ContainsFunc(append([]string{c.Plan.Place.Env}, c.Plan.Environment.Names...), p.isOther):
		return errors.New("it is for another environment")
	}
	for _, e := range c.Plan.Entries {
		if !has(p.Use.Entries, e) {
			return fmt.Errorf("%s is not in the pass", e.Name)
		}
	}
	switch report := c.Report(); {
	case report.Destructive:
		return errDestructive
	case report.HasWarning():
		return NeedsReviewError("it has a warning")
	case report.NewHost:
		return NeedsReviewError("it names a new host")
	case wasDenied:
		return NeedsReviewError("you denied it in the last hour")
	}
	return nil
}

// CanAdd reports whether a secret that the command creates may be added to the pass. It may if a new pass would include it.
func (p *Pass) CanAdd(c *Command, made secrets.Entry) bool {
	if c.checkEligible() != nil || !p.contains(c.Plan) {
		return false
	}
	return !made.IsShared() && c.checkSecret(made, p.Env) == nil
}

func (p *Pass) isOther(env string) bool { return env != p.Env && layers.IsDeployed(env) }

// contains reports whether a command runs in the pass's checkout, and not in another one inside it.
func (p *Pass) contains(command *plan.Plan) bool {
	project := command.Place.Project
	if project.IsMarked() && project.Root != p.Root {
		return false
	}
	rel, err := filepath.Rel(p.Root, command.Dir)
	if err != nil {
		return false
	}
	return filepath.IsLocal(rel) && project.ID == p.ProjectID
}

// has reports whether entries contains exactly this version of a secret.
func has(entries []secrets.Entry, wanted secrets.Entry) bool {
	return slices.ContainsFunc(entries, func(e secrets.Entry) bool { return e.Version() == wanted.Version() && e.ID() == wanted.ID() })
}
