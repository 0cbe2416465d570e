package broker

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"keygrant/broker/internal/plan"
	"keygrant/internal/command/shell"
	"keygrant/internal/lazy"
	"keygrant/internal/project/moved"
)

// movedHint says how to give a failed command a variable that its output names, if import moved that and the command lacked it.
func movedHint(p *plan.Plan, printed *moved.Excerpt) []string {
	if p.Server != "" || p.Interactive != nil {
		return nil
	}
	head, tail := printed.Ends()
	files := moved.Find(head+"\n"+tail, p.Dir, func(name string) bool { return p.Env[name] != "" || hasVariable(p, name) })
	if len(files) == 0 {
		return nil
	}
	name := slices.Min(slices.Collect(maps.Keys(files)))
	file, _ := filepath.Rel(p.Dir, files[name])
	const text = "the command did not get %s, which is kept for %s. If it needs that, name all its env files with --env-file, " +
		"or its environment with --env (for an agent: env_files, env)"
	return []string{fmt.Sprintf(text, name, file)}
}

// unexpandedHint warns of a secret's variable that a program gets as text, as in `exec -- psql '$DATABASE_URL'`. It may return "".
func unexpandedHint(p *plan.Plan) string {
	calls := p.Analysis.Calls
	if len(calls) == 0 {
		return ""
	}
	// A shell or a script's runner comes before the calls that it makes, and expands their variables.
	last := calls[len(calls)-1]
	for _, arg := range last.Args[1:] {
		if !arg.Fixed || !slices.Contains(p.Command.Args, arg.Text) || shell.Among(last.Name(), shells) {
			continue
		}
		for _, match := range variableUse().FindAllStringSubmatch(arg.Text, -1) {
			if hasVariable(p, match[1]) {
				const text = `%s gets the text $%s, as no shell is there to expand it. Use: keygrant exec -- sh -c '%[1]s ... "$%[2]s"'`
				return fmt.Sprintf(text, last.Name(), match[1])
			}
		}
	}
	return ""
}

var variableUse = lazy.Regexp(`\$\{?(\w+)`)

func hasVariable(p *plan.Plan, variable string) bool {
	return slices.ContainsFunc(p.Bindings, func(b plan.Binding) bool { return b.Var == variable })
}
