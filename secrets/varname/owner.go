package varname

import (
	"path"
	"slices"
	"strings"
)

// An Owner says which project and env file a secret belongs to. The zero Owner means that the secret is shared.
type Owner struct {
	// Project is the project's ID.
	Project string
	// File is the secret's env file, from the project's root and with slashes. It decides the secret's package and
	// environment. The file need not exist.
	File string
}

// ID returns the unique ID of o's secret with that name.
func (o Owner) ID(name string) string {
	if o.Project == "" {
		return name
	}
	return o.Project + ":" + o.File + "/" + name
}

// ParseID is the reverse of ID.
func ParseID(id string) (o Owner, name string) {
	project, rest, owned := strings.Cut(id, ":")
	if !owned {
		return Owner{}, id
	}
	return Owner{Project: project, File: path.Dir(rest)}, path.Base(rest)
}

// Layer returns the environment in an env file's name, and whether the file is a local one. For .env.production.local
// or production.local.env, that is "production" and true. env is "" for a file that every environment reads. It also
// understands .dev.vars.staging and staging.tfvars.
func Layer(file string) (env string, local bool) {
	name := path.Base(file)
	if rest, ok := strings.CutPrefix(name, ".dev.vars"); ok {
		name = ".env" + rest
	}
	words := strings.Split(name, ".")
	if stem, ok := strings.CutSuffix(name, ".tfvars"); ok && isUsualEnvironment(stem) && !slices.Contains(words, "auto") {
		return stem, false
	}
	if !slices.Contains(words, "env") {
		return "", false
	}
	local = slices.Contains(words, "local")
	words = slices.DeleteFunc(words, func(word string) bool { return word == "" || word == "env" || word == "local" })
	return strings.Join(words, "."), local
}

// isUsualEnvironment reports whether name is a common name for an environment. Terraform has no rule that tells
// staging.tfvars from secrets.tfvars.
func isUsualEnvironment(name string) bool {
	usual := strings.Fields("dev development test testing qa uat stage staging stg preview sandbox preprod nonprod")
	first, _, _ := strings.Cut(strings.NewReplacer("_", "-", ".", "-").Replace(name), "-")
	return IsProduction(name) || slices.Contains(usual, first)
}

// IsProduction reports whether an environment's name means production, as prod and production-eu do.
func IsProduction(env string) bool {
	words := strings.FieldsFunc(strings.ToLower(env), func(r rune) bool { return r < 'a' || r > 'z' })
	hasAny := func(these ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(these, word) })
	}
	return hasAny("production", "prod", "prd", "live") && !hasAny("non", "pre")
}

// Base returns the NAME of an address, which is [PROJECT:][FILE/]NAME.
func Base(address string) string { return address[strings.LastIndexAny(address, ":/")+1:] }
