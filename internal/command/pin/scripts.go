package pin

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"keygrant/internal/command/shell"
	"keygrant/internal/run"
	"keygrant/internal/sys/disk"
)

const (
	maxScript  = 256 << 10
	maxTotal   = 1 << 20
	maxScripts = 30
	maxDepth   = 5
)

// A Script is code that the command runs from a file.
type Script struct {
	// Path is its file, and for part of a file, the part.
	Path string
	// Label is Path as a person in the command's directory would write it.
	Label string
	Text  string
	Hash  string
	// Maybe is set if it depends on a condition, or is one of several candidates.
	Maybe bool
	// Unread is set, and Text empty, if it is too large to show or cannot be read.
	Unread bool
	// IsSQL is set if a database's client runs it.
	IsSQL bool
}

// add pins a script, which load reads the first time. It fails past the limits.
func (f *follower) add(call shell.Call, path string, load func() ([]byte, error)) (script Script, ok bool) {
	at := slices.IndexFunc(f.Scripts, func(s Script) bool { return s.Path == path })
	if at < 0 && len(f.Scripts) == maxScripts || f.depth >= maxDepth {
		f.reader.GiveUp(fmt.Sprintf("it runs over %d scripts, or scripts over %d deep", maxScripts, maxDepth))
		return script, false
	}
	f.checkUnknownWrites(path)
	f.certain[path] = f.certain[path] || !call.Maybe
	if at >= 0 {
		return f.Scripts[at], true
	}
	data, err := load()
	script = Script{Path: path, Label: strings.TrimPrefix(path, f.Dir+string(filepath.Separator)), Hash: fmt.Sprintf("%x", sha256.Sum256(data))}
	f.bytesRead += len(data)
	if err == nil && len(data) <= maxScript && f.bytesRead <= maxTotal {
		script.Text, err = disk.Text(data)
	}
	if script.Unread = err != nil || script.Text == "" && len(data) > 0; script.Unread {
		script.Hash += disk.Identity(path)
	}
	f.Scripts = append(f.Scripts, script)
	return script, true
}

// addFile pins a file. It fails for "", which locate returns where there is none.
func (f *follower) addFile(call shell.Call, path string) (Script, bool) {
	if path == "" {
		return Script{}, false
	}
	return f.add(call, path, func() ([]byte, error) { return disk.Read(path, maxScript) })
}

// textOf pins a file whose text has to be followed.
func (f *follower) textOf(call shell.Call, path string) (text string, ok bool) {
	script, ok := f.addFile(call, path)
	if script.Unread {
		f.noGrant("it runs a script that is too large to follow, or cannot be read")
	}
	return script.Text, ok && !script.Unread
}

