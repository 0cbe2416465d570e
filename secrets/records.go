package secrets

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// A Record is something that a person has chosen to trust, such as a paired phone. The store's signature covers it. Do
// not rely on it until Verify has passed.
type Record struct {
	Data json.RawMessage `json:"data"`
	// Private is an optional part that is encrypted and stored like a value.
	Private item `json:"private,omitzero"`
	// Copied is set if this home is a copy, and the record came from the original.
	Copied bool `json:"copied,omitempty"`
}

// entry returns the entry that opens the private part. Its name is not valid for a secret.
func (r Record) entry(name string) Entry { return Entry{Name: "the record " + name, Item: r.Private} }

// Record decodes a record into data, and reports whether it exists.
func (c *Catalog) Record(name string, data any) bool {
	record, ok := c.doc.Records[name]
	return ok && json.Unmarshal(record.Data, data) == nil
}

// RecordNames returns the names of the records that begin with prefix, sorted.
func (c *Catalog) RecordNames(prefix string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.doc.Records)), func(name string) bool { return !strings.HasPrefix(name, prefix) })
}

// Private returns the private part of a record.
func (s *Store) Private(ctx context.Context, c *Catalog, key *Key, name string) ([]byte, error) {
	sealed, err := s.Fetch(ctx, c, []Entry{c.doc.Records[name].entry(name)})
	if err != nil {
		return nil, err
	}
	return key.Open(sealed[0])
}

// PutRecord stores a record. Its private part may be nil.
func (d *Draft) PutRecord(name string, data any, private []byte) (err error) {
	var record Record
	if record.Data, err = json.Marshal(data); err != nil {
		return err
	}
	if private != nil {
		record.Private, err = d.stageValue(record.entry(name), private)
	}
	d.doc.Records[name] = record
	return err
}

// RemoveRecord removes a record.
func (d *Draft) RemoveRecord(name string) { delete(d.doc.Records, name) }

func (d *Draft) rekeyRecords(ctx context.Context, old *Key) error {
	for name, record := range maps.Clone(d.doc.Records) {
		if record.Private == (item{}) {
			continue
		}
		private, err := d.store.Private(ctx, d.before, old, name)
		if err == nil {
			err = d.PutRecord(name, record.Data, private)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// VoidRecord deletes a record's private part. It does not need the key.
func (s *Store) VoidRecord(ctx context.Context, c *Catalog, name string) error {
	void := func(c *Catalog) error {
		items := s.itemsOf(&c.doc)
		if err := items.backend.ready(ctx); err != nil {
			return err
		}
		if isCopy, err := s.usesOriginalItems(ctx, c); isCopy || err != nil {
			return err
		}
		return items.remove(ctx, []item{c.doc.Records[name].Private})
	}
	if c.doc.Storage == InKeychain && c.doc.Directory == "" {
		return s.locked(ctx, void) // an older store's first change may be copying the part just now
	}
	return void(c)
}

// IsRecordValid reports whether a record's private part still exists. It returns false in a copy of the home that made
// the record, because VoidRecord in the original cannot reach the copy.
func (s *Store) IsRecordValid(ctx context.Context, c *Catalog, name string) bool {
	record := c.doc.Records[name]
	if isCopy, err := s.usesOriginalItems(ctx, c); isCopy || err != nil || record.Copied {
		return false
	}
	data, err := s.itemsOf(&c.doc).read(ctx, []item{record.Private})
	return err == nil && len(data[0]) > 0
}
