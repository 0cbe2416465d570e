package importer

import (
	"slices"
	"strings"

	"keygrant/internal/lazy"
	"keygrant/internal/project"
	"keygrant/secrets/varname"
)

// awsFormat stores a whole credentials file, and gives commands its path.
// Keys in variables would cover only one profile, and tools differ on when they use them.
type awsFormat struct{}

var (
	awsKey     = lazy.Regexp(`(?im)^[ \t]*aws_secret_access_key[ \t]*[=:][ \t]*\S`)
	awsProfile = lazy.Regexp(`(?m)^[ \t]*\[([^\]\n]+)\]`)
)

func (awsFormat) settings(f *File, lookUp Lookup) []*Setting {
	settings := referencesIn(f, lookUp)
	at := awsKey().FindStringIndex(f.text)
	if at == nil {
		return settings
	}
	var profiles []string
	for _, match := range awsProfile().FindAllStringSubmatch(f.text, -1) {
		profiles = append(profiles, match[1])
	}
	s := &Setting{Secret: true, IsFile: true, Why: "the whole file, with the profiles " + strings.Join(profiles, ", ")}
	s.Name, s.Value, s.End, s.Line = project.AWSVariable, f.text, len(f.text), 1+strings.Count(f.text[:at[0]], "\n")
	s.Production = slices.ContainsFunc(profiles, varname.IsProduction)
	if settings != nil {
		s.cannotMove("other profiles are stored already: run `keygrant import --undo " + f.Name + "`, then import it again")
	}
	return append(settings, s)
}

func (awsFormat) hide(f *File, s *Setting) []edit {
	if s.Address != "" {
		return nil
	}
	return []edit{{0, len(f.text), comment(f, s)}}
}

func (awsFormat) reveal(f *File, s *Setting, value string) ([]edit, error) {
	edits := f.deleteLine(&s.Entry)
	if edits[0].to < len(f.text) && !strings.HasSuffix(value, "\n") {
		value += "\n"
	}
	edits[0].text = value
	return edits, nil
}
