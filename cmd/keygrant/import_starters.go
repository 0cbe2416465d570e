package main

import (
	"keygrant/internal/project"
	"keygrant/internal/sys/disk"
)

// noteStarters says how to give secrets to the commands that the person does not type.
func noteStarters() {
	dir, err := disk.RealDir(".")
	if err != nil {
		return
	}
	p := project.Find(dir)
	if p.HasGitHooks() {
		note("if a git hook needs secrets, commit in the shell that `keygrant exec` opens, or put `keygrant exec --` in the hook")
	}
	if p.HasLaunchConfig() {
		note(`for the Run button, give .vscode/launch.json "runtimeExecutable": "keygrant" and "runtimeArgs": ["exec", "--", "node"]; ` +
			"docs/exec.md has the whole entry, and one for Python")
	}
}
