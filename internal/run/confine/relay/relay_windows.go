package relay

import (
	"errors"
	"os"
)

// A Relay is never made here, as nothing is confined.
type Relay struct {
	Dir string
	Env []string
}

// Listen fails.
func Listen() (*Relay, error) { return nil, errors.ErrUnsupported }

// Serve does nothing.
func (*Relay) Serve(Outside) {}

// ExplainBrowser does nothing.
func (*Relay) ExplainBrowser() {}

// Close does nothing.
func (*Relay) Close() {}

// Call fails.
func Call(string, Request) (Reply, error) { return Reply{}, ErrNone }

// Mask fails.
func Mask(_, _ *os.File) error { return ErrNone }

// Main does nothing.
func Main() {}

// Accept returns no Session.
func Accept(args []string) (*Session, []string, error) { return nil, args, nil }
