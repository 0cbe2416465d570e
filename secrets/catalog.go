package secrets

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"keygrant/secrets/varname"
)

const (
	// Version 2 added projects. A version 1 store has only shared secrets, and needs no conversion.
	// Version 3 added the production mark. Draft.Mark adds it to the secrets of an older store.
	formatVersion = 3
	maxStoreFile  = 256 << 20
)

// A document is the content of store.json.
type document struct {
	Version int `json:"version"`
	// Revision is random, so that no two writes of the file are alike.
	Revision string `json:"revision"`
	contents
	// Signature is the item that holds the signature of the contents.
	Signature item `json:"seal"`
	// Garbage lists items that may exist but are not in use, so that they can be removed later. A keychain cannot be
	// listed, so each item is added here before it is written.
	Garbage []item `json:"garbage,omitempty"`
	// Fallbacks holds an encrypted copy of each item in use, by its ID. Only a copied home reads them: see copies.go.
	Fallbacks map[string][]byte `json:"spares,omitempty"`
	// Recovery holds the copies that the recovery key opens: see recovery.go.
	Recovery map[string][]byte `json:"recovery,omitempty"`
}

type contents struct {
	ID      string  `json:"id"`
	Storage Storage `json:"place"`
	// Directory and Path say where the home was last written, so that a copy can be detected. They are empty if values
	// are in files, and in an older store.
	Directory string `json:"directory,omitempty"`
	Path      string `json:"path,omitempty"`
	// Key is the age identity. With a passphrase it is empty, and LockedKey is
	// the identity encrypted with it.
	Key       string                   `json:"key,omitempty"`
	LockedKey []byte                   `json:"lockedKey,omitempty"`
	PublicKey ed25519.PublicKey        `json:"publicKey"`
	Secrets   map[string]Entry         `json:"secrets"`
	Projects  map[string]ProjectRecord `json:"projects,omitempty"`
	Records   map[string]Record        `json:"records,omitempty"`
	// History has each secret's earlier values, by its ID. DigestKey holds the HMAC key for their digests.
	History   map[string][]EarlierValue `json:"history,omitempty"`
	DigestKey item                      `json:"digestKey,omitzero"`
	// Marked is set once Draft.Mark has checked every secret. Version cannot be used for this, because it is not
	// signed.
	Marked bool `json:"marked,omitempty"`
}

// An Entry is a secret's metadata, which can be read without the key.
type Entry struct {
	// Name is the variable's name. Name and Owner together make the entry's ID.
	Name         string        `json:"-"`
	Owner        varname.Owner `json:"-"`
	ProjectName  string        `json:"-"`
	Description  string        `json:"description,omitempty"`
	Updated      time.Time     `json:"updated"`
	Restrictions `json:"restrictions,omitzero"`
	Item         item `json:"item"`
	// Unlisted is set if no line of its env file refers to it. Commands that read that file still get it.
	Unlisted bool `json:"unlisted,omitempty"`
	// RenamedFrom is its previous ID. An interrupted rename uses it to find the references that are left.
	RenamedFrom string `json:"renamedFrom,omitempty"`
	// ValueGroup is the same for a project's secrets that were stored together with the same name and value.
	ValueGroup string `json:"twins,omitempty"`
	// Cleared is set if a person has removed the production mark from this value.
	Cleared bool `json:"cleared,omitempty"`
	// Live is how version 2 recorded that a value looks like a live key. It is read, but never set.
	Live bool `json:"live,omitempty"`
	// presumed is used in place of the production mark until an older store is upgraded.
	presumed bool
}

// Version changes whenever the secret is stored again. It is empty for the zero Entry.
func (e Entry) Version() string { return e.Item.ID }

func newID() string {
	var id [12]byte
	_, _ = rand.Read(id[:]) // it never fails
	return hex.EncodeToString(id[:])
}

func isID(s string) bool { return len(s) == 24 && strings.Trim(s, "0123456789abcdef") == "" }

var errNewer = errors.New("it is from a newer keygrant: upgrade to read it")

// decodeStrict decodes JSON, and refuses unknown fields: one could be a restriction from a newer keygrant.
func decodeStrict(data []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if err != nil && strings.HasPrefix(err.Error(), "json: unknown field") {
		return errNewer
	}
	return err
}

func parseDocument(data []byte) (document, error) {
	var doc document
	err := decodeStrict(data, &doc)
	if doc.Version > formatVersion || errors.Is(err, errNewer) {
		return doc, errNewer
	}
	// The parser's message is left out, because it can quote the key.
	if err != nil || !doc.wellFormed() {
		return doc, errors.New("it is damaged: put back a good copy; nothing has been changed")
	}
	for id, entry := range doc.Secrets {
		doc.Secrets[id] = doc.named(id, entry)
	}
	for id, history := range doc.History {
		for _, earlier := range history {
			if earlier.Entry != nil {
				*earlier.Entry = doc.named(id, *earlier.Entry)
			}
		}
	}
	if !doc.Marked {
		doc.presumeMarks()
	}
	return doc, nil
}

