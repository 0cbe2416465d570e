// Package audit keeps the log of what was asked, answered and run.
//
// The log has one JSON record on each line.
// Each record holds the hash of the one before it, and a small head file holds the hash of the last.
// This reveals a changed, removed or reordered record, and a truncated log. Any number of processes may append at once.
package audit

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"keygrant/internal/plainjson"
	"keygrant/internal/redact"
)

const formatVersion = 1

// An Event is what a record is about.
type Event string

// The events.
const (
	Request    Event = "request"    // something was asked for
	Verdict    Event = "verdict"    // a channel, or keygrant itself, answered
	Grant      Event = "grant"      // a grant replaced a prompt
	Pass       Event = "pass"       // a pass was given, or replaced a prompt
	Exit       Event = "exit"       // the command ended
	Revoke     Event = "revoke"     // grants were revoked
	Set        Event = "set"        // a secret was stored or replaced
	Remove     Event = "remove"     // a secret was removed
	Passphrase Event = "passphrase" // the passphrase was set or removed
	Recovery   Event = "recovery"   // a recovery key was made or used, or a lost store was started again
	Trust      Event = "trust"      // a trust record was made or removed
	Call       Event = "call"       // a wrapped tool was called without a prompt
	Inventory  Event = "inventory"  // a wrapped server's tools changed
	Export     Event = "export"     // values went into a backup, back into a file, or onto the screen
	Egress     Event = "egress"     // the proxy for host-bound secrets stopped a request
	Sent       Event = "sent"       // it passed requests on: Detail has a line for each method, host and path
	Login      Event = "login"      // keygrant logged in to a database for a command
	Unlock     Event = "unlock"     // a server was given the key
	Fix        Event = "fix"        // copies of stored values were to be removed from files
)

// The verdicts.
const (
	Allowed     = "allowed"
	Denied      = "denied"
	Unanswered  = "unanswered"  // the channel's time ran out
	Unavailable = "unavailable" // the channel could not show the request
	Cancelled   = "cancelled"   // the caller gave up
	Failed      = "failed"      // the channel, or the write, broke
	Refused     = "refused"     // by keygrant itself
	Ignored     = "ignored"     // an answer arrived that does not count
)

// A Record is one line of the log. It never holds a value or a command's output.
type Record struct {
	Version int       `json:"v"`
	Seq     int64     `json:"seq"`
	Time    time.Time `json:"time"`
	Event   Event     `json:"event"`
	// Request is the ID that the records of one request share.
	Request string   `json:"request,omitempty"`
	Secrets []string `json:"secrets,omitempty"`
	Tool    string   `json:"tool,omitempty"`
	Command string   `json:"command,omitempty"`
	Dir     string   `json:"dir,omitempty"`
	Asker   string   `json:"asker,omitempty"`
	Client  string   `json:"client,omitempty"`
	Reason  string   `json:"reason,omitempty"`
	Channel string   `json:"channel,omitempty"`
	Verdict string   `json:"verdict,omitempty"`
	Status  *int     `json:"status,omitempty"`
	Detail  string   `json:"detail,omitempty"`
	Prev    string   `json:"prev"`
	Hash    string   `json:"hash,omitempty"`
}

// scrubbed returns a copy of r in which any values and keys are hidden.
func (r Record) scrubbed(also ...*redact.Fingerprints) Record {
	texts := []*string{&r.Tool, &r.Command, &r.Dir, &r.Asker, &r.Client, &r.Reason, &r.Detail}
	r.Secrets = slices.Clone(r.Secrets)
	for i := range r.Secrets {
		texts = append(texts, &r.Secrets[i])
	}
	for _, text := range texts {
		*text = redact.Scrub(*text, also...)
	}
	return r
}

// The hash covers a line's raw bytes up to hashField, so verifying it does not depend on how JSON is encoded.
const hashField = `,"hash":"`

func digest(body []byte) string {
	sum := sha256.Sum256(body)
	return hex.EncodeToString(sum[:])
}

// encode sets r.Hash and returns r as a line.
func (r *Record) encode() ([]byte, error) {
	r.Hash = ""
	data, err := plainjson.Marshal(r)
	if err != nil {
		return nil, err
	}
	body := bytes.TrimSuffix(data, []byte("}"))
	r.Hash = digest(body)
	return append(body, hashField+r.Hash+"\"}\n"...), nil
}

// parse decodes a line, with or without its line break, and verifies its hash.
// Even with an error, it fills in as much of the record as it can.
func parse(line []byte) (Record, error) {
	var r Record
	if err := json.Unmarshal(line, &r); err != nil {
		return r, errors.New("it is not a record")
	}
	if r.Version > formatVersion {
		return r, fmt.Errorf("it has format %d: upgrade keygrant to read it", r.Version)
	}
	body, ok := bytes.CutSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte(hashField+r.Hash+`"}`))
	if !ok || digest(body) != r.Hash {
		return r, errors.New("its content does not match its hash")
	}
	return r, nil
}
