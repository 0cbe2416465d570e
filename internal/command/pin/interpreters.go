package pin

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"keygrant/internal/command/shell"
	"keygrant/internal/lazy"
	"keygrant/internal/sys/disk"
)

var (
	// interpreters run a script that their arguments name.
	interpreters = strings.Fields(`python pythonw py pypy node nodejs tsx ts-node nodemon deno ruby perl php lua rscript
		cscript wscript go`)
	// scriptSuffixes are the extensions that get a file pinned where an argument could also name data or the command's output.
	scriptSuffixes = strings.Fields(".js .mjs .cjs .jsx .ts .mts .cts .tsx .py .rb .pl .php .lua .r .go .vbs")
)

var (
	// inlineOption matches an interpreter and an option whose value is code. noScript matches one with which it needs no script.
	inlineOption = lazy.Regexp(`^(py\S* -[a-zA-Z]*c|php\S* -r|(perl|ruby)\S* -\w*[eE]|(\S*node\S*|tsx|bun) (-p|-pe|--print|--eval)` +
		`|(node|nodejs|ts-node|tsx|bun|lua\S*|rscript) -e|deno eval)$`)
	noScript = lazy.Regexp(`^(\S+ (-v|-V|-h|--version|--help|--test)|php\S* -S|bun (test|build)` +
		`|deno (add|cache|check|compile|fmt|info|install|lint|test))$`)
	moduleOption = lazy.Regexp(`^py\S* -[a-zA-Z]*m$`)
	joinedModule = lazy.Regexp(`^py\S* -[bBdEiIOPqsSuv]*m(.+)`)
	settingsFile = lazy.Regexp(`\.(env\b[\w.-]*|jsonc?|toml|ya?ml|ini)$`)
	// loadOption matches an option whose value is a script that is loaded before the main one.
	loadOption = lazy.Regexp(`^(-r|--(require|import|preload|(experimental-)?loader))$`)
	// option matches an option such as -x or cscript's //E:jscript, and captures a value that is joined to it.
	option = lazy.Regexp(`^(?:-[^=]+|//\w+(?::\w+)?$|/[a-zA-Z]$)(=(?s).*)?`)
)

// followInterpreter pins every file that could be the script.
// It does not know which options take a value, so the word after an option may be its value or the script.
func (f *follower) followInterpreter(call shell.Call) {
	name := call.Name()
	if name == "go" && !call.Has("run") {
		return
	}
	if at := call.Index("-C"); name == "go" && (at == 1 || at == 2) {
		call = applyDirOptions(call, call.Args[:min(4, len(call.Args))])
	}
	f.checkEnvFiles(call, optionValues(call.Args, envFileOption()))
	f.checkNodeOptions(call)
	if slices.Contains(scriptSuffixes, filepath.Ext(call.Input.File)) { // as in manage.py shell < job.py
		f.pinCandidates(call, call.Input.File, false)
	}
	needsScript, hasOperand := name != "nodemon", false
	for i, arg := range call.Args[1:] {
		previous := call.Args[i].Text
		before, joined := option().FindStringSubmatch(previous), option().FindStringSubmatch(arg.Text)
		isValue := before != nil && before[1] == "" && previous != "--"
		mayBeUnknown := isValue && !arg.Splits && call.Dir != ""
		switch {
		case inlineOption().MatchString(name + " " + previous):
			f.checkInlineCode(call, arg)
			needsScript = false
		case noScript().MatchString(name + " " + arg.Text):
			needsScript = needsScript && arg.Text == "-v" && len(call.Args) > 2
		case name == "node" && arg.Text == "--run":
			f.followPackageManager(call)
			return
		case joinedModule().MatchString(name + " " + arg.Text):
			f.pinModule(call, shell.Word{Text: joinedModule().FindStringSubmatch(name + " " + arg.Text)[1], Fixed: arg.Fixed})
			needsScript = false
		case joined != nil:
			f.pinCandidates(call, strings.TrimPrefix(joined[1], "="), false)
		case name == "go" && previous == "-C":
		case (i == 0 || name == "go") && oneOf(arg.Text, "run", "watch", "eval"):
		case needsScript && isInput(arg):
			f.pinFile(call, f.scriptOnInput(call))
			return
		case needsScript && !mayBeUnknown && !f.checkPath(call, arg):
			return
		case moduleOption().MatchString(name + " " + previous):
			f.pinModule(call, arg)
			needsScript = false
		case needsScript && !isValue:
			if !f.pinCandidates(call, arg.Text, true) && !strings.Contains(arg.Text, "@") {
				f.noteMissingUnlessHereDoc(call, arg.Text)
			}
			if needsScript = false; !strings.HasSuffix(arg.Text, ".go") {
				return
			}
		default:
			isFound := f.pinCandidates(call, arg.Text, false)
			isOther := !isFound && disk.IsFile(shell.Resolve(call.Dir, arg.Text))
			if needsScript && isOther && !settingsFile().MatchString(arg.Text) { // it is not pinned and shown, because it may be a key
				f.MarkUnpinned(arg.Text + " could be the script of " + name)
			}
			needsScript, hasOperand = needsScript && (!isFound || loadOption().MatchString(previous)), true
		}
	}
	switch {
	case needsScript && hasOperand, strings.Contains(shell.JoinWords(call.Args).Text, "node --run="):
		f.MarkDynamic("the script of " + name + " cannot be found")
	case needsScript:
		f.pinFile(call, f.scriptOnInput(call))
	case name == "nodemon":
		f.pinCandidates(call, ".", false)
		f.followOther(call)
	}
}