func (f *follower) inside(follow func()) {
	f.depth++
	defer func() { f.depth-- }()
	follow()
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// locate returns the file that a word names, or "" with the grant taken away.
func (f *follower) locate(call shell.Call, word shell.Word) string {
	path := shell.Resolve(call.Dir, word.Text)
	switch {
	case !word.Fixed || call.Dir == "" && !filepath.IsAbs(word.Text) || hasAnyPrefix(shell.Within(call.Dir, word.Text), "/dev/fd/ /dev/std /proc/"):
		f.cannotShow("the script of %s is worked out as it runs", call.Name())
	case !isFile(path):
		f.cannotShow("%.100s does not exist yet", cmp.Or(word.Text, "a file with no name"))
	default:
		return path
	}
	return ""
}

func isInput(word shell.Word) bool { return word.Fixed && among(word.Text, "- /dev/stdin") }

// input returns the file that a program reads its script from when it is given none, or "".
func (f *follower) input(call shell.Call) string {
	if call.Input.Text != "" {
		f.inline(call, shell.Word{Text: call.Input.Text, Fixed: !call.Input.Piped})
	} else if call.Input.Piped {
		f.cannotShow("%s runs whatever is piped into it", call.Name())
	}
	if call.Input.File == "" {
		return ""
	}
	return f.locate(call, shell.Word{Text: call.Input.File, Fixed: true})
}

// inline takes the grant away if code in the command itself is made of anything but fixed text and secrets.
func (f *follower) inline(call shell.Call, code ...shell.Word) {
	for _, word := range code {
		if isBuilt(call, word) {
			f.noGrant("it builds a script as it runs")
		}
	}
}

// isBuilt reports whether a word has a part that is neither fixed text nor a secret.
func isBuilt(call shell.Call, word shell.Word) bool {
	return !word.Fixed && slices.ContainsFunc(strings.Split(word.Text, "${")[1:], func(rest string) bool {
		name, _, _ := strings.Cut(rest, "}")
		return !call.Env.IsSecret(name)
	})
}

type lookup struct{ name, dir, path, shell, suffixes string }

// programs pins the files that a call's name may mean.
func (f *follower) programs(call shell.Call) (programs []Program) {
	name, path := call.Args[0].Text, call.Env.Setting("PATH")
	isRelative := func(name string) bool { return !filepath.IsAbs(name) }
	isBare := filepath.Base(name) == name
	switch {
	case isBare && (!path.Fixed || path.Text == ""):
		f.noGrant("it works out its PATH as it runs")
		return nil
	case call.Dir == "" && isRelative(name) && (!isBare || call.Shell == "cmd" || slices.ContainsFunc(filepath.SplitList(path.Text), isRelative)):
		f.noGrant("it works out its directory as it runs")
		return nil
	}
	// To bash alone, a ~ in PATH is the home directory.
	for _, path := range slices.Compact([]string{path.Text, strings.ReplaceAll(path.Text, "~/", call.Env.Setting("HOME").Text+"/")}) {
		program := f.lookUp(lookup{name, call.Dir, path, call.Shell, call.Env.Setting("PATHEXT").Text})
		if program.File != "" && !slices.Contains(programs, program) {
			programs = append(programs, program)
		}
		if program.File != "" && f.reader.Spend(len(f.Programs)) && !slices.Contains(f.Programs, program) {
			f.Programs = append(f.Programs, program)
		}
	}
	if programs == nil {
		f.checkUnknownWrites(name)
	}
	if programs == nil && !isBare {
		f.noGrant("%.100s does not exist yet", cmp.Or(name, "a file with no name"))
	}
	return programs
}

func (f *follower) lookUp(key lookup) Program {
	program, known := f.found[key]
	if known || !f.reader.Spend(len(key.path)) {
		return program
	}
	var file string
	if f.windows {
		file = findOnWindows(key)
	} else {
		file, _ = run.Find(key.name, key.dir, key.path)
	}
	isBare := filepath.Base(key.name) == key.name
	if resolved := shell.Resolve(key.dir, key.name); file == "" && !isBare && isFile(resolved) {
		file = resolved // the command may make it executable first
	}
	if file != "" {
		// An installed program is pinned, but not shown.
		isInstalled := f.IsInstalled(file) || strings.Contains(shell.Resolve("", file), "node_modules") || isBare && IsToolchain(file) && !strings.Contains(file, "node_modules")
		if f.windows { // cmd finds a bare name in the directory, which may be under AppData
			isInstalled = isInstalled && (filepath.Dir(file) != key.dir || !isBare) || f.isShim(file)
		}
		first := f.firstLine(file)
		if run.IsBatch(file) || strings.EqualFold(filepath.Ext(file), ".ps1") { // whatever it begins with, it is run as text
			first = "text"
		}
		program = Program{Name: key.name, File: file, Identity: disk.Identity(file), IsScript: !isInstalled && first != "" && !strings.Contains(first, "\x00")}
	}
	f.found[key] = program
	return program
}

// firstLine returns the start of a file, up to and with the end of its first line.
func (f *follower) firstLine(path string) string {
	if !f.reader.Spend(100) || !isFile(path) { // opening a FIFO would wait for ever
		return ""
	}
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, 256))
	return strings.SplitAfter(string(start), "\n")[0]
}

// executable follows a script that is started by its own name, as the system starts it.
func (f *follower) executable(call shell.Call, file string) {
	if _, ok := f.addFile(call, shell.Resolve("", file)); !ok || f.windowsScript(call, file) {
		return
	}
	interpreter, marked := strings.CutPrefix(f.firstLine(file), "#!")
	if f.windows && call.Shell != "sh" {
		return
	} else if !marked {
		interpreter = "/bin/sh"
	}
	if filepath.Base(call.Args[0].Text) != call.Args[0].Text {
		file = call.Args[0].Text
	}
	f.call(call.With(slices.Concat(shell.Words(strings.Fields(interpreter)...), shell.Words(file), call.Args[1:])...))
}

