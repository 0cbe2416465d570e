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

// A program is one part of the command that may load env files.
type program struct {
	name, dir string
	// orders are the conventions by which it may find its files. With none, it reads only those that are named.
	orders []order
	// mode is the environment that its arguments fix. Otherwise it is in one of envs, or in any if that is nil.
	mode string
	envs []string
	// mayReadOne is set if it may read .env alone, and staysInDir if it never looks above dir.
	mayReadOne, staysInDir bool
	// otherDirs may take the place of dir.
	otherDirs []string
	// named go over the files that it finds, and beneath under them.
	named, beneath []*layer
	// contained is set if its plain values hold whatever the command's environment has, as a container's do.
	contained bool
	// needs, if set, tells the variables that it uses from those that are merely in its files.
	needs func(variable string) bool
	// check, if set, returns an error for a variable that would not reach it.
	check func(variable string, from *layer) error

	stacks []stack
}

func (p program) yields(variable string) bool { return p.needs != nil && !p.needs(variable) }

const (
	// launchers start programs that are among the calls too, and tools read no env file.
	launchers = `sh bash dash zsh npm npx pnpm yarn make gmake env cross-env time timeout nohup nice sudo xargs run-s run-p npm-run-all
		uv poetry pdm bundle `
	tools = `keygrant tsc vue-tsc eslint prettier rimraf git gh aws psql curl wget jq cat cp mv rm ln ls mkdir touch chmod tar gzip zip
		grep sed awk head tail tee tr cut sort wc date dirname basename sleep true false test echo printf printenv`
	loadsNothing = launchers + tools
)

// anywhere returns a program whose directory is not known, and which may so read the env files of any.
func (l *Layers) anywhere(call shell.Call) program {
	call.Dir = l.query.Dir
	p := l.unknown(call)
	p.orders, p.otherDirs = usualOrders, l.storedDirs()
	return p
}

// storedDirs returns the directories of the env files that have secrets.
func (l *Layers) storedDirs() (dirs []string) {
	for file := range l.query.Stored {
		dirs = append(dirs, filepath.Dir(file))
	}
	slices.Sort(dirs)
	return slices.Compact(dirs)
}

func (l *Layers) findPrograms() (programs []program) {
	q := l.query
	last := shell.Call{Args: shell.Words("the command"), Dir: q.Dir, Env: shell.NewEnv(q.Environ)}
	for _, call := range q.Command.Calls {
		if call.IsExample { // the call that it stands for may as well read another environment's files
			continue
		}
		if call.Args[0].Text == shell.Unknown.Text { // as for $(which node), which says nothing of any loader
			continue
		}
		if call.Dir == "" && !shell.Among(call.Name(), tools) {
			programs = append(programs, l.anywhere(call))
			continue
		}
		call.Dir = cmp.Or(call.Dir, q.Dir)
		last.Dir, last.Env = call.Dir, call.Env
		isScript := slices.ContainsFunc(q.Command.Programs, func(p pin.Program) bool { return p.IsScript && p.Name == call.Args[0].Text })
		// dotenv leaves its program's environment open, which tells that program from the next.
		if !call.Env.Open {
			l.launched = nil
		}
		if namesItsFiles(call) {
			l.launched = l.launch(call)
		} else if !isScript && !call.IsFunction && !shell.Among(call.Name(), loadsNothing) {
			programs = append(programs, l.underLauncher(l.recognise(call))...)
		}
	}
	if programs == nil {
		// There is no loader to agree with, so the usual layers hold.
		programs = l.underLauncher([]program{l.unknown(last)})
		programs[0].mayReadOne = false
	}
	l.launched = nil
	programs = append(programs, l.elsewhere(programs, last)...)
	// What runs beside `vite build` is in production too.
	var modes []string
	for _, p := range programs {
		if p.mode != "" && !slices.Contains(modes, p.mode) {
			modes = append(modes, p.mode)
		}
	}
	tools := l.toolFiles()
	for i := range programs {
		programs[i].envs, programs[i].beneath = orDefault(programs[i].envs, modes), tools
	}
	return programs
}

func (l *Layers) recognise(call shell.Call) []program {
	p := program{name: call.Name(), dir: call.Dir}
	verb := ""
	if len(call.Args) > 1 && !strings.HasPrefix(call.Args[1].Text, "-") {
		verb = call.Args[1].Text
	}
	switch p.name {
	case "vite", "vitest":
		return []program{l.vite(call, verb)}
	case "next":
		p.name, p.orders, p.mode = strings.TrimSpace("next "+verb), []order{nextOrder}, "production"
		if env := call.Env.Setting("NODE_ENV"); !env.Fixed {
			p.mode, p.envs = "", []string{"development", "production", "test"}
		} else if env.Text == "test" {
			p.mode = "test"
		} else if verb == "" || verb == "dev" {
			p.mode = "development"
		}
		l.place(&p, call, "next.config.*", "loadEnvConfig dotenv")
		return []program{p}
	case "docker", "podman", "docker-compose", "podman-compose":
		return l.containers(call)
	case "turbo", "nx", "lerna":
		return l.packages(call)
	}
	return []program{l.byCode(call)}
}

