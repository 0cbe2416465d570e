package plan

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"keygrant/internal/command/shell"
	"keygrant/internal/deliver/advice"
	"keygrant/secrets/varname"
)

// checkShipping refuses a command that would put a placeholder where no proxy can swap it, and then succeed.
func (p *Plan) checkShipping() error {
	if !slices.ContainsFunc(p.Entries, p.IsBound) {
		return nil
	}
	pipelines := p.Basis.Pipelines
	if p.Request.Args != nil {
		pipelines = append(slices.Clip(pipelines), []shell.Stage{{Commands: [][]shell.Word{shell.Words(p.Request.Args...)}}})
	}
	for _, pipeline := range pipelines {
		if err := p.checkPassed(shipped(pipeline)); err != nil {
			return err
		}
	}
	for _, call := range p.Basis.Calls {
		passed, err := composed(call)
		if err := cmp.Or(err, p.checkPassed("docker compose", passed)); err != nil {
			return err
		}
	}
	return nil
}

func (p *Plan) checkPassed(shipper string, passed []string) error {
	for _, b := range p.Bindings {
		if shipper != "" && p.IsBound(b.Entry) && slices.Contains(passed, b.Var) {
			return fmt.Errorf("`%s` would pass on only a placeholder for %s, which is bound, so nothing ran: %s", shipper, b.Entry.Name, advice.Raw(b.Entry.Name, b.Entry.AllowRaw))
		}
	}
	return nil
}

// shipped returns what in a pipeline hands values on, if anything does, and the variables in its words.
func shipped(pipeline []shell.Stage) (shipper string, passed []string) {
	for _, stage := range pipeline {
		for _, words := range stage.Commands {
			shipper = cmp.Or(shipper, ships(words))
			byName := shell.Among(filepath.Base(words[0].Text), "docker podman printenv") // as in -e NAME
			for _, word := range words {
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

// ships returns the start of a command that hands a value to a container, or has a service keep it.
func ships(words []shell.Word) string {
	var texts []string
	for _, word := range words[:min(len(words), 4)] {
		if word.Text != "npx" && word.Text != "sudo" {
			texts = append(texts, filepath.Base(word.Text))
		}
	}
	line := strings.Join(texts, " ") + " "
	for start := range strings.SplitSeq(shippers, ",") {
		if start = strings.TrimSpace(start); strings.HasPrefix(line, start+" ") {
			return start
		}
	}
	return ""
}

const shippers = `docker run, docker create, docker exec, docker build, docker buildx, docker login, docker compose run, podman run, podman create, podman exec, podman build, podman login,
	kubectl create secret, gh secret set, glab variable set, vercel env add, netlify env:set, fly secrets set, flyctl secrets set, heroku config:set,
	wrangler secret put, supabase secrets set, railway variables`
