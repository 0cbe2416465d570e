package keyshape

import (
	"math/bits"
	"regexp"
	"strings"
	"sync"

	"keygrant/internal/lazy"
)

// A Kind is a well-known format of key.
type Kind struct {
	Name string
	// Provider is zero unless a server simply sends the key in a header.
	Provider
	// prefixes is a space-separated list, and rest is a pattern for what follows the prefix. A capture group in rest marks
	// further text that is not secret.
	prefixes, rest string
}

var kinds = []Kind{
	{"a Stripe key", stripe, "sk_live_ sk_test_ rk_live_ rk_test_", `\w{16,}`},
	{"an Anthropic key", anthropic, "sk-ant-", `(\w+-)[\w-]{20,}`},
	{"an OpenRouter key", openRouter, "sk-or-v1-", `\w{20,}`},
	{"an OpenAI key", openAI, "sk-proj- sk-svcacct- sk-admin-", `[\w-]{20,}`},
	{"an API key", Provider{}, "sk-", `[A-Za-z0-9]{32,}`},
	{"a GitHub token", gitHub, "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_", `\w{30,}`},
	{"a GitLab token", gitLab, "glpat-", `[\w.-]{20,}`},
	{"a Slack token", slack, "xoxa- xoxb- xoxp- xapp-", `[\w-]{20,}`},
	{"a SendGrid key", sendGrid, "SG.", `[\w-]{20,}\.[\w-]{20,}`},
	{"a Hugging Face token", huggingFace, "hf_", `[A-Za-z0-9]{30,}`},
	{"an npm token", npm, "npm_", `[A-Za-z0-9]{30,}`},
	{"a Groq key", groq, "gsk_", `[A-Za-z0-9]{30,}`},
	{"a Linear key", linear, "lin_api_", `[A-Za-z0-9]{30,}`},
	{"a Notion token", notion, "ntn_", `[A-Za-z0-9]{30,}`},
	{"a DigitalOcean token", digitalOcean, "dop_v1_ doo_v1_ dor_v1_", `[a-f0-9]{40,}`},
	{"an Atlassian token", Provider{}, "ATATT ATCTT", `[\w-]{100,}(?:=[0-9A-F]{8})?`},
	{"a Bitbucket app password", Provider{}, "ATBB", `[A-Za-z0-9]{24}[0-9A-F]{8}\b`},
	{"a Docker Hub token", Provider{}, "dckr_pat_ dckr_oat_", `[\w-]{27,}`},
	{"a Neon password", Provider{}, "npg_", `[A-Za-z0-9]{12}\b`},
	{"a PyPI token", Provider{}, "pypi-AgE", `[\w-]{50,}`},
	{"a Google API key", Provider{}, "AIza", `[\w-]{34}(?:\w\b|-)`},
	{"an AWS access key", Provider{}, "AKIA ASIA", `[A-Z0-9]{16}\b`},
	{"a webhook's signing secret", Provider{}, "whsec_", `[A-Za-z0-9+/]{20,}`},
	{"a Slack webhook", Provider{}, "https://hooks.slack.com/", `[\w/]{20,}`},
	{"a private key", Provider{}, "BEGIN", `( [A-Z ]{0,20}PRIVATE KEY-----)` + lineEnd + `[\w+/]{20,}=*(?:` + lineEnd + `[\w+/]{60,}=*)*` +
		`(?:(?:` + lineEnd + `[\w+/]+=*)?` + lineEnd + `-----END [A-Z ]*KEY-----)?`},
}

// lineEnd matches a line break, and any prefix that a diff, grep -n or an agent's file reader adds to the next line.
const lineEnd = `(?:\s|\\[nr])+(?:(?:\d+\s|[\w./-]*[:|-]|[+<>])\s*)?`

// maxKey is the length of the longest key that is found whole.
const maxKey = 16 << 10

// A prefix is one way that a kind of key begins.
type prefix struct {
	text string
	kind Kind
	rest func() *regexp.Regexp
}

// prefixes is indexed by the first byte, so that a pattern runs only where a key could begin.
var prefixes = sync.OnceValue(func() *[256][]prefix {
	var byFirst [256][]prefix
	for _, kind := range kinds {
		rest := lazy.Regexp("^" + kind.rest)
		for text := range strings.FieldsSeq(kind.prefixes) {
			byFirst[text[0]] = append(byFirst[text[0]], prefix{text, kind, rest})
		}
	}
	return &byFirst
})

// A prefixFilter skips text where no prefix starts, using the shift-or algorithm. The prefixes are divided into 8 groups.
// Byte n of a character's entry has a group's bit clear if the character is at position n in one of the group's prefixes.
type prefixFilter [256]uint64

const (
	// filterWidth is how much of a prefix is compared. A prefix may be one shorter.
	filterWidth = 4
	lastPlace   = 8 * (filterWidth - 1)
)

