package findings

import (
	"slices"
	"strings"

	"keygrant/internal/command/pin"
	"keygrant/internal/command/shell"
	"keygrant/internal/lazy"
)

var (
	// destructiveVerbs lose data or cannot be undone. They match a subcommand or a part of one, such as db:drop or delete-bucket.
	destructiveVerbs = strings.Fields(`drop delete destroy purge truncate wipe publish unpublish terminate flushall flushdb
		dropdb dropuser`)
	// localPrograms take only data or the names of local files, so a secret gives them no extra power.
	localPrograms = append(strings.Fields(`echo printf test [ cd ls rm rmdir cp mv ln mkdir touch chmod find truncate tr rg diff wc
		tar gzip gunzip`), filters...)
	// freeTextOptions take any text as their value.
	freeTextOptions = strings.Fields("--grep --filter --name --message --title --body --search")
	// testRunners take the names of tests, which may contain any word. So do testLaunchers, after the word test.
	testRunners   = strings.Fields("pytest jest vitest mocha rspec playwright cypress phpunit")
	testLaunchers = strings.Fields(`vite ng nx turbo react-scripts npm npx pnpm yarn bun deno node go cargo dotnet mvn gradle
		make mix rails python python3 uv poetry`)
)

// Destructive returns the parts of a command that seem to delete, overwrite by force, publish or lock people out.
func Destructive(pinned *pin.Result) (found []string) {
	freeText := map[string]bool{}
	for _, outer := range pinned.Calls {
		for _, call := range append([]shell.Call{outer}, remoteCalls(outer)...) {
			found = append(found, destructiveWords(call, freeText)...)
		}
	}
	texts := slices.DeleteFunc(slices.Clone(pinned.Texts), func(text string) bool { return freeText[text] })
	for _, script := range pinned.Scripts {
		if script.IsSQL {
			texts = append(texts, script.Text)
		}
	}
	for _, text := range texts {
		if statement := destructiveStatement(text); statement != "" {
			found = append(found, statement)
		}
	}
	return found
}

// remoteCalls roughly splits the shell code that a call sends to another machine or a container, as ssh and docker exec do.
func remoteCalls(call shell.Call) (calls []shell.Call) {
	for i, arg := range call.Args {
		isForShell := i > 2 && call.Args[i-1].Text == "-c" && oneOf(shell.ProgramName(call.Args[i-2].Text), "sh", "bash")
		isForSSH := i > 1 && call.Name() == "ssh"
		if !isForShell && !isForSSH {
			continue
		}
		for command := range strings.FieldsFuncSeq(arg.Text, func(c rune) bool { return strings.ContainsRune(";&|\n", c) }) {
			if words := strings.Fields(command); len(words) > 1 {
				calls = append(calls, call.With(shell.Words(words...)...))
			}
		}
	}
	return calls
}

var (
	forcedPush = lazy.Regexp(`^([+:]|-[^-]*[fd])`)
	// deleteMethod and resetCommand are matched against two neighbouring words.
	deleteMethod = lazy.Regexp(` (DELETE|-\w*XDELETE|(?i:--(request|method)=delete|-Method:Delete))$|^(?i:-Method Delete)$`)
	resetCommand = lazy.Regexp(` (db:reset|migrate:reset|migrate:fresh|pg:reset)$|^((db|migrate) reset|(s3|storage|gsutil) r[mb])$`)
)

// destructiveWords returns the destructive words of a call. It also adds the arguments that are free text to freeText.
func destructiveWords(call shell.Call, freeText map[string]bool) (found []string) {
	name := call.Name()
	words := shell.Texts(call.Args[1:])
	if oneOf(name, "grep", "rg", "git") || runsTests(name, words) {
		for _, word := range words {
			freeText[word] = true
		}
	}
	if slices.Contains(localPrograms, name) || runsTests(name, words) || call.Has("--dry-run") {
		return nil
	}
	if slices.Contains(destructiveVerbs, name) || call.Shell != "sh" && isDestructiveCmdlet(name) {
		found = append(found, name)
	}
	isPush := false
	for i, word := range words {
		previous := call.Args[i].Text
		option, _, _ := strings.Cut(word, "=")
		switch isPush = isPush || previous == "push"; {
		case slices.Contains(freeTextOptions, previous):
			freeText[word] = true
		case oneOf(option, "--force", "--force-with-lease", "--force-reset", "--delete", "--mirror", "--accept-data-loss", "-destroy"):
			found = append(found, option)
		case name == "git":
			if isPush && forcedPush().MatchString(word) {
				found = append(found, "push "+word)
			}
		case !strings.Contains(word, " ") && deleteMethod().MatchString(previous+" "+word):
			found = append(found, "DELETE")
		case strings.HasPrefix(word, "-"), strings.ContainsAny(word, "/. ="):
		case hasVerb(strings.ToLower(word), name == "aws"), resetCommand().MatchString(previous + " " + word):
			found = append(found, word)
		}
	}
	words = slices.DeleteFunc(words, func(word string) bool { return freeText[word] })
	if command := destructiveInTool(append([]string{name}, words...)); command != "" {
		found = append(found, command)
	}
	return found
}

// isDestructiveCmdlet reports whether a cmdlet's verb destroys or publishes, as in Remove-AzResourceGroup.
func isDestructiveCmdlet(cmdlet string) bool {
	verb, _, hasNoun := strings.Cut(cmdlet, "-")
	return hasNoun && oneOf(verb, "remove", "publish", "unpublish")
}

func runsTests(program string, words []string) bool {
	isTest := func(word string) bool {
		return oneOf(word, "test", "--test") || slices.Contains(testRunners, word) || strings.HasPrefix(word, "test:")
	}
	hasTestWord := slices.ContainsFunc(words[:min(2, len(words))], isTest)
	return slices.Contains(testRunners, program) || slices.Contains(testLaunchers, program) && hasTestWord
}

// hasVerb reports whether a word has a destructive verb. It checks each part of db:drop, and the start of delete-bucket.
// With anywhere, it also checks the second word, as in batch-delete-image.
func hasVerb(word string, anywhere bool) bool {
	for part := range strings.SplitSeq(word, ":") {
		pieces := strings.Split(part, "-")
		hasSecond := len(pieces) > 1 && (anywhere || pieces[0] == "db")
		if slices.Contains(destructiveVerbs, pieces[0]) || hasSecond && slices.Contains(destructiveVerbs, pieces[1]) {
			return true
		}
	}
	return false
}
