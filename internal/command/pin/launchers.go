package pin

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"keygrant/internal/command/shell"
)

const (
	// wrappers start another program, which their arguments name. Of them, tools do so only after a verb.
	wrappers = "caffeinate cross-env dotenv doas env flock ionice nice nohup setsid stdbuf sudo time timeout watch xargs " +
		"find npx bunx " + tools
	tools = "bundle pdm pipenv poetry uv"
)

var (
	dirOption = regexp.MustCompile(`^(-[a-z]*C|--(chdir|directory|dir|prefix|cwd)(=|$))`)
	// cutShort matches one of those as a program may also take it.
	cutShort      = regexp.MustCompile(` --(ch|chd|chdi|di|dire[ctor]*|pre|pref|prefi)[ =]`)
	envFileOption = regexp.MustCompile(`^--env-file[a-z-]*(=|$)`)
	loadsCode     = regexp.MustCompile(`NODE_OPTIONS|BASH_ENV|MAKEFLAGS|MAKEFILES`)
	dotenvOption  = regexp.MustCompile(`^-[ef]$`)
	assignment    = regexp.MustCompile(`^(\w+)=(?s)(.*)`)
	// notProgram matches an option, a number such as a timeout, or dotenv's verb.
	notProgram = regexp.MustCompile(`^(-|[\d.]+[smhd]?$|run$)`)
	// version matches what npx takes around a program's name.
	version   = regexp.MustCompile(`^@[^/]+/|@[^/]*$`)
	shellMode = regexp.MustCompile(`^(-[a-zA-Z]*)([cs])([a-zA-Z]*)$`)
)

// optionValues returns what follows each option that matches, in the same word or the next.
func optionValues(args []shell.Word, option *regexp.Regexp) (values []shell.Word) {
	for i, value := range args {
		if option == nil || !option.MatchString(value.Text) {
			continue
		}
		value.Text = option.ReplaceAllString(value.Text, "")
		if value.Text == "" && i+1 < len(args) {
			value = args[i+1]
		}
		values = append(values, value)
	}
	return values
}

// moved returns a call in the directory that options such as -C name, each of which starts from the last.
func moved(call shell.Call, options []shell.Word) shell.Call {
	for _, to := range optionValues(options, dirOption) {
		logical := shell.Resolve("", filepath.Clean(shell.Within(call.Dir, to.Text))) // programs differ on what link/.. means
		if call.Dir = shell.Resolve(call.Dir, to.Text); !to.Fixed || call.Dir != logical {
			call.Dir = ""
		}
	}
	if cutShort.MatchString(" " + shell.Joined(options).Text) {
		call.Dir = ""
	}
	return call
}

// loadsEnv takes the grant away if an env file that a program loads could change what runs.
func (f *follower) loadsEnv(call shell.Call, files []shell.Word) {
	for _, file := range files {
		if !file.Fixed {
			f.basis.UnknownLoads = append(f.basis.UnknownLoads, file.Text)
		}
		if !file.Fixed || call.Dir == "" || f.mentions(shell.Within(call.Dir, file.Text), loadsCode) {
			f.Doubt("its env file can change what runs")
		}
	}
}

// wrapper starts its first operand. It knows no option, so a word after one may be its value or the program.
// If a program has that name, so may any later word.
func (f *follower) wrapper(call shell.Call) {
	name, at := call.Name(), 1
	isSure := name != "flock" // its first operand is a file
	if name == "find" && slices.ContainsFunc(call.Args, func(w shell.Word) bool { return w.Splits }) {
		f.Doubt("the arguments of find are worked out as it runs")
	}
	if among(name, tools+" find npm pnpm yarn bun") {
		at += slices.IndexFunc(call.Args, func(w shell.Word) bool { return among(w.Text, "run exec x dlx -exec -execdir -ok -okdir") })
	}
	for ; at > 0 && at < len(call.Args) && f.Spend(len(call.Args)); at++ {
		arg, previous := call.Args[at], call.Args[at-1]
		isOperand := !mayTakeValue(previous) || arg.Splits || name == "find"
		switch match := assignment.FindStringSubmatch(arg.Text); {
		case match != nil && !arg.Splits && isSure:
			value := shell.Word{Text: match[2], Fixed: arg.Fixed}
			f.Assignments, call.Env = append(f.Assignments, shell.Assignment{Name: match[1], Value: value}), call.Env.With(match[1], value)
		case name == "env" && among(arg.Text, "- -i --ignore-environment"):
			call.Env = call.Env.With("PATH", shell.Unknown)
		case name == "env" && among(previous.Text, "-u --unset"):
			call.Env = call.Env.With(arg.Text, shell.Literal(""))
		case notProgram.MatchString(arg.Text) && !arg.Splits:
		case isSure && isOperand:
			f.wrapped(call, at)
			return
		case f.couldStart(call, arg.Text), isSure && (among(previous.Text, "-m --module -c -S") || strings.HasSuffix(arg.Text, ".py")):
			f.Doubt("which program " + name + " starts is not plain to see")
			call.Maybe, isSure = true, false
			if f.wrapped(call, at); launcherOf(arg.Text) != nil {
				return
			}
		}
	}
	if at > 0 {
		f.unlisted(moved(call, call.Args))
	}
}

