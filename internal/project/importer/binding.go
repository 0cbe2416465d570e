package importer

import (
	"path/filepath"
	"slices"
	"strings"

	"keygrant/internal/deliver/postgres"
	"keygrant/internal/deliver/usual"
	"keygrant/internal/project"
	"keygrant/internal/project/stacks"
	"keygrant/internal/redact/keyshape"
	"keygrant/internal/sys/disk"
	"keygrant/secrets/varname"
)

var (
	// ships matches the files that put a variable into a bundle, an image or a deployment just by naming it.
	ships = keyshape.Pattern(`^(?:(?:vite|webpack|rollup|rspack|esbuild|tsup|next|nuxt|astro|svelte|app|sst|babel)` +
		`\.(?:\w+\.)?config\.\w+|(?:Docker|Container)file.*|.*\.dockerfile|` +
		`(?:docker-)?compose.*\.ya?ml|serverless\.\w+|devcontainer\.json|skaffold\.yaml|Tiltfile)$`)
	isAddress = keyshape.Pattern(`_(?:URL|URI|HOST|HOSTNAME|BASE|BASEURL|BASE_PATH|ENDPOINT|GATEWAY|REGISTRY)$`)
	// isOwnPage tells an address that a service calls or sends people to, such as STRIPE_SUCCESS_URL, from the service's own.
	isOwnPage = keyshape.Pattern(`WEBHOOK|CALLBACK|REDIRECT|RETURN|SUCCESS|CANCEL|REFRESH|REPO`)
)

const anyModel = " LLM AI MODEL GPT COMPLETION COMPLETIONS EMBEDDING EMBEDDINGS INFERENCE GATEWAY LITELLM HELICONE PORTKEY"

// serviceNames are the words by which a setting may mean a service, under a label of its host's name.
var serviceNames = map[string]string{
	"openai": "OPENAI" + anyModel, "anthropic": "ANTHROPIC CLAUDE" + anyModel, "openrouter": "OPENROUTER" + anyModel,
	"groq": "GROQ" + anyModel, "huggingface": "HF HUGGINGFACE" + anyModel,
	"github": "GITHUB GH GHE", "gitlab": "GITLAB GL", "npmjs": "NPM", "stripe": "STRIPE", "slack": "SLACK",
	"sendgrid": "SENDGRID", "linear": "LINEAR", "notion": "NOTION", "digitalocean": "DIGITALOCEAN",
}

// ChooseBindings says of each secret where it goes, unless the project shows that a placeholder would not do.
// It comes after KeepWhatLoadersNeed. Namesakes in one project fare alike, so that a command need not choose between them.
func (files Files) ChooseBindings() {
	wanted := map[*project.Project]map[string]string{}
	for f, s := range files.Secrets() {
		s.Binding = usual.Binding{}
		if !s.IsFile && !s.Managed {
			s.Binding = usual.For(s.Name, s.Value)
		}
		if !s.Binding.IsDefault() {
			continue
		}
		if s.Registry != "" && !slices.Contains(s.Binding.Hosts, s.Registry) {
			s.Binding.Hosts = []string{s.Registry}
		}
		if wanted[f.Project] == nil {
			wanted[f.Project] = map[string]string{}
		}
		if wanted[f.Project][s.Name] == "" {
			wanted[f.Project][s.Name] = files.needsValue(f, s)
		}
	}
	for p, reasons := range wanted {
		if p != nil {
			findShipped(p, reasons)
		}
	}
	for f, s := range files.Secrets() {
		if s.Binding.IsDefault() {
			s.Binding.WhyNot = wanted[f.Project][s.Name]
		}
	}
}

// needsValue says why the env files show that a placeholder would not do for s, or returns "".
func (files Files) needsValue(f *File, s *Setting) string {
	if s.isFileOnly {
		return "only the program that reads its file knows what becomes of it"
	}
	for _, l := range f.loaders {
		if l.Needs.Has(stacks.Container) {
			return "a container gets it, by " + l.String()
		}
	}
	isDatabase := strings.Contains(s.Value, "://")
	for _, beside := range files.of(f.Project) {
		for _, other := range beside.Settings {
			switch {
			case slices.Contains(other.Uses(), s.Name) && (isDatabase || !usual.For(other.Name, s.Value).IsDefault()):
				return other.Name + " is made from it"
			case isDatabase && postgres.IsChangedBy(s.Value, other.Name, other.Value):
				return other.Name + " changes where or how it logs in: say that in the URL instead"
			case !isDatabase && other.mayRedirect(s):
				return other.Name + " may send it to another host"
			}
		}
	}
	return ""
}

// mayRedirect reports whether s looks like another address for the service that key is for.
func (s *Setting) mayRedirect(key *Setting) bool {
	hosts := key.Binding.Hosts
	atHome := slices.ContainsFunc(hosts, func(host string) bool { return strings.Contains(s.Value, strings.TrimPrefix(host, "*")) })
	if atHome || !s.isServiceAddress() {
		return false
	}
	service, _, _ := strings.Cut(key.Name, "_")
	var names []string
	for label := range strings.SplitSeq(hosts[0], ".") {
		names = append(names, strings.Fields(serviceNames[label])...)
	}
	isNamed := slices.ContainsFunc(strings.Split(s.Name, "_"), func(word string) bool { return slices.Contains(names, word) })
	return isNamed || strings.HasPrefix(s.Name, service+"_")
}

func (s *Setting) isServiceAddress() bool {
	if s.Value == "" || s.Secret && !strings.HasPrefix(s.Value, "http") {
		return false
	}
	return isAddress().MatchString(s.Name) && !isOwnPage().MatchString(s.Name)
}

// findShipped gives a reason to each of the variables that has none, if a config file of the project names it.
func findShipped(p *project.Project, reasons map[string]string) {
	project.Walk(p.Root, func(path string) {
		if !ships().MatchString(filepath.Base(path)) {
			return
		}
		rel, _ := p.Rel(path)
		text, err := disk.ReadText(path, 1<<20)
		words := strings.FieldsFunc(text, func(r rune) bool { return !varname.IsPart(r) })
		for name, reason := range reasons {
			if reason == "" && (err != nil || slices.Contains(words, name)) {
				reasons[name] = rel + " may put it in a bundle or a container"
			}
		}
	})
}
