package pin

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"keygrant/internal/command/shell"
)

// outputOptions matches, for each program, the options that name where it writes.
var outputOptions = map[string]*regexp.Regexp{
	"cp": targetOption, "mv": targetOption, "install": targetOption, "ln": targetOption,
	"curl": regexp.MustCompile(`^(-[a-zA-Z]*?o|--output$)`),
	"wget": regexp.MustCompile(`^(-[a-zA-Z]*?O|--output-document=?)`),
	"dd":   regexp.MustCompile(`^of=`),
}

var (
	targetOption = regexp.MustCompile(`^(-[a-zA-Z]*?t|--target-directory=?)`)
	// remoteName matches a download that replaces the file of the same name here.
	remoteName  = regexp.MustCompile(`^(curl .* -([sSfLkJ]*O|-remote-name)|wget .* -([qc]*N|-timestamping))`)
	unknownPart = regexp.MustCompile(`\$\{[^}]*\}|[\[{].*[\]}]`)
)

// noteWrites records the files that a program such as cp or curl writes to.
func (f *follower) noteWrites(call shell.Call) {
	name := call.Name()
	files := optionValues(call.Args, outputOptions[name])
	isOperand := func(i int) bool { return i < len(call.Args) && !strings.HasPrefix(call.Args[i].Text, "-") }
	for i := 1; i < len(call.Args); i++ {
		// Options may follow the destination, so any operand that is not followed by another operand counts.
		isDestination := name == "tee" || oneOf(name, "cp", "mv", "install", "ln", "rsync") && !isOperand(i+1)
		if isOperand(i) && isDestination {
			files = append(files, call.Args[i])
		}
	}
	if remoteName.MatchString(name + " " + shell.JoinWords(call.Args).Text) {
		for _, address := range call.Args[1:] {
			path, _, _ := strings.Cut(address.Text, "?")
			files = append(files, shell.Word{Text: path[strings.LastIndex(path, "/")+1:], Fixed: address.Fixed})
		}
	}
	if name == "ln" && (len(call.Args) < 3 || !isOperand(len(call.Args)-2)) { // the link is made here
		files = append(files, shell.Literal(filepath.Base(call.Args[len(call.Args)-1].Text)))
	}
	for _, file := range files {
		f.Writes = append(f.Writes, shell.Write{Dir: call.Dir, File: file})
	}
}

// checkWrites prevents a grant if the command writes to one of its scripts or programs,
// because the pinned content would not be what runs.
// A write to an unknown place counts if it comes before the run, and its name could be a part of the path.
func (f *follower) checkWrites() {
	for _, program := range f.result.Programs {
		f.writesBefore[shell.Resolve("", program.File)] += 0
	}
	for i, write := range f.Writes {
		if !f.Spend(20 + len(f.writesBefore)) {
			return
		}
		written, pattern := shell.Resolve(write.Dir, write.File.Text), unknownPart.ReplaceAllString(filepath.Base(write.File.Text), "*")
		if write.File.Splits && strings.HasPrefix(write.File.Text, "${…}") {
			pattern = "*"
		}
		matches := func(name string) bool {
			fits, _ := filepath.Match(pattern, name)
			return fits
		}
		for path, before := range f.writesBefore {
			path, _, _ = strings.Cut(path, ": ")
			inPackage, _ := filepath.Match(path, written) // as go run's dir/*.go
			isHit := inPackage || strings.HasPrefix(path+string(filepath.Separator), written+string(filepath.Separator))
			if written == "" || !write.File.Fixed {
				isHit = i < before && slices.ContainsFunc(strings.Split(filepath.ToSlash(path), "/"), matches)
			}
			if isHit && write.File.Text != "" {
				f.MarkUnpinned("it may write to " + write.File.Text + ", from which it runs something")
			}
		}
	}
}

// noteMissingUnlessHereDoc records an interpreter's script that does not exist.
// If the command writes the script from a here-document, its text is on screen and is checked.
// That prevents a grant, but needs no warning.
func (f *follower) noteMissingUnlessHereDoc(call shell.Call, name string) {
	path := shell.Abs(call.Dir, name)
	var writes []shell.Write
	for _, w := range f.Writes {
		if !w.File.Fixed || shell.Abs(w.Dir, w.File.Text) == path {
			writes = append(writes, w)
		}
	}
	isCat := func(words []shell.Word) bool { return len(words) == 1 && words[0].Text == "cat" }
	catsUnknownText := func(c shell.Call) bool { return isCat(c.Args) && (c.Input.Piped || c.Input.Text == "") }
	catsToFile := func(pipeline []shell.Stage) bool {
		stage := pipeline[0]
		if len(stage.Commands) != 1 || !isCat(stage.Commands[0]) {
			return false
		}
		return writes[0].File.Fixed && stage.File == writes[0].File.Text
	}
	isOnlyWrite := len(writes) == 1 && slices.ContainsFunc(f.Pipelines, catsToFile)
	if isOnlyWrite && !slices.ContainsFunc(f.Calls, catsUnknownText) {
		f.MarkUnpinned("it writes " + name + ", and runs it")
		return
	}
	f.noteMissing(name)
}
