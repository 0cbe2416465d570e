package importer

import (
	"errors"
	"slices"
	"strings"

	"keygrant/internal/lazy"
	"keygrant/internal/project/dotenv"
	"keygrant/secrets/varname"
)

// npmrcFormat turns a token into ${NAME}, which npm fills in from the environment, under a comment with the reference.
type npmrcFormat struct{}

var npmCredential = lazy.Regexp(`(?m)^[ \t]*(?://(\S+):)?_(authToken|auth|password)[ \t]*=[ \t]*["']?([^\s"']+)`)

func (npmrcFormat) settings(f *File, lookUp Lookup) []*Setting {
	settings := referencesIn(f, lookUp)
	names := map[string]bool{}
	for _, at := range npmCredential().FindAllStringSubmatchIndex(f.text, -1) {
		registry, kind := "", strings.Replace(f.text[at[4]:at[5]], "authToken", "token", 1)
		if at[2] >= 0 {
			registry = f.text[at[2]:at[3]]
		}
		s := &Setting{Secret: true, Why: "npm signs in with it"}
		s.Registry, _, _ = strings.Cut(registry, "/")
		registry = strings.NewReplacer("registry.npmjs.org", "", "npm.", "").Replace(registry)
		// NPM_TOKEN could already mean another token, in an env file or in the environment.
		s.Name = varname.From("NPMRC " + registry[:min(len(registry), 80)] + " " + kind)
		s.From, s.Start, s.End, s.Value = at[0], at[6], at[7], f.text[at[6]:at[7]]
		s.Line = 1 + strings.Count(f.text[:s.From], "\n")
		switch {
		case strings.Contains(s.Value, "${"):
			continue
		case names[s.Name]:
			s.cannotMove("it is set more than once: delete the lines that do not count")
		case strings.ContainsAny(s.Value, `#;\`):
			s.cannotMove("npm may not read it as it is written")
		}
		names[s.Name] = true
		if i := slices.IndexFunc(settings, func(old *Setting) bool { return old.Name == s.Name && old.Address != "" }); i >= 0 {
			s.outdated = &settings[i].Entry
			settings = slices.Delete(settings, i, i+1)
		}
		settings = append(settings, s)
	}
	return settings
}

// referencesIn returns the references in the comments of a file that is not in env format.
func referencesIn(f *File, lookUp Lookup) (settings []*Setting) {
	for _, e := range dotenv.Parse(f.text) {
		if reference, ok := e.Reference(); ok && e.Commented {
			s := &Setting{Entry: e}
			s.setReference(f, reference, lookUp)
			settings = append(settings, s)
		}
	}
	return settings
}

// referenceLine returns the comment that holds a variable's reference, without a line break.
func referenceLine(name, address string) string {
	return "#" + name + "=" + dotenv.Reference{Address: address}.String()
}

func comment(f *File, s *Setting) string { return referenceLine(s.Name, f.Address(s.Name)) + f.eol }

func (npmrcFormat) hide(f *File, s *Setting) []edit {
	if s.Address != "" {
		return nil
	}
	return append(f.deleteLine(s.outdated), edit{s.From, s.End, comment(f, s) + f.text[s.From:s.Start] + "${" + s.Name + "}"})
}

func (npmrcFormat) reveal(f *File, s *Setting, value string) ([]edit, error) {
	variable := "${" + s.Name + "}"
	at := strings.Index(f.text[s.To:], variable)
	if at < 0 || strings.ContainsAny(value, "\r\n") {
		return nil, errors.New("no line after it can take its value")
	}
	return append(f.deleteLine(&s.Entry), edit{s.To + at, s.To + at + len(variable), value}), nil
}
