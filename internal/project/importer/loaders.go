package importer

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"keygrant/internal/project"
	"keygrant/internal/project/compose"
	"keygrant/internal/redact/keyshape"
	"keygrant/internal/sys/disk"
)

// forms are the ways to stand in for a secret's line. Each has the reference in a comment.
// All but the first add a line, for a loader that passes on only what its file names.
type forms uint8

const (
	commentOnly forms = 1 << iota
	exported          // export NAME
	bare              // NAME
	selfValued        // NAME=${NAME}
	anyForm     = commentOnly | exported | bare | selfValued
)

// line returns the line that the plainest of the forms adds.
func (f forms) line(name string) string {
	switch {
	case f&commentOnly != 0:
	case f&exported != 0:
		return "export " + name
	case f&bare != 0:
		return name
	case f&selfValued != 0:
		return name + "=${" + name + "}"
	}
	return ""
}

func formOf(line, name string) (form forms) {
	for form = exported; form <= selfValued && form.line(name) != line; {
		form <<= 1
	}
	return form & anyForm
}

// A loader is a way that a project may read an env file, other than leaving the environment alone.
type loader struct {
	name string
	// files matches the names of those that may show it. Then line matches one that names the
	// env file, or code matches a call of a library, which reads those at or above its file.
	files      string
	line, code func() *regexp.Regexp
	accepts    forms
	// overrides is set if it puts a file's values over the environment, and
	// expandsAlone if it fills in ${NAME} from the file only.
	overrides, expandsAlone bool
	// strongestFirst is set if it expands a file before it reads the weaker ones.
	strongestFirst bool
	// contains is set if it gives the values to a container.
	contains bool
	// differs, if set, reports whether it reads a setting otherwise than the rest do.
	differs func(before, value, after string) bool
}

const (
	scripts = `\.(?:sh|bash|zsh|mk|ya?ml|json|toml|envrc|service)$|^[^.]+$|^Dockerfile`
	sources = `\.(?:[cm]?[jt]s|py|go|rb)$`
)

var loaders = []loader{
	{
		name: "a shell", files: scripts,
		line:    keyshape.Pattern(`(?m)(?:^|[\s;&|("'@])(?:source|\.)[ \t]+[^;&|\n]+`),
		accepts: commentOnly | exported | selfValued, overrides: true, differs: inShell,
	},
	{
		name: "a shell", files: scripts,
		line:    keyshape.Pattern(`(?:export|env|eval)[ \t]+"?\$+\((?:e?grep|sed|cat [^)\n]*\|\s*(?:e?grep|sed))[^\n]*`),
		accepts: commentOnly, overrides: true, differs: inShell,
	},
	{
		name: "a shell, which would stumble on a comment", files: scripts,
		line: keyshape.Pattern(`(?:export|env)[ \t]+\$+\((?:cat [^|)\n]*(?:\|\s*xargs\s*)?|xargs\s*<[^)\n]*)\)`),
	},
	{
		name: "dotenv -o", files: scripts,
		line:    keyshape.Pattern(`dotenv[ \t].*(?:-o|--override)\b.*`),
		accepts: commentOnly | exported | bare, overrides: true,
	},
	{
		name: "make", files: `^(?:GNUm|[Mm])akefile$|\.mk$`,
		line:    keyshape.Pattern(`(?m)^[ \t]*[-s]?include[ \t]+.*`),
		accepts: commentOnly | exported, overrides: true, differs: verbatim,
	},
	{
		name: "docker run", files: scripts,
		line:    keyshape.Pattern(`(?:docker|podman)[ \t]+(?:container[ \t]+)?(?:run|create|exec)\b(?:.|\\\r?\n)*--env-file[= ]+\S+`),
		accepts: bare, contains: true, differs: verbatim,
	},
	{name: "an MCP client, which keygrant does not start", files: `mcp.*\.json$`, line: keyshape.Pattern(`"envFile"\s*:\s*".*`)},
	{
		name: "a program that takes the file itself", files: scripts,
		line: keyshape.Pattern(`(?m)EnvironmentFile=.*|--from-env-file[= ]\S+|` +
			`^[ \t]*(?:COPY|ADD)[ \t].*|\bscp[ \t].*|^[ \t]*-[ \t]+["']?\S+:/\S*`),
	},
	{name: "code that takes only the file's values", files: sources, code: keyshape.Pattern(`godotenv\.Read\(|dotenv\.parse\(`)},
	{name: "dotenv_values", files: sources, code: keyshape.Pattern(`\bdotenv_values\(`), accepts: selfValued},
	{name: "godotenv", files: sources, code: keyshape.Pattern(`joho/godotenv`), accepts: commentOnly | selfValued, expandsAlone: true},
	{name: "godotenv", files: sources, code: keyshape.Pattern(`godotenv\.Overload\(`), accepts: commentOnly, overrides: true},
	{
		name: "dotenv with override", files: sources,
		code:    keyshape.Pattern(`(?:dotenv|config)\([^()]*(?:\([^()]*\)[^()]*)*override\s*[:=]\s*[Tt]rue`),
		accepts: commentOnly | exported | bare, overrides: true,
	},
	{
		name: "Next", files: sources + `|^package\.json$`,
		code:    keyshape.Pattern(`@next/env|"next":`),
		accepts: anyForm, strongestFirst: true,
	},
	{
		name: "a loader for Node", files: `^package\.json$`,
		code:    keyshape.Pattern(`"(?:dotenv[\w-]*|vite|next|@next/env)"|--env-file`),
		accepts: commentOnly | exported | bare,
	},
}

var (
	composeLoader = loader{name: "Compose", accepts: exported | bare | selfValued, contains: true, differs: keepsCarriageReturns}
	shellHead     = keyshape.Pattern(`^(?:export +)?\w+=["']?$`)
	shellTail     = keyshape.Pattern(`^["']?(?:[ \t]+(?:#[^\r]*)?)?\n?$`)
)

