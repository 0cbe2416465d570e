package importer

import (
	"path/filepath"
	"slices"
	"strings"

	"keygrant/internal/lazy"
	"keygrant/internal/project"
	"keygrant/internal/project/dotenv"
	"keygrant/secrets/production"
	"keygrant/secrets/varname"
)

// ProductionHints say which variables of an env file are for production.
type ProductionHints struct {
	wholeFile bool
	// prefixes are the prefixes of the settings that name a production host, such as DB_ for DB_HOST.
	prefixes []string
}

// IsProduction reports whether the secret that the file gives to a variable is for production.
func (s ProductionHints) IsProduction(variable string) bool {
	return s.wholeFile || slices.ContainsFunc(s.prefixes, func(prefix string) bool { return strings.HasPrefix(variable, prefix) })
}

var (
	namesEnvironment = lazy.Regexp(`(?i)(?:^|_)(?:ENV|ENVIRONMENT|STAGE)$`)
	namesHost        = lazy.Regexp(`^(\w+?)(?:HOST|HOSTNAME|SERVER)$`)
)

// ReadProductionHints reads the hints of the env file at path, which need not exist.
//
// If the file is named for an environment, the name decides, because staging often has NODE_ENV=production.
// In a file that every environment reads, a setting such as NODE_ENV decides: its own, or
// else that of the files that are loaded with it.
func ReadProductionHints(path string) (hints ProductionHints) {
	if !project.HoldsVariables(path) {
		return hints
	}
	settings := settingsIn(path)
	for name, setting := range settings {
		if match := namesHost().FindStringSubmatch(name); match != nil && production.IsHost(setting.Value) {
			hints.prefixes = append(hints.prefixes, match[1])
		}
	}
	if env, _ := varname.Layer(filepath.ToSlash(path)); env != "" {
		hints.wholeFile = varname.IsProduction(env)
		return hints
	}
	// Terraform's users often keep a directory for each environment.
	hints.wholeFile = project.IsTfvars(path) && varname.IsProduction(filepath.Base(filepath.Dir(path)))
	for _, name := range []string{".env.local", ".env"} {
		for variable, setting := range settingsIn(filepath.Join(filepath.Dir(path), name)) {
			if _, isSet := settings[variable]; !isSet {
				settings[variable] = setting
			}
		}
	}
	for name, setting := range settings {
		if namesEnvironment().MatchString(name) && varname.IsProduction(setting.Value) {
			hints.wholeFile = true
		}
	}
	return hints
}

// settingsIn returns a file's settings that are not references. An unreadable file has none, as no command can load it either.
func settingsIn(path string) map[string]dotenv.Entry {
	text, _ := dotenv.ReadFile(path)
	settings := map[string]dotenv.Entry{}
	for name, setting := range dotenv.Effective(dotenv.Parse(text)) {
		if _, refers := setting.Reference(); !refers {
			settings[name] = setting
		}
	}
	return settings
}
