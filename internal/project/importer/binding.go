package importer

import (
	"cmp"
	"slices"

	"keygrant/internal/deliver/usual"
	"keygrant/internal/project"
	"keygrant/internal/project/stacks"
)

// ChooseBindings sets the default binding of each secret, or the reason that a binding is not proven to work in its project.
// Secrets with the same name in one project get the same result, so that a command never has to choose between them.
func (files Files) ChooseBindings() {
	type namesakes struct {
		project *project.Project
		name    string
	}
	reasons := map[namesakes]string{}
	users := map[*project.Project]usual.Project{}
	for f, s := range files.Secrets() {
		s.Binding = usual.Binding{}
		if !s.IsFile && !s.Managed {
			s.Binding = usual.For(s.Name, s.Value)
		}
		if !s.Binding.IsDefault() {
			continue
		}
		if s.Registry != "" && !slices.Contains(s.Binding.Hosts, s.Registry) {
			s.Binding.Hosts = []string{s.Registry}
		}
		if _, isRead := users[f.Project]; !isRead && f.Project != nil {
			users[f.Project] = files.BindingFacts(f.Project.Root, f.survey())
		}
		key := namesakes{f.Project, s.Name}
		reasons[key] = cmp.Or(reasons[key], f.needsValue(s), users[f.Project].CheckBinding(s.Name, s.Value, s.Binding).WhyNot)
	}
	for f, s := range files.Secrets() {
		if s.Binding.IsDefault() {
			s.Binding.WhyNot = reasons[namesakes{f.Project, s.Name}]
		}
	}
}

// needsValue says why a placeholder would not work for the programs that read a secret's file, or returns "".
func (f *File) needsValue(s *Setting) string {
	if s.Unsure != "" {
		return "only the program that reads its file knows what becomes of it"
	}
	for _, l := range f.loaders {
		if l.Needs.Has(stacks.Container) {
			return "a container gets it, by " + l.String()
		}
	}
	return ""
}

// BindingFacts returns the facts that decide whether a secret of the project at root is bound by default.
// It also reads the project's env files that are not in files.
func (files Files) BindingFacts(root string, survey *project.Survey) usual.Project {
	p := usual.NewProject(root, survey.Stacks, survey.Err)
	others := slices.DeleteFunc(slices.Clone(survey.Secrets), func(path string) bool {
		return slices.ContainsFunc(files, func(f *File) bool { return f.Path == path })
	})
	if len(others) > 0 {
		more, err := Read(root, others, noneStored)
		files, p.Err = slices.Concat(files, more), cmp.Or(p.Err, err)
	}
	for _, f := range files {
		if f.Project == nil || f.Project.Root != root {
			continue
		}
		for _, s := range f.Settings {
			p.Settings = append(p.Settings, usual.Setting{Name: s.Name, Value: s.Value, Uses: s.Uses()})
		}
	}
	return p
}
