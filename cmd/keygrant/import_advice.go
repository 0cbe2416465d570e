package main

import (
	"encoding/json"

	"keygrant/internal/project"
	"keygrant/internal/sys/disk"
)

// startCommand returns an example command that starts the project in the current directory. Frameworks are checked
// first, because their package.json only builds the assets.
func startCommand() string {
	for _, known := range [][2]string{
		{"artisan", "php artisan serve"}, {"manage.py", "python manage.py runserver"}, {"bin/rails", "bin/rails server"},
		{"src/main.rs", "cargo run"}, {"main.go", "go run ."},
	} {
		if disk.IsFile(known[0]) {
			return known[1]
		}
	}
	var manifest struct{ Scripts map[string]string }
	text, _ := disk.ReadText("package.json", 1<<20)
	_ = json.Unmarshal([]byte(text), &manifest) // without it there are no scripts
	runner := "npm"
	for _, lock := range [][2]string{{"yarn.lock", "yarn"}, {"bun.lock", "bun"}, {"pnpm-lock.yaml", "pnpm"}} {
		if disk.IsFile(lock[0]) {
			runner = lock[1]
		}
	}
	for _, script := range []string{"dev", "start"} {
		if manifest.Scripts[script] != "" {
			return runner + " run " + script
		}
	}
	return "COMMAND"
}

// noteIndirectCommands says how to give secrets to commands that git or an editor starts.
func noteIndirectCommands() {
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
