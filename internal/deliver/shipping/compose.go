package shipping

import (
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"keygrant/internal/command/shell"
	"keygrant/internal/project/dotenv"
	"keygrant/internal/project/layers"
	"keygrant/internal/sys/disk"
)

// composeInputs returns the variables and env files that a Compose call passes on, if it creates containers or images.
func composeInputs(call shell.Call) (passed []string, err error) {
	isCompose := shell.OneOf(call.Name(), "docker-compose", "podman-compose") ||
		shell.OneOf(call.Name(), "docker", "podman") && call.Has("compose")
	if !isCompose || !call.Has("up", "run", "create", "build", "watch") {
		return nil, nil
	}
	var dirs []string
	for dir, below := call.Dir, ""; dir != below; dir, below = filepath.Dir(dir), dir {
		dirs = slices.Insert(dirs, 0, dir)
	}
	files, err := layers.ComposeFiles(call, dirs)
	var envFiles []string
	for _, file := range files {
		passed = append(passed, file.Variables...)
		for _, name := range slices.Concat(slices.Collect(maps.Values(file.EnvFiles))...) {
			envFiles = append(envFiles, shell.Abs(file.Dir, name))
		}
	}
	total := 0
	for _, path := range slices.Compact(slices.Sorted(slices.Values(envFiles))) {
		text, err := dotenv.ReadFile(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
			return nil, err
		}
		if total += len(text); total > dotenv.MaxTotal {
			return nil, dotenv.ErrTotal
		}
		passed = append(passed, disk.Target(path))
		for _, e := range dotenv.Parse(text) {
			if e.Bare {
				passed = append(passed, e.Name)
			} else if !e.Commented {
				passed = append(passed, e.Uses()...)
			}
		}
	}
	return passed, err
}
