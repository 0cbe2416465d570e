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

// A manifest is a package.json.
type manifest struct {
	exists, hasWorkspaces bool
	Name, Main            string
	// Bin names the package's own programs.
	Bin      json.RawMessage
	packages []string
	Scripts  map[string]string
}

func (f *follower) manifest(dir string) *manifest {
	if m := f.manifests[dir]; m != nil {
		return m
	}
	file := filepath.Join(dir, "package.json")
	m := &manifest{exists: disk.IsFile(file)}
	f.manifests[dir] = m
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
	installs = strings.Fields("install prepublish prepare dependencies")
	// inertVerbs run none of a package's scripts.
	inertVerbs = strings.Fields(`view info show v ls list outdated whoami ping config get set search token owner dist-tag
		deprecate unpublish access login logout help why explain fund pkg cache store root bin prefix -v --version -h --help`)
	installVerbs = strings.Fields("install i ci add update uninstall remove rebuild prune dedupe audit")
)

// lifecycles holds the scripts that a package manager's other commands may run, each with its pre and post.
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
	// changesRunner matches the options that do what checkSettings looks for.
	changesRunner = lazy.Regexp(` --(config\.)?(script-sh|node-op|userconfig|globalconfig)`)
	selectorAll   = lazy.Regexp(`^(-w|-r$|-F|--(w|filter|recursive|include-w)|workspaces?$)`)
)

func selects(w shell.Word) bool { return selectorAll().MatchString(w.Text) }

// packageManager pins each script that its words could name, in each package that they could mean.
// It knows no option, so the word after one may be its value or the script.
func (f *follower) packageManager(call shell.Call) {
	name, words := call.Name(), call.Args
	if len(words) == 1 && name == "yarn" {
		words = shell.Words(name, "install")
	}
	options := words
	if end := slices.Index(words, shell.Literal("--")); end > 0 {
		options = words[:end]
	}
	isKnown := len(words) == 1 || slices.Contains(inertVerbs, words[1].Text) || mayFindNone().MatchString(shell.JoinWords(options).Text)
	for i := 1; i < len(options) && f.Spend(len(words)); i++ {
		word, isValue := words[i], takesValue().MatchString(words[i-1].Text)
		switch {
		case word.Splits, !word.Fixed && !isValue:
			f.MarkDynamic("which script " + name + " runs is worked out as it runs")
			return
		case notScript().MatchString(word.Text):
			continue
		case oneOf(word.Text, "exec", "x", "dlx"):
			f.wrapper(call)
			return
		}
		inner, isFound := call, false
		dirs := f.packagesOf(call, options, slices.Contains(installVerbs, word.Text))
		if name != "npm" { // the others' versions differ on whether options after the script are its own
			dirs = slices.Compact(append(dirs, f.packagesOf(call, options[:i], false)...))
		}
		// Given a directory, npm does not look above it for the package.
		isAbove := optionValues(options, dirOption()) != nil && dirs[0] != moved(call, options).Dir
		isOne := len(dirs) == 1 && !isAbove
		inner.Maybe = call.Maybe || isValue || !isOne
		for _, inner.Dir = range dirs {
			isFound = f.scriptsNamed(inner, word.Text, passed(name, words[i+1:])) || isFound
		}
		isProgram := launcherOf(word.Text) != nil || disk.IsFile(filepath.Join(dirs[0], "node_modules", ".bin", word.Text))
		if name != "npm" && isProgram && !isFound {
			f.wrapped(moved(call, words[:i]), words[:i], slices.Clone(words[i:]))
			return
		}
		if isKnown = isKnown || isFound; !isValue && !strings.Contains(name, "run") {
			break
		}
	}
	if !isKnown && name == "bun" {
		f.interpreter(moved(call, options))
	} else if !isKnown {
		f.miss("the script that " + name + " is to run")
	}
}

