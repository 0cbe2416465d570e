package prompt

import (
	"bytes"
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"keygrant/broker/internal/grant"
	"keygrant/internal/approval"
	"keygrant/internal/policy/config"
	"keygrant/secrets/varname"
)

// MaxOnScreen is the most characters of a call that the prompt shows directly. Beyond that, the largest arguments become documents.
const MaxOnScreen = 1500

// Call returns the prompt for a call to a wrapped server.
func Call(call *grant.Call, asker string) (q approval.Request, err error) {
	q.Question = "Allow this call to the MCP server " + call.Server + "?"
	q.Subject, q.Documents, err = describeCall(call)
	q.SubjectFirst, q.TakesNote = true, true
	if call.Decision.Tier == config.Critical {
		q.Danger = "CRITICAL"
	}
	q.AddFact("Tier", string(call.Decision.Tier)+", by "+strings.ReplaceAll(call.Decision.Rule, call.Dir+string(filepath.Separator), ""))
	q.AddFact("Directory", call.Dir)
	if call.Decision.Grant {
		q.AddFact("Allow covers", "this call, 15 minutes")
	} else {
		q.AddFact("Allow covers", "this call only")
	}
	addAsker(&q, asker, approval.Caller{Client: call.Client})
	return q, err
}

type argument struct {
	name  string
	value jsontext.Value
	// shown is its line on screen, and weight is that line's length.
	shown  string
	weight int
}

// describeCall formats a tool's name and all its arguments. It decodes escapes, so that a value cannot hide as \u0072\u006d.
func describeCall(call *grant.Call) (subject string, documents []approval.Document, err error) {
	arguments, err := splitArguments(call.Arguments)
	if err != nil {
		return "", nil, err
	}
	total := 0
	for _, a := range arguments {
		total += a.weight
	}
	heavierFirst := func(a, b *argument) int { return cmp.Compare(b.weight, a.weight) }
	for _, a := range slices.SortedStableFunc(slices.Values(arguments), heavierFirst) {
		if total <= MaxOnScreen {
			break
		}
		text := a.document()
		documents = append(documents, approval.Document{Title: "the argument " + a.name, Text: text})
		a.shown = fmt.Sprintf("%s: (%d characters, which you can read in full)", a.name, utf8.RuneCountInString(text))
		total += len(a.shown) - a.weight
	}
	lines := []string{call.Server + "." + call.Name}
	for _, a := range arguments {
		lines = append(lines, a.shown)
	}
	if total > MaxOnScreen {
		lines = []string{lines[0], fmt.Sprintf("(%d arguments, which you can read in full)", len(arguments))}
	}
	return strings.Join(lines, "\n"), documents, nil
}

func splitArguments(raw []byte) (arguments []*argument, err error) {
	lenient := jsontext.AllowInvalidUTF8(true)
	decoder := jsontext.NewDecoder(bytes.NewBuffer(raw), lenient)
	if decoder.PeekKind() != '{' {
		return nil, nil // wrap lets nothing but an object or null through
	}
	for _, err = decoder.ReadToken(); err == nil && decoder.PeekKind() == '"'; {
		name, _ := decoder.ReadToken()
		a := &argument{name: name.String()}
		if strings.ContainsFunc(a.name, func(r rune) bool { return !varname.IsPart(r) && r != '-' }) {
			a.name = strconv.Quote(a.name)
		}
		if a.value, err = decoder.ReadValue(); err == nil {
			a.value = a.value.Clone()
			err = a.value.Format(lenient)
		}
		a.weight = len(a.value)
		if a.weight <= 4*MaxOnScreen {
			a.shown = a.name + ": " + string(a.value)
			a.weight = utf8.RuneCountInString(approval.Line(a.shown))
		}
		arguments = append(arguments, a)
	}
	return arguments, err
}

// document returns a string as its text, and anything else as indented JSON.
func (a *argument) document() string {
	if text, err := jsontext.AppendUnquote(nil, a.value); err == nil {
		return string(text)
	}
	_ = a.value.Indent(jsontext.WithIndent(" "))
	return string(a.value)
}
