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
	// Path is its file, and for part of a file, the part.
	Path string
	// Label is Path as a person in the command's directory would write it.
	Label string
	Text  string
	Hash  string
	// Maybe is set unless it is known to run.
	Maybe bool
	// Unread is set, and Text empty, if it is too large to show or cannot be read.
	Unread bool
	// IsSQL is set if a database's client runs it.
	IsSQL bool
}

// add pins a script, which load reads the first time. It returns nil past the limits.
func (f *follower) add(call shell.Call, path string, load func() ([]byte, error)) *Script {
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

// addFile pins a file. It returns nil for "", which locate returns where there is none.
func (f *follower) addFile(call shell.Call, path string) *Script {
	if path == "" {
		return nil
	}
	return f.add(call, path, func() ([]byte, error) { return disk.Read(path, maxScript) })
}

// textOf returns the text of a script that has to be followed.
func (f *follower) textOf(script *Script) string {
	if script == nil {
		return ""
	}
	if script.Unread {
		f.MarkUnpinned("it runs a script that is too large to follow, or cannot be read")
	}
	return script.Text
}

// inside follows a script, as the given shell reads it.
func (f *follower) inside(script *Script, language string, call shell.Call) {
	text := f.textOf(script)
	if text == "" {
		return
	}
	f.depth++
	switch {
	case language == "cmd":
		f.Cmd(f.activation(script, call, `set "PATH=%s"`), call)
	case isPowerShell(language):
		f.PowerShell(f.activation(script, call, `$env:PATH = '%s'`), call)
	default:
		f.Script(language, text, call)
	}
	f.depth--
}

// activation returns a script's text. For the one that activates a Python environment,
// whose branches for other systems cannot be followed, it returns what the rest does.
func (f *follower) activation(script *Script, call shell.Call, format string) string {
	bin, path := filepath.Dir(script.Path), call.Env.Lookup("PATH")
	isActivation := shell.ProgramName(script.Path) == "activate" && strings.Contains(script.Text, "VIRTUAL_ENV")
	if !isActivation || !path.Fixed || strings.ContainsAny(bin+path.Text, `'"`) {
		return script.Text
	}
	return fmt.Sprintf(format, bin+string(filepath.ListSeparator)+path.Text)
}

var stream = lazy.Regexp(`^/(dev/fd/|dev/std|proc/)`)

// isKnown takes the grant away unless a word is a path that can be looked up beforehand.
func (f *follower) isKnown(call shell.Call, word shell.Word) bool {
	isPlaced := call.Dir != "" || filepath.IsAbs(word.Text)
	if word.Fixed && isPlaced && !stream().MatchString(shell.Abs(call.Dir, word.Text)) {
		return true
	}
	f.MarkDynamic("the script of " + call.Name() + " is worked out as it runs")
	return false
}

// locate returns the file that a word names, or "".
func (f *follower) locate(call shell.Call, word shell.Word) string {
	if !f.isKnown(call, word) {
		return ""
	}
	path := shell.Resolve(call.Dir, word.Text)
	if !disk.IsFile(path) {
		f.miss(word.Text)
		return ""
	}
	return path
}

// miss notes a script that is absent, and must stay so.
func (f *follower) miss(name string) {
	f.missing, f.writesBefore[name] = fmt.Sprintf("%.100s does not exist yet", name), len(f.Writes)
}

func isInput(word shell.Word) bool { return word.Fixed && oneOf(word.Text, "-", "/dev/stdin") }

// input returns the file that a program reads its script from when it is given none, or "".
func (f *follower) input(call shell.Call) string {
	if call.Input.Text != "" {
		f.inline(call, shell.Word{Text: call.Input.Text, Fixed: !call.Input.Piped})
	} else if call.Input.Piped {
		f.MarkDynamic(call.Name() + " runs whatever is piped into it")
	}
	if call.Input.File == "" {
		return ""
	}
	return f.locate(call, shell.Literal(call.Input.File))
}

// inline takes the grant away if code in the command itself may differ from one run to the next.
func (f *follower) inline(call shell.Call, code ...shell.Word) {
	if slices.ContainsFunc(code, call.Env.IsDynamic) {
		f.MarkUnpinned("it builds a script as it runs")
	}
}

// firstLine returns the start of a text file, up to and with the end of its first line. For any other file it returns "".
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

// mentions reports whether a tool's settings file holds any of the words, or cannot be read.
func (f *follower) mentions(path string, words ...string) bool {
	if !disk.IsFile(path) {
		return false
	}
	text, err := disk.ReadText(path, maxScript)
	holds := func(word string) bool { return strings.Contains(text, word) }
	return err != nil || !f.Spend(100+len(text)/8) || slices.ContainsFunc(words, holds)
}
