package project

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"keygrant/internal/redact/keyshape"
)

// MaxFiles is how many files a walk visits.
const MaxFiles = 100_000

// Walk visits the files under dir, other than dependencies, build output and other
// repositories. It reports whether it visited them all.
func Walk(dir string, visit func(path string)) (whole bool) {
	skipped := strings.Fields(".git node_modules vendor .venv venv target dist build .next .nuxt .output .cache .terraform __pycache__")
	files := 0
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		files++
		switch {
		case files > MaxFiles:
			return fs.SkipAll
		case err != nil:
		case !entry.IsDir():
			visit(path)
		case path == dir:
		case slices.Contains(skipped, entry.Name()), exists(path, ".git"), exists(path, marker), exists(path, "pyvenv.cfg"):
			return fs.SkipDir
		}
		return nil
	})
	return files <= MaxFiles
}

func exists(dir, name string) bool {
	_, err := os.Lstat(filepath.Join(dir, name))
	return err == nil
}

// IsEnvFile goes by a file's name. A sample is not one, nor are dotenvx's own files.
func IsEnvFile(path string) bool {
	name := filepath.Base(path)
	words := strings.FieldsFunc(name, func(r rune) bool { return r == '.' || r == '-' || r == '_' })
	if slices.ContainsFunc(words, func(word string) bool { return slices.Contains(notEnvWords, word) }) {
		return false
	}
	return strings.HasPrefix(name, ".env.") || strings.HasSuffix(name, ".env")
}

var notEnvWords = strings.Fields(`example sample template tpl tmpl dist schema vault keys me
	js mjs cjs ts json yaml yml py md swp enc gpg age keygrant`)

// IsNpmrc and IsAWSCredentials go by a file's name too.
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

var mention = keyshape.Pattern(`(?:^|[^\w./${}()-])([\w./${}()-]*\.env\b(?:[\w.-]|\$[{(]?\w+[})]?)*)`)

// Mentions returns the words in text that may be the paths of env files.
func Mentions(text string) (paths []string) {
	for line := range strings.Lines(text) {
		if !strings.Contains(line, ".env") {
			continue
		}
		for _, match := range mention().FindAllStringSubmatch(line, -1) {
			if path := match[1]; IsEnvFile(path) && !strings.HasSuffix(path, "process.env") && !strings.HasSuffix(path, "meta.env") {
				paths = append(paths, path)
			}
		}
	}
	return paths
}
