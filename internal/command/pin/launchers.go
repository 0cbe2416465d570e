package pin

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"keygrant/internal/command/shell"
	"keygrant/internal/lazy"
	"keygrant/internal/sys/disk"
)

// wrappers start another program, which their arguments name.
var wrappers = strings.Fields(`caffeinate cross-env dotenv doas env flock ionice nice nohup setsid stdbuf sudo time timeout
	watch xargs find npx bunx bundle pdm pipenv poetry uv`)

var (
	// optionWithValue matches a wrapper and an option that takes the next word.
	// If an option is missing here, followOther still finds the script.
	optionWithValue = lazy.Regexp(`^(dotenv -[efc]|(sudo|doas) (-[ugp]|--user|--group)|env (-u|--unset)|flock -[wE]|time -[fo]` +
		`|timeout (-s|--signal)|xargs -[adEI]|uv (-p|--(python|with|extra|group|env-file|package))` +
		`|(npx|npm|pnpm) (-[pwF]|--(package|filter|workspace))|\S+ (-C|--(chdir|directory|prefix|dir|cwd)))$`)
	dirOption = lazy.Regexp(`^(-[a-z]*C|--(chdir|directory|dir|prefix|cwd)(=|$))`)
	// shortenedDirOption matches an abbreviation of a dirOption, which some programs accept.
	shortenedDirOption = lazy.Regexp(` --(ch|chd|chdi|di|dire[ctor]*|pre|pref|prefi)[ =]`)
	envFileOption      = lazy.Regexp(`^--env-file[a-z-]*(=|$)`)
	assignment         = lazy.Regexp(`^(\w+)=(?s)(.*)`)
	// notProgram matches an option, a number such as a timeout, or dotenv's verb.
	notProgram = lazy.Regexp(`^(-|[\d.]+[smhd]?$|run$)`)
	// startsProgram matches a tool that has other uses too, and the word that makes it act as a wrapper.
	startsProgram = lazy.Regexp(`^(find -(exec|ok)(dir)?|(bundle|npm|pnpm|yarn|bun) (exec|x|dlx)|(pdm|pipenv|poetry|uv) run)$`)
	// scopeOrVersion matches the scope and the version that npx accepts around a program's name.
	scopeOrVersion = lazy.Regexp(`^@[^/]+/|@[^/]*$`)
)

// optionValues returns the value of each option that matches. A value is the rest of the same word, or the next word.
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

// applyDirOptions returns the call in the directory that options such as -C name. Each is relative to the one before.
func applyDirOptions(call shell.Call, options []shell.Word) shell.Call {
	for _, to := range optionValues(options, dirOption()) {
		logical := shell.Resolve("", filepath.Clean(shell.Abs(call.Dir, to.Text))) // programs differ on what link/.. means
		if call.Dir = shell.Resolve(call.Dir, to.Text); !to.Fixed || call.Dir != logical {
			call.Dir = ""
		}
	}
	if shortenedDirOption().MatchString(" " + shell.JoinWords(options).Text) {
		call.Dir = ""
	}
	return call
}

// checkEnvFiles prevents a grant if an env file that a program loads could change what runs.
func (f *follower) checkEnvFiles(call shell.Call, files []shell.Word) {
	for _, file := range files {
		if !file.Fixed {
			f.result.UnknownLoads = append(f.result.UnknownLoads, file.Text)
		}
		isUnknown := !file.Fixed || call.Dir == ""
		if isUnknown || f.fileContainsAny(shell.Abs(call.Dir, file.Text), "NODE_OPTIONS", "BASH_ENV", "MAKEFLAGS", "MAKEFILES") {
			f.MarkUnpinned("its env file can change what runs")
		}
	}
}

// followWrapper follows the program that a wrapper starts. That is the first word that does not belong to the wrapper.
func (f *follower) followWrapper(call shell.Call) {
	name, at := call.Name(), 1
	if name == "find" && slices.ContainsFunc(call.Args, func(w shell.Word) bool { return w.Splits }) {
		f.MarkUnpinned("the arguments of find are known only at run time")
	}
	if oneOf(name, "bundle", "pdm", "pipenv", "poetry", "uv", "find", "npm", "pnpm", "yarn", "bun") {
		at += slices.IndexFunc(call.Args, func(w shell.Word) bool { return startsProgram().MatchString(name + " " + w.Text) })
	}
	env, skipsLock := call.Env, name == "flock"
	for ; at > 0 && at < len(call.Args) && !call.Args[at].Splits; at++ {
		arg := call.Args[at]
		if match := assignment().FindStringSubmatch(arg.Text); match != nil {
			value := shell.Word{Text: match[2], Fixed: arg.Fixed}
			f.Assignments, env = append(f.Assignments, shell.Assignment{Name: match[1], Value: value}), env.With(match[1], value)
		} else if name == "env" && oneOf(call.Args[at-1].Text, "-u", "--unset") {
			env = env.With(arg.Text, shell.Literal(""))
		} else if !notProgram().MatchString(arg.Text) && !optionWithValue().MatchString(name+" "+call.Args[at-1].Text) {
			if !skipsLock {
				break
			}
			skipsLock = false
		}
	}
	if at > 0 && at < len(call.Args) {
		own := call.Args[:at]
		call.Env = env
		f.followWrapped(applyDirOptions(call, own), own, slices.Clone(call.Args[at:]))
	}
}

