package pin

import (
	"cmp"
	"encoding/json"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"keygrant/internal/command/shell"
	"keygrant/internal/run"
	"keygrant/internal/sys/disk"
)

// A manifest is a package.json. Its keys are matched exactly, as npm matches them: a struct would take "Scripts" too.
type manifest map[string]json.RawMessage

// manifest returns a directory's, or nil.
func (f *follower) manifest(dir string) manifest {
	m, isRead := f.manifests[dir]
	if file := filepath.Join(dir, "package.json"); !isRead && isFile(file) {
		text, _ := disk.ReadText(file, 4<<20)
		if !f.Spend(100+len(text)/8) || json.Unmarshal([]byte(text), &m) != nil {
			f.Computed("a package.json cannot be read")
		}
	}
	f.manifests[dir] = m
	return m
}

const (
	// inertVerbs run none of a package's scripts.
	inertVerbs = `view info show v ls list outdated whoami ping config get set search token owner dist-tag deprecate unpublish access
		login logout help why explain fund pkg cache -v --version -h --help`
	installVerbs = "install i ci add update uninstall remove rebuild prune dedupe audit"
)

// lifecycles holds the scripts that a package manager's own commands may run.
var lifecycles = map[string]string{
	"install": "install prepublish prepare dependencies", "publish": "publish prepublishOnly prepublish pack prepare",
	"pack": "pack prepare", "restart": "restart stop start", "version": "version", "t": "test",
}

var (
	// selects matches a word that chooses packages of a workspace, and selector one that is followed by a package's name.
	selects  = regexp.MustCompile(`^(-w|-r$|-F|-iwr|--(w|filter|recursive|include-w)|workspaces?$)`)
	selector = regexp.MustCompile(`^(-w|-F|--(workspace|filter)(=|$)|workspace$)`)
	// changesRunner finds the settings with which a package manager runs something else, in its options or .npmrc.
	changesRunner = regexp.MustCompile(`(?im)script.sh|node.op|--(user|global)config|^\s*(workspaces?|call)\s*[=\[]`)
)

// packageManager follows the entries that its first operand names, in each package that it could mean.
// It knows no option, so the word after one may be its value or that operand.
func (f *follower) packageManager(call shell.Call) {
	name, words := call.Name(), call.Args
	if len(words) == 1 && name == "yarn" {
		words = shell.Words(name, "install")
	}
	own := words
	if end := slices.Index(words, shell.Literal("--")); end > 0 {
		own = words[:end]
	}
	mayFindNone := slices.ContainsFunc(shell.Texts(own), selects.MatchString) || slices.Contains(own, shell.Literal("--if-present"))
	isFound := mayFindNone || len(words) == 1 || among(words[1].Text, inertVerbs)
	for i := 1; i < len(own) && f.Spend(len(words)); i++ {
		word, isValue := words[i].Text, mayTakeValue(words[i-1]) || words[i-1].Text == "workspace"
		switch {
		case words[i].Splits, !words[i].Fixed && !isValue:
			f.Computed("which script " + name + " runs is worked out as it runs")
			return
		case option.MatchString(word), among(word, "run run-script workspace workspaces"):
			continue
		case among(word, "exec x dlx"):
			f.wrapper(call)
			return
		case among(word, installVerbs):
			word = "install"
		}
		inner, dirs := call, f.packagesOf(call, own, word == "install")
		if name != "npm" { // the others' versions differ on whether options after the script are its own
			dirs = slices.Compact(append(dirs, f.packagesOf(call, own[:i], false)...))
		}
		// Given a directory, npm does not look above it for the package.
		isAbove := optionValues(own, dirOption) != nil && !slices.Contains(dirs, moved(call, own).Dir)
		isOne := len(dirs) == 1 && !isAbove
		inner.Maybe = call.Maybe || isValue || !isOne
		isEntry := false
		for _, inner.Dir = range dirs {
			isEntry = f.entries(inner, word, passed(name, words[i+1:])) || isEntry
		}
		if isFound = isFound || isEntry; isValue || strings.Contains(name, "run") {
			continue
		}
		if !isFound && name == "bun" {
			f.interpreter(moved(call, own))
			return
		} else if !isEntry && name != "npm" && f.couldStart(inner, word) {
			f.wrapped(call, i)
			return
		}
		break
	}
	if !isFound {
		f.miss("the script that " + name + " is to run")
	}
}

// passed returns those of the words after a script's name that the script gets. npm keeps its own options.
func passed(manager string, words []shell.Word) (args []shell.Word) {
	for i, word := range words {
		if word.Text == "--" {
			return append(args, words[i+1:]...)
		}
		isOption := option.MatchString(word.Text) || i > 0 && mayTakeValue(words[i-1])
		if manager != "npm" || !isOption {
			args = append(args, word)
		}
	}
	return args
}

