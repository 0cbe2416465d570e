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

// A Listing is all that anybody may know of a secret.
type Listing struct {
	Name string `json:"name"`
	// Project and Env are empty for a secret that serves all. Address names it from where it was listed.
	Project     string    `json:"project,omitempty"`
	Env         string    `json:"env,omitempty"`
	Address     string    `json:"address"`
	Description string    `json:"description"`
	Updated     time.Time `json:"updated"`
	LastUsed    time.Time `json:"lastUsed,omitzero"`
	secrets.Restrictions

	entry secrets.Entry
	// IsNew is set by Preview and Apply if no such secret was stored, and IsNewer if Apply left it in place of an older value.
	IsNew   bool `json:"-"`
	IsNewer bool `json:"-"`
	// Usual is set by Apply, for a value that it left unbound with no word from the person.
	Usual usual.Binding `json:"-"`
	// loosens is set by Preview to the warnings that storing it would raise.
	loosens []string
}

// Whose says which project, package and environment it belongs to, or returns "".
func (l Listing) OwnerLabel() string { return l.entry.OwnerLabel() }

// Label is its name, and whose it is.
func (l Listing) Label() string { return l.entry.Label() }

func listingOf(place plan.Place, entry secrets.Entry) Listing {
	l := Listing{
		Name: entry.Name, Project: entry.ProjectName, Env: entry.Env(), Address: place.Address(entry),
		Description: entry.Description, Updated: entry.Updated, Restrictions: entry.Restrictions, entry: entry,
	}
	l.Production = entry.IsProduction()
	return l
}

// Limits says in a few words how the secret is restricted, or returns "".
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

// Summary is its label, and how it is restricted.
func (l Listing) Summary() string {
	text := strings.TrimSuffix(l.Label()+": "+l.Limits(), ": ")
	if l.IsNew && l.Usual.WhyNot != "" {
		text += "; not bound, as " + approval.Line(l.Usual.WhyNot)
	}
	return text
}

// List returns the shared secrets and those of dir's project, or all, and how many it left out. It does not touch the keychain.
func (a *Admin) List(dir string, all bool) (list []Listing, others int, err error) {
	place, err := a.at(dir)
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