// pinCandidates pins the files that an interpreter could load for name, and reports whether there are any.
// Unless isScript is set, it pins only the files that look like scripts.
func (f *follower) pinCandidates(call shell.Call, name string, isScript bool) bool {
	if name == "" || !f.Spend(500) {
		return false
	}
	// Node and Go remove .. before they follow links. The other interpreters follow links first.
	bases := []string{shell.Resolve(call.Dir, name), filepath.Clean(shell.Abs(call.Dir, name))}
	var paths []string
	for _, base := range bases {
		stems := []string{base}
		if !disk.IsFile(base) && filepath.IsAbs(base) {
			main := filepath.Join(base, f.readPackageJSON(base).Main)
			stems = append(stems, main, main+"/index", base+"/index", base+"/__main__")
		}
		for _, stem := range stems {
			for _, suffix := range []string{"", ".js", ".ts", ".tsx", ".py", ".rb"} {
				path := stem + suffix
				looksRight := isScript || filepath.Ext(path) == "" || slices.Contains(scriptSuffixes, strings.ToLower(filepath.Ext(path)))
				if looksRight && disk.IsFile(path) {
					paths = append(paths, shell.Resolve("", path))
				}
			}
		}
	}
	paths = slices.Compact(slices.Sorted(slices.Values(paths)))
	call.Maybe = call.Maybe || !isScript || len(paths) > 1
	if dir := shell.Resolve("", bases[1]); call.Name() == "go" && dir != "" && !disk.IsFile(dir) {
		return f.pinScript(call, filepath.Join(dir, "*.go"), func() ([]byte, error) { return goFiles(dir) }) != nil
	}
	for _, path := range paths {
		f.pinFile(call, path)
	}
	return paths != nil
}

func (f *follower) pinModule(call shell.Call, name shell.Word) {
	search := call.Env.Lookup("PYTHONPATH")
	if name.Fixed = name.Fixed && search.Fixed; f.checkPath(call, name) {
		for _, dir := range append(filepath.SplitList(search.Text), ".") {
			f.pinCandidates(call, filepath.Join(dir, strings.ReplaceAll(name.Text, ".", "/")), false)
		}
	}
}

func (f *follower) checkNodeOptions(call shell.Call) {
	options := call.Env.Lookup("NODE_OPTIONS")
	if !options.Fixed || strings.ContainsAny(options.Text, `"\`) {
		f.MarkUnpinned("NODE_OPTIONS can change what runs")
	}
	for word := range strings.FieldsSeq(strings.ReplaceAll(options.Text, "=", " ")) {
		f.pinCandidates(call, word, false)
	}
}

// goFiles returns a package's source as one text.
func goFiles(dir string) (text []byte, err error) {
	names, _ := fs.Glob(os.DirFS(dir), "*.go")
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return strings.HasSuffix(name, "_test.go") }) {
		data, readErr := disk.Read(filepath.Join(dir, name), maxScript)
		if readErr != nil || len(text) > maxScript {
			data = []byte(disk.Identity(filepath.Join(dir, name)))
			err = errors.New("too large")
		}
		text = append(append(text, "// "+name+"\n"...), data...)
	}
	return text, err
}
