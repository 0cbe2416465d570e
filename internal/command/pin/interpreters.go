package pin

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"keygrant/internal/command/shell"
	"keygrant/internal/sys/disk"
)

// interpreters run a script that their arguments name.
const interpreters = "python pythonw py pypy node nodejs tsx ts-node nodemon deno ruby perl php lua rscript cscript wscript go"

var (
	// inlineOption matches an interpreter with an option whose value is code, and noScript one with which it needs no script.
	inlineOption = regexp.MustCompile(`^(py\S* -[a-zA-Z]*c|php\S* -r|(perl|ruby)\S* -\w*[eE]|(\S*node\S*|tsx|bun) (-p|-pe|--print|--eval)` +
		`|(node|nodejs|ts-node|tsx|bun|lua\S*|rscript) -e|deno eval)$`)
	noScript = regexp.MustCompile(`^(\S+ (-V|-h|--version|--help|--test)|node -v|php\S* -S|bun (test|build)` +
		`|deno (add|cache|check|compile|fmt|info|install|lint|test))$`)
	moduleOption = regexp.MustCompile(`^-[bBdEiIOPqsSuv]*m`)
	settingsFile = regexp.MustCompile(`\.(env\b[\w.-]*|jsonc?|toml|ya?ml|ini)$`)
	// loadOption finds an option whose value is a script beside the main one.
	loadOption = regexp.MustCompile(`(^|\s)(-r|--(require|import|preload|(experimental-)?loader))\b`)
	// option matches one, such as -x or cscript's //E:jscript.
	option = regexp.MustCompile(`^(-.|//\w+(:\w+)?$|/[a-zA-Z]$)`)
)

func isCode(name string) bool {
	return among(strings.ToLower(filepath.Ext(name)), ".js .mjs .cjs .jsx .ts .mts .cts .tsx .py .rb .pl .php .lua .r .go .vbs")
}

// mayTakeValue reports whether a word is an option whose value could be the next word.
func mayTakeValue(word shell.Word) bool {
	return option.MatchString(word.Text) && !among(word.Text, "-- -y --yes") && !strings.Contains(word.Text, "=")
}

// interpreter pins each file of code that a word could mean. It earns a grant only if its first operand is plainly the script.
func (f *follower) interpreter(call shell.Call) {
	name := call.Name()
	if name == "go" && !slices.Contains(call.Args, shell.Literal("run")) {
		return
	}
	f.loadsEnv(call, optionValues(call.Args, envFileOption))
	if options := call.Env.Setting("NODE_OPTIONS"); !options.Fixed || loadOption.MatchString(options.Text) {
		f.Doubt("NODE_OPTIONS can change what runs")
	}
	f.mainScript(call)
	for _, text := range append(shell.Texts(call.Args[1:]), call.Input.File) {
		f.candidates(call, settingNames.ReplaceAllString(text, ""))
	}
	f.unlisted(call)
}

func (f *follower) mainScript(call shell.Call) {
	name := call.Name()
	for i, arg := range call.Args[1:] {
		switch previous, path := call.Args[i], shell.Resolve(call.Dir, arg.Text); {
		case inlineOption.MatchString(name + " " + previous.Text):
			f.inline(call, arg)
		case noScript.MatchString(name + " " + arg.Text):
		case strings.HasPrefix(name, "py") && moduleOption.MatchString(arg.Text):
			module := optionValues(call.Args[i+1:], moduleOption)[0]
			if f.isKnown(call, module) && call.Env.Setting("PYTHONPATH").Text != "" {
				f.Doubt("PYTHONPATH can change what runs")
			}
			f.candidates(call, strings.ReplaceAll(module.Text, ".", "/"))
		case strings.HasPrefix(arg.Text, "--run"):
			f.packageManager(call)
		case option.MatchString(arg.Text) && !arg.Splits, among(arg.Text, "run watch eval"):
			continue
		case isInput(arg):
			f.addFile(call, f.input(call))
		case !f.isKnown(call, arg):
		case loadOption.MatchString(previous.Text) && (isCode(path) || !isFile(path)):
			continue
		case mayTakeValue(previous) && !isCode(arg.Text):
			if call.Maybe = true; !settingsFile.MatchString(arg.Text) { // it is not shown, as it may be a key
				f.Doubt(arg.Text + " could be the script of " + name)
			}
			continue
		case isFile(path), isCode(arg.Text):
			// Node takes .. away before it follows a link.
			call.Maybe = call.Maybe || mayTakeValue(previous) || strings.Contains(arg.Text, "..")
			f.addFile(call, f.locate(call, arg))
		case name == "go" && path != "" && !strings.Contains(arg.Text, ".."):
			f.textOf(f.add(call, filepath.Join(path, "*.go"), func() ([]byte, error) { return goFiles(path) }))
		case path != "", strings.Contains(arg.Text, "@"), f.candidates(call, arg.Text):
			f.Doubt(name + " works out which file " + arg.Text + " means")
		default:
			f.miss(arg.Text)
		}
		return
	}
	if f.addFile(call, f.input(call)); name == "nodemon" {
		f.Doubt("nodemon chooses its own script")
	}
}

// candidates pins the files of code that a name could mean to an interpreter, and reports whether there is one.
func (f *follower) candidates(call shell.Call, name string) (isFound bool) {
	if call.Maybe = true; name == "" || !f.Spend(1000) {
		return false
	}
	base := filepath.Clean(shell.Within(call.Dir, name))
	main := filepath.Join(base, strings.Trim(string(f.manifest(base)["main"]), `"`))
	for _, stem := range []string{shell.Resolve(call.Dir, name), base, main} {
		for _, suffix := range []string{"", ".js", ".ts", ".py", ".rb", "/index.js", "/__main__.py"} {
			if path := shell.Resolve("", stem+suffix); isCode(stem+suffix) && isFile(path) {
				isFound = f.addFile(call, path) != nil
			}
		}
	}
	return isFound
}

// goFiles returns a package's source as one text.
func goFiles(dir string) (text []byte, err error) {
	names, _ := fs.Glob(os.DirFS(dir), "*.go")
	for _, name := range names {
		if err == nil && len(text) <= maxScript && !strings.HasSuffix(name, "_test.go") {
			var data []byte
			data, err = disk.Read(filepath.Join(dir, name), maxScript)
			text = append(append(text, "// "+name+"\n"...), data...)
		}
	}
	return text, err
}
