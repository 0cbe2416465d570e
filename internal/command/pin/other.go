package pin

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"keygrant/internal/command/shell"
	"keygrant/internal/lazy"
)

// runsNoArgument lists common programs that never run a script that their arguments name.
var runsNoArgument = strings.Fields(`cat chmod cp mv rm ln ls git grep sed jq curl wget diff cmp head tail wc cut nl od xxd
	base64 tee touch stat file du less dirname basename realpath readlink which md5sum sha1sum sha256sum shasum shellcheck
	shfmt eslint prettier`)

// followOther handles a program that launcherOf does not know. It pins whatever looks like a command in the arguments.
func (f *follower) followOther(call shell.Call) {
	if oneOf(call.Name(), "awk", "gawk", "mawk", "nawk", "sed", "jq") {
		for _, file := range optionValues(call.Args, programOption()) {
			if isInput(file) {
				f.pinFile(call, f.scriptOnInput(call))
			} else {
				f.pinFile(call, f.locate(call, file))
			}
		}
	}
	if call.Name() == "git" {
		f.followGit(call)
	}
	if slices.Contains(runsNoArgument, call.Name()) {
		return
	}
	for i := 1; i < len(call.Args); i++ {
		text, rest := call.Args[i].Text, call.With(call.Args[i:]...)
		if names := settingNames().FindString(text); names != "" {
			f.followPossibleLine(call, text)
			text = text[len(names):]
			rest.Args = shell.Words(text)
		}
		switch {
		case f.isScriptPath(call.Dir, text):
			f.followPossible(rest)
		case strings.ContainsAny(text, " \t\n;(&|"):
			f.followPossibleLine(call, text)
		case launcherOf(text) != nil && len(rest.Args) > 1, isSQLClient(text):
			f.followPossible(rest)
			return
		}
	}
}

// followPossible pins the scripts that a call would run, if it is a call at all.
// It discards everything else that it finds, and prevents a grant only if a script was left unread.
func (f *follower) followPossible(call shell.Call) {
	reading, pinned := f.Summary, f.result
	call.Maybe = true
	f.Start([]shell.Call{call})
	// it led to no script, so it may be ordinary text
	if len(f.result.Scripts) == len(pinned.Scripts) && len(pinned.Scripts) < maxScripts {
		f.Skipped = reading.Skipped
	}
	pinned.Scripts = f.result.Scripts
	f.result, f.Unpinned, f.Calls = pinned, cmp.Or(reading.Unpinned, f.Skipped), reading.Calls
	f.Spend(0) // record again that the budget has run out, if it has
}

var (
	// programOption matches the option that gives awk, sed or jq a program file. Their other files are data.
	programOption = lazy.Regexp(`^(?:-[nrsucejzE]*f|--(?:from-)?file(?:=|$))`)
	// settingNames matches what comes before the value in --rsh=./x and --checkpoint-action=exec=./x.
	settingNames = lazy.Regexp(`^(?:[^ /=]*=)+`)
	// commandWord finds each word that begins a command, and shellWord every word.
	commandWord = lazy.Regexp(`(?:^|[;&|({\n]|\b(?:then|do|else|exec|\w+=\S*)\s)\s*([^\s;&|(){}]+)`)
	shellWord   = lazy.Regexp(`[^\s;&|(){}<>'"]+`)
)

// followPossibleLine reads text as shell code if it names a script, or if a command in it begins with a launcher.
// A launcher's name elsewhere does not count, because ordinary text may have a word such as "make".
func (f *follower) followPossibleLine(call shell.Call, text string) {
	isScript := func(word string) bool { return strings.HasPrefix(word, "./") || f.isScriptPath(call.Dir, word) }
	isLauncher := func(match []string) bool {
		return launcherOf(match[1]) != nil || isSQLClient(match[1]) || oneOf(match[1], ".", "source")
	}
	namesScript := slices.ContainsFunc(shellWord().FindAllString(text, -1), isScript)
	if namesScript || slices.ContainsFunc(commandWord().FindAllStringSubmatch(text, -1), isLauncher) {
		f.followPossible(call.With(shell.Words("sh", "-c", text)...))
	}
}

// isScriptPath reports whether a word is the path of a script. An executable file with no #! line also runs, in sh.
// But on some disks every file is executable, so such a file counts only with a shell's extension or none.
func (f *follower) isScriptPath(dir, word string) bool {
	if !strings.Contains(word, "/") {
		return false
	}
	path := shell.Resolve(dir, word)
	line := f.firstLine(path)
	info, err := os.Stat(path)
	if line == "" || err != nil {
		return false
	}
	return strings.HasPrefix(line, "#!") || info.Mode()&0o111 != 0 && oneOf(filepath.Ext(path), "", ".sh", ".bash")
}