// named returns entry with Owner, Name and ProjectName filled in from id.
func (d *document) named(id string, entry Entry) Entry {
	entry.Owner, entry.Name = varname.ParseID(id)
	entry.ProjectName = d.Projects[entry.Owner.Project].Name
	return entry
}

func (d *document) wellFormed() bool {
	switch {
	case d.Version < 1, !isID(d.Revision), !isID(d.ID), d.Secrets == nil:
		return false
	case d.Storage != InKeychain && d.Storage != InFiles:
		return false
	case (d.Key == "") == (len(d.LockedKey) == 0), len(d.PublicKey) != ed25519.PublicKeySize:
		return false
	}
	return !slices.ContainsFunc(append(d.live(), d.Garbage...), func(it item) bool { return !it.wellFormed() })
}

// emptied returns contents with the same key and storage, and no secrets or records.
func (c *contents) emptied(id string) contents {
	return contents{
		ID: id, Storage: c.Storage, Key: c.Key, LockedKey: c.LockedKey, PublicKey: c.PublicKey,
		Secrets: map[string]Entry{}, Marked: true,
	}
}

// live returns the items in use. The signature comes first.
func (d *document) live() []item {
	items := append([]item{d.Signature}, d.valueItems()...)
	for _, record := range d.Records {
		if record.Private != (item{}) {
			items = append(items, record.Private)
		}
	}
	return items
}

// valueItems returns the items that hold current values, earlier values and the digest key.
func (d *document) valueItems() (items []item) {
	for _, entry := range d.Secrets {
		items = append(items, entry.Item)
	}
	for _, history := range d.History {
		for _, earlier := range history {
			if earlier.Entry != nil {
				items = append(items, earlier.Entry.Item)
			}
		}
	}
	if d.DigestKey != (item{}) {
		items = append(items, d.DigestKey)
	}
	return items
}

// A Catalog is a snapshot of the store's metadata. It never changes.
type Catalog struct {
	doc      document
	verified atomic.Bool
	// isRecovered is set if its items are read from its recovery copies.
	isRecovered bool
	// byName is built on first use.
	byName  map[string][]Entry
	indexed sync.Once
}

// Exists reports whether the store has been created.
func (c *Catalog) Exists() bool { return c.doc.ID != "" }

// IsSame reports whether c and other are the same version of the store.
func (c *Catalog) IsSame(other *Catalog) bool { return c.doc.Signature == other.doc.Signature }

// IsEmpty reports whether the store has no secrets, records or earlier values.
func (c *Catalog) IsEmpty() bool {
	return len(c.doc.Secrets)+len(c.doc.Records)+len(c.doc.History) == 0
}

// Storage returns where the values are kept.
func (c *Catalog) Storage() Storage { return c.doc.Storage }

// HasPassphrase reports whether the key is kept under a passphrase.
func (c *Catalog) HasPassphrase() bool { return len(c.doc.LockedKey) > 0 }

// Named returns all secrets with that name, shared or in any project, sorted by ID. The caller must not change them.
func (c *Catalog) Named(name string) []Entry {
	c.indexed.Do(func() {
		c.byName = map[string][]Entry{}
		for _, id := range slices.Sorted(maps.Keys(c.doc.Secrets)) {
			entry := c.doc.Secrets[id]
			c.byName[entry.Name] = append(c.byName[entry.Name], entry)
		}
	})
	return c.byName[name]
}

// Entry returns the secret with that ID.
func (c *Catalog) Entry(id string) (Entry, bool) {
	entry, ok := c.doc.Secrets[id]
	return entry, ok
}

// clone returns a catalog whose secrets may be edited. It is never verified.
func (c *Catalog) clone() *Catalog {
	other := &Catalog{doc: c.doc}
	other.doc.Secrets = maps.Clone(c.doc.Secrets)
	return other
}

// BeforeRename returns a copy of c in which e has its previous name. Use it only to look names up. It returns nil if e
// was never renamed, or if its previous name is in use again.
func (c *Catalog) BeforeRename(e Entry) *Catalog {
	if _, taken := c.Entry(e.RenamedFrom); taken || e.RenamedFrom == "" {
		return nil
	}
	before := c.clone()
	delete(before.doc.Secrets, e.ID())
	before.doc.Secrets[e.RenamedFrom] = c.doc.named(e.RenamedFrom, e)
	return before
}

// Names returns the names of the shared secrets, sorted.
func (c *Catalog) Names() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.doc.Secrets)), func(id string) bool { return !c.doc.Secrets[id].IsShared() })
}

// All yields the secrets in no order.
func (c *Catalog) All() iter.Seq[Entry] { return maps.Values(c.doc.Secrets) }

// Entries returns all secrets, the shared ones first and then by project.
func (c *Catalog) Entries() []Entry {
	return slices.SortedFunc(maps.Values(c.doc.Secrets), func(a, b Entry) int {
		return cmp.Or(cmp.Compare(a.OwnerLabel(), b.OwnerLabel()), cmp.Compare(a.ID(), b.ID()))
	})
}
