package agents

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"keygrant/internal/redact/keyshape"
	"keygrant/internal/setup/confedit"
	"keygrant/internal/sys/disk"
)

// A leak is a value in a config that looks like a secret.
type leak struct {
	path        []string
	name, value string
	// argument is the index of the argument that holds it. at is its offset there, or -1 if it is written with escapes.
	argument, at int
}

func leaksIn(path []string, data any) (leaks []leak) {
	switch v := data.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			leaks = append(leaks, leaksIn(append(slices.Clip(path), key), v[key])...)
		}
	case []any:
		leaks = leaksInArguments(path, stringList(data))
		for _, item := range v {
			if _, isText := item.(string); !isText {
				leaks = append(leaks, leaksIn(path, item)...)
			}
		}
	case string:
		if len(path) == 0 {
			break
		}
		if secret, _ := keyshape.Judge(path[len(path)-1], v); secret {
			leaks = []leak{{path: path, name: path[len(path)-1], value: v}}
		}
	}
	return leaks
}

// ConfigLeaks lists the keys in plain text in an agent's servers, and in any other file that the plan has read.
func (p *Plan) ConfigLeaks(a Agent) (places []string) {
	named := map[string]string{}
	for _, t := range a.tables() {
		f := p.open(t.file)
		data, _ := decode(f, f.before)
		for _, found := range p.serverLeaks(data, t) {
			places = append(places, fmt.Sprintf("%s: %s of the server %s", t.file, found.name, found.path[0]))
			named[f.path] += found.value + "\n"
		}
	}
	for _, f := range p.files {
		for _, key := range keyshape.Find(f.before) {
			if !strings.Contains(named[f.path], f.before[key.Start:key.End]) {
				places = append(places, fmt.Sprintf("%s:%d: %s", f.path, 1+strings.Count(f.before[:key.Start], "\n"), key.Name))
			}
		}
	}
	return sortedSet(places)
}

// BackupLeaks returns the keys of servers, by name, if path is a copy that Claude Code made of its config.
func (m Machine) BackupLeaks(path string) map[string]string {
	if !strings.HasPrefix(filepath.Base(path), ".claude.json.backup") {
		return nil
	}
	text, _ := disk.ReadText(path, maxFile)
	data, _ := decode(&file{path: path}, text) // a damaged copy is still searched as text
	tables := [][]string{{"mcpServers"}}
	projects, _ := confedit.Get(data, []string{"projects"}).(map[string]any)
	for dir := range projects {
		tables = append(tables, []string{"projects", dir, "mcpServers"})
	}
	p, keys := NewPlan(m), map[string]string{}
	for _, at := range tables {
		for _, found := range p.serverLeaks(data, table{file: path, path: at}) {
			keys[found.name+" of the server "+found.path[0]] = found.value
		}
	}
	return keys
}

// Dir returns where an agent keeps its files.
func (m Machine) Dir(name string) string {
	all := m.Agents()
	return all[slices.Index(Names(all), name)].dir
}

// serverLeaks returns the keys in one table of a file's data. The path of each begins with its server.
func (p *Plan) serverLeaks(data any, t table) (leaks []leak) {
	for _, found := range leaksIn(nil, confedit.Get(data, t.path)) {
		if len(found.path) == 0 || found.path[len(found.path)-1] == "env_vars" {
			continue
		}
		path := slices.Concat(t.path, found.path[:1])
		if !p.isTemplate(newEntry(t.file, path, confedit.Get(data, path)), found) {
			leaks = append(leaks, found)
		}
	}
	return leaks
}

// isTemplate reports whether a suspected leak is only an argument of `wrap --url` that names a secret.
func (p *Plan) isTemplate(e *entry, found leak) bool {
	w, wrapped := p.parseWrap(e)
	isArgument := wrapped && w.remote && found.path[len(found.path)-1] == e.listKey()
	return isArgument && (strings.Contains(found.value, "$") || strings.HasPrefix(found.name, aliasPrefix))
}