// followWrapped follows args, the command that a wrapper starts. own holds the wrapper's name and its own arguments.
func (f *follower) followWrapped(call shell.Call, own, args []shell.Word) {
	switch name := call.Name(); {
	case name == "dotenv":
		f.checkEnvFiles(call, append(optionValues(own, dotenvOption()), shell.Literal(".env")))
		call.Env.MayHaveMore = true
	case oneOf(name, "bundle", "pdm", "pipenv", "poetry", "uv"):
		f.checkEnvFiles(call, optionValues(own, envFileOption()))
		call.Env = withBinOnPath(call, ".venv/bin")
		call.Env.MayHaveMore = true
		if last := own[len(own)-1].Text; oneOf(last, "-m", "--module") {
			args = append(shell.Words("python", "-m"), args...)
		} else if last == "--script" || strings.HasSuffix(args[0].Text, ".py") {
			args = append(shell.Words("python"), args...)
		}
	case oneOf(name, "npx", "bunx", "npm", "pnpm", "yarn", "bun") && !strings.Contains(args[0].Text, " "):
		f.followPackageProgram(call, own, args)
		return
	case oneOf(name, "xargs", "find"):
		call.Maybe, args = true, f.markSubstituted(call, own, args)
		if strings.HasSuffix(own[len(own)-1].Text, "dir") {
			call.Dir = ""
		}
	case name == "env" && call.With(own...).Has("-", "-i", "--ignore-environment"):
		call.Env = call.Env.With("PATH", shell.Unknown)
	}
	if strings.Contains(args[0].Text, " ") && shell.Resolve(call.Dir, args[0].Text) == "" { // as for watch and env -S
		args = append(shell.Words("sh", "-c"), shell.JoinWords(args))
	}
	f.followCall(call.With(args...))
}

var (
	dotenvOption  = lazy.Regexp(`^-[ef]$`)
	replaceOption = lazy.Regexp(`^(-I|-i\B|--replace=)`)
)

// markSubstituted marks as unknown the words that find or xargs replaces or adds.
func (f *follower) markSubstituted(call shell.Call, own, args []shell.Word) []shell.Word {
	marks := append(optionValues(own, replaceOption()), shell.Literal("{}"))
	for i, arg := range args {
		if strings.Contains(arg.Text, marks[0].Text) {
			args[i] = shell.Word{Text: "${…}" + arg.Text}
		}
		if oneOf(arg.Text, "-exec", "-execdir", "-ok", "-okdir") {
			f.followCall(call.With(append(own[:1:1], args[i:]...)...))
			return args[:i]
		}
	}
	return append(args, shell.Unknown)
}

// followShell follows the script of sh, bash or a similar shell.
func (f *follower) followShell(call shell.Call) {
	at, mode := 1, ""
	for ; at < len(call.Args) && (strings.IndexAny(call.Args[at].Text, "-+") == 0 || strings.HasSuffix(call.Args[at-1].Text, "o")); at++ {
		option := call.Args[at].Text
		if oneOf(option, "-n", "--version", "--help") {
			return
		}
		if match := shellMode().FindStringSubmatch(option); match != nil {
			mode, option = mode+match[2], match[1]+"e"+match[3]
		}
		if !shell.AreSafeOptions(shell.Words(option)) && !oneOf(option, "-", "--norc", "--noprofile") {
			f.MarkUnpinned("the options of " + call.Name() + " can change what runs")
			call.Maybe = true
		}
	}
	if call.Name() == "bash" && call.Env.Lookup("BASH_ENV").Text != "" {
		f.MarkUnpinned("BASH_ENV can change what runs")
	}
	name, args := call.Name(), call.Args[at:]
	switch {
	case strings.Contains(mode, "c") && len(args) > 0:
		if !args[0].Fixed {
			f.MarkDynamic("it builds a command as it runs")
			call.Env.MayHaveMore, call.Maybe = true, true
		}
		f.Script(name, strings.ReplaceAll(args[0].Text, "${…}", "$?"), call.With(shell.Unknown))
	case mode != "" || len(args) == 0 || isInput(args[0]):
		script, input := f.pinFile(call, f.scriptOnInput(call)), call.Input
		if input.Piped && input.Text != "" {
			f.MarkDynamic("it builds a command as it runs")
		}
		call.Input = shell.Input{Piped: true}
		f.Script(name, input.Text, call)
		f.followScript(script, name, call)
	default:
		f.followScript(f.pinFile(call, f.locate(call, args[0])), name, call.With(args...))
	}
	if len(args) > 1 { // the script may run its arguments
		f.followOther(call.With(args...))
	}
}

var shellMode = lazy.Regexp(`^(-[a-zA-Z]*)([cs])([a-zA-Z]*)$`)

// Source pins a file that a shell sources, and returns its path and text.
func (f *follower) Source(call shell.Call) (path, text string) {
	if len(call.Args) < 2 {
		return "", ""
	}
	name, search := call.Args[1], call.Env.Lookup("PATH")
	if !strings.Contains(name.Text, "/") { // the shell searches PATH, and only bash then tries the current directory
		call.Maybe, name.Fixed = true, name.Fixed && search.Fixed
		for _, dir := range slices.Backward(filepath.SplitList(search.Text)) {
			if path := shell.Abs(shell.Abs(call.Dir, dir), call.Args[1].Text); disk.IsFile(path) {
				name.Text = path
			}
		}
	}
	if !name.Fixed || call.Dir == "" {
		f.result.UnknownLoads = append(f.result.UnknownLoads, name.Text)
	}
	outer := f.missing
	f.missing = ""
	script := f.pinFile(call, f.locate(call, name))
	if f.missing != "" {
		f.MarkDynamic(f.missing)
	}
	if f.missing = outer; f.textOf(script) == "" {
		return "", ""
	}
	return name.Text, f.textToFollow(script, call, "PATH='%s'")
}
