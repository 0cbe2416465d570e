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
	// loader is its row in the table of stacks, or nil.
	loader *stacks.Stack
	// searchesFiles is set if it may look for env files by itself. Otherwise it reads only the files that it is given.
	searchesFiles bool
	// loadsNothing is set if it stands for a command that runs only tools. hasUnknownFile is set if
	// it is given a file whose name is known only at run time.
	loadsNothing, hasUnknownFile bool
	// otherDirs are directories where it may look in place of dir.
	otherDirs []string
	// named are the files that it is given. They win over the files that it finds.
	named []*layer
	// inContainer is set if it runs in a container, where the command's environment does not replace its plain values.
	inContainer bool
	// fillsIn is set only for Compose, which is one program for each Compose file. It holds the variables that the file takes.
	fillsIn map[string]bool
	// services are the containers that the Compose file declares.
	services []*program
	// check, if set, returns an error for a variable that would not reach it.
	check func(variable string, from *layer) error

	// envs are the environments that it may be in without --env. isNamed is false if those are the default.
	envs    []string
	isNamed bool
	// modes are the environments whose files it looks for, if it is also given the files of envs.
	modes []string
	// stacks are the orders in which it may read its files. replaced are the stacks that the chosen environment has replaced.
	stacks, replaced []layerStack
}

func (p *program) hasMode() bool { return p.loader != nil && p.loader.Modes != nil }

var (
	// launchers start programs that are listed as calls of their own. tools read no env file.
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

// genericProgram returns a program that may look for env files in any order.
func genericProgram(call shell.Call) *program {
	return &program{name: call.Name(), dir: call.Dir, call: call, searchesFiles: true}
}

// storedDirs returns the directories of the env files that have secrets.
func (l *Layers) storedDirs() (dirs []string) {
	for file := range l.query.Stored {
		dirs = append(dirs, filepath.Dir(file))
	}
	return sorted(dirs)
}

// findPrograms sets l.programs to the parts of the command that may load env files.
func (l *Layers) findPrograms() {
	q := l.query
	last := shell.Call{Args: shell.Words("the command"), Dir: q.Dir, Env: shell.NewEnv(q.Environ)}
	for _, call := range q.Command.Calls {
		// A variant may belong to another environment, and a name such as $(which node) says nothing about the loader.
		if call.IsVariant || call.Args[0].Text == shell.Unknown.Text {
			continue
		}
		isAnywhere := call.Dir == "" && !slices.Contains(tools, call.Name())
		call.Dir = cmp.Or(call.Dir, q.Dir)
		l.calls, last.Dir, last.Env = append(l.calls, call), call.Dir, call.Env
		isScript := slices.ContainsFunc(q.Command.Programs, func(p pin.Program) bool { return p.IsScript && p.Name == call.Args[0].Text })
		// MayHaveMore is set on the calls that dotenv starts. A call without it is no longer under dotenv.
		if !call.Env.MayHaveMore {
			l.fromDotenv = nil
		}
		switch own := upTo(call, "--", "run"); { // a launcher's own arguments, without the command that it starts
		case isAnywhere:
			p := genericProgram(call)
			p.loader, p.otherDirs = stacks.ForProgram(p.name), l.storedDirs()
			l.add(p)
		case call.Name() == "dotenv" && shell.JoinWords(own.Args).Fixed:
			l.fromDotenv = l.dotenvLayers(own)
		case call.Name() == "uv":
			names, _ := optionValues(call, "--env-file")
			l.sourced = append(l.sourced, l.files.named(call.Dir, names)...)
		case shell.OneOf(call.Name(), "turbo", "nx", "lerna", "concurrently"), call.Name() == "yarn" && call.Has("foreach"):
			l.add(l.packages(call)...)
		case call.IsFunction, isLauncherOrTool(call):
		case !isScript || stacks.ForProgram(call.Name()) != nil:
			l.add(l.recognise(call)...)
		}
	}
	if l.programs == nil {
		p := genericProgram(last)
		p.loadsNothing = true
		l.add(p)
	}
}

// add adds programs, with the files that the command has loaded for them.
func (l *Layers) add(programs ...*program) {
	for _, p := range programs {
		if !p.inContainer {
			p.named = slices.Concat(p.named, l.fromDotenv)
			isGivenFiles := p.named != nil || l.sourced != nil
			p.searchesFiles = p.searchesFiles && (p.loader != nil || !isGivenFiles)
			p.loadsNothing = p.loadsNothing && !isGivenFiles
		}
		l.programs = append(l.programs, p)
	}
}

// recognise returns the programs for one call, with what the table of stacks knows about them.
func (l *Layers) recognise(call shell.Call) []*program {
	if shell.OneOf(call.Name(), "docker", "podman", "docker-compose", "podman-compose") {
		return l.containers(call)
	}
	p := genericProgram(call)
	p.loader = stacks.ForProgram(p.name)
	l.readArguments(p)
	if p.hasMode() && l.files.nearestEnvDir(p.dir) == "" {
		p.otherDirs = l.storedDirs() // its config, which is code, may name any directory
	}
	for _, name := range stacks.EnvDirs {
		if dir := filepath.Join(p.dir, name); slices.Contains(l.storedDirs(), dir) {
			p.otherDirs = append(p.otherDirs, dir)
		}
	}
	if p.loader != nil && p.loader.Needs == stacks.File {
		p.check = func(variable string, from *layer) error {
			if !project.IsToolFile(from.path) || project.IsEnvrc(from.path) {
				return nil
			}
			return fmt.Errorf("%s takes %s only from %s, which cannot be served%s", p.name, variable, from.name, l.whyNotServed(from))
		}
	}
	return []*program{p}
}

// readArguments finds the env files, and the directories with env files, that a program's arguments name.
func (l *Layers) readArguments(p *program) {
	call := p.call
	names, fixed := optionValues(call, "--env-file", "--env-file-if-exists", "-var-file", "--var-file")
	if configured := call.Env.Lookup("DOTENV_CONFIG_PATH"); configured.Text != "" {
		names, fixed = append([]string{configured.Text}, names...), fixed && configured.Fixed
	}
	if lists, _ := optionValues(call, "-f"); lists != nil && p.name == "godotenv" {
		names, p.searchesFiles = strings.Split(lists[0], ","), false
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
		home := l.files.nearestEnvDir(dir)
		if home == "" || slices.Contains(l.files.dirsFromRoot(call.Dir), home) {
			continue
		}
		isOperand := i > 0 && !isFile && !strings.HasPrefix(call.Args[i-1].Text, "-")
		if isOperand && p.loader != nil && p.loader.Modes[arg.Text] == "" { // as in `vite build web`
			p.dir = dir
		} else {
			p.otherDirs = append(p.otherDirs, home)
		}
	}
	if p.hasUnknownFile = !fixed; fixed {
		p.named = l.files.named(p.dir, names)
	}
}

// upTo returns the call with its arguments cut before the first of words.
func upTo(call shell.Call, words ...string) shell.Call {
	if end := call.Index(words...); end > 0 {
		call.Args = call.Args[:end]
	}
	return call
}

// optionValues returns the values that a call gives to any of the options, and whether all of them are known.
func optionValues(call shell.Call, options ...string) (texts []string, fixed bool) {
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
