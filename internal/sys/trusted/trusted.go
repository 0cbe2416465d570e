// Package trusted starts the programs that keygrant runs for itself, which are not confined.
//
// Such a program must not be one that confined code could have written. So it is either a system
// program, which only root can change, or a person has approved its [Program.Hash].
// Either way it gets a PATH of system directories, and no variable that could load other code.
package trusted

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
)

// Needs describes a program to run, with the variables, helpers and config files that it uses.
type Needs struct {
	// Name is looked up on PATH, unless it is a full path. With a full path, the program gets only the system's
	// helpers, and every file that its Args or Configs name counts as part of it.
	Name string
	Args []string
	// Variables are patterns for those that it gets besides the common ones.
	Variables []string
	// Helpers are the programs that it starts by name. Its interpreter need not be listed.
	Helpers []string
	// Configs are files that can name a program for it to run.
	Configs []string
}

// A Program is the result of Find.
type Program struct {
	Path string
	// Files are the files outside system directories that decide what it does. If there are any, running it needs an approval.
	Files []string
	// Hash covers the paths and contents of Files, as they were at its first call.
	Hash func() (string, error)

	findAgain func() (*Program, error)
	env       []string
	// path is the system's part of PATH, and helpers are the programs that it needs from elsewhere.
	path, helpers []string
}

// commonVariables locate the user, the desktop and the network.
const commonVariables = `HOME USER LOGNAME LANG LC_* TZ TERM TMPDIR XDG_* DISPLAY WAYLAND_DISPLAY XAUTHORITY DBUS_SESSION_BUS_ADDRESS
	*_PROXY *_proxy SSL_CERT_* NODE_EXTRA_CA_CERTS WSL*`

// Find looks for a program on the PATH of env, and prefers a system program to any other.
func Find(needs Needs, env []string) (*Program, error) {
	p := &Program{env: keepOnly(env, append(strings.Fields(commonVariables), needs.Variables...))}
	dirs := searchPath(env)
	p.path = slices.DeleteFunc(slices.Clone(dirs), func(dir string) bool { return !isSystem(dir) })
	systemFirst := slices.Concat(p.path, dirs)
	p.Hash = sync.OnceValues(func() (string, error) { return hash(p.Files) })
	p.findAgain = func() (*Program, error) { return Find(needs, env) }
	if filepath.IsAbs(needs.Name) {
		return p, p.addCommand(needs)
	}
	if p.Path = lookUp(needs.Name, systemFirst); p.Path == "" {
		return nil, fmt.Errorf("the program %s, which is not on PATH", needs.Name)
	}
	// A person's own script may need their own, newer interpreter.
	if isSystem(p.Path) {
		dirs = systemFirst
	}
	p.add(p.Path, dirs)
	for _, name := range needs.Helpers {
		p.addHelper(name, systemFirst)
	}
	for _, config := range needs.Configs {
		p.add(config, nil)
		for _, named := range programsNamedIn(config) {
			p.add(named, systemFirst)
		}
	}
	return p, nil
}

// addCommand adds a program that is given by its full path, and the files that its arguments and configs name.
func (p *Program) addCommand(needs Needs) error {
	if p.Path = lookUp(needs.Name, []string{""}); p.Path == "" {
		return fmt.Errorf("the program %s, which is missing or cannot be run", needs.Name)
	}
	p.add(p.Path, p.path)
	words := slices.Clone(needs.Args)
	for _, text := range needs.Args {
		words = append(words, pathInText().FindAllString(text, -1)...)
	}
	for _, config := range needs.Configs {
		if hasContent(config) {
			p.add(filepath.Clean(config), nil)
			words = append(words, pathInText().FindAllString(head(config, 1<<20), -1)...)
		}
	}
	for _, file := range filesNamedBy(words) {
		p.add(file, p.path)
	}
	return nil
}

// Paths returns the program and its other Files, each script as the package that it is part of.
func (p *Program) Paths() []string {
	paths := []string{p.Path}
	for _, file := range p.Files {
		target, _ := filepath.EvalSymlinks(file)
		if dir := nodePackage().FindString(target); dir != "" {
			paths = append(paths, dir)
		}
		if file != p.Path {
			paths = append(paths, file)
		}
	}
	return paths
}

