package admin

import (
	"strings"
	"time"

	"keygrant/broker/internal/plan"
	"keygrant/internal/approval"
	"keygrant/internal/deliver/httpproxy/limits"
	"keygrant/internal/deliver/usual"
	"keygrant/secrets"
)

const maxDescription = 500

// A Listing is a secret's metadata, which anybody may see.
type Listing struct {
	Name string `json:"name"`
	// Project and Env are empty for a secret that is for all of them. Address is relative to the listed directory.
	Project     string    `json:"project,omitempty"`
	Env         string    `json:"env,omitempty"`
	Address     string    `json:"address"`
	Description string    `json:"description"`
	Updated     time.Time `json:"updated"`
	LastUsed    time.Time `json:"lastUsed,omitzero"`
	secrets.Restrictions

	entry secrets.Entry
	// Preview and Apply set IsNew if the secret was not stored before. Apply sets IsNewer if it kept the stored value
	// because the given one was older.
	IsNew   bool `json:"-"`
	IsNewer bool `json:"-"`
	// Usual is the default binding. Apply sets it for an unbound secret, unless the person asked for no binding.
	Usual usual.Binding `json:"-"`
	// loosens is set by Preview to the warnings that storing it would raise.
	loosens []string
}

// OwnerLabel returns the secret's project, package and environment, or "" if it is shared.
func (l Listing) OwnerLabel() string { return l.entry.OwnerLabel() }

// Label returns the secret's name and owner.
func (l Listing) Label() string { return l.entry.Label() }

func listingOf(place plan.Place, entry secrets.Entry) Listing {
	l := Listing{
		Name: entry.Name, Project: entry.ProjectName, Env: entry.Env(), Address: place.Address(entry),
		Description: entry.Description, Updated: entry.Updated, Restrictions: entry.Restrictions, entry: entry,
	}
	l.Production = entry.IsProduction()
	return l
}

// Limits describes the secret's restrictions in a few words, or returns "".
func (l Listing) Limits() string { return describe(l.Restrictions) }

func describe(r secrets.Restrictions) string {
	var words phrases
	words.add(r.Production, "PRODUCTION")
	words.add(r.File, "as a file")
	words.add(r.From != "", "from "+r.From)
	words.add(r.Hosts != nil, "bound to "+strings.Join(r.Hosts, ", "))
	uses := limits.Describe(r.Allow, r.ReadOnly)
	words.add(uses != "", uses)
	words.add(r.CA != "", "with its own CA")
	words.add(r.Query, "in query strings too")
	words.add(r.Body, "in bodies too")
	words.add(r.AllowRaw, "raw on request")
	return strings.Join(words, "; ")
}

// Summary returns the secret's label and restrictions.
func (l Listing) Summary() string {
	text := strings.TrimSuffix(l.Label()+": "+l.Limits(), ": ")
	if l.IsNew && l.Usual.WhyNot != "" {
		text += "; not bound, as " + approval.Line(l.Usual.WhyNot)
	}
	return text
}

// List returns the shared secrets and those of dir's project, or every secret if all is set. others counts those that
// it left out. It does not touch the keychain.
func (a *Admin) List(dir string, all bool) (list []Listing, others int, err error) {
	place, err := a.placeAt(dir)
	if err != nil {
		return nil, 0, err
	}
	list = []Listing{}
	for _, entry := range place.Catalog.Entries() {
		if !all && !place.Owns(entry) {
			others++
			continue
		}
		l := listingOf(place, entry)
		l.LastUsed = a.store.LastUsed(entry.ID())
		list = append(list, l)
	}
	return list, others, nil
}
