package usual

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"keygrant/internal/project/stacks"
	"keygrant/internal/sys/disk"
	"keygrant/secrets/varname"
)

const maxConfig = 32 << 20

// A Project has the stacks and settings of a project, which decide whether its secrets can be bound by default.
type Project struct {
	Root     string
	Stacks   []stacks.Match
	Settings []Setting
	// Err is set if a stack or a setting may be missing.
	Err error
	// OS is the system that the programs run on. It is this one if empty.
	OS string
	// usesNoVariables caches the configs that use no variable, as a project may have thousands. It may be nil.
	usesNoVariables map[stacks.Match]bool
}

// NewProject returns a Project with no settings yet. It is not safe for concurrent use.
func NewProject(root string, found []stacks.Match, err error) Project {
	return Project{Root: root, Stacks: found, Err: err, usesNoVariables: map[stacks.Match]bool{}}
}

// CheckBinding returns b, with WhyNot set unless every stack and setting of the project is known to work with the secret bound.
func (p Project) CheckBinding(name, value string, b Binding) Binding {
	if !b.IsDefault() {
		return b
	}
	if p.Err != nil {
		b.WhyNot = "some of the project's files cannot be read: " + p.Err.Error()
		return b
	}
	b.WhyNot = cmp.Or(p.conflictingSetting(name, value, b), p.unprovenStack(name, b))
	return b
}

// unprovenStack describes the first stack that is not proven to work with a bound key, or returns "".
func (p Project) unprovenStack(name string, b Binding) string {
	names := map[string]bool{}
	for _, found := range p.Stacks {
		names[found.Name] = true
	}
	for _, found := range p.Stacks {
		why := p.whyUnproven(found.Stack)
		isAlone := found.With != nil && !slices.ContainsFunc(found.With, func(other string) bool { return names[other] })
		if why == "" || isAlone || !b.isKind(found.Only) {
			continue
		}
		rel, _ := filepath.Rel(p.Root, found.Path)
		rel = filepath.ToSlash(rel)
		isForCI := strings.HasPrefix(rel, ".github/") || rel == ".gitlab-ci.yml" // which has secrets of its own
		if found.PassesOn == nil || !isForCI && p.mayUse(found, name) {
			return fmt.Sprintf("%s (%s) %s", found.Name, rel, why)
		}
	}
	return ""
}

func (p Project) whyUnproven(s *stacks.Stack) string {
	if s.Proven != nil && !slices.Contains(s.Proven, cmp.Or(p.OS, runtime.GOOS)) {
		return "is not proven to work with a bound key on this system"
	}
	return s.Unbound
}

// isKind reports whether the secret is of a kind that a stack's row names.
func (b Binding) isKind(kind string) bool {
	if kind == stacks.HTTPS {
		return b.Kind != stacks.Database
	}
	return kind == "" || kind == b.Kind
}

// mayUse reports whether a tool's config may use the variable name. It returns true if the config cannot be read.
func (p Project) mayUse(config stacks.Match, name string) bool {
	if p.usesNoVariables[config] {
		return false
	}
	text, err := disk.ReadText(config.Path, maxConfig)
	if err != nil {
		return !errors.Is(err, fs.ErrNotExist)
	}
	has := func(part string) bool { return strings.Contains(text, part) }
	if config.PassesOn.If != nil && !slices.ContainsFunc(config.PassesOn.If, has) {
		if p.usesNoVariables != nil {
			p.usesNoVariables[config] = true
		}
		return false
	}
	if slices.ContainsFunc(config.PassesOn.All, has) {
		return true
	}
	return has(name) && slices.Contains(strings.FieldsFunc(text, func(r rune) bool { return !varname.IsPart(r) }), name)
}
