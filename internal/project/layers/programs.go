package layers

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"keygrant/internal/command/pin"
	"keygrant/internal/command/shell"
	"keygrant/internal/project"
	"keygrant/internal/project/stacks"
	"keygrant/internal/sys/disk"
)

// A program is one part of the command that may load env files.
type program struct {
	name, dir string
	call      shell.Call
	// row is its own in the table, if it has one.
	row *stacks.Stack
	// mayFind is set if it may find files by some order. Otherwise it reads only those that are named.
	mayFind bool
	// loadsNothing is set if it stands for a command of tools, and isOpen if only running would reveal which file it names.
	loadsNothing, isOpen bool
	// otherDirs may take the place of dir.
	otherDirs []string
	// named go over the files that it finds.
	named []*layer
	// contained is set if its plain values hold whatever the command's environment has, as a container's do.
	contained bool
	// needs, if set, tells the variables that it uses from those that are merely in its files.
	needs func(variable string) bool
	// check, if set, returns an error for a variable that would not reach it.
	check func(variable string, from *layer) error

	// envs are those that it may be in by itself, and isNamed is set unless that is by default.
	envs    []string
	isNamed bool
	// modes are those by which it finds files, if it is also given the files of envs.
	modes []string
	// stacks are the ways that it may read its files. overruled are those that the chosen environment has replaced.
	stacks, overruled []stack
}

func (p *program) yields(variable string) bool { return p.needs != nil && !p.needs(variable) }

func (p *program) hasMode() bool { return p.row != nil && p.row.Modes != nil }

var (
	// launchers start programs that are among the calls too, and tools read no env file.
	launchers = strings.Fields(`sh bash dash zsh fish npm npx pnpm yarn make gmake env cross-env time timeout nohup nice sudo
		xargs run-s run-p npm-run-all poetry pdm bundle`)
	tools = strings.Fields(`keygrant tsc vue-tsc eslint prettier rimraf git gh aws psql curl wget jq cat cp mv rm ln ls mkdir
		touch chmod tar gzip zip grep sed awk head tail tee tr cut sort wc date dirname basename sleep true false test echo
		printf printenv cksum md5sum sha1sum sha256sum shasum base64 xxd od hexdump uniq nl tac rev fold paste column comm cmp
		diff less more rg yq`)
)

func isLauncherOrTool(call shell.Call) bool {
	return slices.Contains(launchers, call.Name()) || slices.Contains(tools, call.Name())
}

// unknown returns a program that may follow any order.
func unknown(call shell.Call) *program {
	return &program{name: call.Name(), dir: call.Dir, call: call, mayFind: true}
}

// storedDirs returns the directories of the env files that have secrets.
func (l *Layers) storedDirs() (dirs []string) {
	for file := range l.query.Stored {
		dirs = append(dirs, filepath.Dir(file))
	}
	return sorted(dirs)
}

func (l *Layers) findPrograms() {
	q := l.query
	last := shell.Call{Args: shell.Words("the command"), Dir: q.Dir, Env: shell.NewEnv(q.Environ)}
	for _, call := range q.Command.Calls {
		// An example may as well stand for another environment's call, and $(which node) says nothing of any loader.
		if call.IsVariant || call.Args[0].Text == shell.Unknown.Text {
			continue
		}
		isAnywhere := call.Dir == "" && !slices.Contains(tools, call.Name())
		call.Dir = cmp.Or(call.Dir, q.Dir)
		l.calls, last.Dir, last.Env = append(l.calls, call), call.Dir, call.Env
		isScript := slices.ContainsFunc(q.Command.Programs, func(p pin.Program) bool { return p.IsScript && p.Name == call.Args[0].Text })
		// dotenv leaves its program's environment open, which tells that program from the next.
		if !call.Env.MayHaveMore {
			l.launched = nil
		}
		switch own := upTo(call, "--", "run"); { // a launcher's own arguments, without the command that it starts
		case isAnywhere:
			p := unknown(call)
			p.row, p.otherDirs = stacks.ForProgram(p.name), l.storedDirs()
			l.add(p)
		case call.Name() == "dotenv" && shell.JoinWords(own.Args).Fixed:
			l.launched = l.launch(own)
		case call.Name() == "uv":
			names, _ := values(call, "--env-file")
			l.loads = append(l.loads, l.files.named(call.Dir, names)...)
		case shell.OneOf(call.Name(), "turbo", "nx", "lerna", "concurrently"), call.Name() == "yarn" && call.Has("foreach"):
			l.add(l.packages(call)...)
		case call.IsFunction, isLauncherOrTool(call):
		case !isScript || stacks.ForProgram(call.Name()) != nil:
			l.add(l.recognise(call)...)
		}
	}
	if l.programs == nil {
		p := unknown(last)
		p.loadsNothing = true
		l.add(p)
	}
}

