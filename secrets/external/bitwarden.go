package external

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

type bitwardenItem struct {
	ID, Name, Notes string
	Login           struct{ Username, Password string }
	Fields          []bitwardenField
}

type bitwardenField struct{ Name, Value string }

// bitwarden returns the command that finds an item, and a function that takes one field from its output. bw searches
// for a name as a substring of several fields, so the exact match is done here.
func bitwarden(name, field string) ([]string, func([]byte, bool) ([]byte, error)) {
	args := []string{"bw", "list", "items", "--search", name, "--nointeraction"}
	isID := regexp.MustCompile(`^(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`).MatchString(name)
	if isID {
		args = []string{"bw", "get", "item", name, "--nointeraction"}
	}
	return args, func(output []byte, _ bool) ([]byte, error) {
		if isID {
			output = slices.Concat([]byte("["), output, []byte("]"))
		}
		var items []bitwardenItem
		if json.Unmarshal(output, &items) != nil {
			return nil, errors.New("bw did not print its items")
		}
		items = slices.DeleteFunc(items, func(item bitwardenItem) bool { return item.Name != name && !strings.EqualFold(item.ID, name) })
		switch len(items) {
		case 0:
			return nil, errors.New("no item has exactly that name or id: check its spelling and capitals, and run `bw sync`")
		case 1:
			return items[0].field(field)
		}
		return nil, fmt.Errorf("%d items have that name: refer to one by its id, which `bw list items` shows", len(items))
	}
}

func (item bitwardenItem) field(name string) ([]byte, error) {
	if name == "" {
		return []byte(item.Login.Password), nil
	}
	builtIn := []bitwardenField{{"password", item.Login.Password}, {"username", item.Login.Username}, {"notes", item.Notes}}
	fields := slices.DeleteFunc(append(builtIn, item.Fields...), func(f bitwardenField) bool { return f.Name != name || f.Value == "" })
	switch len(fields) {
	case 0:
		return nil, nil
	case 1:
		return []byte(fields[0].Value), nil
	}
	return nil, fmt.Errorf("the item has %d fields of that name: rename one", len(fields))
}

// Ready returns an error if the password manager reports that it is locked or signed out. It reads no item. Only
// Bitwarden is checked: the others can ask to be unlocked during Fetch.
func (r Reference) Ready(ctx context.Context, m *Manager) error {
	if r.args[0] != "bw" {
		return nil
	}
	output, err := r.run(ctx, m, "status", "--nointeraction")
	if err != nil {
		return fmt.Errorf("fetching %s: %w", r.text, err)
	}
	var state struct{ Status string }
	_ = json.Unmarshal(output, &state) // Fetch reports any other problem
	const unlock = "`export BW_SESSION=$(bw unlock --raw)`, then start keygrant or the agent from that shell: " +
		"bw opens the vault only with the key in BW_SESSION"
	switch state.Status {
	case "locked":
		return fmt.Errorf("%s is in Bitwarden, which is locked: run %s", r.text, unlock)
	case "unauthenticated":
		return fmt.Errorf("%s is in Bitwarden, which is signed out: run `bw login` and %s", r.text, unlock)
	}
	return nil
}
