package importer

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"keygrant/internal/project"
	"keygrant/internal/project/dotenv"
	"keygrant/internal/redact/keyshape"
	"keygrant/internal/sys/disk"
)

// Leftovers returns warnings about where the file's secrets can still be read after Rewrite. Call it before Rewrite.
func (f *File) Leftovers(ctx context.Context) (warnings []string) {
	if len(f.Secrets()) == 0 {
		return nil
	}
	holdsValue := f.valueFinder()
	if project.IsEnvrc(f.Path) {
		warnings = append(warnings, "direnv no longer gives your own shell the secrets of "+f.Name+
			": run `direnv allow`, and use `keygrant exec` for the commands that need them")
	}
	named := map[string]bool{}
	for _, s := range f.Settings {
		for line := range strings.Lines(f.text[s.From:max(s.To, s.From)]) {
			named[strings.TrimSpace(line)] = s.Exposed
		}
	}
	for n, line := range strings.Split(f.textWithReferences(), "\n") {
		isAccountedFor := named[strings.TrimSpace(line)] || strings.Contains(line, dotenv.Scheme)
		if !isAccountedFor && (keyshape.Find(line) != nil || holdsValue(line)) {
			warnings = append(warnings, fmt.Sprintf("line %d of %s still holds what looks like a key", n+1, f.Name))
		}
	}
	if disk.Links(f.Path) > 1 {
		warnings = append(warnings, f.Name+" had another hard link, which keeps the values in plain text: find it, and delete it")
	}
	if found, err := searchGitHistory(ctx, f.target, holdsValue); found {
		warnings = append(warnings, "git history holds values from "+f.Name+"; anybody with the repository has them, so replace those keys")
	} else if err != nil {
		const format = "keygrant could not search git history for values from %s, as %v; if the file was ever committed, replace its keys"
		warnings = append(warnings, fmt.Sprintf(format, f.Name, err))
	}
	return warnings
}

// valueFinder returns a function that reports whether a text contains one of the file's secrets.
// It looks for the longest line of each value, as it is written in the file.
func (f *File) valueFinder() func(text string) bool {
	var pairs []string
	for _, s := range f.Secrets() {
		longest := slices.MaxFunc(strings.Split(f.text[s.Start:s.End], "\n"), func(a, b string) int { return len(a) - len(b) })
		if longest = strings.TrimSpace(longest); len(longest) >= 6 && !s.Managed {
			pairs = append(pairs, longest, "")
		}
	}
	remover := strings.NewReplacer(pairs...)
	return func(text string) bool { return len(remover.Replace(text)) < len(text) }
}

// searchGitHistory reports whether git's history or index holds one of a file's secrets. An error means that it may.
func searchGitHistory(ctx context.Context, path string, holdsValue func(string) bool) (bool, error) {
	dir, name := filepath.Dir(path), "./"+filepath.Base(path)
	// This fails for a file that is not in the index. Any other error also makes `git log` fail below.
	if found, _ := searchGitOutput(ctx, dir, holdsValue, "cat-file", "blob", ":"+name); found {
		return true, nil
	}
	// The config could otherwise name programs to show a file, a signature or a submodule.
	log := strings.Fields("log --all --patch --text --no-textconv --no-ext-diff --pretty=medium --submodule=short --")
	return searchGitOutput(ctx, dir, holdsValue, append(log, name)...)
}

// searchGitOutput runs git, and reports whether a line of its output matches. It returns an error if git did not finish.
// Being outside a repository is not an error.
func searchGitOutput(ctx context.Context, dir string, matches func(line string) bool, args ...string) (bool, error) {
	if !inRepository(dir) {
		return false, nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, gitTimeout, fmt.Errorf("it took over %v", gitTimeout))
	defer cancel()
	git, err := gitCommand(ctx, dir, args...)
	if err != nil {
		return false, err
	}
	out, err := git.StdoutPipe()
	git.Stderr = git.Stdout
	if err == nil {
		err = git.Start()
	}
	if err != nil {
		return false, cmp.Or(context.Cause(ctx), err)
	}
	lines := bufio.NewScanner(out)
	lines.Buffer(nil, 2*dotenv.MaxSize)
	found, isOutside := false, false
	for !found && lines.Scan() {
		found, isOutside = matches(lines.Text()), isOutside || strings.HasPrefix(lines.Text(), "fatal: not a git repository")
	}
	if found || lines.Err() != nil {
		_ = git.Process.Kill()
	}
	switch err := git.Wait(); {
	case lines.Err() != nil:
		return false, errors.New("it has a line over 2 MiB")
	case found, isOutside, err == nil:
		return found, nil
	}
	return false, cmp.Or(context.Cause(ctx), errors.New("`git log` failed"))
}

// HasSecretAt reports whether a line of a file belongs to a setting that holds a secret. import and doctor list those by name.
func (files Files) HasSecretAt(path string, line int) bool {
	for _, f := range files {
		if f.target != path {
			continue
		}
		for _, s := range f.Settings {
			if s.HoldsSecret() && s.Line <= line && line <= s.Line+strings.Count(f.text[s.Start:s.End], "\n") {
				return true
			}
		}
	}
	return false
}

// RefersTo reports whether a file of any kind has a reference to a secret of that name, or gives it to `wrap --url`.
func RefersTo(path, name string) bool {
	text, _ := disk.ReadText(path, 16<<20)
	namedAfter := func(pattern string) bool {
		return regexp.MustCompile(pattern + regexp.QuoteMeta(name) + `\b`).MatchString(text)
	}
	if strings.Contains(text, "--url") && namedAfter(`\$\{?`) {
		return true
	}
	return strings.Contains(text, dotenv.Scheme) && namedAfter(dotenv.Scheme+`(?:[^\s"']*[:/])?`)
}
