package layers

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"keygrant/internal/command/pin"
	"keygrant/internal/command/shell"
	"keygrant/internal/project"
	"keygrant/internal/redact/keyshape"
	"keygrant/internal/sys/disk"
)

var (
	loadsOne = keyshape.Pattern(`dotenv/config|dotenv(?:['"]\))?\.config\(\s*(?:\{(?:\s*(?:quiet|debug|override):\s*\w+,?)*\s*\})?\s*\)|` +
		`loadEnvFile\(\)|godotenv(?:/autoload|\.(?:Load|Overload)\(\))`)
	loadsNearest = keyshape.Pattern(`load_dotenv\(\s*(?:override\s*=\s*\w+)?\s*\)`)
	loadsAny     = keyshape.Pattern(`dotenv|loadEnvFile`)
	defaultEnv   = keyshape.Pattern(`(?:NODE|APP)_ENV['"]?\s*(?:\|\||\?\?|,)\s*['"]([\w-]+)['"]`)
)

// byCode goes by a program's arguments, and by the loader that its own code calls.
func (l *Layers) byCode(call shell.Call) program {
	p := l.unknown(call)
	sources := l.sourcesOf(call)
	var code string
	var mentions []string
	for _, source := range sources {
		code += source.Text + "\n"
		if loadsAny().MatchString(source.Text) {
			mentions = append(mentions, l.resolve(project.Mentions(source.Text), call.Dir, filepath.Dir(source.Path))...)
		}
	}
	slices.Sort(mentions)
	mentions = slices.Compact(mentions)
	named, fixed := values(call, "--env-file --env-file-if-exists")
	configured := call.Env.Setting("DOTENV_CONFIG_PATH")
	switch arguments := shell.Joined(call.Args).Text; {
	case !fixed || !configured.Fixed:
		return p
	case strings.Contains(code, "@next/env"):
		l.asNext(&p, code)
	case configured.Text != "" && strings.Contains(code+arguments, "dotenv"):
		p.reads(l.files.named(call.Dir, []string{configured.Text}))
	case p.name == "godotenv":
		lists, _ := values(call, "-f")
		files := strings.Split(orDefault(lists, []string{".env"})[0], ",")
		slices.Reverse(files)
		p.reads(l.files.named(call.Dir, files))
	case mentions == nil && loadsOne().MatchString(code+arguments):
		p.reads(l.files.nearest(p.dir))
	case mentions == nil && loadsNearest().MatchString(code):
		p.dir = filepath.Dir(sources[slices.IndexFunc(sources, func(s pin.Script) bool { return loadsNearest().MatchString(s.Text) })].Path)
		p.reads(l.files.nearest(p.dir))
	case len(mentions) == 1 && mentions[0] != "" && !loadsByDefault(code):
		p.reads(l.files.named(call.Dir, mentions))
	case slices.Contains(mentions, "") && p.envs == nil && defaultEnv().MatchString(code):
		p.envs, p.mayReadOne = []string{defaultEnv().FindStringSubmatch(code)[1]}, false
	case named != nil && shell.Among(p.name, "node tsx"):
		p.orders = nil
	case named == nil:
		l.byArguments(&p, call)
	}
	p.named = append(p.named, l.files.named(call.Dir, named)...)
	return p
}

func loadsByDefault(code string) bool {
	return loadsOne().MatchString(code) || loadsNearest().MatchString(code)
}

// reads says that a program reads just these files by itself.
func (p *program) reads(files []*layer) { p.orders, p.named = nil, files }

func (l *Layers) asNext(p *program, code string) {
	p.orders, p.mayReadOne = []order{nextOrder}, false
	p.staysInDir = len(l.files.in(p.dir)) > 0 && !strings.Contains(code, "..")
	// Its caller tells it whether this is development.
	if p.envs != nil && p.envs[0] != "test" && !strings.Contains(code, "NODE_ENV") {
		p.envs = slices.Compact(slices.Sorted(slices.Values(append(p.envs, "development", "production"))))
	}
}

