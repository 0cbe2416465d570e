// Package inventory records each wrapped server's handshake and lists, so that a client can be answered before the server starts.
//
// The files are a cache that an agent could edit.
// A call is always decided on the running server's definition, never on one from here.
package inventory

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"keygrant/internal/plainjson"
	"keygrant/internal/sys/disk"
)

const (
	formatVersion = 1
	maxFile       = 32 << 20
)

// An Inventory is the record of one server, identified by its name and command.
type Inventory struct {
	Version int `json:"version"`
	// Replies holds the server's replies, by request.
	Replies map[string]Reply `json:"replies"`
	// Tools is nil until the server has listed them.
	Tools map[string]Tool `json:"tools"`

	path string
}

// A Reply is a JSON-RPC response without its ID.
type Reply struct {
	Result json.RawMessage `json:"result,omitempty"`
	Error  json.RawMessage `json:"error,omitempty"`
}

// A Tool holds the parts of a tool's definition that keygrant uses.
type Tool struct {
	// Hash changes with any part of the definition.
	Hash        string   `json:"hash"`
	ReadOnly    bool     `json:"readOnly,omitempty"`
	Destructive bool     `json:"destructive,omitempty"`
	Arguments   []string `json:"arguments,omitempty"`
}

// ParseTool parses one item of a tools/list result.
func ParseTool(definition json.RawMessage) (name string, t Tool) {
	var d struct {
		Name        string
		Annotations struct{ ReadOnlyHint, DestructiveHint bool }
		InputSchema struct{ Properties map[string]json.RawMessage }
	}
	_ = json.Unmarshal(definition, &d) // a malformed hint counts as false
	canonical := jsontext.Value(definition).Clone()
	_ = canonical.Canonicalize()
	return d.Name, Tool{
		Hash: fmt.Sprintf("%.16x", sha256.Sum256(canonical)), Arguments: slices.Sorted(maps.Keys(d.InputSchema.Properties)),
		ReadOnly: d.Annotations.ReadOnlyHint, Destructive: d.Annotations.DestructiveHint && !d.Annotations.ReadOnlyHint,
	}
}

func dir(home string) string { return filepath.Join(home, "inventory") }

// Open returns a server's record. It is empty if the file is missing or unreadable.
func Open(home, server string, command []string) *Inventory {
	return read(filepath.Join(dir(home), fmt.Sprintf("%s.%.6x.json", server, sha256.Sum256(fmt.Appendf(nil, "%q", command)))))
}

func read(path string) *Inventory {
	inv := &Inventory{}
	data, err := disk.Read(path, maxFile)
	isRead := err == nil && json.Unmarshal(data, inv) == nil
	if !isRead || inv.Version != formatVersion || inv.Replies == nil {
		inv = &Inventory{Version: formatVersion, Replies: map[string]Reply{}}
	}
	inv.path = path
	return inv
}

// Latest returns the newest record of any server with this name, or nil.
func Latest(home, server string) (latest *Inventory) {
	entries, _ := os.ReadDir(dir(home))
	var newest time.Time
	for _, entry := range entries {
		info, err := entry.Info()
		isServers := strings.HasPrefix(entry.Name(), server+".") && strings.HasSuffix(entry.Name(), ".json")
		if isServers && err == nil && info.ModTime().After(newest) {
			latest, newest = read(filepath.Join(dir(home), entry.Name())), info.ModTime()
		}
	}
	return latest
}

// Save writes the record.
func (inv *Inventory) Save() error {
	data, err := plainjson.Marshal(inv) // replies must be replayed byte for byte
	if err != nil {
		return err
	}
	unlock, err := disk.Lock(context.Background(), filepath.Join(filepath.Dir(inv.path), "lock"), 5*time.Second)
	if err != nil {
		return err
	}
	defer unlock()
	return disk.Write(inv.path, append(data, '\n'))
}

// Changes returns one line for each difference between tools and the record.
func (inv *Inventory) Changes(tools map[string]Tool) (lines []string) {
	if inv.Tools == nil {
		return []string{fmt.Sprintf("recorded %d tools", len(tools))}
	}
	for name, tool := range tools {
		if old, known := inv.Tools[name]; !known {
			lines = append(lines, "added "+name)
		} else if old.Hash != tool.Hash {
			lines = append(lines, "changed the definition of "+name)
		}
	}
	for name := range inv.Tools {
		if _, kept := tools[name]; !kept {
			lines = append(lines, "removed "+name)
		}
	}
	slices.Sort(lines)
	return lines
}
