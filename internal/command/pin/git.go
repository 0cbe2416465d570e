package pin

import (
	"slices"
	"strings"

	"keygrant/internal/command/shell"
	"keygrant/internal/lazy"
)

var (
	// gitCommandVariables hold a command that git runs. gitConfigVariables make git load other settings or programs.
	gitCommandVariables = strings.Fields(`GIT_SSH GIT_SSH_COMMAND GIT_ASKPASS SSH_ASKPASS GIT_PROXY_COMMAND GIT_EXTERNAL_DIFF
		GIT_EDITOR GIT_SEQUENCE_EDITOR EDITOR VISUAL GIT_PAGER PAGER`)
	gitConfigVariables = strings.Fields(`GIT_CONFIG_COUNT GIT_CONFIG_PARAMETERS GIT_CONFIG_GLOBAL GIT_CONFIG_SYSTEM GIT_EXEC_PATH
		GIT_TEMPLATE_DIR`)
)

var (
	// gitRunsOthers matches the ways to make git run a command. Any setting on the command line may do that.
	gitRunsOthers = lazy.Regexp(`\s(--(exec|extcmd|upload-p|receive-p|config|template|open-files)` +
		`|(bisect run|foreach|filter-branch)\s|(rebase|difftool)\s(.*\s)?-\w*x|clone\s(.*\s)?-u|ext::` +
		`|-c (\S+=|\$)|config\s(.*\s)?\w+\.\S+\s+\S)`)
	gitCommand = lazy.Regexp(`^\w+\.[^\s=]+=!`)
	// plainGitSetting matches the start of a setting that runs nothing, unless its value begins with a !.
	plainGitSetting = lazy.Regexp(`(?i)\s((user|http|url|color|advice|safe|pull|push|fetch|protocol)\.|init\.defaultbranch` +
		`|commit\.gpgsign|core\.(autocrlf|quotepath)|credential\.helper=[ !])[^\s=]*=?`)
)

// followGit follows the commands that git is told to run. Any other way to make git run a command prevents a grant.
func (f *follower) followGit(call shell.Call) {
	line := plainGitSetting().ReplaceAllString(shell.JoinWords(call.Args).Text, " plain ")
	if gitRunsOthers().MatchString(line) || slices.ContainsFunc(gitConfigVariables, call.Env.IsChanged) {
		f.MarkUnpinned("it makes git run something that keygrant cannot check")
	}
	commands := optionValues(call.Args, gitCommand())
	for _, name := range gitCommandVariables {
		if call.Env.IsChanged(name) {
			commands = append(commands, call.Env.Lookup(name))
		}
	}
	f.checkInlineCode(call, commands...)
	call.Dir, call.Maybe = "", true // git adds arguments, and chooses the directory
	for _, command := range commands {
		if command.Text != "" {
			f.followScript(&Script{Text: command.Text + ` "$@"`}, "sh", call)
		}
	}
}
