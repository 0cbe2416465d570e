package pin

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"keygrant/internal/command/shell"
	"keygrant/internal/lazy"
	"keygrant/internal/sys/disk"
)

const (
	maxScript  = 256 << 10
	maxTotal   = 1 << 20
	maxScripts = 30
	maxDepth   = 5
)

// A Script is code that the command could run from a file.
type Script struct {
	// Path is its file. For a part of a file, the name of the part follows, as in "package.json: test".
	Path string
	// Label is Path as a person in the command's directory would write it.
	Label string
	Text  string
	Hash  string
	// Maybe is set unless it is known to run.
	Maybe bool
	// Unread is set, and Text empty, if it is too large to show or cannot be read.
	Unread bool
	// IsSQL is set if a database client runs it.
	IsSQL bool
}

// pinScript pins a script, and calls load for its content the first time. It returns nil if a limit is reached.
func (f *follower) pinScript(call shell.Call, path string, load func() ([]byte, error)) *Script {
	b := &f.result
	at := slices.IndexFunc(b.Scripts, func(s Script) bool { return s.Path == path })
	if at < 0 && len(b.Scripts) == maxScripts || f.depth >= maxDepth {
		f.MarkSkipped(fmt.Sprintf("it runs over %d scripts, or scripts over %d deep", maxScripts, maxDepth))
		return nil
	}
	f.writesBefore[path] = len(f.Writes)
	if at >= 0 {
		b.Scripts[at].Maybe = b.Scripts[at].Maybe && call.Maybe
		return &b.Scripts[at]
	}
	data, err := load()
	label := strings.TrimPrefix(path, b.Dir+string(filepath.Separator))
	script := Script{Path: path, Label: label, Hash: fmt.Sprintf("%x", sha256.Sum256(data)), Maybe: call.Maybe}
	f.bytesRead += len(data)
	if err == nil && len(data) <= maxScript && f.bytesRead <= maxTotal {
		script.Text, err = disk.Text(data)
	}
	if script.Unread = err != nil || script.Text == "" && len(data) > 0; script.Unread {
		script.Hash += disk.Identity(path)
	}
	b.Scripts = append(b.Scripts, script)
	return &b.Scripts[len(b.Scripts)-1]
}

// pinFile pins a file. It returns nil for "", which locate returns for a missing file.
func (f *follower) pinFile(call shell.Call, path string) *Script {
	if path == "" {
		return nil
	}
	return f.pinScript(call, path, func() ([]byte, error) { return disk.Read(path, maxScript) })
}

// textOf returns the text of a script that has to be followed. A script that was not read prevents a grant.
func (f *follower) textOf(script *Script) string {
	if script == nil {
		return ""
	}
	if script.Unread {
		f.MarkUnpinned("it runs a script that is too large to follow, or cannot be read")
	}
	return script.Text
}

// followScript follows a script that is written for the given shell.
func (f *follower) followScript(script *Script, language string, call shell.Call) {
	text := f.textOf(script)
	if text == "" {
		return
	}
	f.depth++
	switch {
	case language == "cmd":
		f.Cmd(f.textToFollow(script, call, `set "PATH=%s"`), call)
	case isPowerShell(language):
		f.PowerShell(f.textToFollow(script, call, `$env:PATH = '%s'`), call)
	default:
		f.Script(language, text, call)
	}
	f.depth--
}

// textToFollow returns a script's text.
// The script that activates a Python environment has branches that cannot be followed, so for that
// it returns only the change to PATH, written with format.
func (f *follower) textToFollow(script *Script, call shell.Call, format string) string {
	bin, path := filepath.Dir(script.Path), call.Env.Lookup("PATH")
	isActivation := shell.ProgramName(script.Path) == "activate" && strings.Contains(script.Text, "VIRTUAL_ENV")
	if !isActivation || !path.Fixed || strings.ContainsAny(bin+path.Text, `'"`) {
		return script.Text
	}
	return fmt.Sprintf(format, bin+string(filepath.ListSeparator)+path.Text)
}

var streamPath = lazy.Regexp(`^/(dev/fd/|dev/std|proc/)`)

// checkPath reports whether a word is a path that can be looked up in advance. If not, it prevents a grant.
func (f *follower) checkPath(call shell.Call, word shell.Word) bool {
	isPlaced := call.Dir != "" || filepath.IsAbs(word.Text)
	if word.Fixed && isPlaced && !streamPath().MatchString(shell.Abs(call.Dir, word.Text)) {
		return true
	}
	f.MarkDynamic("the script of " + call.Name() + " is known only at run time")
	return false
}

// locate returns the file that a word names, or "".
func (f *follower) locate(call shell.Call, word shell.Word) string {
	if !f.checkPath(call, word) {
		return ""
	}
	path := shell.Resolve(call.Dir, word.Text)
	if !disk.IsFile(path) {
		f.noteMissing(word.Text)
		return ""
	}
	return path
}

// noteMissing records a script that does not exist. The command must not create it.
func (f *follower) noteMissing(name string) {
	f.missing, f.writesBefore[name] = fmt.Sprintf("%.100s does not exist yet", name), len(f.Writes)
}

func isInput(word shell.Word) bool { return word.Fixed && oneOf(word.Text, "-", "/dev/stdin") }

// scriptOnInput returns the file on a program's standard input, for a program that was given no script, or "".
func (f *follower) scriptOnInput(call shell.Call) string {
	if call.Input.Text != "" {
		f.checkInlineCode(call, shell.Word{Text: call.Input.Text, Fixed: !call.Input.Piped})
	} else if call.Input.Piped {
		f.MarkDynamic(call.Name() + " runs whatever is piped into it")
	}
	if call.Input.File == "" {
		return ""
	}
	return f.locate(call, shell.Literal(call.Input.File))
}

// checkInlineCode prevents a grant if code in the command itself may differ from one run to the next.
func (f *follower) checkInlineCode(call shell.Call, code ...shell.Word) {
	if slices.ContainsFunc(code, call.Env.IsDynamic) {
		f.MarkUnpinned("it builds a script as it runs")
	}
}

// firstLine returns the first line of a text file, with its line break. For any other file it returns "".
func (f *follower) firstLine(path string) string {
	if !f.Spend(100) || !disk.IsFile(path) { // opening a FIFO would wait for ever
		return ""
	}
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, 256))
	line := strings.SplitAfter(string(start), "\n")[0]
	if strings.Contains(line, "\x00") {
		return ""
	}
	return line
}

// fileContainsAny reports whether a tool's settings file contains any of the words, or cannot be read.
func (f *follower) fileContainsAny(path string, words ...string) bool {
	if !disk.IsFile(path) {
		return false
	}
	text, err := disk.ReadText(path, maxScript)
	holds := func(word string) bool { return strings.Contains(text, word) }
	return err != nil || !f.Spend(100+len(text)/8) || slices.ContainsFunc(words, holds)
}