func (f *follower) shell(call shell.Call) {
	a, ok := f.parse(call, call.Args[1:], "-c -s -e -u -x -v -f -C -E -n -l -i -o= --login --norc --noprofile --version --help", inOrder)
	if !ok || a.has("-n --version --help") {
		return
	}
	if a.has("-l --login -i") || call.Name() == "bash" && call.Env.Setting("BASH_ENV").Text != "" ||
		slices.ContainsFunc(a.values("-o"), func(w shell.Word) bool { return !among(w.Text, shell.SafeOptions) }) {
		f.noGrant("the start-up files or options of %s can change what runs", call.Name())
		call.Maybe = true
	}
	args := shell.Skip(a.operands, "-")
	path, text, built := "", call.Input.Text, false
	switch {
	case a.has("-c") && len(args) > 0:
		text, args = args[0].Text, args[1:]
		built = !a.operands[0].Fixed
		if len(args) == 0 {
			args = call.Args[:1]
		}
	case a.has("-s") || len(args) == 0:
		args = append(call.Args[:1:1], args...)
		fallthrough
	case isInput(args[0]):
		path, built = f.input(call), call.Input.Piped
		call.Input = shell.Input{Piped: true}
	default:
		path, text = f.locate(call, args[0]), ""
	}
	if built {
		f.cannotShow("it builds a command as it runs")
		call.Env, call.Maybe = call.Env.Opened(), true
	}
	if path == "" {
		f.reader.Script(call.Name(), text, call.With(args...))
	} else if text, ok := f.textOf(call, path); ok {
		f.inside(func() { f.reader.Script(call.Name(), text, call.With(args...)) })
	}
}

// source returns the text of a file that a shell reads into itself.
func (f *follower) source(call shell.Call) (name shell.Word, text string, ok bool) {
	if len(call.Args) < 2 {
		return name, "", false
	}
	name = call.Args[1]
	if filepath.Base(name.Text) == name.Text {
		path := call.Env.Setting("PATH")
		name.Fixed = name.Fixed && path.Fixed
		dirs := filepath.SplitList(path.Text)
		if at := slices.IndexFunc(dirs, func(dir string) bool { return isFile(shell.Resolve(call.Dir, cmp.Or(dir, ".")+"/"+name.Text)) }); at >= 0 {
			name.Text = cmp.Or(dirs[at], ".") + "/" + name.Text
		} else {
			call.Maybe = true // only bash goes on to the current directory
		}
	}
	path := f.locate(call, name)
	text, ok = f.textOf(call, path)
	if filepath.Base(path) == "activate" && among(filepath.Base(filepath.Dir(path)), "bin Scripts") && strings.Contains(text, "VIRTUAL_ENV") {
		// Its branches for other systems cannot be followed, and this is what the rest does.
		bin := filepath.Dir(path)
		text = fmt.Sprintf(`export VIRTUAL_ENV=%s PATH=%s:"$PATH"`, shell.Join([]string{filepath.Dir(bin)}), shell.Join([]string{bin}))
	}
	return name, text, ok
}

// mentions reports whether a tool's settings file holds any of the words.
func (f *follower) mentions(path, words string) bool {
	text, known := f.settings[path]
	if !known && isFile(path) {
		var err error
		if text, err = disk.ReadText(path, maxScript); err != nil {
			return true
		}
	}
	f.settings[path] = text
	return f.reader.Spend(len(text)/8) && slices.ContainsFunc(strings.Fields(words), func(word string) bool { return strings.Contains(text, word) })
}

// loadsEnv returns the environment after a program has added the variables of env files to it.
func (f *follower) loadsEnv(call shell.Call, files []shell.Word) shell.Env {
	for _, file := range files {
		if !file.Fixed || call.Dir == "" || f.mentions(shell.Within(call.Dir, file.Text), "NODE_OPTIONS BASH_ENV MAKEFLAGS MAKEFILES") {
			f.noGrant("its env file can change what runs")
		}
	}
	return call.Env.Opened()
}