// byArguments is for a tool such as env-cmd, which may start a program that reads more.
func (l *Layers) byArguments(p *program, call shell.Call) {
	files := l.files.named(call.Dir, project.Mentions(shell.Joined(call.Args[1:]).Text))
	files = slices.DeleteFunc(files, func(file *layer) bool { return !file.exists })
	if len(files) == 1 && p.orders != nil { // of several, which wins is the tool's own affair
		p.named = files
	}
}

// resolve returns the file that each name means from any of dirs, or "" if it is built as the code runs or could be several.
func (l *Layers) resolve(names []string, dirs ...string) (paths []string) {
	for _, name := range names {
		var found []string
		for _, dir := range dirs {
			path := filepath.Join(dir, name)
			if !strings.Contains(name, "$") && l.files.read(path).exists && !slices.Contains(found, path) {
				found = append(found, path)
			}
		}
		if len(found) != 1 {
			found = []string{""}
		}
		paths = append(paths, found...)
	}
	return paths
}

var (
	importsInJS     = keyshape.Pattern(`(?:require\(|from|import\(?)\s*['"](\.\.?/[^'"\n]+)['"]`)
	importsInPython = keyshape.Pattern(`(?m)^(?:from|import) +\.?([\w.]+)`)
)

// sourcesOf returns the code in a call's arguments, the scripts that they name, and the project's own modules that those import.
func (l *Layers) sourcesOf(call shell.Call) (sources []pin.Script) {
	inline, _ := values(call, "-e -c -p --eval")
	for _, text := range inline {
		sources = append(sources, pin.Script{Path: filepath.Join(call.Dir, "-"), Text: text})
	}
	for _, script := range l.query.Command.Scripts {
		if slices.ContainsFunc(call.Args[1:], func(arg shell.Word) bool {
			path := filepath.Clean(shell.Within(call.Dir, arg.Text))
			return path == script.Path || call.Name() == "go" && path == filepath.Dir(script.Path)
		}) {
			sources = append(sources, script)
		}
	}
	sources, _ = withImports(sources) // a loader that is not found may follow any convention
	return sources
}

// WithImports returns a script's text, and that of the project's own modules which it imports.
// The error is for a module that could not be read.
func WithImports(path, text string) (string, error) {
	var all strings.Builder
	sources, err := withImports([]pin.Script{{Path: path, Text: text}})
	for _, source := range sources {
		all.WriteString(source.Text + "\n")
	}
	return all.String(), err
}

func withImports(sources []pin.Script) (_ []pin.Script, unread error) {
	const most = 60
	for i := 0; i < len(sources); i++ {
		for _, path := range importedBy(sources[i]) {
			if len(sources) < most && !slices.ContainsFunc(sources, func(s pin.Script) bool { return s.Path == path }) {
				text, err := disk.ReadText(path, 256<<10)
				unread = cmp.Or(unread, err)
				sources = append(sources, pin.Script{Path: path, Text: text})
			}
		}
	}
	return sources, unread
}

func importedBy(script pin.Script) (paths []string) {
	const most = 100
	add := func(name string, endings ...string) {
		for _, ending := range endings {
			if path := filepath.Join(filepath.Dir(script.Path), name+ending); disk.IsFile(path) {
				paths = append(paths, path)
				return
			}
		}
	}
	if filepath.Ext(script.Path) == ".py" {
		for _, match := range importsInPython().FindAllStringSubmatch(script.Text, most) {
			add(strings.ReplaceAll(match[1], ".", "/"), ".py", "/__init__.py")
		}
		return paths
	}
	for _, match := range importsInJS().FindAllStringSubmatch(script.Text, most) {
		add(strings.TrimSuffix(match[1], ".js"), ".js", ".ts", "", "/index.js", "/index.ts")
	}
	return paths
}