// passed returns those of the words after a script's name that the script gets. npm keeps its own options.
func passed(manager string, words []shell.Word) (args []shell.Word) {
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

// scriptsNamed pins what a word could mean in the call's package, and reports whether that is anything.
func (f *follower) scriptsNamed(call shell.Call, word string, args []shell.Word) bool {
	others := strings.Fields(lifecycles[word])
	if slices.Contains(installVerbs, word) {
		others = installs
	}
	if at := strings.IndexAny(word, "*?[{"); at >= 0 { // as run-s takes them
		others = slices.Sorted(maps.Keys(f.manifest(call.Dir).Scripts))
		others = slices.DeleteFunc(others, func(name string) bool { return !strings.HasPrefix(name, word[:at]) })
	}
	exists := f.entries(call, word, args)
	call.Maybe = true
	for _, name := range others {
		f.entries(call, name, nil)
	}
	return exists || len(others) > 0
}

// packageProgram follows npx and its kind, in the call's directory or the packages that its own arguments choose.
func (f *follower) packageProgram(call shell.Call, own, args []shell.Word) {
	args[0].Text = version().ReplaceAllString(args[0].Text, "")
	dirs := f.packagesOf(call, own[:1], false)
	if m := f.manifest(dirs[0]); m.Bin != nil && strings.Contains(`"`+filepath.Base(m.Name)+`"`+string(m.Bin), `"`+args[0].Text+`"`) {
		f.MarkUnpinned("it runs the package's own program by name")
	}
	if dirs = []string{call.Dir}; slices.ContainsFunc(own, selects) {
		dirs = f.packagesOf(call, own, false)
	}
	if call.Maybe = call.Maybe || len(dirs) > 1; f.windows {
		call.Shell = "cmd"
	}
	var calls []shell.Call
	for _, call.Dir = range dirs {
		inner := call.With(args...)
		inner.Env = withBin(call, "node_modules/.bin")
		calls = append(calls, inner)
	}
	f.Start(calls)
}

// entries pins a script with its pre and post, and not the whole file, so that adding a dependency asks nothing.
func (f *follower) entries(call shell.Call, name string, args []shell.Word) (exists bool) {
	scripts := f.manifest(call.Dir).Scripts
	for _, entry := range []string{"pre" + name, name, "post" + name} {
		text, inner, language := scripts[entry], call.With(shell.Literal("")), "sh"
		if entry == "start" && text == "" && disk.IsFile(filepath.Join(call.Dir, "server.js")) {
			text = "node server.js"
		}
		if text == "" {
			continue
		}
		inner.Env = withBin(call, "node_modules/.bin")
		inner.Maybe = call.Maybe || entry != name // a setting can turn pre and post off
		pinned := f.add(inner, filepath.Join(call.Dir, "package.json")+": "+entry, func() ([]byte, error) { return []byte(text), nil })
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
		if entry == name { // the arguments are added to its text, where they can name a script of their own
			exists, script.Text = true, script.Text+quoted(args, language)
		}
		f.inside(&script, language, inner)
	}
	return exists
}

// quoted returns arguments as text for a shell.
func quoted(args []shell.Word, language string) (text string) {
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
	if call = moved(call, options); call.Dir == "" {
		f.MarkDynamic("the package that " + call.Name() + " runs in cannot be found beforehand")
		return []string{os.DevNull}
	}
	own, root := call.Dir, ""
	for _, dir := range slices.Backward(shell.Upwards(call.Dir)) {
		if f.manifest(dir).exists {
			own = dir
		}
		if root == "" && f.manifest(dir).hasWorkspaces {
			root = dir
		}
	}
	f.checkSettings(call)
	if changesRunner().MatchString(shell.JoinWords(options).Text) {
		f.MarkUnpinned("an option of " + call.Name() + " can change what runs")
	}
	selects := slices.ContainsFunc(options, selects)
	if root == "" && selects {
		root = own
	}
	if root == "" || !selects && !isInstall {
		return []string{own}
	}
	m, names := f.manifest(root), optionValues(options, selector())
	if m.packages == nil {
		m.packages = f.packagesUnder(root)
	}
	all := m.packages
	for _, name := range names {
		at := slices.IndexFunc(all, func(dir string) bool {
			return f.manifest(dir).Name == name.Text || dir == filepath.Join(own, name.Text)
		})
		if at >= 0 {
			dirs = append(dirs, all[at])
		}
	}
	// A filter that is not plainly one package's name may be any.
	if names == nil || len(dirs) < len(names) || withRoot().MatchString(shell.JoinWords(options).Text) {
		return slices.Compact(slices.Sorted(slices.Values(append([]string{own}, all...))))
	}
	return dirs
}

// packagesUnder returns every package that could be one of a workspace's. It follows a link only to a package.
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

// checkSettings looks for settings that have a package manager run something else.
func (f *follower) checkSettings(call shell.Call) {
	for _, dir := range append(shell.Upwards(call.Dir), call.Env.Lookup("HOME").Text) {
		if f.mentions(filepath.Join(dir, ".npmrc"), "script-shell", "node-options", "workspace=", "workspaces=", "workspace[") {
			f.MarkUnpinned("its .npmrc can change what runs")
		}
	}
	for setting := range strings.FieldsSeq("script_shell node_options workspace workspaces call") {
		if name := "npm_config_" + setting; call.Env.Lookup(name).Text+call.Env.Lookup(strings.ToUpper(name)).Text != "" {
			f.MarkUnpinned(name + " can change what runs")
		}
	}
}
