package agents

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"keygrant/internal/approval"
	"keygrant/internal/sys/disk"
)

const guidance = `<!-- keygrant -->
## Secrets

API keys and passwords are kept in keygrant. A line with ` + "`keygrant://`" +
	` in an env file refers to one: leave it as it is, though it looks like a comment.

- Run any command that needs a secret with the keygrant MCP tool ` + "`run_with_secrets`" +
	`. With ` + "`\"secrets\": []`" + ` it gets those that the env files refer to.
- ` + "`list_secrets`" + ` gives the names, and ` + "`request_secret`" + ` asks the user for a new one. Never ask for a value in the chat.
- Never try to print, decode or store a value. If a request is denied, do not retry it.
`

// Register adds keygrant to an agent, with deny rules and guidance.
func (p *Plan) Register(a Agent) {
	p.agent = a.Name
	f, path := p.ownEntry(a)
	settings := a.commandSettings(p.Program, "--home", p.Home, "mcp")
	// keygrant asks for itself, so the client need not ask as well.
	maps.Copy(settings, a.own)
	maps.Copy(settings, a.deadline)
	if p.get(f, path...) == nil {
		maps.Copy(settings, p.forwardingSettings(a))
		p.set(f, path, settings)
	} else {
		for _, key := range slices.Sorted(maps.Keys(settings)) {
			p.set(f, append(slices.Clone(path), key), settings[key])
		}
		p.addForwarding(a, f, path)
	}
	if a.addDenyRules != nil {
		a.addDenyRules(p, a)
	}
	p.addGuidance(a)
}

// ownEntry returns where keygrant's entry is, or belongs.
func (p *Plan) ownEntry(a Agent) (*file, []string) {
	path := append(slices.Clone(a.user.path), serverName)
	for _, t := range slices.Backward(append(slices.Clone(a.lower), a.user)) {
		if f := p.open(t.file); p.get(f, path...) != nil {
			return f, path
		}
	}
	return p.open(a.user.file), path
}

// commandSettings returns the settings of an entry that runs program.
func (a Agent) commandSettings(program string, args ...string) map[string]any {
	if a.commandList {
		return map[string]any{"command": append([]string{program}, args...)}
	}
	return map[string]any{"command": program, "args": args}
}

func (a Agent) envKey() string {
	if a.commandList {
		return "environment"
	}
	return "env"
}

// forwardingSettings returns the settings that pass the agent's variables on to keygrant. opencode and VS Code need none.
func (p *Plan) forwardingSettings(a Agent) map[string]any {
	names := []string{approval.TimeoutVariable}
	if p.OS == "linux" {
		names = Forwarded()
	}
	env := map[string]string{}
	switch {
	case a.listsVariables:
		return map[string]any{"env_vars": names}
	case a.forward != "":
		for _, name := range names {
			env[name] = fmt.Sprintf(a.forward, name)
		}
	case a.copiesTimeout && p.Getenv(approval.TimeoutVariable) != "":
		env[approval.TimeoutVariable] = p.Getenv(approval.TimeoutVariable)
	default:
		return nil
	}
	return map[string]any{"env": env}
}

// addForwarding adds those settings to an existing entry. It keeps any that the user has set.
func (p *Plan) addForwarding(a Agent, f *file, entry []string) {
	settings := p.forwardingSettings(a)
	if names, ok := settings["env_vars"].([]string); ok {
		p.include(f, append(slices.Clone(entry), "env_vars"), names...)
	}
	env, _ := settings["env"].(map[string]string)
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if path := append(slices.Clone(entry), "env", name); p.get(f, path...) == nil {
			p.set(f, path, env[name])
		}
	}
}

// addGuidance appends the guidance to an instructions file that the agent reads. It never creates CLAUDE.md beside
// AGENTS.md, or the reverse, because some agents would then stop loading the existing file.
func (p *Plan) addGuidance(a Agent) {
	if len(a.guide) == 0 || p.Project == p.User || p.Project == filepath.Dir(p.Project) {
		return
	}
	inProject := func(name string) bool { return disk.Exists(filepath.Join(p.Project, name)) }
	name := "AGENTS.md"
	if at := slices.IndexFunc(a.guide, inProject); at >= 0 {
		name = a.guide[at]
	} else if !slices.Contains(a.guide, name) {
		name = a.guide[0]
	} else if inProject("CLAUDE.md") {
		return // the server's own instructions still reach it
	}
	p.appendText(p.open(filepath.Join(p.Project, name)), guidance)
}
