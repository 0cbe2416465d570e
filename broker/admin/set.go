package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"keygrant/broker/internal/plan"
	"keygrant/internal/approval"
	"keygrant/internal/deliver/httpproxy"
	"keygrant/internal/deliver/postgres"
	"keygrant/internal/deliver/usual"
	"keygrant/internal/project"
	"keygrant/internal/redact/keyshape"
	"keygrant/secrets"
	"keygrant/secrets/external"
	"keygrant/secrets/varname"
)

// A Secret is a secret to store. As a Change, it may replace a stored one.
type Secret struct {
	Name string
	// Project and EnvFile say where it belongs. EnvFile is relative to the project's root. The secret is shared if
	// Project is nil. Storing it gives the project an ID, if it has none.
	Project *project.Project
	EnvFile string
	// Unlisted is set if no line of EnvFile will refer to it. It is used only for a new secret.
	Unlisted bool
	// Description, File and Production are left as they are if nil. A new value may get the production mark even if
	// Production is false.
	Description      *string
	File, Production *bool
	HostBinding

	Value []byte
	// From is a reference to a password manager or to a command, in place of Value.
	From string
	// Keep leaves the value as it is, and changes only the rest.
	Keep bool
	// Previous brings back an earlier value, with the description and restrictions that it had.
	Previous bool
	// Server is the name of an MCP server, for its token in a Batch. Such a token never replaces a secret: if Name is
	// taken, it gets Server as a prefix.
	Server string

	// unchanged is set if a batch does not write it. isOutdated is set if that is because the stored value is newer.
	unchanged, isOutdated bool
	// origin says in the audit log where a new value came from.
	origin string
	// restored has the description, time and restrictions of a secret that is restored or renamed.
	restored *secrets.Entry
	// restoredProject is its project's record from a backup of the whole home.
	restoredProject *secrets.ProjectRecord
	valueGroup      string
	// renames is the ID of the secret that is renamed to this one.
	renames string

	// Admin.scanFiles sets these. overrides are the IDs of the secrets that lines of env files would stop giving.
	// needsMark is set if its file is for production.
	isScanned, needsMark bool
	overrides            []string
	// users scans its project for the programs that would use it, which decide the default binding. locate sets it.
	users func() usual.Project
	// sharedWith is a production environment that also gets the stored value.
	sharedWith string
	// inherits is the secret that its environment has used until now. A new secret starts with the same binding and
	// limits.
	inherits secrets.Entry
	// writeReference, if set, runs once it is stored.
	writeReference func() error
}

// owner returns the secret's owner. A project with no ID yet has no secrets, and gets an ID that matches none.
func (s Secret) owner() varname.Owner {
	if s.Project == nil {
		return varname.Owner{}
	}
	return varname.Owner{Project: cmp.Or(s.Project.ID, "unclaimed"), File: s.EnvFile}
}

// id returns the secret's ID in the store. It is final only once its project has an ID.
func (s Secret) id() string { return s.owner().ID(s.Name) }

// description returns the one that was given, if any.
func (s Secret) description() string { return *cmp.Or(s.Description, new("")) }

// root returns the directory of its project, or "" if it has none or that is not known.
func (s Secret) root(c *secrets.Catalog) string {
	if s.Project == nil {
		return ""
	}
	return cmp.Or(s.Project.Root, c.Projects()[s.Project.ID].Root)
}

