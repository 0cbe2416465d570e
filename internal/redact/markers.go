package redact

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"
)

const markerEnd = ":REDACTED]"

// maxCheckedFile is the most of a file that CheckWrite reads. An agent cannot have read and rewritten a longer one.
const maxCheckedFile = 16 << 20

// Markers are texts of the form [NAME:REDACTED] that stand for a real value.
type Markers map[string]bool

// AddedMarkers returns the markers that masking put in, and not those that original had itself.
func AddedMarkers(original, masked []byte) Markers {
	added, had := Markers{}, countMarkers(original)
	for marker, n := range countMarkers(masked) {
		if n > had[marker] {
			added[marker] = true
		}
	}
	return added
}

// Check returns an error for the agent if text holds one of the markers. Writing that text could overwrite a real value.
func (m Markers) Check(text []byte) error {
	for marker := range countMarkers(text) {
		if m[marker] {
			return fmt.Errorf("%s, which keygrant showed you in place of a secret. "+
				"Sending it could overwrite the real value, so the call was not made. "+
				"Leave that text out, as with an edit of other lines only, or ask the user to make the change", marker)
		}
	}
	return nil
}

// HasMarker reports whether text has a marker. If not, there is nothing to check.
func HasMarker(text string) bool { return strings.Contains(text, markerEnd) }

// CheckWrite returns an error if text holds a marker that stands for a real value in one of the files at paths. Anything
// but a regular file is skipped.
func (s *Set) CheckWrite(text string, paths ...string) error {
	return CheckWrite(func(content []byte) ([]byte, error) { return []byte(s.String(string(content))), nil }, text, paths...)
}

// CheckWrite is like [Set.CheckWrite], for a process whose masking is done by another.
func CheckWrite(mask func([]byte) ([]byte, error), text string, paths ...string) error {
	if !HasMarker(text) {
		return nil
	}
	for _, path := range paths {
		content := readRegular(path)
		if content == nil {
			continue
		}
		masked, err := mask(content)
		if err != nil {
			return err
		}
		if err := AddedMarkers(content, masked).Check([]byte(text)); err != nil {
			return fmt.Errorf("the text for %q holds %w", path, err)
		}
	}
	return nil
}

// MarkersOf returns the markers that masking would add to text.
func (s *Set) MarkersOf(text string) Markers {
	return AddedMarkers([]byte(text), []byte(s.String(text)))
}

// MarkersOfFile returns the markers that masking would add to a regular file.
func (s *Set) MarkersOfFile(path string) Markers { return s.MarkersOf(string(readRegular(path))) }

// readRegular returns the start of a regular file, or nil if it cannot be read. The agent cannot have read it then either.
func readRegular(path string) []byte {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	content, _ := io.ReadAll(io.LimitReader(file, maxCheckedFile))
	return content
}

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
