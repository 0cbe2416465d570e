package findings

import (
	"slices"
	"strings"

	"keygrant/internal/command/shell"
)

var (
	// offlinePrograms connect to no host, and start no other program.
	offlinePrograms = strings.Fields(`echo printf cat grep rg sed jq head tail tee cut sort uniq wc tr diff ls mkdir touch cd
		test [ true`)
	// offlineGit are the subcommands of git that connect to nothing.
	offlineGit = strings.Fields("add commit tag notes stash merge log grep diff show status")
)

// payloadOptions take text that a program sends as data. It does not connect to a URL in that text.
var payloadOptions = map[string][]string{
	"gh":   freeTextOptions,
	"curl": strings.Fields("-d --data --data-raw --data-urlencode --json -H --header -e --referer"),
}

func isOffline(call shell.Call) bool {
	if call.Name() != "git" {
		return slices.Contains(offlinePrograms, call.Name())
	}
	for i := 1; i < len(call.Args); i++ {
		if oneOf(call.Args[i].Text, "-C", "-c") {
			i++
		} else if isOperand(call.Args[i]) {
			return slices.Contains(offlineGit, call.Args[i].Text)
		}
	}
	return false
}

// possibleDestinations returns the command's words and here-documents, except those in which a URL is only text: a commit
// message, a pattern, a request body, or output that no other program of the command reads.
func (r *reporter) possibleDestinations() []string {
	var used []string
	for _, a := range r.Assignments {
		used = append(used, a.Value.Text)
	}
	isText := map[string]bool{}
	isOutputUsed := r.mayUseOutput()
	for _, call := range r.Calls {
		isInert := isOffline(call) && (call.Name() == "git" || !isOutputUsed)
		for i, text := range append(shell.Texts(call.Args), call.Input.Text) {
			if isInert || i > 0 && slices.Contains(payloadOptions[call.Name()], call.Args[i-1].Text) {
				isText[text] = true
			} else {
				used = append(used, text)
			}
		}
	}
	for _, pipeline := range r.Pipelines { // the shell's own echo is not among the calls
		for _, stage := range pipeline {
			for _, words := range stage.Commands {
				if !isOutputUsed && oneOf(words[0].Text, "echo", "printf") {
					for _, word := range words {
						isText[word.Text] = true
					}
				}
			}
		}
	}
	for _, text := range used {
		delete(isText, text)
	}
	return slices.DeleteFunc(slices.Clone(r.Texts), func(text string) bool { return isText[text] })
}

// mayUseOutput reports whether a program of the command could connect to a host that another part of it prints.
func (r *reporter) mayUseOutput() bool {
	isComputed := func(word shell.Word) bool { return slices.Contains(word.Vars(), "…") }
	writesFile := slices.ContainsFunc(r.Writes, func(w shell.Write) bool { return !oneOf(w.File.Text, "/dev/null", "1", "2") })
	isKept := writesFile || slices.ContainsFunc(r.Assignments, func(a shell.Assignment) bool { return isComputed(a.Value) })
	return slices.ContainsFunc(r.Calls, func(call shell.Call) bool {
		isFed := isKept || call.Input.Piped || slices.ContainsFunc(call.Args, isComputed)
		return isFed && !isOffline(call)
	})
}