// couldStart reports whether a word names a program that a wrapper could start.
func (f *follower) couldStart(call shell.Call, word string) bool {
	key := lookup{name: word, dir: call.Dir, path: withBin(call, "node_modules/.bin").Setting("PATH").Text}
	return launcherOf(word) != nil || f.Spend(len(key.path)) && f.lookUp(key, true).File != ""
}

// wrapped follows the command that begins at one of a wrapper's words.
func (f *follower) wrapped(call shell.Call, at int) {
	own, args := call.Args[:at], slices.Clone(call.Args[at:])
	switch name := call.Name(); {
	case among(name, "npx bunx npm pnpm yarn bun") && !strings.Contains(args[0].Text, " "):
		f.packageProgram(call, own, args)
		return
	case name == "dotenv":
		f.loadsEnv(call, append(optionValues(own, dotenvOption), shell.Literal(".env")))
		call.Env.Open = true
	case among(name, tools):
		f.loadsEnv(call, optionValues(own, envFileOption))
		call.Env = withBin(moved(call, own), ".venv/bin")
		if call.Env.Open = true; among(own[at-1].Text, "-m --module") {
			args = append(shell.Words("python", "-m"), args...)
		} else if strings.HasSuffix(args[0].Text, ".py") {
			args = append(shell.Words("python"), args...)
		}
	case among(name, "xargs find"):
		f.Doubt(name + " fills in a command as it runs")
		call.Maybe, args = true, append(args, shell.Unknown)
	}
	if strings.Contains(args[0].Text, " ") && shell.Resolve(call.Dir, args[0].Text) == "" {
		args = append(shell.Words("sh", "-c"), shell.Joined(args))
	}
	f.call(moved(call, own).With(args...))
}

// shell follows sh and its kind.
func (f *follower) shell(call shell.Call) {
	name, args, mode := call.Name(), call.Args[1:], ""
	for previous := ""; len(args) > 0 && (strings.IndexAny(args[0].Text, "-+") == 0 || strings.HasSuffix(previous, "o")); args = args[1:] {
		option := args[0].Text
		if previous = option; among(option, "-n --version --help") {
			return
		}
		if match := shellMode.FindStringSubmatch(option); match != nil {
			mode, option = mode+match[2], match[1]+"e"+match[3]
		}
		if !shell.ArePlainSettings(shell.Words(option)) && !among(option, "- --norc --noprofile") {
			f.Doubt("the options of " + name + " can change what runs")
			call.Maybe = true
		}
	}
	if name == "bash" && call.Env.Setting("BASH_ENV").Text != "" {
		f.Doubt("BASH_ENV can change what runs")
	}
	input := call.Input
	switch {
	case strings.Contains(mode, "c") && len(args) > 0:
		f.shellText(call.With(append([]shell.Word{shell.Unknown}, args[min(2, len(args)):]...)...), name, args[0])
	case mode != "" || len(args) == 0 || isInput(args[0]):
		script := f.addFile(call, f.input(call))
		call.Input = shell.Input{Piped: true}
		f.shellText(call, name, shell.Word{Text: input.Text, Fixed: !input.Piped || input.Text == ""})
		f.inside(script, name, call)
	default:
		f.inside(f.addFile(call, f.locate(call, args[0])), name, call.With(args...))
	}
	if len(args) > 1 { // the script may run its arguments
		f.unlisted(call.With(args...))
	}
}

func (f *follower) shellText(call shell.Call, language string, text shell.Word) {
	if !text.Fixed {
		f.Computed("it builds a command as it runs")
		call.Env.Open, call.Maybe = true, true
	}
	f.Script(language, strings.ReplaceAll(text.Text, "${…}", "$?"), call)
}

// Source pins a file that a shell reads into itself.
func (f *follower) Source(call shell.Call) (path, text string) {
	if len(call.Args) < 2 {
		return "", ""
	}
	name, search := call.Args[1], call.Env.Setting("PATH")
	if !strings.Contains(name.Text, "/") { // it is looked for on PATH, and only bash goes on to the current directory
		call.Maybe, name.Fixed = true, name.Fixed && search.Fixed
		for _, dir := range slices.Backward(filepath.SplitList(search.Text)) {
			if path := shell.Within(shell.Within(call.Dir, dir), call.Args[1].Text); isFile(path) {
				name.Text = path
			}
		}
	}
	if !name.Fixed || call.Dir == "" {
		f.basis.UnknownLoads = append(f.basis.UnknownLoads, name.Text)
	}
	outer := f.missing
	f.missing = ""
	script := f.addFile(call, f.locate(call, name))
	if f.missing != "" {
		f.Computed(f.missing)
	}
	if f.missing = outer; f.textOf(script) == "" {
		return "", ""
	}
	return name.Text, f.activation(script, call, "PATH='%s'")
}
