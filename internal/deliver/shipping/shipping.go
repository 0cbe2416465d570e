// Package shipping detects a placeholder that a command passes to a container, a service or a bundle. The proxy cannot
// replace it there, so the command would succeed and its result would fail later.
package shipping

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"keygrant/internal/command/pin"
	"keygrant/internal/command/shell"
	"keygrant/internal/deliver/advice"
	"keygrant/internal/project/stacks"
	"keygrant/secrets/varname"
)

// A Placeholder is what a command has in the variable Var, in place of the bound secret Name.
type Placeholder struct {
	Var, Name string
	AllowRaw  bool
	// Files are the served files that hold it too.
	Files []string
}

// A Command is one that gets placeholders.
type Command struct {
	// Args is nil for a script.
	Args  []string
	Basis *pin.Result
	// Dir is where it runs, and Root its project, or Dir if it has none.
	Dir, Root    string
	Placeholders []Placeholder
}

// Check refuses a command that would hand a placeholder to a container or a service.
func (c *Command) Check() error {
	pipelines := c.Basis.Pipelines
	if c.Args != nil {
		pipelines = append(slices.Clip(pipelines), []shell.Stage{{Commands: [][]shell.Word{shell.Words(c.Args...)}}})
	}
	for _, pipeline := range pipelines {
		if err := c.checkPassed(pipelineInputs(pipeline)); err != nil {
			return err
		}
	}
	for _, call := range c.Basis.Calls {
		passed, err := composeInputs(call)
		if err := cmp.Or(err, c.checkPassed("docker compose", passed)); err != nil {
			return err
		}
	}
	return nil
}

func (c *Command) checkPassed(shipper string, passed []string) error {
	for _, p := range c.Placeholders {
		isInFile := slices.ContainsFunc(p.Files, func(file string) bool {
			return slices.Contains(passed, file) || slices.Contains(passed, "/"+filepath.Base(file))
		})
		if shipper != "" && (isInFile || slices.Contains(passed, p.Var)) {
			const text = "`%s` would pass on only a placeholder for %s, which is bound, so nothing ran: %s"
			return fmt.Errorf(text, shipper, p.Name, advice.Raw(p.Name, p.AllowRaw))
		}
	}
	return nil
}

// pipelineInputs returns the pipeline's shipper, or "", and the variables and files in its arguments. A file is given as /NAME.
func pipelineInputs(pipeline []shell.Stage) (shipper string, passed []string) {
	for _, stage := range pipeline {
		for _, words := range stage.Commands {
			shipper = cmp.Or(shipper, shipperOf(words))
			byName := shell.OneOf(filepath.Base(words[0].Text), "docker", "podman", "printenv") // as in -e NAME
			for _, word := range words {
				passed = append(passed, "/"+filepath.Base(word.Text[strings.LastIndexByte(word.Text, '=')+1:])) // as in --env-file=.env
				for _, name := range strings.FieldsFunc(word.Text, func(r rune) bool { return !varname.IsPart(r) }) {
					if byName || strings.Contains(word.Text, "${"+name+"}") {
						passed = append(passed, name)
					}
				}
			}
		}
	}
	return shipper, passed
}

// shipperOf returns the entry of stacks.Shippers that a command starts with, or "". Those pass values to containers or services.
func shipperOf(words []shell.Word) string {
	var texts []string
	for _, word := range words[:min(len(words), 4)] {
		if word.Text != "npx" && word.Text != "sudo" {
			texts = append(texts, filepath.Base(word.Text))
		}
	}
	line := strings.Join(texts, " ") + " "
	for _, start := range stacks.Shippers {
		if strings.HasPrefix(line, start+" ") {
			return start
		}
	}
	return ""
}
