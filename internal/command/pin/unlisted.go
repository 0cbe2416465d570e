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

// runsNoArgument lists everyday programs to which a script is only a file.
var runsNoArgument = strings.Fields(`cat chmod cp mv rm ln ls git grep sed jq curl wget diff cmp head tail wc cut nl od xxd
	base64 tee touch stat file du less dirname basename realpath readlink which md5sum sha1sum sha256sum shasum shellcheck
	shfmt eslint prettier`)

// unlisted pins what looks like a command in the arguments of any other program.
func (f *follower) unlisted(call shell.Call) {
	if oneOf(call.Name(), "awk", "gawk", "mawk", "nawk", "sed", "jq") {
		for _, file := range optionValues(call.Args, programOption()) {
			if isInput(file) {
				f.addFile(call, f.input(call))
			} else {
				f.addFile(call, f.locate(call, file))
			}
		}
	}
	if call.Name() == "git" {
		f.git(call)
	}
	if slices.Contains(runsNoArgument, call.Name()) {
		return
	}
	for i := 1; i < len(call.Args); i++ {
		text, rest := call.Args[i].Text, call.With(call.Args[i:]...)
		if names := settingNames().FindString(text); names != "" {
			f.guessLine(call, text)
			text = text[len(names):]
			rest.Args = shell.Words(text)
		}
		switch {
		case f.isScriptPath(call.Dir, text):
			f.guess(rest)
		case strings.ContainsAny(text, " \t\n;(&|"):
			f.guessLine(call, text)
		case launcherOf(text) != nil && len(rest.Args) > 1, isSQLClient(text):
			f.guess(rest)
			return
		}
	}
}

// guess pins what a call would run if it were made, and holds nothing against the command but a script that is left unread.
func (f *follower) guess(call shell.Call) {
	reading, pinned := f.Summary, f.result
	call.Maybe = true
	f.Start([]shell.Call{call})
	if len(f.result.Scripts) == len(pinned.Scripts) && len(pinned.Scripts) < maxScripts { // it led to no script, and so may be prose
		f.Skipped = reading.Skipped
	}
	pinned.Scripts = f.result.Scripts
	f.result, f.Unpinned, f.Calls = pinned, cmp.Or(reading.Unpinned, f.Skipped), reading.Calls
	f.Spend(0) // a budget that has run out stays on record
}

var (
	// programOption matches the option with which a filter is given a program's file. Its other files are data.
	programOption = lazy.Regexp(`^(?:-[nrsucejzE]*f|--(?:from-)?file(?:=|$))`)
	// settingNames matches what comes before the value in --rsh=./x and --checkpoint-action=exec=./x.
	settingNames = lazy.Regexp(`^(?:[^ /=]*=)+`)
	// commandWord finds each word that begins a command, and shellWord every word.
	commandWord = lazy.Regexp(`(?:^|[;&|({\n]|\b(?:then|do|else|exec|\w+=\S*)\s)\s*([^\s;&|(){}]+)`)
	shellWord   = lazy.Regexp(`[^\s;&|(){}<>'"]+`)
)

// guessLine reads a text as shell code if it names a script anywhere, or starts a launcher. Prose may well have a word such as make.
func (f *follower) guessLine(call shell.Call, text string) {
	isScript := func(word string) bool { return strings.HasPrefix(word, "./") || f.isScriptPath(call.Dir, word) }
	isLauncher := func(match []string) bool {
		return launcherOf(match[1]) != nil || isSQLClient(match[1]) || oneOf(match[1], ".", "source")
	}
	namesScript := slices.ContainsFunc(shellWord().FindAllString(text, -1), isScript)
	if namesScript || slices.ContainsFunc(commandWord().FindAllStringSubmatch(text, -1), isLauncher) {
		f.guess(call.With(shell.Words("sh", "-c", text)...))
	}
}

// isScriptPath reports whether a word is the path of a script. One with no #! line runs too, in sh, if it is executable;
// but on some disks every file is, so its name must not say that it is something else.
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
