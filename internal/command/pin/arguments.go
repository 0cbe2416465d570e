package pin

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"keygrant/internal/command/shell"
)

const (
	// runsNoArgument lists everyday programs to which a script is only a file.
	runsNoArgument = `cat chmod cp mv rm ln ls git grep sed jq curl wget diff cmp head tail wc cut nl od xxd base64 tee touch stat file
		du less dirname basename realpath readlink which md5sum sha1sum sha256sum shasum shellcheck shfmt eslint prettier aws gzip zip`
	// gitSettings are the variables that give git a command, or other settings.
	gitSettings = `GIT_SSH GIT_SSH_COMMAND GIT_ASKPASS SSH_ASKPASS GIT_PROXY_COMMAND GIT_EXTERNAL_DIFF GIT_EDITOR GIT_SEQUENCE_EDITOR
		EDITOR VISUAL GIT_PAGER PAGER GIT_CONFIG_COUNT GIT_CONFIG_PARAMETERS GIT_CONFIG_GLOBAL
		GIT_CONFIG_SYSTEM GIT_EXEC_PATH GIT_TEMPLATE_DIR`
)

var (
	// programOption matches the option with which a filter is given a program's file. Its other files are data.
	programOption = regexp.MustCompile(`^(?:-[nrsucejzE]*f|--(?:from-)?file(?:=|$))`)
	// settingNames matches what comes before the value in --rsh=./x and --checkpoint-action=exec=./x.
	settingNames = regexp.MustCompile(`^(?:[^ /=]*=!?)+`)
	// shellWord finds the words in a line of shell code.
	shellWord = regexp.MustCompile(`[^\s;&|(){}<>'"]+`)
	// commandStart finds each that begins a command.
	commandStart = regexp.MustCompile(`(?:^|[;&|({\n]|\b(?:then|do|else|exec|\w+=\S*)\s)\s*([^\s;&|(){}]+)`)
	// gitRunsOthers matches the ways to have git run a command. Any setting on the command line may be one.
	gitRunsOthers = regexp.MustCompile(`\s(--(exec|extcmd|upload-p|receive-p|config|template|open-files)` +
		`|(bisect run|foreach|filter-branch)\s|(rebase|difftool)\s(.*\s)?-\w*x|clone\s(.*\s)?-u|ext::` +
		`|-c (\S+=|\$)|config\s(.*\s)?\w+\.\S+\s+\S)`)
	gitCommand = regexp.MustCompile(`^\w+\.[^\s=]+=!`)
	// plainGitSetting matches the start of a setting that runs nothing.
	plainGitSetting = regexp.MustCompile(`(?i)\s((user|http|url|color|advice|safe|pull|push|fetch|protocol)\.|init\.defaultbranch` +
		`|commit\.gpgsign|core\.(autocrlf|quotepath)|credential\.helper= )[^\s=]*=?`)
)

// unlisted is the one rule for any program: each of its words that names a file of code is pinned, and each that names a runner starts it.
func (f *follower) unlisted(call shell.Call) {
	if among(call.Name(), "awk gawk mawk nawk sed jq") {
		for _, file := range optionValues(call.Args, programOption) {
			f.addFile(call, f.source(call, file))
		}
	}
	if call.Name() == "git" && gitRunsAnother(call) {
		f.Doubt("it has git run something that cannot be followed")
		call.Maybe = true
		for _, command := range optionValues(call.Args, gitCommand) {
			f.inside(&Script{Text: command.Text}, "sh", call)
		}
	} else if among(call.Name(), runsNoArgument) || isSQLClient(call.Name()) {
		return
	}
	call.Maybe, call.IsExample = true, true
	for i := 1; i < len(call.Args) && f.Spend(100); i++ {
		text := settingNames.ReplaceAllString(call.Args[i].Text, "")
		switch {
		case isCode(text) && isFile(shell.Resolve(call.Dir, text)):
			f.addFile(call, shell.Resolve(call.Dir, text))
		case launcherOf(call.Args[i].Text) != nil && i+1 < len(call.Args) && !strings.HasPrefix(text, "./"), isSQLClient(text):
			f.guess(call.With(call.Args[i:]...))
			return
		case f.isExecutable(call.Dir, text):
			f.guess(call.With(append(shell.Words(text), call.Args[i+1:]...)...))
		}
		if strings.ContainsAny(text, " \t\n;(&|") && f.isShellCode(call.Dir, text) {
			f.guess(call.With(shell.Words("sh", "-c", text)...))
		}
	}
}

// isShellCode reports whether a text names a script anywhere, or starts a runner. Prose may well have a word such as make.
func (f *follower) isShellCode(dir, text string) bool {
	isScript := func(word string) bool { return strings.HasPrefix(word, "./") || f.isExecutable(dir, word) }
	isRunner := func(match []string) bool {
		return launcherOf(match[1]) != nil || isSQLClient(match[1]) || among(match[1], ". source")
	}
	return slices.ContainsFunc(shellWord.FindAllString(text, -1), isScript) ||
		slices.ContainsFunc(commandStart.FindAllStringSubmatch(text, -1), isRunner)
}

func gitRunsAnother(call shell.Call) bool {
	line := plainGitSetting.ReplaceAllString(shell.Joined(call.Args).Text, " plain ")
	return gitRunsOthers.MatchString(line) || slices.ContainsFunc(strings.Fields(gitSettings), call.Env.IsChanged)
}

// guess pins what a call would run if it were made. As it may be prose, or meant for another machine, it can cost the grant,
// but it brings a warning only if it leads to a script that is left unread.
func (f *follower) guess(call shell.Call) {
	reading, basis := f.Reading, f.basis
	f.Start([]shell.Call{call})
	if len(f.basis.Scripts) == len(basis.Scripts) && len(basis.Scripts) < maxScripts {
		f.Skipped, f.Calls = reading.Skipped, reading.Calls
	}
	basis.Scripts = f.basis.Scripts
	f.basis = basis
	f.Spend(0) // a budget that has run out stays on record
}

// isExecutable reports whether a word is the path of a script. One with no #! line runs too, in sh, if it is executable;
// but on some disks every file is, so its name must not say that it is something else.
func (f *follower) isExecutable(dir, word string) bool {
	if !strings.Contains(word, "/") {
		return false
	}
	path := shell.Resolve(dir, word)
	line := f.firstLine(path)
	info, err := os.Stat(path)
	if line == "" || err != nil {
		return false
	}
	return strings.HasPrefix(line, "#!") || info.Mode()&0o111 != 0 && among(cmp.Or(filepath.Ext(path), ".sh"), ".sh .bash")
}