// IsLauncher reports whether the program is a user's script, or a link to a program of another name, such as a version
// manager's shim. The program that a launcher starts is not in Files.
func (p *Program) IsLauncher() bool {
	target, _ := filepath.EvalSymlinks(p.Path)
	return filepath.Base(target) != filepath.Base(p.Path) || interpreter(p.Path) != "" && !isSystem(p.Path)
}

// add adds a file to Files, with the interpreter on its #! line. System files are left out.
func (p *Program) add(file string, dirs []string) {
	if _, err := os.Stat(file); err != nil || slices.Contains(p.Files, file) {
		return
	}
	if !isSystem(file) {
		p.Files = append(p.Files, file)
	}
	switch name := interpreter(file); {
	case filepath.IsAbs(name):
		p.add(name, dirs)
	case name != "":
		p.addHelper(name, dirs)
	}
}

func (p *Program) addHelper(name string, dirs []string) {
	if file := lookUp(name, dirs); file != "" && !slices.Contains(p.helpers, file) {
		if !isSystem(file) {
			p.helpers = append(p.helpers, file)
		}
		p.add(file, dirs)
	}
}

// searchPath returns the absolute directories on PATH; relative ones belong to the project. It adds the usual
// directories, because an agent started from the desktop may have a minimal PATH.
func searchPath(env []string) (dirs []string) {
	user, _ := os.UserHomeDir()
	for _, pair := range env {
		if name, value, _ := strings.Cut(pair, "="); strings.EqualFold(name, "PATH") {
			dirs = append(dirs, filepath.SplitList(value)...)
		}
	}
	dirs = append(dirs, "/usr/bin", "/bin", "/usr/local/bin", "/opt/homebrew/bin", filepath.Join(user, ".local", "bin"))
	return slices.DeleteFunc(dirs, func(dir string) bool { return !filepath.IsAbs(dir) })
}

func lookUp(name string, dirs []string) string {
	for _, dir := range dirs {
		if file, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			return file
		}
	}
	return ""
}

func keepOnly(env, patterns []string) []string {
	return slices.DeleteFunc(slices.Clone(env), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		// Windows confines nothing, and its programs need many variables.
		return runtime.GOOS != "windows" && !slices.ContainsFunc(patterns, func(pattern string) bool {
			isMatch, _ := path.Match(pattern, name)
			return isMatch
		})
	})
}

// command returns a command that runs in the root directory, where confined code cannot leave files for it to load.
func (p *Program) command(ctx context.Context, path, args []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, p.Path, args...)
	cmd.Env = append(slices.Clip(p.env), "PATH="+strings.Join(path, string(filepath.ListSeparator)))
	cmd.Dir = string(filepath.Separator)
	return cmd
}

// System returns a command for a system program. It is for callers that cannot ask a person about any other.
func System(ctx context.Context, needs Needs, args ...string) (*exec.Cmd, error) {
	p, err := Find(needs, os.Environ())
	if err != nil {
		return nil, errors.New(needs.Name + " is not installed")
	}
	if p.Files != nil {
		return nil, errors.New(p.Files[0] + " is not a system program")
	}
	return p.command(ctx, p.path, args), nil
}

// Run builds a command for the program and passes it to run. It fails if the files no longer match Hash, which a
// person must have approved. private is a directory that confined code cannot write to.
func (p *Program) Run(ctx context.Context, private string, args []string, run func(*exec.Cmd) error) error {
	approved, err := p.Hash()
	if err != nil {
		return err
	}
	// A config may have appeared since, as well as changed.
	now, err := p.findAgain()
	if err != nil {
		return err
	}
	if sum, _ := now.Hash(); sum != approved || now.Path != p.Path {
		return fmt.Errorf("%s or a file that it uses changed while you were asked, so it was not run", p.Path)
	}
	if p.helpers == nil {
		return run(p.command(ctx, p.path, args))
	}
	// Link each helper into a new directory. Putting its own directory on PATH would expose the other programs there.
	links, err := os.MkdirTemp(private, "path-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(links)
	for _, file := range p.helpers {
		if err := os.Symlink(file, filepath.Join(links, filepath.Base(file))); err != nil {
			return err
		}
	}
	return run(p.command(ctx, append([]string{links}, p.path...), args))
}
