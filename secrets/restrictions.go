package secrets

import (
	"bytes"
	"encoding/json"
)

// Restrictions say how a value may be used. They are in store.json for the prompt to show, and are also encrypted with
// the value. The value opens only if both copies agree.
type Restrictions struct {
	// File gives a command the path of a file that holds the value.
	File bool `json:"file,omitempty"`
	// From is a reference to a password manager or to a command. The stored value is then the reference too.
	From string `json:"from,omitempty"`

	// Production is the mark that makes every prompt say so, and keeps the secret out of every pass.
	Production bool `json:"production,omitempty"`

	// Hosts, if set, are the only ones that the value is sent to. A command gets a placeholder.
	Hosts []string `json:"hosts,omitempty"`
	// CA holds PEM certificates that are trusted for those hosts, besides the system's.
	CA string `json:"ca,omitempty"`
	// Query lets the value into a query string, and AllowRaw lets a command ask for the value itself.
	Query    bool `json:"query,omitempty"`
	AllowRaw bool `json:"allowRaw,omitempty"`
	// Body lets the value into a form or JSON body.
	Body bool `json:"body,omitempty"`
	// Allow, if set, has the only requests that the value is used for, as "GET /v1/*". ReadOnly leaves only reads.
	Allow    []string `json:"allow,omitempty"`
	ReadOnly bool     `json:"readOnly,omitempty"`
}

// Equal reports whether r and other are the same restrictions.
func (r Restrictions) Equal(other Restrictions) bool {
	ours, _ := json.Marshal(r) // it is plain data
	theirs, _ := json.Marshal(other)
	return bytes.Equal(ours, theirs)
}

// ParseRestrictions reads Restrictions from JSON, which may be empty. It refuses any that it does not know.
func ParseRestrictions(data []byte) (r Restrictions, err error) {
	if len(data) > 0 {
		err = decodeStrict(data, &r)
	}
	return r, err
}
