package pin

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"keygrant/internal/command/shell"
	"keygrant/internal/lazy"
	"keygrant/internal/run"
	"keygrant/internal/sys/disk"
)

// A packageJSON holds the parts of a package.json that decide what runs.
type packageJSON struct {
	exists, hasWorkspaces bool
	Name, Main            string
	// Bin names the package's own programs.
	Bin      json.RawMessage
	packages []string
	Scripts  map[string]string
}

// readPackageJSON returns the package.json in dir. It reads each file once.
func (f *follower) readPackageJSON(dir string) *packageJSON {
	if m := f.packageFiles[dir]; m != nil {
		return m
	}
	file := filepath.Join(dir, "package.json")
	m := &packageJSON{exists: disk.IsFile(file)}
	f.packageFiles[dir] = m
	text, _ := disk.ReadText(file, 4<<20)
	// Keys are matched exactly, as npm matches them. A struct would take "Scripts" too.
	var keys map[string]json.RawMessage
	if m.exists && (!f.Spend(100+len(text)/8) || json.Unmarshal([]byte(text), &keys) != nil) {
		f.MarkDynamic("a package.json cannot be read")
	}
	for key, into := range map[string]any{"name": &m.Name, "main": &m.Main, "scripts": &m.Scripts, "bin": &m.Bin} {
		_ = json.Unmarshal(keys[key], into) // npm too ignores a field of another type
	}
	m.hasWorkspaces = keys["workspaces"] != nil || disk.IsFile(filepath.Join(dir, "pnpm-workspace.yaml"))
	return m
}

var (
	installScripts = strings.Fields("install prepublish prepare dependencies")
	// harmlessVerbs are the subcommands that run none of a package's scripts.
	harmlessVerbs = strings.Fields(`view info show v ls list outdated whoami ping config get set search token owner dist-tag
		deprecate unpublish access login logout help why explain fund pkg cache store root bin prefix -v --version -h --help`)
	installVerbs = strings.Fields("install i ci add update uninstall remove rebuild prune dedupe audit")
)

// lifecycles holds the scripts that other subcommands may run. Each can have a pre and a post script too.
var lifecycles = map[string]string{
	"publish": "prepublishOnly prepublish pack prepare", "pack": "prepare", "restart": "stop start", "version": "version", "t": "test",
}

var (
	selector   = lazy.Regexp(`^(-w|-F|--(workspace|filter)(=|$)|workspace$)`)
	takesValue = lazy.Regexp(`^(-[^=]*|workspace)$`)
	notScript  = lazy.Regexp(`^(run|run-script|workspaces?|--run|-[^=]*|-.*=.*)$`)
	// mayFindNone matches the options with which a script need not exist.
	mayFindNone = lazy.Regexp(` (--if-present|-w|-r|-F|--workspace|--filter|--recursive)`)
	withRoot    = lazy.Regexp(`-root| -iwr`)
	// changesRunner matches the options that have the same effect as the settings in checkSettings.
	changesRunner = lazy.Regexp(` --(config\.)?(script-sh|node-op|userconfig|globalconfig)`)
	selectorAll   = lazy.Regexp(`^(-w|-r$|-F|--(w|filter|recursive|include-w)|workspaces?$)`)
)

func selectsPackages(w shell.Word) bool { return selectorAll().MatchString(w.Text) }

