package pin

import (
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"keygrant/internal/command/shell"
	"keygrant/internal/setup/confedit"
	"keygrant/internal/sys/disk"
)

// A manifest is a package.json.
type manifest struct {
	exists, unreadable bool
	name, main         string
	scripts            map[string]string
	// bins and workspaces are its own programs' names, and the patterns for its packages.
	bins, workspaces []string
}

func (f *follower) manifest(dir string) *manifest {
	if m := f.manifests[dir]; m != nil {
		return m
	}
	m := &manifest{exists: isFile(filepath.Join(dir, "package.json"))}
	f.manifests[dir] = m
	text, _ := disk.ReadText(filepath.Join(dir, "package.json"), 4<<20)
	// Keys are matched exactly, as npm matches them. A struct would take "Scripts" too.
	var keys, bins map[string]json.RawMessage
	m.unreadable = m.exists && (!f.reader.Spend(100+len(text)/8) || json.Unmarshal([]byte(text), &keys) != nil)
	var nested struct{ Packages []string }
	// A field of another type is one that npm ignores too.
	for key, into := range map[string]any{"name": &m.name, "main": &m.main, "scripts": &m.scripts, "bin": &bins, "workspaces": &m.workspaces} {
		_ = json.Unmarshal(keys[key], into)
	}
	_ = json.Unmarshal(keys["workspaces"], &nested)
	m.workspaces = slices.Concat(m.workspaces, nested.Packages, f.pnpmPackages(dir))
	m.bins = slices.Collect(maps.Keys(bins))
	if keys["bin"] != nil && bins == nil {
		m.bins = []string{filepath.Base(m.name)}
	}
	return m
}

// pnpmPackages returns the patterns in a pnpm-workspace.yaml. One that cannot be read may name any package.
func (f *follower) pnpmPackages(dir string) (patterns []string) {
	text, readErr := disk.ReadText(filepath.Join(dir, "pnpm-workspace.yaml"), confedit.MaxYAML)
	if errors.Is(readErr, fs.ErrNotExist) {
		return nil
	}
	if readErr != nil || !f.reader.Spend(len(text)/2) {
		return []string{"**"}
	}
	documents, err := confedit.DecodeYAML[struct{ Packages []string }](text)
	if err != nil {
		return []string{"**"}
	}
	for _, document := range documents {
		patterns = append(patterns, document.Packages...)
	}
	return patterns
}

// nearestPackage looks upwards, as npm does. It returns "" if the directory is unknown.
func (f *follower) nearestPackage(call shell.Call) string {
	for _, dir := range upwards(call.Dir) {
		if f.manifest(dir).exists {
			return dir
		}
	}
	return call.Dir
}

// workspaces returns every package of the workspaces at or above dir.
func (f *follower) workspaces(dir string) (roots, packages []string) {
	for _, root := range upwards(dir) {
		for _, pattern := range f.manifest(root).workspaces {
			roots = append(roots, root)
			packages = append(packages, f.matching(root, pattern)...)
		}
	}
	return slices.Compact(roots), slices.Compact(slices.Sorted(slices.Values(packages)))
}

// matching returns at least the packages that a pattern matches.
func (f *follower) matching(root, pattern string) (packages []string) {
	if strings.HasPrefix(pattern, "!") || !f.reader.Spend(20) {
		return nil
	}
	parts := strings.Split(pattern, "/")
	deep := slices.IndexFunc(parts, func(part string) bool { return strings.Contains(part, "**") || strings.ContainsAny(part, "{(") })
	if strings.Count(pattern, "*")+strings.Count(pattern, "?")+strings.Count(pattern, "[") > 2 { // only the walk below can be stopped
		deep = slices.IndexFunc(parts, func(part string) bool { return strings.ContainsAny(part, "*?[{(") })
	}
	if deep >= 0 {
		parts = parts[:deep]
	}
	bases, _ := filepath.Glob(filepath.Join(strings.NewReplacer("[", "[[]", "*", "[*]", "?", "[?]").Replace(root), filepath.Join(parts...)))
	for _, base := range bases {
		_ = fs.WalkDir(os.DirFS(base), ".", func(name string, entry fs.DirEntry, err error) error {
			if err != nil || !f.reader.Spend(20) {
				return fs.SkipDir
			}
			isHidden := name != "." && (entry.Name() == "node_modules" || entry.Name()[0] == '.')
			if dir := filepath.Join(base, name); !isHidden && !entry.Type().IsRegular() && f.reader.Spend(200) && isFile(filepath.Join(dir, "package.json")) {
				packages = append(packages, shell.Resolve("", dir))
			}
			if entry.IsDir() && (isHidden || deep < 0) {
				return fs.SkipDir
			}
			return nil
		})
	}
	return packages
}