// entries pins each entry that a word could mean, with its pre and post, and reports whether the word means anything.
// The rest of the file is not pinned, so that adding a dependency asks nothing.
func (f *follower) entries(call shell.Call, word string, args []shell.Word) (isFound bool) {
	scripts := map[string]string{}
	if isFile(filepath.Join(call.Dir, "server.js")) {
		scripts["start"] = "node server.js"
	}
	_ = json.Unmarshal(f.manifest(call.Dir)["scripts"], &scripts) // npm too ignores a field of another type
	f.Spend(len(f.manifest(call.Dir)["scripts"]))
	inner, language := call.With(shell.Literal("")), "sh"
	inner.Env = withBin(call, "node_modules/.bin")
	for _, name := range slices.Sorted(maps.Keys(scripts)) {
		isMeant := func(pattern string) bool {
			fits, _ := path.Match(pattern, name) // as run-s takes it
			return fits || slices.Contains([]string{pattern, "pre" + pattern, "post" + pattern}, name)
		}
		if !slices.ContainsFunc(append(strings.Fields(lifecycles[word]), word, "pre"+word, "post"+word), isMeant) {
			continue
		}
		inner.Maybe, isFound = call.Maybe || name != word, true
		load := func() ([]byte, error) { return []byte(scripts[name]), nil }
		script := Script{Text: f.textOf(f.add(inner, filepath.Join(call.Dir, "package.json")+": "+name, load))}
		if f.windows && call.Name() != "bun" {
			language, f.basis.uses[run.Use{How: run.ThroughCmd}] = "cmd", true
			if call.Name() == "yarn" && strings.ContainsAny(script.Text, "$';`") {
				f.Doubt("yarn's versions differ on which shell runs a script")
			}
		}
		if name == word { // the arguments are added to its text, where they can name a script of their own
			script.Text += quoted(args, language)
		}
		f.inside(&script, language, inner)
	}
	return isFound || lifecycles[word] != ""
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

// packageProgram follows npx and its kind, in the call's directory or the packages that its own arguments choose.
func (f *follower) packageProgram(call shell.Call, own, args []shell.Word) {
	args[0].Text = version.ReplaceAllString(args[0].Text, "")
	dirs := f.packagesOf(call, own, false)
	for _, dir := range dirs {
		if m := f.manifest(dir); m["bin"] != nil && strings.Contains(string(m["name"])+string(m["bin"]), args[0].Text+`"`) {
			f.Doubt("it runs the package's own program by name")
		}
	}
	if !slices.ContainsFunc(shell.Texts(own), selects.MatchString) {
		dirs = []string{moved(call, own).Dir}
	}
	if call.Maybe = call.Maybe || len(dirs) > 1; f.windows {
		call.Shell = "cmd"
	}
	for _, call.Dir = range dirs {
		inner := call.With(args...)
		inner.Env = withBin(call, "node_modules/.bin")
		f.call(inner)
	}
}

// packagesOf returns the nearest package. With an option that selects, it returns the one that this plainly names, or else all.
func (f *follower) packagesOf(call shell.Call, options []shell.Word, isInstall bool) []string {
	if call = moved(call, options); call.Dir == "" {
		f.Computed("the package that " + call.Name() + " runs in cannot be found beforehand")
		return nil
	}
	f.checkSettings(call, options)
	own, root := call.Dir, ""
	for _, dir := range slices.Backward(upwards(call.Dir)) {
		if f.manifest(dir) != nil {
			own = dir
		}
		if root == "" && (f.manifest(dir)["workspaces"] != nil || isFile(filepath.Join(dir, "pnpm-workspace.yaml"))) {
			root = dir
		}
	}
	selecting := slices.DeleteFunc(shell.Texts(options), func(word string) bool { return !selects.MatchString(word) })
	if len(selecting) == 0 && (!isInstall || root == "") {
		return []string{own}
	}
	all, names := f.packagesUnder(cmp.Or(root, own)), shell.Texts(optionValues(options, selector))
	for _, dir := range all {
		if len(selecting) != 1 || len(names) != 1 {
			break
		}
		if string(f.manifest(dir)["name"]) == `"`+names[0]+`"` || dir == filepath.Join(own, names[0]) {
			return []string{dir}
		}
	}
	return append(all, own)
}

// packagesUnder returns every package that could be one of a workspace's. It follows a link only to a package.
func (f *follower) packagesUnder(dir string) (packages []string) {
	if f.manifest(dir) != nil {
		packages = append(packages, shell.Resolve("", dir))
	}
	entries, _ := os.ReadDir(dir) // a package manager finds nothing there either
	for _, entry := range entries {
		name, path := entry.Name(), filepath.Join(dir, entry.Name())
		switch {
		case !f.Spend(20), name == "node_modules", name[0] == '.', entry.Type().IsRegular():
		case entry.IsDir(), f.manifest(path) != nil && !strings.HasPrefix(dir, shell.Resolve("", path)):
			packages = append(packages, f.packagesUnder(path)...)
		}
	}
	return packages
}

func (f *follower) checkSettings(call shell.Call, options []shell.Word) {
	isChanged := changesRunner.MatchString(shell.Joined(options).Text)
	for _, dir := range append(upwards(call.Dir), call.Env.Setting("HOME").Text) {
		isChanged = isChanged || f.mentions(filepath.Join(dir, ".npmrc"), changesRunner)
	}
	for setting := range strings.FieldsSeq("script_shell node_options workspace workspaces call") {
		name := "npm_config_" + setting
		isChanged = isChanged || call.Env.Setting(name).Text+call.Env.Setting(strings.ToUpper(name)).Text != ""
	}
	if isChanged {
		f.Doubt("a setting of " + call.Name() + ", in an option, a variable or .npmrc, can change what runs")
	}
}
