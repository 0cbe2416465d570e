package project

import (
	"path/filepath"
	"slices"
	"strings"

	"keygrant/internal/lazy"
	"keygrant/internal/project/stacks"
)

// IsEnvFile reports whether path has the name of an env file. Sample files and dotenvx's own files do not count.
func IsEnvFile(path string) bool { return isNamed(path, ".env.*", "*.env") }

// IsToolFile reports whether a file is like an env file, but is read by one tool alone: wrangler, direnv or Terraform.
func IsToolFile(path string) bool {
	return isNamed(path, ".dev.vars", ".dev.vars.*") || IsEnvrc(path) || IsTfvars(path)
}

// IsEnvrc reports whether a file is direnv's.
func IsEnvrc(path string) bool { return isNamed(path, ".envrc", ".envrc.local", ".envrc.private") }

// IsTfvars reports whether a file holds Terraform's variables.
func IsTfvars(path string) bool { return isNamed(path, "*.tfvars") }

// IsMiseFile reports whether a file holds a person's own settings for mise.
func IsMiseFile(path string) bool { return isNamed(path, "mise*.local.toml", ".mise*.local.toml") }

// HoldsSecrets reports whether a file is of a kind that import looks into.
func HoldsSecrets(path string) bool {
	return HoldsVariables(path) || IsMiseFile(path) || IsLoginFile(path)
}

// HoldsVariables reports whether path is an env file, or a tool's file of the same form.
func HoldsVariables(path string) bool { return IsEnvFile(path) || IsToolFile(path) }

// IsLoginFile reports whether path holds the credentials of npm or of AWS's tools.
func IsLoginFile(path string) bool { return IsNpmrc(path) || IsAWSCredentials(path) }

// isNamed reports whether a file's name matches a pattern, and is not that of a sample.
func isNamed(path string, patterns ...string) bool {
	name := filepath.Base(path)
	if !stacks.MatchesAny(patterns, name) {
		return false
	}
	words := strings.FieldsFunc(name, func(r rune) bool { return r == '.' || r == '-' || r == '_' })
	return !slices.ContainsFunc(words, func(word string) bool { return slices.Contains(notEnvWords, word) })
}

var notEnvWords = strings.Fields(`example sample template tpl tmpl dist schema vault keys me
	js mjs cjs ts json yaml yml py md swp enc gpg age keygrant`)

// IsNpmrc reports whether path is npm's config file.
func IsNpmrc(path string) bool { return filepath.Base(path) == ".npmrc" }

// IsAWSCredentials reports whether path is where AWS's tools keep their keys.
func IsAWSCredentials(path string) bool {
	name := filepath.Base(path)
	if name == "credentials" {
		return filepath.Base(filepath.Dir(path)) == ".aws"
	}
	return strings.Trim(strings.ReplaceAll(name, "_", "-"), ".") == "aws-credentials"
}

// AWSVariable tells AWS's tools where their credentials file is.
const AWSVariable = "AWS_SHARED_CREDENTIALS_FILE"

var envPath = lazy.Regexp(`(?:^|[^\w./${}()-])([\w./${}()-]*\.env\b(?:[\w.-]|\$[{(]?\w+[})]?)*)`)

// FindEnvPaths returns the words in text that may be the paths of env files.
func FindEnvPaths(text string) (paths []string) {
	for line := range strings.Lines(text) {
		if strings.Count(line, ".env") == strings.Count(line, "process.env") {
			continue
		}
		for _, match := range envPath().FindAllStringSubmatch(line, -1) {
			if path := match[1]; IsEnvFile(path) && !strings.HasSuffix(path, "process.env") && !strings.HasSuffix(path, "meta.env") {
				paths = append(paths, path)
			}
		}
	}
	return paths
}