func inShell(before, value, after string) bool {
	if !shellHead().MatchString(before) || !shellTail().MatchString(after) {
		return true
	}
	return strings.Contains(value, "\r") || isShellSyntax(before[strings.Index(before, "=")+1:], value)
}

// isShellSyntax reports whether a shell would take some of a value, between such quotes, for more than text. It leaves $ to Entry.Unsure.
func isShellSyntax(quote, value string) bool {
	switch quote {
	case "'":
		return false
	case `"`:
		return strings.ContainsAny(value, "\\`")
	}
	return strings.ContainsAny(value, "\\` \t\"'&;|<>()~") || strings.Contains(value, "{") && !strings.Contains(value, "${")
}

func keepsCarriageReturns(_, value, _ string) bool { return strings.Contains(value, "\r") }

// verbatim is for a loader that takes the rest of the line as the value, quotes and all.
func verbatim(_, _, after string) bool { return strings.TrimRight(after, "\r\n") != "" }

// A foundLoader is one that a file of the project shows.
type foundLoader struct {
	*loader
	in string
}

func (l foundLoader) String() string { return l.name + " (see " + l.in + ")" }

// forms returns those that suit all of the file's loaders.
func (f *File) forms() forms {
	suitable := anyForm
	for _, l := range f.loaders {
		suitable &= l.accepts
	}
	return suitable
}

// maxSource leaves room for a lock file, which most projects have and which looks like any other JSON or YAML.
const maxSource = 8 << 20

// isLargeText reports whether a file is over maxSource, and is no compiled program or other binary.
func isLargeText(path string) bool {
	if info, err := os.Stat(path); err != nil || info.Size() <= maxSource {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return true
	}
	defer file.Close()
	head, _ := io.ReadAll(io.LimitReader(file, 8<<10))
	text, _ := disk.Text(head)
	return !strings.Contains(text, "\x00")
}

// keepAllFor keeps a project's secrets for a file that cannot be read, and so could load any env file in any way.
func (files Files) keepAllFor(p *project.Project, name string, why error) {
	for _, s := range files.of(p).Secrets() {
		s.Stays("%s may need it, and cannot be read: %v", name, why)
	}
}

// findLoaders searches a project for what reads its env files. It returns its Compose files' services.
func (files Files) findLoaders(p *project.Project) (stacks []composeFile) {
	patterns := map[string]*regexp.Regexp{}
	for _, l := range loaders {
		patterns[l.files] = regexp.MustCompile(l.files)
	}
	project.Walk(p.Root, func(path string) {
		rel, _ := p.Rel(path)
		var possible []*loader
		for i, l := range loaders {
			if patterns[l.files].MatchString(filepath.Base(path)) {
				possible = append(possible, &loaders[i])
			}
		}
		text, err := "", error(nil)
		// What runs elsewhere makes its own env file.
		if possible != nil && !strings.HasPrefix(rel, ".github/") {
			text, err = disk.ReadText(path, maxSource)
		}
		if err != nil && isLargeText(path) {
			files.keepAllFor(p, rel, err)
		}
		for _, l := range possible {
			for _, f := range files.readBy(l, p, path, text) {
				f.loaders = append(f.loaders, foundLoader{l, rel})
			}
		}
		if compose.IsFile(path, text) {
			stacks = append(stacks, files.readCompose(p, path, text, err))
		}
	})
	return stacks
}

func (files Files) readBy(l *loader, p *project.Project, path, text string) Files {
	if l.code != nil {
		mayMatch := slices.ContainsFunc([]string{"env", "next", "vite"}, func(word string) bool { return strings.Contains(text, word) })
		if !mayMatch || !l.code().MatchString(text) {
			return nil
		}
		return files.of(p).where(func(f *File) bool { return strings.HasPrefix(path, filepath.Dir(f.Path)+string(filepath.Separator)) })
	}
	if !strings.Contains(text, ".env") {
		return nil
	}
	var mentions []string
	for _, line := range l.line().FindAllString(text, -1) {
		own := project.Mentions(line)
		isNameInVariable := strings.Contains(strings.ToUpper(line), "ENV") && strings.Contains(line, "$")
		if own == nil && l.overrides && isNameInVariable {
			own = project.Mentions(text)
		}
		mentions = append(mentions, own...)
	}
	return files.of(p).where(func(f *File) bool {
		return slices.ContainsFunc(mentions, func(mention string) bool { return f.mayBe(mention, filepath.Dir(path), p.Root) })
	})
}

func isLinkTo(path, file string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode().Type() == os.ModeSymlink && disk.Target(path) == file
}

// where returns env files only.
func (files Files) where(keep func(*File) bool) Files {
	return slices.DeleteFunc(slices.Clone(files), func(f *File) bool { return f.format != envFormat{} || !keep(f) })
}

// of returns a project's env files.
func (files Files) of(p *project.Project) Files {
	return files.where(func(f *File) bool { return f.Project == p })
}

// mayBe reports whether a path, which may have variables in it, can mean the file from any of dirs.
func (f *File) mayBe(mention string, dirs ...string) bool {
	dir, name := filepath.Split(mention)
	start, _, varies := strings.Cut(name, "$")
	if strings.ContainsAny(dir, "$)") || strings.HasPrefix(dir, "/") {
		dirs, dir = []string{filepath.Dir(f.Path)}, ""
	}
	return slices.ContainsFunc(dirs, func(from string) bool {
		path := filepath.Join(from, dir, start)
		fitsVariable := varies && strings.HasPrefix(f.Path, path)
		return fitsVariable || path == f.Path || isLinkTo(path, f.target)
	})
}
