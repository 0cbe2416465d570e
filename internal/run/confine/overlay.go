package confine

import "encoding/json"

// An Overlay is content that confined code reads in place of a file. It is read-only, and is kept in memory.
type Overlay struct {
	// Path must exist, and have no link among its directories. If it is a link itself, only the link is covered.
	Path    string
	Content []byte
}

// Overlay has the code see other content in some files. The caller calls release once the code has started.
// The content may be secret, so it reaches the helper through a descriptor and is no part of the Spec's text.
func (s *Spec) Overlay(overlays []Overlay) (release func(), err error) {
	if len(overlays) == 0 {
		return func() {}, nil
	}
	file, err := memoryFile()
	if err != nil {
		return nil, err
	}
	s.overlays = file
	release = func() { _ = file.Close() }
	if err := json.NewEncoder(file).Encode(overlays); err != nil {
		release()
		return nil, err
	}
	return release, nil
}
