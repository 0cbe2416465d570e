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

// A Project is what a project's files say of the programs that will use its secrets.
type Project struct {
	Root     string
	Stacks   []stacks.Match
	Settings []Setting
	// Err is set if a stack or a setting may be missing.
	Err error
	// OS is the system that the programs run on. It is this one if empty.
	OS string
	// takesNone caches the configs that can take no variable, as a project may have thousands. It may be nil.
	takesNone map[stacks.Match]bool
}

// NewProject returns a Project with no settings yet. It is not safe for concurrent use.
func NewProject(root string, found []stacks.Match, err error) Project {
	return Project{Root: root, Stacks: found, Err: err, takesNone: map[stacks.Match]bool{}}
}

// Vet returns a secret's binding with the reason against it, unless all that the project has is proven to work with it.
func (p Project) Vet(name, value string, b Binding) Binding {
	if !b.IsDefault() {
		return b
	}
	if p.Err != nil {
		b.WhyNot = "the project cannot be read whole: " + p.Err.Error()
		return b
	}
	b.WhyNot = cmp.Or(p.settingAgainst(name, value, b), p.stackAgainst(name, b))
	return b
}

// stackAgainst names the first stack that a bound key is not proven for, or returns "".
func (p Project) stackAgainst(name string, b Binding) string {
	names := map[string]bool{}
	for _, found := range p.Stacks {
		names[found.Name] = true
	}
	for _, found := range p.Stacks {
		why := p.whyUnproven(found.Stack)
		isAlone := found.With != nil && !slices.ContainsFunc(found.With, func(other string) bool { return names[other] })
		if why == "" || isAlone || !b.isOf(found.Only) {
			continue
		}
		rel, _ := filepath.Rel(p.Root, found.Path)
		rel = filepath.ToSlash(rel)
		isForCI := strings.HasPrefix(rel, ".github/") || rel == ".gitlab-ci.yml" // which has secrets of its own
		if found.PassesOn == nil || !isForCI && p.takes(found, name) {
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

// isOf reports whether the secret is of a kind that a stack's row names.
func (b Binding) isOf(kind string) bool {
	if kind == stacks.HTTPS {
		return b.Kind != stacks.Database
	}
	return kind == "" || kind == b.Kind
}

// takes reports whether a tool's config may take a variable. One that cannot be read may.
func (p Project) takes(config stacks.Match, name string) bool {
	if p.takesNone[config] {
		return false
	}
	text, err := disk.ReadText(config.Path, maxConfig)
	if err != nil {
		return !errors.Is(err, fs.ErrNotExist)
	}
	has := func(part string) bool { return strings.Contains(text, part) }
	if config.PassesOn.If != nil && !slices.ContainsFunc(config.PassesOn.If, has) {
		if p.takesNone != nil {
			p.takesNone[config] = true
		}
		return false
	}
	if slices.ContainsFunc(config.PassesOn.All, has) {
		return true
	}
	return has(name) && slices.Contains(strings.FieldsFunc(text, func(r rune) bool { return !varname.IsPart(r) }), name)
}
