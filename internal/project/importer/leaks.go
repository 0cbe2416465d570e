package importer

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"keygrant/internal/project"
	"keygrant/internal/project/dotenv"
	"keygrant/internal/redact/keyshape"
	"keygrant/internal/sys/disk"
)

// Leftovers says where a file's secrets can still be read after Rewrite. Call it before that.
func (f *File) Leftovers(ctx context.Context) (warnings []string) {
	if len(f.Secrets()) == 0 {
		return nil
	}
	holdsValue := f.valueFinder()
	named := map[string]bool{}
	for _, s := range f.Settings {
		for line := range strings.Lines(f.text[s.From:max(s.To, s.From)]) {
			named[strings.TrimSpace(line)] = s.Exposed
		}
	}
	for n, line := range strings.Split(f.hidden(), "\n") {
		if !named[strings.TrimSpace(line)] && !strings.Contains(line, dotenv.Scheme) && (keyshape.Find(line) != nil || holdsValue(line)) {
			warnings = append(warnings, fmt.Sprintf("line %d of %s still holds what looks like a key", n+1, f.Name))
		}
	}
	if disk.Links(f.Path) > 1 {
		warnings = append(warnings, f.Name+" had another hard link, which keeps the values in plain text: find it, and delete it")
	}
	if inGit(ctx, f.target, holdsValue) {
		warnings = append(warnings, "git history holds values from "+f.Name+"; anybody with the repository has them, so replace those keys")
	}
	return warnings
}

// valueFinder goes by each value's longest line, as it stands in the file.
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

// inGit reports whether git's history or index holds one of a file's secrets.
func inGit(ctx context.Context, path string, holdsValue func(string) bool) bool {
	name := "./" + filepath.Base(path)
	prints := func(args ...string) (found bool) {
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		// An agent can write the repository's config, and these would run a program that it names.
		git := exec.CommandContext(ctx, "git", append(strings.Fields("-c core.fsmonitor=false -c log.showSignature=false -c protocol.allow=never"), args...)...)
		git.Env = append(os.Environ(), "GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=")
		git.Dir = filepath.Dir(path)
		out, err := git.StdoutPipe()
		if err != nil || git.Start() != nil {
			return false
		}
		lines := bufio.NewScanner(out)
		lines.Buffer(nil, 2*dotenv.MaxSize)
		for !found && lines.Scan() {
			found = holdsValue(lines.Text())
		}
		cancel()
		_ = git.Wait() // outside a repository it fails, and that is no finding
		return found
	}
	return prints("log", "--all", "--patch", "--text", "--no-textconv", "--no-ext-diff", "--", name) || prints("cat-file", "blob", ":"+name)
}

// OtherKeys says where the files under dir hold well-known keys that are not among the settings
// of files. It reports whether it read every file.
func (files Files) OtherKeys(dir string) (places []string, whole bool) {
	const most = 5000
	read := 0
	project.Walk(dir, func(path string) {
		read++
		if read > most {
			return
		}
		var settings []*Setting
		if at := slices.IndexFunc(files, func(f *File) bool { return f.Path == path }); at >= 0 {
			settings = files[at].Settings
		}
		if settings == nil && Holds(path) && target(path) != path {
			return // a link to one of the files
		}
		text, _ := disk.ReadText(path, 256<<10)
		if strings.Contains(text, "\x00") {
			return
		}
		name, _ := filepath.Rel(dir, path)
		for _, key := range keyshape.Find(text) {
			if !slices.ContainsFunc(settings, func(s *Setting) bool { return (s.Secret || s.Exposed) && s.Start <= key.Start && key.Start < s.End }) {
				places = append(places, fmt.Sprintf("%s:%d: %s", name, 1+strings.Count(text[:key.Start], "\n"), key.Name))
			}
		}
	})
	return places, read <= most
}

// RefersTo reports whether a file of any kind has a reference to a secret of that name, or gives it to `wrap --url`.
func RefersTo(path, name string) bool {
	text, _ := disk.ReadText(path, 16<<20)
	if strings.Contains(text, "--url") && regexp.MustCompile(`\$\{?`+regexp.QuoteMeta(name)+`\b`).MatchString(text) {
		return true
	}
	return strings.Contains(text, dotenv.Scheme) && regexp.MustCompile(dotenv.Scheme+`(?:[^\s"']*[:/])?`+regexp.QuoteMeta(name)+`\b`).MatchString(text)
}
