package shell

import (
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
)

// An Expansion is a variable whose value cmd puts into a line, and then parses.
type Expansion struct {
	// Name is empty for a value that may have been made from any secret.
	Name   string
	Quoted bool
}

var (
	programSuffix = regexp.MustCompile(`\.(exe|com|cmd|bat|ps1)$`)
	bashDrive     = regexp.MustCompile(`^/([a-zA-Z])(/|$)`)
	pathEntry     = regexp.MustCompile(`"[^"]*"|(?:[a-zA-Z]:[\\/])?[^;:]+`)
)

// ProgramName returns a program's name without its directory, case or suffix, none of which matter on Windows. A Mac's disk ignores case too.
func ProgramName(program string) string {
	name := strings.ToLower(program[strings.LastIndexAny(program, `/\`)+1:])
	return programSuffix.ReplaceAllString(name, "")
}

// Native returns a path of Git Bash, such as /c/dir, as the system spells it.
func Native(name string) string {
	if runtime.GOOS != "windows" {
		return name
	}
	return bashDrive.ReplaceAllString(name, "$1:/")
}

// isAdrift reports whether a path on Windows starts from neither a drive's root nor the directory, as /tmp and C:x do.
func isAdrift(name string) bool {
	return !filepath.IsAbs(name) && (filepath.VolumeName(name) != "" || strings.HasPrefix(filepath.ToSlash(name), "/"))
}

// WindowsPath splits a PATH on Windows, to which Git Bash may have added entries in its own way.
func WindowsPath(path string) (dirs []string) {
	for _, entry := range pathEntry.FindAllString(path, -1) {
		dirs = append(dirs, Native(strings.Trim(entry, `"`)))
	}
	return dirs
}

// windowsWord returns a word of cmd or PowerShell so that it names the same file to Resolve.
func windowsWord(w Word) Word {
	if len(w.Text) > 2 && bashDrive.MatchString(w.Text) {
		w.Fixed = false
	}
	if runtime.GOOS != "windows" {
		w.Text = strings.ReplaceAll(w.Text, `\`, "/")
	}
	return w
}

// spelled returns the variable that name means where case does not matter.
func (e Env) spelled(name string) string {
	for known := range e.changed {
		if strings.EqualFold(known, name) {
			return known
		}
	}
	for known := range e.inherited {
		if strings.EqualFold(known, name) {
			return known
		}
	}
	if strings.HasPrefix(strings.ToLower(name), "npm_") {
		return strings.ToLower(name)
	}
	return strings.ToUpper(name)
}

// A place is the directory and variables of cmd or PowerShell. Where they depend on a branch, they are unknown.
type place struct {
	*Reader
	at Call
	// stack is that of pushd.
	stack []string
	// repeats is set where a line may run again after a later one.
	repeats bool
}

func (p *place) doubt(why string) {
	if p.Open == "" {
		p.Open = why
	}
	p.at.Maybe = true
}

// skip is doubt for text that is left unread.
func (p *place) skip(why string) {
	p.GiveUp(why)
	p.doubt(why)
}

// computed is doubt for a command that is put together as the shell runs.
func (p *place) computed(why string) {
	p.Computed(why)
	p.doubt(why)
}

// orElse leaves only what is also true of other.
func (p *place) orElse(other Call) {
	p.Spend(len(p.at.Env.changed))
	if p.at.Dir != other.Dir {
		p.at.Dir, p.stack = "", nil
	}
	p.at.Env = p.at.Env.merge(other.Env)
}

func (p *place) changes() {
	if p.repeats {
		p.doubt("it changes its directory or a variable in a loop")
	}
}

func (p *place) set(name string, value Word) {
	p.changes()
	p.Spend(len(p.at.Env.changed) + len(p.at.Env.inherited))
	name = p.at.Env.spelled(name)
	p.Assignments = append(p.Assignments, Assignment{name, value.Text, VarsOf(value)})
	p.at.Env = p.at.Env.With(map[string]Word{name: value})
}

func (p *place) get(name string) (value Word, isSet bool) {
	p.Spend(len(p.at.Env.changed) + len(p.at.Env.inherited))
	return p.at.Env.Get(p.at.Env.spelled(name))
}

// move follows cd, pushd or popd. These shells take .. away before they follow a link, so a directory with one is not followed.
func (p *place) move(verb string, args []Word) {
	p.changes()
	from, to := p.at.Dir, ""
	switch last := len(p.stack) - 1; {
	case verb == "popd" && last >= 0 && len(args) == 0:
		to, p.stack = p.stack[last], p.stack[:last]
	case verb == "popd":
		p.stack = nil
	case len(args) == 1 && args[0].Fixed && (from != "" || filepath.IsAbs(args[0].Text)):
		named := filepath.Clean(Within(from, args[0].Text))
		if resolved := Resolve("", named); strings.EqualFold(resolved, named) && canEnter(resolved) && !isAdrift(args[0].Text) {
			to = resolved
		}
	}
	if verb == "pushd" {
		p.stack = append(p.stack, from)
	}
	p.at.Dir = to
}

// start starts a program. A script of the shell's own kind runs within it, and so can move it.
func (p *place) start(args []Word, piped bool) {
	call := p.at.With(args...)
	call.Input.Piped = call.Input.Piped || piped
	outer := p.Left
	p.Left = nil
	p.Start([]Call{call})
	if left := p.Left; left != nil {
		if left.Dir != p.at.Dir {
			p.changes()
			p.stack = nil
		}
		p.at.Dir, p.at.Env = left.Dir, left.Env
	}
	p.Left = outer
}

var variableIn = regexp.MustCompile(`\$\{(\w+)\}`)

// VarsOf returns the variables whose values a word is made of, and which are not known.
func VarsOf(words ...Word) (vars []string) {
	for _, word := range words {
		for _, match := range variableIn.FindAllStringSubmatch(word.Text, -1) {
			if !word.Fixed {
				vars = append(vars, match[1])
			}
		}
	}
	return vars
}
