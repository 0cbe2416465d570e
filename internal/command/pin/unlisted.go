package pin

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"keygrant/internal/command/shell"
	"keygrant/internal/redact/keyshape"
)

// runsNoArgument lists everyday programs to which a script is only a file.
const runsNoArgument = `cat chmod cp mv rm ln ls git grep sed jq curl wget diff cmp head tail wc cut nl od xxd base64 tee touch stat file du less
	dirname basename realpath readlink which md5sum sha1sum sha256sum shasum shellcheck shfmt eslint prettier`

// unlisted pins what looks like a command in the arguments of any other program.
func (f *follower) unlisted(call shell.Call) {
	if among(call.Name(), "awk gawk mawk nawk sed jq") {
		f.programFiles(call)
	}
	if call.Name() == "git" {
		f.git(call)
	}
	if among(call.Name(), runsNoArgument) {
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

var (
	// settingNames matches what comes before the value in --rsh=./x and --checkpoint-action=exec=./x.
	settingNames = keyshape.Pattern(`^(?:[^ /=]*=)+`)
	// commandWord finds each word that begins a command, and shellWord every word.
	commandWord = keyshape.Pattern(`(?:^|[;&|({\n]|\b(?:then|do|else|exec|\w+=\S*)\s)\s*([^\s;&|(){}]+)`)
	shellWord   = keyshape.Pattern(`[^\s;&|(){}<>'"]+`)
)

// guessLine reads a text as shell code if it names a script anywhere, or starts a launcher. Prose may well have a word such as make.
func (f *follower) guessLine(call shell.Call, text string) {
	isScript := func(word string) bool { return strings.HasPrefix(word, "./") || f.isScriptPath(call.Dir, word) }
	isLauncher := func(match []string) bool {
		return launcherOf(match[1]) != nil || isSQLClient(match[1]) || among(match[1], ". source")
	}
	if slices.ContainsFunc(shellWord().FindAllString(text, -1), isScript) || slices.ContainsFunc(commandWord().FindAllStringSubmatch(text, -1), isLauncher) {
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
	if line == "" || strings.Contains(line, "\x00") {
		return false
	}
	info, err := os.Stat(path)
	return strings.HasPrefix(line, "#!") || err == nil && info.Mode()&0o111 != 0 && slices.Contains([]string{"", ".sh", ".bash"}, filepath.Ext(path))
}
