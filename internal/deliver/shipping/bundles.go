package shipping

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"keygrant/internal/command/pin"
	"keygrant/internal/command/shell"
	"keygrant/internal/deliver/advice"
	"keygrant/internal/project/stacks"
	"keygrant/internal/redact"
	"keygrant/internal/run"
	"keygrant/internal/sys/disk"
)

const maxBundleSize = 64 << 20

var skippedDirs = []string{".git", "node_modules", "vendor", ".venv", "cache", ".cache", ".turbo", ".nx", ".parcel-cache", ".angular"}

// CheckBundles sets exit.Damaged if a successful build wrote a placeholder into a bundle, where it will never work.
// That cannot be predicted from a bundler's config.
func (c *Command) CheckBundles(exit *run.Exit, placeholders []redact.Secret, began time.Time) {
	if exit.Status != 0 || exit.Stopped || !c.builds() {
		return
	}
	bundles := c.bundlesSince(began.Add(-2 * time.Second)) // some file systems round times down
	for i, p := range c.Placeholders {
		at := slices.IndexFunc(placeholders, func(s redact.Secret) bool { return s.Name == p.Name })
		if at < 0 || slices.ContainsFunc(c.Placeholders[:i], func(earlier Placeholder) bool { return earlier.Name == p.Name }) {
			continue
		}
		forms := redact.NewSet(placeholders[at : at+1])
		for _, file := range bundles {
			if problem := c.checkBundle(file, forms, p); problem != "" {
				exit.Damaged, exit.Notes = true, append(exit.Notes, "do not use this build: "+problem)
				break
			}
		}
	}
}

// checkBundle describes the problem with a bundle that contains the placeholder or cannot be read. Otherwise it returns "".
func (c *Command) checkBundle(bundle string, forms *redact.Set, p Placeholder) string {
	name, _ := filepath.Rel(c.Dir, bundle)
	fix := "if the value itself belongs there, " + advice.Raw(p.Name, p.AllowRaw)
	switch data, err := disk.Read(bundle, maxBundleSize); {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return fmt.Sprintf("%s may have only a placeholder for %s, and cannot be checked: %v; %s", name, p.Name, err, fix)
	case forms.Finds(data):
		return fmt.Sprintf("%s has only a placeholder for %s, which is bound; %s", name, p.Name, fix)
	}
	return ""
}

// builds reports whether the command runs a bundler, or a script of its own in a package that lists one.
func (c *Command) builds() bool {
	if slices.ContainsFunc(c.Basis.Calls, func(call shell.Call) bool { return slices.Contains(stacks.Bundlers, call.Name()) }) {
		return true
	}
	return slices.ContainsFunc(c.Basis.Scripts, func(s pin.Script) bool {
		_, inPackage, _ := strings.Cut(filepath.ToSlash(s.Path), "node_modules/")
		name, _, _ := strings.Cut(inPackage, "/")
		isScript := shell.OneOf(filepath.Ext(s.Path), ".js", ".mjs", ".cjs", ".ts", ".mts")
		return slices.Contains(stacks.Bundlers, name) || isScript && slices.ContainsFunc([]string{c.Dir, c.Root}, hasBundler)
	})
}

func hasBundler(dir string) bool {
	text, _ := disk.ReadText(filepath.Join(dir, "package.json"), maxBundleSize) // without one, it lists none
	return slices.ContainsFunc(stacks.Bundlers, func(name string) bool { return strings.Contains(text, `"`+name+`"`) })
}

// bundlesSince returns the scripts and pages written since began, in the project or in an output directory that an option names.
func (c *Command) bundlesSince(began time.Time) (files []string) {
	roots := []string{c.Root}
	for _, call := range c.Basis.Calls {
		words := strings.Fields(strings.ReplaceAll(shell.JoinWords(call.Args).Text, "=", " "))
		for i := 1; i < len(words); i++ {
			if shell.OneOf(words[i-1], "--outDir", "--outdir", "--out-dir", "--outfile", "--output-path", "--dist-dir") {
				roots = append(roots, shell.Abs(call.Dir, words[i]))
			}
		}
	}
	for _, root := range roots {
		_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
			case entry.IsDir() && path != root && slices.Contains(skippedDirs, entry.Name()):
				return fs.SkipDir
			case entry.Type().IsRegular() && shell.OneOf(filepath.Ext(path), ".js", ".mjs", ".cjs", ".html", ".css", ".rsc", ".hbc"):
				if info, err := entry.Info(); err == nil && !info.ModTime().Before(began) {
					files = append(files, path)
				}
			}
			return nil
		})
	}
	return files
}
