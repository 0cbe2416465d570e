package redact

import (
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"keygrant/internal/lazy"
	"keygrant/internal/redact/keyshape"
)

const (
	// maxDepth bounds how many layers of JSON and base64 are opened.
	maxDepth = 4
	// maxField is the longest field that is parsed out of a line. A longer one is found by its runs.
	maxField = 256
)

// A part is a value, or a field of it that is a secret by itself.
type part struct {
	text string
	rule rule
}

// partsOf returns value and then its secret fields. If a format is ambiguous, it returns every interpretation. An extra
// field does no harm, since it is masked only if it is printed.
func partsOf(value string) []part { return (&parser{maxItem: runLength - 1}).partsOf(value) }

// allPartsOf is like partsOf, but includes long lines and list items, which partsOf leaves to be found by their runs.
func allPartsOf(value string) []part { return (&parser{maxItem: len(value)}).partsOf(value) }

func (p *parser) partsOf(value string) []part {
	p.seen = map[string]bool{"": true}
	p.add(value)
	p.add(strings.TrimSpace(value))
	if utf8.ValidString(value) {
		p.parse(strings.TrimSpace(strings.TrimPrefix(value, "\uFEFF")))
	}
	return p.parts
}

type parser struct {
	parts []part
	seen  map[string]bool
	depth int
	// maxItem is the length of the longest field without a name.
	maxItem int
}

func (p *parser) add(text string) { p.addAs(text, ruleFor(text)) }

func (p *parser) addAs(text string, r rule) {
	if !p.seen[text] {
		p.seen[text] = true
		p.parts = append(p.parts, part{text, r})
	}
}

// parse finds the fields of a text that is secret as a whole.
func (p *parser) parse(text string) {
	if p.depth == maxDepth || p.parseJSON(text) {
		return
	}
	p.depth++
	defer func() { p.depth-- }()
	for _, decoded := range decodings(text) {
		p.add(decoded)
		p.parse(decoded)
	}
	for line := range strings.Lines(text) {
		p.parseLine(strings.TrimSpace(line))
	}
	// Programs encode non-ASCII letters in too many ways to list, but they leave the ASCII between them unchanged.
	if len(text) <= maxField {
		for stretch := range strings.FieldsFuncSeq(text, func(r rune) bool { return r >= utf8.RuneSelf }) {
			if stretch != text && len(stretch) >= 6 && !isWordsAndNumbers(stretch) {
				p.add(stretch)
			}
		}
	}
}

// decodings returns the text that is inside quotes, escapes or base64.
func decodings(text string) (decoded []string) {
	var unquoted string
	unquote := func(quoted string) bool { return json.Unmarshal([]byte(quoted), &unquoted) == nil }
	if strings.ContainsAny(text, `"\`) && (unquote(text) || unquote(`"`+text+`"`)) {
		decoded = append(decoded, unquoted)
	}
	data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.TrimPrefix(text, "Basic "), "="))
	inner := strings.TrimSpace(string(data))
	unreadable := func(r rune) bool { return r == utf8.RuneError || unicode.IsControl(r) && !unicode.IsSpace(r) }
	if err == nil && len(inner) >= 8 && !strings.ContainsFunc(inner, unreadable) {
		decoded = append(decoded, inner)
	}
	return decoded
}

func (p *parser) parseJSON(text string) bool {
	if !strings.HasPrefix(text, "{") && !strings.HasPrefix(text, "[") || !json.Valid([]byte(text)) {
		return false
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var document any
	_ = decoder.Decode(&document) // it is valid
	p.walk("keys", document)
	return true
}

func (p *parser) walk(name string, node any) {
	switch node := node.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(node)) {
			p.walk(key, node[key])
		}
	case []any:
		for _, item := range node {
			p.walk(name, item)
		}
	case json.Number:
		if secretName().MatchString(name) {
			p.setting(name, node.String())
		}
	case string:
		if !p.setting(name, node) && !p.parseJSON(node) {
			p.parseURLs(node)
		}
	}
}

var (
	secretName = lazy.Regexp(`(?i)pass|pwd|secret|token|key|auth|credential|(?:^|[_.-])(?:pw|pin|sig|signature)$`)
	plainName  = lazy.Regexp(`(?i)(?:user|name|login|host|hostname|server|port|database|db|region|type|ur[il]|e?mail|domain|path|` +
		`file|version|mode|method|(?:^|[_.-]|user|client|project)id)$`)
	loginName = lazy.Regexp(`(?i)^(?:(?:proxy-)?user|login)$`)
	isSwitch  = lazy.Regexp(`^(?i:true|false|yes|no|on|off|null|none|\d)$`)
)

// setting adds a named field if it is secret, and reports whether it is.
func (p *parser) setting(name, value string) bool {
	if loginName().MatchString(name) && p.pair(value) { // as curl takes user:password
		return true
	}
	if plainName().MatchString(name) || isSwitch().MatchString(value) {
		return false
	}
	if !secretName().MatchString(name) && (len(value) < 8 || isWordsAndNumbers(value)) {
		return false
	}
	if !p.seen[value] {
		p.add(value)
		p.parse(value)
	}
	return true
}

var (
	// assignment finds a name in a DSN, a query, INI, YAML, an env file or XML.
	assignment = lazy.Regexp(`([A-Za-z_][\w.-]*)(?:["']?[ \t]*=[ \t]*|["']?:[ \t]+|["']:|>)[^\s=,]`)
	quoted     = lazy.Regexp(`^(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.|'')*)'|\{((?:[^}]|\}\})*)\})`)
	netrc      = lazy.Regexp(`(?:^|\s)(?:password|account)\s+(?:"((?:[^"\\]|\\.)*)"|([^\s=:]\S*))`)
	pgpass     = lazy.Regexp(`^(?:[^:\\]|\\.)*:(?:\d+|\*)(?::(?:[^:\\]|\\.)*){2}:(.+)$`)
	pair       = lazy.Regexp(`^([\w.@+\\-]*):(\S.*)$`)
	// goDSN is user:password@tcp(host)/db, or Oracle's user/password@host.
	goDSN       = lazy.Regexp(`^[\w.-]+(?::(.+)@(?:\w*\(.*\))?/|/(.+)@[\w./:-]+$)`)
	oracleJDBC  = lazy.Regexp(`^jdbc:oracle:\w+:[\w.$#-]+/(?:"([^"]+)"|([^@]+))@`)
	backslash   = lazy.Regexp(`\\(.)`)
	nextSetting = lazy.Regexp(`[\s;&][A-Za-z_][A-Za-z_ ]{2,}=`)
)