// add adds programs, with the files that the command has loaded for them.
func (l *Layers) add(programs ...*program) {
	for _, p := range programs {
		if !p.contained {
			p.named = slices.Concat(p.named, l.launched)
			isGivenFiles := p.named != nil || l.loads != nil
			p.mayFind = p.mayFind && (p.row != nil || !isGivenFiles)
			p.loadsNothing = p.loadsNothing && !isGivenFiles
		}
		l.programs = append(l.programs, p)
	}
}

func (l *Layers) recognise(call shell.Call) []*program {
	if shell.OneOf(call.Name(), "docker", "podman", "docker-compose", "podman-compose") {
		return l.containers(call)
	}
	p := unknown(call)
	p.row = stacks.ForProgram(p.name)
	l.readArguments(p)
	if p.hasMode() && l.files.home(p.dir) == "" {
		p.otherDirs = l.storedDirs() // its config, which is code, may name any directory
	}
	for _, name := range stacks.EnvDirs {
		if dir := filepath.Join(p.dir, name); slices.Contains(l.storedDirs(), dir) {
			p.otherDirs = append(p.otherDirs, dir)
		}
	}
	if p.row != nil && p.row.Needs == stacks.File {
		p.check = func(variable string, from *layer) error {
			if !project.IsToolFile(from.path) || project.IsEnvrc(from.path) {
				return nil
			}
			return fmt.Errorf("%s takes %s only from %s, which cannot be served%s", p.name, variable, from.name, l.whyNotServed(from))
		}
	}
	return []*program{p}
}

// readArguments finds the env files that a program is given, and the directories with env files that it is pointed at.
func (l *Layers) readArguments(p *program) {
	call := p.call
	names, fixed := values(call, "--env-file", "--env-file-if-exists", "-var-file", "--var-file")
	if configured := call.Env.Lookup("DOTENV_CONFIG_PATH"); configured.Text != "" {
		names, fixed = append([]string{configured.Text}, names...), fixed && configured.Fixed
	}
	if lists, _ := values(call, "-f"); lists != nil && p.name == "godotenv" {
		names, p.mayFind = strings.Split(lists[0], ","), false
		slices.Reverse(names)
	}
	root := l.files.project(call.Dir)
	for i, arg := range call.Args {
		path := shell.Abs(call.Dir, arg.Text[strings.Index(arg.Text, "=")+1:])
		if names == nil && project.IsEnvFile(path) && disk.IsFile(path) { // as for env-cmd
			names = []string{path}
		}
		isFile := disk.IsFile(path)
		if isFile {
			path = filepath.Dir(path)
		}
		dir, err := disk.RealDir(path)
		if _, inside := root.Rel(dir); err != nil || !inside {
			continue
		}
		home := l.files.home(dir)
		if home == "" || slices.Contains(l.files.downTo(call.Dir), home) {
			continue
		}
		isOperand := i > 0 && !isFile && !strings.HasPrefix(call.Args[i-1].Text, "-")
		if isOperand && p.row != nil && p.row.Modes[arg.Text] == "" { // as in `vite build web`
			p.dir = dir
		} else {
			p.otherDirs = append(p.otherDirs, home)
		}
	}
	if p.isOpen = !fixed; fixed {
		p.named = l.files.named(p.dir, names)
	}
}

// upTo returns a call without the first of some words, and all that follows it.
func upTo(call shell.Call, words ...string) shell.Call {
	if end := call.Index(words...); end > 0 {
		call.Args = call.Args[:end]
	}
	return call
}

// values returns what a call gives to any of some options, and whether all of it is known.
func values(call shell.Call, options ...string) (texts []string, fixed bool) {
	fixed = true
	for i, arg := range call.Args {
		option, text, joined := strings.Cut(arg.Text, "=")
		if !slices.Contains(options, option) || !joined && i+1 == len(call.Args) {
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
