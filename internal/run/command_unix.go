//go:build unix

package run

import (
	"cmp"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

const shell = "/bin/sh"

// bashPaths are the system's locations for bash. PATH is not used, since a project can add to it.
var bashPaths = []string{"/bin/bash", "/usr/bin/bash", "/usr/local/bin/bash", "/run/current-system/sw/bin/bash"}

// SystemShell returns bash, or sh where there is none.
func SystemShell() Shell {
	for _, bash := range bashPaths {
		if unix.Access(bash, unix.X_OK) == nil {
			return Shell{Name: "bash", Title: "bash", Path: bash}
		}
	}
	return Shell{Name: "sh", Title: "sh", Path: shell}
}

// Command returns the command that runs script.
func (s Shell) Command(script string) Command {
	if s.Name == "bash" {
		// With these flags, bash runs no start-up file, and ignores functions and options in the environment.
		return Command{Path: s.Path, Args: []string{"bash", "--norc", "-p", "-c", "--", script}}
	}
	return Command{Path: s.Path, Args: []string{"sh", "-c", "--", script}}
}

// Find returns the file that a shell in dir would run for name, given its PATH.
func Find(name, dir, path string) (string, error) {
	candidates := []string{name}
	if !strings.Contains(name, "/") {
		candidates = nil
		if path == "" {
			path = "/usr/local/bin:/usr/bin:/bin"
		}
		for _, entry := range filepath.SplitList(path) {
			candidates = append(candidates, strings.TrimSuffix(cmp.Or(entry, "."), "/")+"/"+name)
		}
	}
	failure := &StartError{Program: name, Err: exec.ErrNotFound}
	for _, file := range candidates {
		if !filepath.IsAbs(file) {
			file = dir + "/" + strings.TrimPrefix(file, "./") // not cleaned: link/.. need not be .
		}
		switch info, err := os.Stat(file); {
		case err != nil:
		case info.IsDir():
			if strings.Contains(name, "/") {
				failure.Err = unix.EISDIR
			}
		case unix.Access(file, unix.X_OK) != nil:
			failure.Err = unix.EACCES
		default:
			return file, nil
		}
	}
	return "", failure
}

// Check returns nil, as Unix passes every argument unchanged.
func (c Command) Check() error { return nil }

func (c Command) cmd() *exec.Cmd {
	cmd := c.unconfined()
	c.confine(cmd)
	return cmd
}

func (c Command) unconfined() *exec.Cmd {
	return &exec.Cmd{Path: c.Path, Args: c.Args, Dir: c.Dir, Env: c.environ()}
}

func (c Command) confine(cmd *exec.Cmd) {
	if c.Confine != nil {
		c.Confine(cmd)
	}
}

// start starts cmd, and returns the Cmd to wait for. Like a shell, it runs a file with no #! line through sh.
func start(cmd *exec.Cmd) (*exec.Cmd, error) {
	err := cmd.Start()
	if !errors.Is(err, unix.ENOEXEC) {
		return cmd, err
	}
	cmd = &exec.Cmd{
		Path: shell, Args: append([]string{"sh", cmd.Path}, cmd.Args[1:]...), Dir: cmd.Dir, Env: cmd.Env,
		Stdin: cmd.Stdin, Stdout: cmd.Stdout, Stderr: cmd.Stderr, SysProcAttr: cmd.SysProcAttr,
	}
	return cmd, cmd.Start()
}