// followPackageManager pins every script that the arguments could name, in every package that they could select.
// It does not know which options take a value, so the word after an option may be its value or the script.
func (f *follower) followPackageManager(call shell.Call) {
	name, words := call.Name(), call.Args
	if len(words) == 1 && name == "yarn" {
		words = shell.Words(name, "install")
	}
	options := words
	if end := slices.Index(words, shell.Literal("--")); end > 0 {
		options = words[:end]
	}
	isKnown := len(words) == 1 || slices.Contains(harmlessVerbs, words[1].Text) || mayFindNone().MatchString(shell.JoinWords(options).Text)
	for i := 1; i < len(options) && f.Spend(len(words)); i++ {
		word, isValue := words[i], takesValue().MatchString(words[i-1].Text)
		switch {
		case word.Splits, !word.Fixed && !isValue:
			f.MarkDynamic("which script " + name + " runs is known only at run time")
			return
		case notScript().MatchString(word.Text):
			continue
		case oneOf(word.Text, "exec", "x", "dlx"):
			f.followWrapper(call)
			return
		}
		inner, isFound := call, false
		dirs := f.packagesOf(call, options, slices.Contains(installVerbs, word.Text))
		if name != "npm" { // versions of the others differ on whether options after the script belong to it
			dirs = slices.Compact(append(dirs, f.packagesOf(call, options[:i], false)...))
		}
		// Given a directory, npm does not look above it for the package.
		isAbove := optionValues(options, dirOption()) != nil && dirs[0] != applyDirOptions(call, options).Dir
		isOne := len(dirs) == 1 && !isAbove
		inner.Maybe = call.Maybe || isValue || !isOne
		for _, inner.Dir = range dirs {
			isFound = f.pinScriptsNamed(inner, word.Text, scriptArguments(name, words[i+1:])) || isFound
		}
		isProgram := launcherOf(word.Text) != nil || disk.IsFile(filepath.Join(dirs[0], "node_modules", ".bin", word.Text))
		if name != "npm" && isProgram && !isFound {
			f.followWrapped(applyDirOptions(call, words[:i]), words[:i], slices.Clone(words[i:]))
			return
		}
		if isKnown = isKnown || isFound; !isValue && !strings.Contains(name, "run") {
			break
		}
	}
	if !isKnown && name == "bun" {
		f.followInterpreter(applyDirOptions(call, options))
	} else if !isKnown {
		f.noteMissing("the script that " + name + " is to run")
	}
}

// scriptArguments returns the words after a script's name that are passed to the script. npm keeps options for itself.
func scriptArguments(manager string, words []shell.Word) (args []shell.Word) {
	for i, word := range words {
		if word.Text == "--" {
			return append(args, words[i+1:]...)
		}
		isOption := strings.HasPrefix(word.Text, "-") || i > 0 && takesValue().MatchString(words[i-1].Text)
		if manager != "npm" || !isOption {
			args = append(args, word)
		}
	}
	return args
}

// pinScriptsNamed pins the scripts that a word could mean in the call's package, and reports whether there are any.
func (f *follower) pinScriptsNamed(call shell.Call, word string, args []shell.Word) bool {
	others := strings.Fields(lifecycles[word])
	if slices.Contains(installVerbs, word) {
		others = installScripts
	}
	if at := strings.IndexAny(word, "*?[{"); at >= 0 { // run-s accepts patterns
		others = slices.Sorted(maps.Keys(f.readPackageJSON(call.Dir).Scripts))
		others = slices.DeleteFunc(others, func(name string) bool { return !strings.HasPrefix(name, word[:at]) })
	}
	exists := f.pinPackageScript(call, word, args)
	call.Maybe = true
	for _, name := range others {
		f.pinPackageScript(call, name, nil)
	}
	return exists || len(others) > 0
}

// followPackageProgram follows npx and similar commands, in the call's directory or in the packages that own selects.
func (f *follower) followPackageProgram(call shell.Call, own, args []shell.Word) {
	args[0].Text = scopeOrVersion().ReplaceAllString(args[0].Text, "")
	dirs := f.packagesOf(call, own[:1], false)
	m := f.readPackageJSON(dirs[0])
	if m.Bin != nil && strings.Contains(`"`+filepath.Base(m.Name)+`"`+string(m.Bin), `"`+args[0].Text+`"`) {
		f.MarkUnpinned("it runs the package's own program by name")
	}
	if dirs = []string{call.Dir}; slices.ContainsFunc(own, selectsPackages) {
		dirs = f.packagesOf(call, own, false)
	}
	if call.Maybe = call.Maybe || len(dirs) > 1; f.windows {
		call.Shell = "cmd"
	}
	var calls []shell.Call
	for _, call.Dir = range dirs {
		inner := call.With(args...)
		inner.Env = withBinOnPath(call, "node_modules/.bin")
		calls = append(calls, inner)
	}
	f.Start(calls)
}

// pinPackageScript pins a script with its pre and post scripts, and reports whether it exists.
// It does not pin the whole package.json, so that adding a dependency needs no new approval.
func (f *follower) pinPackageScript(call shell.Call, name string, args []shell.Word) (exists bool) {
	scripts := f.readPackageJSON(call.Dir).Scripts
	for _, entry := range []string{"pre" + name, name, "post" + name} {
		text, inner, language := scripts[entry], call.With(shell.Literal("")), "sh"
		if entry == "start" && text == "" && disk.IsFile(filepath.Join(call.Dir, "server.js")) {
			text = "node server.js"
		}
		if text == "" {
			continue
		}
		inner.Env = withBinOnPath(call, "node_modules/.bin")
		inner.Maybe = call.Maybe || entry != name // a setting can turn pre and post off
		path := filepath.Join(call.Dir, "package.json") + ": " + entry
		pinned := f.pinScript(inner, path, func() ([]byte, error) { return []byte(text), nil })
		if pinned == nil {
			continue
		}
		script := *pinned
		if f.windows && call.Name() != "bun" {
			language, f.result.uses[run.Use{How: run.ThroughCmd}] = "cmd", true
			if call.Name() == "yarn" && strings.ContainsAny(text, "$';`") {
				f.MarkUnpinned("yarn's versions differ on which shell runs a script")
			}
		}
		if entry == name { // the arguments are appended to its text, where they can name another script
			exists, script.Text = true, script.Text+quoteArguments(args, language)
		}
		f.followScript(&script, language, inner)
	}
	return exists
}