func (p *parser) parseLine(line string) {
	if !strings.ContainsAny(line, " \t,;|:=>@") {
		p.item(line)
		return
	}
	if strings.HasPrefix(line, "-----") || strings.HasPrefix(line, "# ") {
		return
	}
	structured := p.parseURLs(line)
	for _, m := range netrc().FindAllStringSubmatch(line, -1) {
		p.add(m[1] + m[2])
		p.add(backslash().ReplaceAllString(m[1], "$1"))
		structured = true
	}
	if m := pgpass().FindStringSubmatch(line); m != nil && !structured {
		p.add(m[1])
		p.add(backslash().ReplaceAllString(m[1], "$1"))
		return
	}
	if m := goDSN().FindStringSubmatch(line); m != nil && !structured {
		p.add(m[1] + m[2])
	}
	if m := oracleJDBC().FindStringSubmatch(line); m != nil {
		p.add(m[1] + m[2])
	}
	if !structured {
		p.pair(line)
	}
	for _, at := range assignment().FindAllStringSubmatchIndex(line, -1) {
		_, last := utf8.DecodeLastRuneInString(line[:at[1]])
		for _, value := range possibleValues(line[at[1]-last:]) {
			p.setting(line[at[2]:at[3]], value)
		}
		structured = true
	}
	if structured || strings.HasPrefix(line, "machine ") || strings.HasPrefix(line, "login ") {
		return
	}
	for item := range strings.FieldsFuncSeq(line, func(r rune) bool { return strings.ContainsRune(" \t,;|", r) }) {
		if bare := strings.Trim(item, `"'[]`); !p.pair(item) && !p.pair(bare) {
			p.item(bare)
		}
	}
}

// item adds a field that has no name, as in a list of keys.
func (p *parser) item(text string) {
	if len(text) <= p.maxItem && !p.seen[text] && !isWordsAndNumbers(text) {
		p.add(text)
	}
}

// pair adds the secret halves of user:password or id:key, and reports whether text is such a pair.
func (p *parser) pair(text string) bool {
	m := pair().FindStringSubmatch(text)
	if m == nil {
		return false
	}
	p.add(m[2])
	if keyshape.Scrambled(m[1]) {
		p.add(m[1])
	}
	return true
}

// possibleValues returns each value that text could start with, as formats differ in what ends a value.
func possibleValues(text string) (values []string) {
	whole := len(text) <= maxField
	text = text[:min(len(text), maxField)]
	if m := quoted().FindStringSubmatch(text); m != nil {
		inside := m[1] + m[2] + m[3]
		return []string{inside, backslash().ReplaceAllString(inside, "$1"), strings.NewReplacer("''", "'", "}}", "}").Replace(inside)}
	}
	for _, ends := range []string{" \t", ";", "&", "<", ",}"} {
		if end := strings.IndexAny(text, ends); end > 0 {
			values = append(values, text[:end])
		}
	}
	// The rest of the line is not the value if another setting follows.
	values = slices.DeleteFunc(values, nextSetting().MatchString)
	if whole && !nextSetting().MatchString(text) {
		values = append(values, text)
	}
	for _, value := range values {
		if decoded, err := url.QueryUnescape(value); err == nil && strings.Contains(value, "%") {
			values = append(values, decoded)
		}
	}
	return values
}

// parseURLs adds the passwords and tokens of the URLs in text, and reports whether text has any URL.
func (p *parser) parseURLs(text string) bool {
	pieces := strings.Split(text, "://")
	for _, rest := range pieces[1:] {
		// People leave /, # and @ in a password unescaped, so any @ may be the one that ends it.
		rest = rest[:min(len(rest), maxField)]
		for at := range len(rest) {
			if rest[at] == '@' {
				p.userInfo(rest[:at], rest[at+1:])
			}
		}
		address, _, _ := strings.Cut(rest, "?")
		for _, segment := range strings.Split(address[strings.LastIndexByte(address, '@')+1:], "/")[1:] {
			if keyshape.Scrambled(segment) {
				p.add(segment)
			}
		}
	}
	return len(pieces) > 1
}

func (p *parser) userInfo(info, address string) {
	user, password, _ := strings.Cut(info, ":")
	isToken := password == "" && !isWordsAndNumbers(user) || keyshape.Scrambled(user)
	if isToken && len(user) >= 8 && !strings.Contains(user, "/") {
		p.add(user)
	}
	// In postgres://shop1:shop1@db/shop1 the password is also a name that output is full of.
	names := strings.FieldsFunc(address, func(r rune) bool { return strings.ContainsRune(":/?", r) })
	if password == user || slices.Contains(names, password) {
		p.addAs(password, asCredential)
	}
	p.add(password)
	if decoded, err := url.PathUnescape(password); err == nil {
		p.add(decoded)
	}
}
