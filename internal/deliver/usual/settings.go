package usual

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"keygrant/internal/deliver/clients"
	"keygrant/internal/deliver/postgres"
	"keygrant/internal/lazy"
	"keygrant/internal/project/stacks"
)

// A Setting is a variable in one of a project's env files.
type Setting struct {
	Name, Value string
	// Uses are the variables that its value is made from.
	Uses []string
}

var (
	isAddress = lazy.Regexp(`_(?:URL|URI|HOST|HOSTNAME|SERVER|BASE|BASEURL|BASE_PATH|ENDPOINT|GATEWAY|REGISTRY)$`)
	// isCallbackURL matches an address that a service calls or redirects to, such as STRIPE_SUCCESS_URL. No key is sent there.
	isCallbackURL = lazy.Regexp(`WEBHOOK|CALLBACK|REDIRECT|RETURN|SUCCESS|CANCEL|REFRESH|REPO`)
)

const modelWords = " LLM AI MODEL GPT COMPLETION COMPLETIONS EMBEDDING EMBEDDINGS INFERENCE GATEWAY LITELLM HELICONE PORTKEY"

// serviceNames maps a label of a service's host name to the words that settings use for that service.
var serviceNames = map[string]string{
	"openai": "OPENAI" + modelWords, "anthropic": "ANTHROPIC CLAUDE" + modelWords, "openrouter": "OPENROUTER" + modelWords,
	"groq": "GROQ" + modelWords, "huggingface": "HF HUGGINGFACE" + modelWords,
	"github": "GITHUB GH GHE", "gitlab": "GITLAB GL", "npmjs": "NPM", "stripe": "STRIPE", "slack": "SLACK",
	"sendgrid": "SENDGRID SMTP MAIL EMAIL", "linear": "LINEAR", "notion": "NOTION", "digitalocean": "DIGITALOCEAN",
}

// conflictingSetting describes a setting that would not work with a placeholder, or returns "".
func (p Project) conflictingSetting(name, value string, b Binding) string {
	isDatabase := b.Kind == stacks.Database
	for _, other := range p.Settings {
		switch {
		case other.Name == name:
		case slices.Contains(other.Uses, name) && (isDatabase || !For(other.Name, value).IsDefault()):
			return other.Name + " is made from it"
		case isDatabase && postgres.IsChangedBy(value, other.Name, other.Value):
			return other.Name + " changes where or how it logs in: say that in the URL instead"
		case !isDatabase && other.isAddressFor(name, b.Hosts) && other.pointsOutside(b.Hosts):
			return other.Name + " may send it to another host"
		}
	}
	return ""
}

// isAddressFor reports whether the setting's name suggests the address of the service that key is for.
func (s Setting) isAddressFor(key string, hosts []string) bool {
	if !isAddress().MatchString(s.Name) || isCallbackURL().MatchString(s.Name) {
		return false
	}
	service, _, _ := strings.Cut(key, "_")
	var names []string
	for label := range strings.SplitSeq(hosts[0], ".") {
		names = append(names, strings.Fields(serviceNames[label])...)
	}
	isNamed := slices.ContainsFunc(strings.Split(s.Name, "_"), func(word string) bool { return slices.Contains(names, word) })
	return isNamed || strings.HasPrefix(s.Name, service+"_")
}

// pointsOutside reports whether a key could be sent to the setting's address, other than by HTTPS to one of hosts.
func (s Setting) pointsOutside(hosts []string) bool {
	if s.Value == "" || postgres.IsURL(s.Value) {
		return false
	}
	address := s.Value
	if !strings.Contains(address, "://") {
		address = "https://" + address
	}
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "https" && u.Scheme != "wss" {
		return true
	}
	name, port := strings.TrimSuffix(strings.ToLower(u.Hostname()), "."), cmp.Or(u.Port(), "443")
	return !slices.ContainsFunc(hosts, func(host string) bool { return clients.Host{Name: host, Port: "443"}.Matches(name, port) })
}
