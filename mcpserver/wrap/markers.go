package wrap

import (
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"keygrant/internal/redact"
)

// noteMarkers keeps those that masking put in, and not those that the server said itself.
func (p *proxy) noteMarkers(original, masked []byte) {
	for marker := range redact.AddedMarkers(original, masked) {
		p.post(func(s *session) { s.markers[marker] = true })
	}
}

// checkMarkers refuses a call that would hand the server a marker in place of what it hid,
// as when an agent reads a file and writes it back.
func (s *session) checkMarkers(m *message) error {
	if m.Method != callMethod || len(s.markers) == 0 {
		return nil
	}
	arguments := jsontext.Value(m.Params.Get("arguments")).Clone()
	_ = arguments.Format(jsontext.AllowInvalidUTF8(true)) // this undoes escapes; vet has checked the syntax
	if err := redact.Markers(s.markers).Check(arguments); err != nil {
		return fmt.Errorf("the arguments hold %w", err)
	}
	return nil
}
