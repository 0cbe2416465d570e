package control

import (
	"encoding/json"
	"slices"
	"time"

	"keygrant/internal/approval"
)

// A Message asks something of a process. One field is set.
type Message struct {
	Status bool        `json:"status,omitempty"`
	Revoke *Revocation `json:"revoke,omitempty"`
	// Hello comes before any of the fields below.
	Hello *Greeting `json:"greeting,omitempty"`
	// IdentityProof is sent before any value or key. The process keeps it, and protects its memory with proc.Shield.
	IdentityProof []byte `json:"voucher,omitempty"`
	// Describe is the ID of a waiting request.
	Describe string  `json:"describe,omitempty"`
	Answer   *Answer `json:"answer,omitempty"`
	// Key unlocks the process.
	Key string `json:"key,omitempty"`
}

// A Reply answers a Message.
type Reply struct {
	Error   string   `json:"error,omitempty"`
	Process *Process `json:"process,omitempty"`
	Revoked
	Hello *Greeting `json:"greeting,omitempty"`
	Offer *Offer    `json:"offer,omitempty"`
	// Ending is the outcome of the request that an Answer was for.
	Ending approval.Status `json:"ending,omitzero"`
}

// A Greeting is how a process shows that it is keygrant.
type Greeting struct {
	// IdentityProof replaces CheckProgram for a process that has protected its memory.
	IdentityProof []byte `json:"voucher,omitempty"`
	HasKey        bool   `json:"hasKey,omitempty"`
}

// An Offer is a waiting request, for a person to answer in another process.
type Offer struct {
	ID      string           `json:"id"`
	Request approval.Request `json:"request"`
	// Versions names the values that the request is for.
	Versions map[string]string `json:"versions"`
	// PassVersions names those that its pass is for.
	PassVersions map[string]string `json:"passVersions,omitempty"`
}

// Bytes returns the bytes that an Allow signs.
func (o *Offer) Bytes() []byte {
	// A round trip through JSON replaces invalid UTF-8, so both processes get the same bytes.
	var sent Offer
	data, _ := json.Marshal(o)
	_ = json.Unmarshal(data, &sent)
	data, _ = json.Marshal(sent)
	return data
}

// An Answer is a person's verdict on an Offer.
type Answer struct {
	ID string `json:"id"`
	// Allow is the offer, signed with the home's key. Without it the answer is Deny.
	Allow []byte `json:"allow,omitempty"`
	// Note goes with a Deny.
	Note string `json:"note,omitempty"`
	// Values are for a process that has no key to open them with.
	Values map[string][]byte `json:"values,omitempty"`
}

// A Revocation says which grants to end.
type Revocation struct {
	All     bool     `json:"all,omitempty"`
	Secrets []string `json:"secrets,omitempty"`
	// Stop also ends the commands that hold those secrets.
	Stop bool `json:"stop,omitempty"`
}

// Covers reports whether it revokes any of names.
func (r Revocation) Covers(names ...string) bool {
	return r.All || slices.ContainsFunc(names, func(name string) bool { return slices.Contains(r.Secrets, name) })
}

// Revoked is what a revocation did in one process.
type Revoked struct {
	// Voided counts the grants that ended, and Passes the passes.
	Voided int `json:"voided,omitempty"`
	Passes int `json:"passes,omitempty"`
	// Commands are the running ones that it names.
	Commands []Running `json:"commands,omitempty"`
}

// A Process is the status of one running keygrant process.
type Process struct {
	PID     int       `json:"pid"`
	Role    string    `json:"role"`
	Server  bool      `json:"server"`
	Parent  string    `json:"parent"`
	Dir     string    `json:"dir"`
	Started time.Time `json:"started"`
	// Unlocked is set while it holds a key that a passphrase opened.
	Unlocked bool      `json:"unlocked"`
	Grants   []Grant   `json:"grants"`
	Waiting  []Waiting `json:"waiting"`
	Running  []Running `json:"running"`
}

// A Running is a command that was given secrets, and has not ended.
type Running struct {
	// ID is its request's, and Process the keygrant that runs it.
	ID      string `json:"id"`
	Process int    `json:"process"`
	Command string `json:"command"`
	// Server is its name, if it is a wrapped server.
	Server  string    `json:"server,omitempty"`
	Dir     string    `json:"dir"`
	Since   time.Time `json:"since"`
	Secrets []Held    `json:"secrets"`
	// Shell is set if it is a person's shell.
	Shell bool `json:"shell,omitempty"`
	// Stopping is set once a revocation has told it to end.
	Stopping bool `json:"stopping,omitempty"`
}

// A Held is a secret that a running command was given.
type Held struct {
	Name string `json:"name"`
	// Label is the name with its project and environment.
	Label string `json:"label"`
	// Placeholder is set if the command has only a placeholder.
	Placeholder bool `json:"placeholder"`
	// Revoked is set if it has been revoked, replaced or removed since. A placeholder then no longer works.
	Revoked bool `json:"revoked"`
}

// A Grant is an approval that still holds.
type Grant struct {
	Secrets []string  `json:"secrets"`
	Command string    `json:"command"`
	Dir     string    `json:"dir"`
	Expires time.Time `json:"expires"`
	// Pass names the project and environment of a pass, which has no Command. Dir is the project's root.
	Pass string `json:"pass,omitempty"`
}

// A Waiting is a request that nobody has answered yet.
type Waiting struct {
	ID       string    `json:"id"`
	Secrets  []string  `json:"secrets"`
	Command  string    `json:"command"`
	Dir      string    `json:"dir"`
	Since    time.Time `json:"since"`
	Channels []string  `json:"channels"`
}
