package stacks

import (
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"keygrant/internal/sys/disk"
)

// maxManifest leaves room for a large lock file.
const maxManifest = 32 << 20

// manifests holds the patterns of the files that list each registry's packages.
var manifests = map[string][]string{
	"npm": strings.Fields("package.json package-lock.json pnpm-lock.yaml yarn.lock bun.lock deno.json deno.jsonc deno.lock"),
	"pypi": strings.Fields(`pyproject.toml *requirements*.txt *requirements*.in setup.cfg setup.py environment.y*ml
		Pipfile* poetry.lock pdm.lock uv.lock`),
	"gem":      strings.Fields("Gemfile Gemfile.lock gems.rb gems.locked *.gemspec"),
	"composer": {"composer.json", "composer.lock"},
	"go":       {"go.mod"},
}

// A Match is a stack, and the file in which it was detected.
type Match struct {
	*Stack
	Path string
}

// Detect returns the stacks that one file is a marker for. It reads only manifests and lock files.
func Detect(path string) (found []Match, err error) {
	name := filepath.Base(path)
	packages, err := packagesIn(path)
	for _, table := range [][]Stack{loaders, readers, clients} {
		for i := range table {
			s := &table[i]
			isListed := packages != nil && slices.ContainsFunc(s.Packages, func(p string) bool { return packages[p] })
			if s.Direct && strings.Contains(name, "lock") {
				isListed = false
			}
			if isListed || MatchesAny(s.Files, name) {
				found = append(found, Match{s, path})
			}
		}
	}
	return found, err
}

// MatchesAny reports whether a base name matches one of the patterns.
func MatchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		// A large project has millions of pairs to compare, and nearly all differ in their first or last character.
		if name != "" && (differs(pattern[0], name[0]) || differs(pattern[len(pattern)-1], name[len(name)-1])) {
			return false
		}
		matches, _ := filepath.Match(pattern, name) // the table's patterns are valid
		return matches
	})
}

// differs reports whether a pattern's character is a literal one, and is not c.
func differs(inPattern, c byte) bool {
	switch inPattern {
	case c, '*', '?', '[', ']':
		return false
	}
	return true
}

// packagesIn returns the packages in a manifest.
// It treats every word as a package, which works for any format, and finds too many rather than too few.
func packagesIn(path string) (map[string]bool, error) {
	dir, name := filepath.Split(path)
	if filepath.Base(dir) == "requirements" {
		name = "requirements-" + name
	}
	for registry, patterns := range manifests {
		if !MatchesAny(patterns, name) {
			continue
		}
		text, err := disk.ReadText(path, maxManifest)
		packages := map[string]bool{}
		for word := range strings.FieldsFuncSeq(strings.ToLower(text), isSeparator) {
			word = strings.TrimPrefix(word, "node_modules/")
			if version := strings.LastIndex(word, "@"); version > 0 {
				word = word[:version]
			}
			packages[registry+":"+strings.ReplaceAll(word, "_", "-")] = true // pip takes either
		}
		return packages, err
	}
	return nil, nil
}

func isSeparator(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("@/._-", r)
}
