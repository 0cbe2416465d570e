package pin

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"keygrant/internal/command/shell"
)

var (
	outputOption = regexp.MustCompile(`^(-[a-zA-WYZ]*?[oO]|--output(-document)?(=|$))`)
	// unknownPart matches what in a written name could be anything.
	unknownPart = regexp.MustCompile(`\$\{[^}]*\}|[\[{].*[\]}]|^\.+$|^-t.+|^.*=`)
)

// noteWrites adds where a program that copies data may put it, which for most is any of its words.
func (f *follower) noteWrites(call shell.Call) {
	var files []shell.Word
	if among(call.Name(), "cp mv install ln rsync tee dd") {
		files = call.Args[1:]
	} else if among(call.Name(), "curl wget") {
		files = optionValues(call.Args, outputOption)
	}
	for _, file := range files {
		f.Writes = append(f.Writes, shell.Write{Dir: call.Dir, File: file})
	}
}

// checkWrites takes the grant away if the command writes to a name that is in the path of a script or a program.
// What is there now may then not be what runs.
func (f *follower) checkWrites() {
	var names []string
	for path := range f.mayRun {
		path, _, _ = strings.Cut(path, ": ")
		names = append(names, strings.Split(filepath.ToSlash(path), "/")...)
	}
	for _, write := range f.Writes {
		pattern := unknownPart.ReplaceAllString(filepath.Base(write.File.Text), "*")
		target := filepath.Base(shell.Resolve(write.Dir, write.File.Text)) // it may be a link
		isWritten := func(name string) bool {
			fits, _ := filepath.Match(pattern, name)
			inPackage := name == "*.go" && strings.HasSuffix(pattern, ".go")
			isTarget := name == target && name != "."
			return fits || inPackage || isTarget
		}
		if write.File.Text != "" && f.Spend(20+len(names)) && slices.ContainsFunc(names, isWritten) {
			f.Doubt("it may write to " + write.File.Text + ", from which it runs something")
		}
	}
}