func (l *Layers) vite(call shell.Call, verb string) program {
	p := program{name: call.Name(), dir: call.Dir, orders: []order{viteOrder}, mode: "development"}
	if call.Name() == "vitest" {
		p.mode = "test"
	} else if hasArg(call, "build", "preview") {
		p.name, p.mode = "vite "+cmp.Or(verb, "build"), "production"
	}
	modes, fixed := values(call, "--mode -m")
	for _, mode := range modes {
		p.mode = mode
	}
	fixed = fixed && !slices.ContainsFunc(call.Args, func(w shell.Word) bool { return w.Splits })
	if !fixed || modes == nil && mentionsAny(l.configOf(call, "vite*.config.*"), "mode:") {
		p.mode = ""
	}
	l.place(&p, call, "vite*.config.*", "envDir root: loadEnv dotenv")
	if !fixed { // or it would be taken to have the mode of what runs beside it
		p.envs = l.files.environments(p.dir)
	}
	return p
}

// place finds a framework's directory. It reads only that one's files, unless its config says more.
func (l *Layers) place(p *program, call shell.Call, configs, words string) {
	for i, arg := range call.Args[1:] {
		dir, err := disk.RealDir(shell.Within(call.Dir, arg.Text))
		isOperand := !strings.HasPrefix(call.Args[i].Text, "-") && !slices.Contains([]string{"build", "dev", "start"}, arg.Text)
		if err == nil && isOperand && l.files.home(dir) == dir {
			p.dir = dir
		}
	}
	config := l.configOf(call, configs)
	isSettled := !strings.Contains(config, "envDir")
	for _, match := range configuredDir().FindAllStringSubmatch(config, -1) {
		if dir, err := disk.RealDir(shell.Within(call.Dir, match[1])); err == nil && l.files.home(dir) == dir {
			p.dir, isSettled = dir, true
		}
	}
	if !isSettled {
		p.otherDirs = l.storedDirs()
	}
	p.mayReadOne = loadsOne().MatchString(config)
	p.staysInDir = len(l.files.in(p.dir)) > 0 && !mentionsAny(config, words)
}

var configuredDir = keyshape.Pattern(`\b(?:root|envDir):[^'"\n]*['"]([^'"\n]+)['"]`)

func (l *Layers) configOf(call shell.Call, pattern string) (text string) {
	paths, _ := filepath.Glob(filepath.Join(call.Dir, pattern))
	named, _ := values(call, "--config -c")
	for _, path := range append(paths, named...) {
		more, _ := disk.ReadText(shell.Within(call.Dir, path), 256<<10)
		text += more
	}
	return text
}

func mentionsAny(text, words string) bool {
	return slices.ContainsFunc(strings.Fields(words), func(word string) bool { return strings.Contains(text, word) })
}

// indexOfArg returns where a call first has one of some words, or -1.
func indexOfArg(call shell.Call, words ...string) int {
	return slices.IndexFunc(call.Args, func(w shell.Word) bool { return slices.Contains(words, w.Text) })
}

func hasArg(call shell.Call, words ...string) bool { return indexOfArg(call, words...) >= 0 }

// upTo returns a call without the first of some words, and all that follows it.
func upTo(call shell.Call, words ...string) shell.Call {
	if end := indexOfArg(call, words...); end > 0 {
		call.Args = call.Args[:end]
	}
	return call
}

// values returns what a call gives to any of some options, and whether all of it is known.
func values(call shell.Call, options string) (texts []string, fixed bool) {
	fixed = true
	for i, arg := range call.Args {
		option, text, joined := strings.Cut(arg.Text, "=")
		if !shell.Among(option, options) || !joined && i+1 == len(call.Args) {
			continue
		}
		if !joined {
			arg = call.Args[i+1]
			text = arg.Text
		}
		texts, fixed = append(texts, text), fixed && arg.Fixed
	}
	return texts, fixed
}

// unknown returns a program that may follow any convention.
func (l *Layers) unknown(call shell.Call) program {
	p := program{name: call.Name(), dir: call.Dir, orders: usualOrders}
	hints, fixed := values(call, "--mode")
	for name := range strings.FieldsSeq("NODE_ENV APP_ENV RAILS_ENV") {
		hint := call.Env.Setting(name)
		hints, fixed = append(hints, hint.Text), fixed && hint.Fixed
	}
	for _, env := range append(hints, l.query.Outer) {
		if isUsable(env, l.files.environments(p.dir)) && !slices.Contains(p.envs, env) {
			p.envs = append(p.envs, env)
		}
	}
	p.mayReadOne = p.envs == nil
	if !fixed {
		p.envs = l.files.environments(p.dir)
	}
	if l.loads != nil || l.launched != nil {
		p.orders = nil
	}
	return p
}

// elsewhere returns a program for each other directory whose env files a script lies among, or names.
func (l *Layers) elsewhere(known []program, call shell.Call) (programs []program) {
	covered := l.files.downTo(l.query.Dir)
	for _, p := range known {
		covered = append(covered, l.files.downTo(p.dir)...)
		for _, layer := range p.named {
			covered = append(covered, filepath.Dir(layer.path))
		}
	}
	for _, file := range l.loads {
		covered = append(covered, filepath.Dir(file.path))
	}
	root := l.files.project(l.query.Dir)
	for _, script := range l.query.Command.Scripts {
		file, _, _ := strings.Cut(script.Path, ": ")
		dirs := []string{filepath.Dir(file)}
		for _, path := range project.Mentions(script.Text) {
			dirs = append(dirs, filepath.Dir(shell.Within(dirs[0], path)), filepath.Dir(shell.Within(l.query.Dir, path)))
		}
		for _, dir := range dirs {
			if _, inside := root.Rel(dir); !inside {
				continue
			}
			if call.Dir = l.files.home(dir); call.Dir != "" && !slices.Contains(covered, call.Dir) {
				covered = append(covered, call.Dir)
				p := l.unknown(call)
				p.name = script.Label
				programs = append(programs, p)
			}
		}
	}
	return programs
}