// entry returns the entry that s would have in c. It checks everything except the value.
func (s Secret) entry(c *secrets.Catalog) (entry secrets.Entry, err error) {
	if err := varname.Check(s.Name); err != nil {
		return entry, err
	}
	entry, stored := c.Entry(s.id())
	wasMarked := entry.IsProduction()
	if !stored && s.Project != nil {
		entry.Owner, entry.Unlisted, entry.ProjectName = s.owner(), s.Unlisted, c.NameFor(s.Project.Main)
		if known, ok := c.Projects()[s.Project.ID]; ok {
			entry.ProjectName = known.Name
		} else if s.restoredProject != nil {
			entry.ProjectName = c.NameFor(s.restoredProject.Root)
		}
	}
	if !stored && s.From == "" && !postgres.IsURL(string(s.Value)) { // a database's URL names a host of its own
		entry.Restrictions = s.inherits.Restrictions
		entry.Production = false
	}
	if s.Previous {
		kept := c.Kept(s.id())
		if len(kept) == 0 {
			entry.Name = s.Name
			return entry, fmt.Errorf("no earlier value of %s is kept: each is erased after %d days", entry.Label(), secrets.KeptDays)
		}
		s.restored = new(*kept[0].Entry)
		s.restored.Updated = currentSecond()
		if !stored {
			entry.Unlisted = s.restored.Unlisted
		}
	}
	if s.Keep && !stored {
		return entry, plan.Place{Catalog: c}.Missing(s.Name)
	} else if !s.Keep {
		entry.Name, entry.From, entry.ValueGroup, entry.Updated = s.Name, s.From, s.valueGroup, currentSecond()
	}
	if s.restored != nil {
		entry.Description, entry.Updated, entry.Restrictions = s.restored.Description, s.restored.Updated, s.restored.Restrictions
	}
	entry.RenamedFrom = cmp.Or(s.renames, entry.RenamedFrom)
	if s.Description != nil {
		entry.Description = strings.ToValidUTF8(*s.Description, "\uFFFD")
	}
	if utf8.RuneCountInString(entry.Description) > maxDescription {
		return entry, fmt.Errorf("the description is over the limit of %d characters", maxDescription)
	}
	// Names and descriptions are stored in plain text, and shown to agents.
	isNameAKey := !stored && keyshape.Find(s.Name) != nil
	if isNameAKey || keyshape.Find(s.description()) != nil {
		return entry, errors.New("the name or the description holds a key: give the value only at the prompt, or pipe it in")
	}
	if s.From != "" {
		if _, err := external.Parse(s.From); err != nil {
			return entry, err
		}
	}
	setIfGiven(&entry.File, s.File)
	if entry.Restrictions, err = s.apply(entry.Restrictions); err != nil {
		return entry, err
	}
	if err := s.checkProtocol(entry); err != nil {
		return entry, err
	}
	if !stored {
		entry.Restrictions = s.withUsualBinding(entry.Restrictions)
	}
	return s.withMark(entry, wasMarked), nil
}

// withMark sets the production mark from this secret alone. Draft.Mark compares it with other values later. Only
// --no-production removes a mark.
func (s Secret) withMark(entry secrets.Entry, wasMarked bool) secrets.Entry {
	isMarked := wasMarked || entry.Production
	setIfGiven(&isMarked, s.Production)
	if !s.Keep {
		isMarked = isMarked || s.needsMark || entry.SuggestsProduction(s.Value)
	}
	return entry.WithMark(isMarked, wasMarked)
}

// Preview returns how s would be listed, or why it cannot be stored. Call it before the person types the value.
func (a *Admin) Preview(s Secret) (Listing, error) {
	c, err := a.store.Catalog()
	if err != nil {
		return Listing{}, err
	}
	entry, err := s.entry(c)
	listed := listingOf(s.place(c), entry)
	listed.IsNew, listed.loosens = entry.Version() == "", s.loosenings(c, entry)
	return listed, err
}

func checkValue(r secrets.Restrictions, value []byte) error {
	switch {
	case len(value) == 0:
		return errors.New("the value is empty, so nothing was stored")
	case len(value) > secrets.MaxValue:
		return fmt.Errorf("the value is over the limit of %d KiB", secrets.MaxValue>>10)
	case !r.File && slices.Contains(value, 0):
		return errors.New("the value holds a NUL byte, which no environment variable can: store it with --file")
	case r.Hosts != nil && postgres.IsURL(string(value)):
		if r.Query || hasRequestRules(r) {
			return postgres.ErrHTTPOnly
		}
		return postgres.Check(string(value), r.Hosts)
	case r.Hosts != nil:
		return httpproxy.CheckValue(string(value))
	}
	return nil
}

