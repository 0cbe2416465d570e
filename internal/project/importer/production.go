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

// ProductionHints are what an env file says of which of its variables are for production.
type ProductionHints struct {
	isWhole bool
	// prefixes are those of the settings that name a host for production: DB_ for DB_HOST.
	prefixes []string
}

// IsProduction reports whether the secret that the file gives to a variable is for production.
func (s ProductionHints) IsProduction(variable string) bool {
	return s.isWhole || slices.ContainsFunc(s.prefixes, func(prefix string) bool { return strings.HasPrefix(variable, prefix) })
}

var (
	namesEnvironment = lazy.Regexp(`(?i)(?:^|_)(?:ENV|ENVIRONMENT|STAGE)$`)
	namesHost        = lazy.Regexp(`^(\w+?)(?:HOST|HOSTNAME|SERVER)$`)
)

// ReadProductionHints reads the signs of the env file at path, which need not exist.
//
// A file that is named for an environment goes by that name, since staging often has NODE_ENV=production.
// One that every environment reads goes by such a setting: its own, or else that of the file that is loaded with it.
func ReadProductionHints(path string) (signs ProductionHints) {
	if !project.HoldsVariables(path) {
		return signs
	}
	settings := settingsIn(path)
	for name, setting := range settings {
		if match := namesHost().FindStringSubmatch(name); match != nil && production.IsHost(setting.Value) {
			signs.prefixes = append(signs.prefixes, match[1])
		}
	}
	if env, _ := varname.Layer(filepath.ToSlash(path)); env != "" {
		signs.isWhole = varname.IsProduction(env)
		return signs
	}
	// Terraform's users often keep a directory for each environment.
	signs.isWhole = project.IsTfvars(path) && varname.IsProduction(filepath.Base(filepath.Dir(path)))
	for _, name := range []string{".env.local", ".env"} {
		for variable, setting := range settingsIn(filepath.Join(filepath.Dir(path), name)) {
			if _, isSet := settings[variable]; !isSet {
				settings[variable] = setting
			}
		}
	}
	for name, setting := range settings {
		if namesEnvironment().MatchString(name) && varname.IsProduction(setting.Value) {
			signs.isWhole = true
		}
	}
	return signs
}

// settingsIn returns a file's plain settings. A file that cannot be read gives no command anything.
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