var startFilter = sync.OnceValue(func() *prefixFilter {
	var f prefixFilter
	for c := range f {
		f[c] = 1<<(8*filterWidth) - 1
	}
	for first, group := range prefixes() {
		for _, p := range group {
			for n, c := range []byte((p.text + " ")[:filterWidth]) {
				f[c] &^= 1 << (8*n + first%8)
			}
			if len(p.text) < filterWidth {
				for c := range f {
					f[c] &^= 1 << (lastPlace + first%8)
				}
			}
		}
	}
	return &f
})

// next returns the first place from at on where a prefix may begin, or len(text).
func (f *prefixFilter) next(text string, at int) int {
	state := uint64(1<<(8*filterWidth) - 1)
	for ; at+4 <= len(text); at += 4 {
		four := text[at : at+4]
		state = state<<32 | f[four[0]]<<24 | f[four[1]]<<16 | f[four[2]]<<8 | f[four[3]]
		if matched := ^uint32(state >> lastPlace); matched != 0 {
			return at + bits.LeadingZeros32(matched)/8 - (filterWidth - 1)
		}
	}
	return len(text) // no key is as short as what is left
}

// A Match is a well-known key within a text.
type Match struct {
	Kind
	// Shared is where the prefix that all such keys share ends, and the secret part starts.
	Start, Shared, End int
}

var isSample = matcher(`(?i)EXAMPLE|x{8}|your`)

// Find returns the well-known keys in text.
func Find(text string) (found []Match) {
	byFirst, starts := prefixes(), startFilter()
	for at := starts.next(text, 0); at < len(text); at = starts.next(text, at+1) {
		if !beginsWord(text, at) {
			continue
		}
		for _, p := range byFirst[text[at]] {
			if key, ok := p.match(text, at); ok {
				found = append(found, key)
				at = key.End - 1
				break
			}
		}
	}
	return found
}

func (p *prefix) match(text string, at int) (key Match, ok bool) {
	if !strings.HasPrefix(text[at:], p.text) {
		return key, false
	}
	rest := at + len(p.text)
	groups := p.rest().FindStringSubmatchIndex(text[rest:min(len(text), at+maxKey)])
	if groups == nil {
		return key, false
	}
	key = Match{Kind: p.kind, Start: at, Shared: rest, End: rest + groups[1]}
	if len(groups) > 2 {
		key.Shared = rest + groups[3]
	}
	return key, !isSample(text[key.Shared:min(key.End, key.Shared+80)])
}

var isPartOfPrivateKey = matcher(`^BEGIN(?: [A-Z ]{0,40}-{0,4}| [A-Z ]*PRIVATE KEY-----[\w\s+/=\\.:|<>-]*)?$`)

// Unfinished returns the offset of a key that more text could complete or extend, or len(text) if there is none.
func Unfinished(text string) int {
	from := max(0, len(text)-maxKey)
	if strings.Contains(text[from:], "BEGIN ") { // which is much quicker than LastIndex
		at := strings.LastIndex(text, "BEGIN ")
		if hasEnded := strings.Count(text[at:], "KEY-----") > 1; !hasEnded && isPartOfPrivateKey(text[at:]) {
			return at
		}
	}
	word := len(text)
	for word > from && (IsAlphanumeric(text[word-1]) || strings.IndexByte("_-.+/:=", text[word-1]) >= 0) {
		word--
	}
	for at := word; at < len(text); at++ {
		for _, p := range prefixes()[text[at]] {
			if (strings.HasPrefix(text[at:], p.text) || strings.HasPrefix(p.text, text[at:])) && beginsWord(text, at) {
				return at
			}
		}
	}
	return len(text)
}

func beginsWord(text string, at int) bool {
	return at == 0 || text[at-1] != '_' && EndsOutsideWord(text[:at])
}

// EndsOutsideWord reports whether a letter after text would begin a word. It
// does after an escape such as \n or %20.
func EndsOutsideWord[T string | []byte](text T) bool {
	n := len(text)
	switch {
	case n == 0, !IsAlphanumeric(text[n-1]), n >= 2 && text[n-2] == '\\':
		return true
	}
	return n >= 3 && text[n-3] == '%'
}

// IsAlphanumeric reports whether c is an ASCII letter or digit.
func IsAlphanumeric(c byte) bool {
	isLetter := 'a' <= c|0x20 && c|0x20 <= 'z'
	return isLetter || '0' <= c && c <= '9'
}

// IsLive reports whether value holds a key that its provider marks as a production key, such as Stripe's sk_live_,
// Mollie's live_ or Braintree's access_token$production$.
func IsLive(value string) bool { return isLive(value) }

var isLive = matcher(`(?:^|[^\w-])(?:[sr]k_live_\w|(?:[A-Za-z]{1,10}[_-]){1,2}(?:live|prod|production)[_-][\w-]*[A-Za-z0-9]{12}|` +
	`live_\w{20}|access_token\$production\$)`)
