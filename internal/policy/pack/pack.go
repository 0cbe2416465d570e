// Package pack loads a policy pack, from a file or from those built in, and
// works out what merging it into a config would change.
package pack

import (
	"cmp"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"aead.dev/minisign"

	"keygrant/internal/policy/config"
	"keygrant/internal/sys/disk"
)

//go:embed builtin/*.yaml
var builtin embed.FS

// Builtin returns the built-in pack of that name.
func Builtin(name string) (p config.Pack, ok bool) {
	data, err := builtin.ReadFile("builtin/" + name + ".yaml")
	if err != nil {
		return p, false
	}
	p, err = config.ParsePack(name+".yaml", string(data))
	return p, err == nil
}

// Load reads a pack from a file, or else returns the built-in pack of that name.
// If the file has a signature beside it, that must verify against key, which is a minisign public key or the path of one.
func Load(path, key string) (p config.Pack, err error) {
	if info, err := os.Stat(path); err != nil || info.IsDir() {
		if p, ok := Builtin(path); ok && key == "" {
			return p, nil
		}
		return p, fmt.Errorf("%s is neither a file nor a built-in pack (filesystem, github, slack, stripe)", path)
	}
	data, err := disk.Read(path, config.MaxFile)
	if err != nil {
		return p, err
	}
	signer, err := verify(path, data, key)
	if err != nil {
		return p, err
	}
	if strings.HasSuffix(path, ".ts") {
		return p, errors.New("a pack is YAML or JSON, never a program")
	}
	text, err := disk.Text(data)
	if err != nil {
		return p, err
	}
	p, err = config.ParsePack(path, text)
	p.SignedBy = signer
	return p, err
}

func verify(path string, data []byte, key string) (signer string, err error) {
	signature, err := disk.Read(path+".minisig", 16<<10)
	switch unsigned := errors.Is(err, fs.ErrNotExist); {
	case unsigned && key == "":
		return "", nil
	case unsigned:
		return "", fmt.Errorf("a key was given, but the signature %s.minisig is missing", path)
	case err != nil:
		return "", err
	case key == "":
		return "", fmt.Errorf("%s is signed: give its author's minisign public key with --key, so that the signature can be checked", path)
	}
	if text, err := disk.ReadText(key, 16<<10); err == nil {
		key = text
	}
	var public minisign.PublicKey
	if public.UnmarshalText([]byte(strings.TrimSpace(key))) != nil {
		return "", errors.New("--key is neither a minisign public key nor a file that holds one")
	}
	if !minisign.Verify(public, data, signature) {
		return "", fmt.Errorf("the signature of %s is invalid, or was not made with that key, so the pack is refused", path)
	}
	return public.String(), nil
}

// Target rewrites a pack's patterns for server, or for the pack's own server if that is "", and returns that server's name.
// It refuses a pack for several servers, so that a pack cannot lower the tiers of another server's tools.
func Target(p config.Pack, server string) (config.Pack, string, error) {
	own, moved := "", map[string]config.Tier{}
	for _, pattern := range slices.Sorted(maps.Keys(p.Tiers)) {
		named, tool, dotted := strings.Cut(pattern, ".")
		isSecondServer := len(moved) > 0 && named != own
		if !dotted || strings.ContainsAny(named, "*?") || isSecondServer {
			return p, "", fmt.Errorf("a pack is for one server, but its pattern %q matches another", pattern)
		}
		own = named
		moved[cmp.Or(server, own)+"."+tool] = p.Tiers[pattern]
	}
	if len(moved) == 0 {
		return p, "", errors.New("the pack has no tiers")
	} else if server+own == "" {
		return p, "", errors.New("the pack does not say which server it is for: give --server NAME")
	}
	p.Tiers = moved
	return p, cmp.Or(server, own), nil
}
