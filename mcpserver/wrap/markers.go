package wrap

import (
	"bytes"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"
)

const markerEnd = ":REDACTED]"

// countMarkers returns how often each text of the form [NAME:REDACTED] occurs.
func countMarkers(text []byte) map[string]int {
	counts := map[string]int{}
	for {
		before, after, found := bytes.Cut(text, []byte(markerEnd))
		if !found {
			return counts
		}
		if start := bytes.LastIndexByte(before, '['); start >= 0 {
			counts[string(before[start:])+markerEnd]++
		}
		text = after
	}
}

// noteMarkers keeps those that masking put in, and not those that the server said itself.
func (p *proxy) noteMarkers(original, masked []byte) {
	said := countMarkers(original)
	for marker, n := range countMarkers(masked) {
		if n > said[marker] {
			p.post(func(s *session) { s.markers[marker] = true })
		}
	}
}

// checkMarkers refuses a call that would hand the server a marker in place of what it hid,
// as when an agent reads a file and writes it back.
func (s *session) checkMarkers(m *message) error {
	if m.method != callMethod || len(s.markers) == 0 {
		return nil
	}
	arguments := jsontext.Value(m.params.Get("arguments")).Clone()
	_ = arguments.Format(jsontext.AllowInvalidUTF8(true)) // this undoes escapes; vet has checked the syntax
	for marker := range countMarkers(arguments) {
		if s.markers[marker] {
			return fmt.Errorf("the arguments hold %s, which keygrant showed you in place of a secret. "+
				"Sending it could overwrite the real value, so the call was not made. "+
				"Leave that text out, as with an edit of other lines only, or ask the user to make the change", marker)
		}
	}
	return nil
}