// quoteArguments returns arguments as text for a shell.
func quoteArguments(args []shell.Word, language string) (text string) {
	for _, arg := range args {
		switch {
		case language == "cmd":
			text += ` "` + strings.NewReplacer(`"`, "${…}", "%", "${…}").Replace(arg.Text) + `"`
		case arg.Fixed:
			text += " " + shell.Join([]string{arg.Text})
		default:
			text += ` "$@"`
		}
	}
	return text
}

// packagesOf returns the packages that a call could run in.
func (f *follower) packagesOf(call shell.Call, options []shell.Word, isInstall bool) (dirs []string) {
	if call = applyDirOptions(call, options); call.Dir == "" {
		f.MarkDynamic("the package that " + call.Name() + " runs in cannot be found beforehand")
		return []string{os.DevNull}
	}
	own, root := call.Dir, ""
	for _, dir := range slices.Backward(shell.Upwards(call.Dir)) {
		if f.readPackageJSON(dir).exists {
			own = dir
		}
		if root == "" && f.readPackageJSON(dir).hasWorkspaces {
			root = dir
		}
	}
	f.checkSettings(call)
	if changesRunner().MatchString(shell.JoinWords(options).Text) {
		f.MarkUnpinned("an option of " + call.Name() + " can change what runs")
	}
	selects := slices.ContainsFunc(options, selectsPackages)
	if root == "" && selects {
		root = own
	}
	if root == "" || !selects && !isInstall {
		return []string{own}
	}
	m, names := f.readPackageJSON(root), optionValues(options, selector())
	if m.packages == nil {
		m.packages = f.packagesUnder(root)
	}
	all := m.packages
	for _, name := range names {
		at := slices.IndexFunc(all, func(dir string) bool {
			return f.readPackageJSON(dir).Name == name.Text || dir == filepath.Join(own, name.Text)
		})
		if at >= 0 {
			dirs = append(dirs, all[at])
		}
	}
	// A filter that is not exactly one package's name may select any package.
	if names == nil || len(dirs) < len(names) || withRoot().MatchString(shell.JoinWords(options).Text) {
		return slices.Compact(slices.Sorted(slices.Values(append([]string{own}, all...))))
	}
	return dirs
}

// packagesUnder returns every package under dir that could belong to a workspace.
// It follows a link only if that leads to a package.
func (f *follower) packagesUnder(dir string) (packages []string) {
	entries, _ := os.ReadDir(dir) // a package manager finds nothing there either
	for _, entry := range entries {
		name, path := entry.Name(), filepath.Join(dir, entry.Name())
		switch {
		case !f.Spend(20), name == "node_modules", name[0] == '.':
		case name == "package.json":
			packages = append(packages, dir)
		case entry.IsDir():
			packages = append(packages, f.packagesUnder(path)...)
		case !entry.Type().IsRegular() && disk.IsFile(filepath.Join(path, "package.json")):
			packages = append(packages, shell.Resolve("", path))
		}
	}
	return packages
}

// checkSettings prevents a grant if .npmrc or a variable makes the package manager run something else.
func (f *follower) checkSettings(call shell.Call) {
	for _, dir := range append(shell.Upwards(call.Dir), call.Env.Lookup("HOME").Text) {
		if f.fileContainsAny(filepath.Join(dir, ".npmrc"), "script-shell", "node-options", "workspace=", "workspaces=", "workspace[") {
			f.MarkUnpinned("its .npmrc can change what runs")
		}
	}
	for setting := range strings.FieldsSeq("script_shell node_options workspace workspaces call") {
		if name := "npm_config_" + setting; call.Env.Lookup(name).Text+call.Env.Lookup(strings.ToUpper(name)).Text != "" {
			f.MarkUnpinned(name + " can change what runs")
		}
	}
}
