package layers

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"keygrant/internal/command/shell"
	"keygrant/internal/project/compose"
	"keygrant/internal/project/dotenv"
	"keygrant/internal/sys/disk"
)

// ComposeFiles reads the Compose files of a call, and all that they include. dirs are the directories to search, the nearest last.
func ComposeFiles(call shell.Call, dirs []string) ([]compose.File, error) {
	paths, err := composePaths(call, dirs)
	if paths == nil {
		return nil, err
	}
	dir := filepath.Dir(paths[0])
	if named, _ := optionValues(call, "--project-directory"); named != nil {
		dir = shell.Abs(call.Dir, named[0])
	}
	return compose.Load(dir, paths)
}

// namedComposeFiles returns the files that a call's options name.
func namedComposeFiles(call shell.Call) []string {
	call = upTo(call, "logs", "rm", "run", "exec") // after its command, -f means follow or force
	names, _ := optionValues(call, "-f", "--file")
	return names
}

// composePaths returns the files that a call or COMPOSE_FILE names, or else those of the last of dirs that has any.
func composePaths(call shell.Call, dirs []string) (files []string, err error) {
	names, settings := namedComposeFiles(call), readSettings(call, composeEnvFiles(call, call.Dir))
	if listed := settings.value("COMPOSE_FILE"); names == nil && listed != "" {
		expanded := settings.expand(listed)
		if strings.Contains(expanded, "$") && call.Env.Lookup("COMPOSE_FILE").Text == "" {
			return nil, fmt.Errorf("COMPOSE_FILE is %.200s, whose variables are not known", listed)
		}
		names = strings.Split(expanded, cmp.Or(settings.value("COMPOSE_PATH_SEPARATOR"), string(os.PathListSeparator)))
	}
	for _, name := range names {
		files = append(files, shell.Abs(call.Dir, name))
	}
	for i := len(dirs) - 1; i >= 0 && files == nil; i-- {
		for _, kind := range []string{"", ".override"} {
			for _, name := range []string{"compose%s.yaml", "compose%s.yml", "docker-compose%s.yml", "docker-compose%s.yaml"} {
				if file := filepath.Join(dirs[i], fmt.Sprintf(name, kind)); disk.Exists(file) {
					files = append(files, file)
					break
				}
			}
		}
	}
	return files, nil
}

// composeEnvFiles returns the env files that Compose reads for itself, for the project in dir. Later ones win.
func composeEnvFiles(call shell.Call, dir string) []string {
	files := []string{filepath.Join(dir, ".env")}
	if chosen, _ := optionValues(call, "--project-directory"); chosen == nil && namedComposeFiles(call) == nil {
		files = append(files, filepath.Join(call.Dir, ".env"))
	}
	named, _ := optionValues(call, "--env-file")
	return orDefault(named, slices.Compact(files))
}

// composeSettings are the variables that Compose has: those of its environment, and then those of its own env files.
type composeSettings struct {
	env   shell.Env
	lines map[string]dotenv.Entry
}

func readSettings(call shell.Call, envFiles []string) composeSettings {
	s := composeSettings{call.Env, map[string]dotenv.Entry{}}
	isRead, total := map[string]bool{}, 0
	// Reading the files as layers reports an unreadable one, and too much text.
	for _, name := range slices.Backward(envFiles) {
		path := shell.Abs(call.Dir, name)
		if isRead[path] || total > dotenv.MaxTotal {
			continue
		}
		text, _ := dotenv.ReadFile(path)
		isRead[path], total = true, total+len(text)
		for variable, e := range dotenv.Effective(dotenv.Parse(text)) {
			s.lines[variable] = cmp.Or(s.lines[variable], e)
		}
	}
	return s
}

func (s composeSettings) value(name string) string {
	return cmp.Or(s.env.Lookup(name).Text, s.lines[name].Value)
}

// expand fills in ${NAME} and ${NAME:-default} in a path. It leaves each variable whose value is not certain,
// or would make the path longer than a path can be.
func (s composeSettings) expand(path string) string {
	room := 4096
	return os.Expand(path, func(inside string) string {
		name, fallback, _ := strings.Cut(inside, ":-")
		value, given := cmp.Or(s.value(name), fallback), s.env.Lookup(name)
		mayDiffer := !given.Fixed || s.env.MayHaveMore || s.lines[name].Commented
		isUsable := value != "" && len(value) <= room && !strings.Contains(inside, "$")
		if mayDiffer || !isUsable {
			return "${" + inside + "}"
		}
		room -= len(value)
		return value
	})
}