func (s Secret) put(d *secrets.Draft) error {
	if err := s.claim(d); err != nil {
		return err
	}
	entry, err := s.entry(d.Before())
	if err == nil {
		err = checkValue(entry.Restrictions, s.Value)
	}
	if err != nil {
		return err
	}
	if s.From == "" && len(s.Value) >= 8 && strings.Contains(s.description(), string(s.Value)) {
		return errors.New("the description holds the value, and agents can read descriptions: leave it out")
	}
	switch {
	case s.Keep:
		return d.Keep(entry, s.Value)
	case s.Previous:
		return d.PutBack(entry, s.Value)
	case s.renames != "":
		d.Rename(s.renames, entry.ID())
	}
	return d.Put(entry, s.Value)
}

// claim gives the project an ID, and records where it is. It refuses a copy of a project that has not been made
// separate.
func (s Secret) claim(d *secrets.Draft) error {
	if s.Project == nil {
		return nil
	}
	known, isKnown := d.Before().Projects()[s.Project.ID]
	if s.restoredProject != nil && !isKnown {
		d.PutProject(s.Project.ID, *s.restoredProject)
	}
	if s.Project.Main == "" { // it was named from elsewhere
		return nil
	}
	if isKnown && s.place(d.Before()).RelatedProject() != nil {
		return fmt.Errorf("%s is only a copy of the project %s, so nothing was stored", s.Project.Main, known.Name)
	}
	if err := s.Project.EnsureID(); err != nil {
		return err
	}
	d.PutProject(s.Project.ID, recordOf(*s.Project))
	return nil
}

// valueFrom returns the stored entry that s takes its value from, for Keep, Previous or a rename.
func (s Secret) valueFrom(c *secrets.Catalog) (secrets.Entry, bool) {
	if s.Keep {
		return c.Entry(s.id())
	}
	if kept := c.Kept(s.id()); s.Previous && len(kept) > 0 {
		return kept[0].Sealed(), true
	}
	return c.Entry(s.renames)
}

func (s Secret) prepare(context.Context, *Admin, *Result) (change, error) {
	if s.From != "" {
		s.Value = []byte(s.From)
	}
	if s.Previous {
		s.origin = "brought back"
	}
	return change{title: "keygrant set " + s.Name, plan: s.plan, afterCommit: s.writeReference}, nil
}

func (s Secret) plan(c *secrets.Catalog) (e edit, err error) {
	entry, err := s.entry(c)
	if _, opens := s.valueFrom(c); err == nil && !opens {
		err = checkValue(entry.Restrictions, s.Value)
	}
	switch old, isStored := c.Entry(s.id()); {
	case err != nil:
	case s.Previous:
		kept := c.Kept(s.id())
		e.Question = "Bring back the earlier value of " + labelOf(entry) + "?"
		e.AddFact("Earlier value", "stored "+formatTime(kept[0].Entry.Updated)+", in use until "+formatTime(kept[0].Replaced))
		if len(kept) > 1 {
			e.AddFact("Also kept", approval.Count(len(kept)-1, "other value")+"; run this again for the next")
		}
	case !isStored:
		e.Question = "Store the new secret " + labelOf(entry) + "?"
	case s.Keep:
		e.Question = "Change how " + labelOf(old) + " may be used?"
	default:
		e.Question = "Replace the secret " + labelOf(old) + "?"
		if s.sharedWith != "" {
			e.Warnings = append(e.Warnings, "This also changes the value for "+s.sharedWith+", which has none of its own.")
		}
		if !old.IsProduction() && entry.SuggestsProduction(s.Value) {
			e.Warnings = append(e.Warnings, "The new value looks like a live key, but this secret is not for production.")
		}
	}
	e.puts = []Secret{s}
	if external.IsCommand(entry.From) {
		entry.From = "" // effectOf shows it
	}
	e.AddFact("It will be", describe(entry.Restrictions))
	return e, err
}
