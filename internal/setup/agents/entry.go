package agents

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// An entry is a server's settings in one file.
type entry struct {
	file     string
	path     []string
	settings map[string]any
	// command is the program and its arguments. asList is set if the file has them as one list.
	command []string
	asList  bool
	shared  bool
	// keepsToken is set if its arguments hold a token that cannot be moved.
	keepsToken bool
	// template is set if it is a remote server that will move to `wrap --url`.
	template *template
}

func newEntry(file string, path []string, data any) *entry {
	e := &entry{file: file, path: path}
	e.settings, _ = data.(map[string]any)
	switch command := e.settings["command"].(type) {
	case string:
		e.command = append([]string{command}, stringList(e.settings["args"])...)
	case []any:
		e.command, e.asList = stringList(command), true
	}
	return e
}

func (p *Plan) entryAt(f *file, path []string) *entry {
	return newEntry(f.path, path, p.get(f, path...))
}

// entriesIn returns every object with a command in a file's data, at any depth.
func entriesIn(file string, path []string, data any) (entries []*entry) {
	e := newEntry(file, path, data)
	if e.command != nil && len(path) > 0 {
		return []*entry{e}
	}
	for _, key := range slices.Sorted(maps.Keys(e.settings)) {
		entries = append(entries, entriesIn(file, e.at(key), e.settings[key])...)
	}
	return entries
}

// stringList returns a list's items as strings. An item that is not a scalar becomes "".
func stringList(value any) (list []string) {
	items, _ := value.([]any)
	for _, item := range items {
		if isScalar(item) {
			list = append(list, fmt.Sprint(item))
		} else {
			list = append(list, "")
		}
	}
	return list
}

func isScalar(value any) bool {
	switch value.(type) {
	case nil, []any, map[string]any:
		return false
	}
	return true
}

func locationKey(file string, path []string) string {
	return file + "\x00" + strings.Join(path, "\x00")
}

func (e *entry) String() string { return "the server " + e.key() + " in " + e.file }

func (e *entry) key() string { return e.path[len(e.path)-1] }

func (e *entry) at(keys ...string) []string { return slices.Concat(e.path, keys) }

func (e *entry) env() map[string]any {
	env, _ := e.settings[Agent{commandList: e.asList}.envKey()].(map[string]any)
	return env
}

func (e *entry) listKey() string {
	if e.asList {
		return "command"
	}
	return "args"
}

func (e *entry) listPath() []string { return e.at(e.listKey()) }

// isFlatCommand reports whether the entry's arguments are a list of scalars, so that e.command represents them exactly.
func (e *entry) isFlatCommand() bool {
	list, isList := e.settings[e.listKey()].([]any)
	return (isList || e.settings[e.listKey()] == nil) && !slices.ContainsFunc(list, func(item any) bool { return !isScalar(item) })
}

func (p *Plan) runsKeygrant(e *entry) bool {
	if e.command == nil {
		return false
	}
	program := e.command[0]
	return program == p.Program || strings.HasPrefix(program[strings.LastIndexAny(program, `/\`)+1:], serverName)
}

// wrapArgs holds the options of `keygrant wrap` in an entry's command.
type wrapArgs struct {
	// end is the index of -- in the command, or of --url if the server is remote.
	end          int
	remote       bool
	home, server string
	ask          bool
	// edited is set if there is an option that init does not write.
	edited bool
}

// parseWrap returns an entry's wrap options, and whether the entry runs a server through keygrant.
func (p *Plan) parseWrap(e *entry) (w wrapArgs, wrapped bool) {
	w.end = slices.Index(e.command, "--")
	if w.end < 0 {
		w.end, w.remote = slices.Index(e.command, "--url"), true
	}
	if !p.runsKeygrant(e) || w.end < 0 || w.end == len(e.command)-1 {
		return w, false
	}
	for i := 1; i < w.end; i++ {
		switch e.command[i] {
		case "--home":
			i++
			w.home = e.command[i]
		case "--server":
			i++
			w.server = e.command[i]
		case "--ask":
			w.ask = true
		case "wrap":
		default:
			w.edited = true
		}
	}
	return w, true
}
