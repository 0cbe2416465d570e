package httpproxy

import (
	"context"

	"keygrant/internal/audit"
)

// fakeLeases never end, unless lease says so.
type fakeLeases struct {
	lease func(life context.Context, name string) context.Context
	ended *string
}

func (f fakeLeases) For(life context.Context, name string) context.Context {
	if f.lease == nil {
		return life
	}
	return f.lease(life, name)
}

func (fakeLeases) Poll() {}

func (f fakeLeases) EndAccess(name string) {
	if f.ended != nil {
		*f.ended += name
	}
}

type logFunc func(event audit.Event, detail string)

func (f logFunc) Record(event audit.Event, detail string) { f(event, detail) }
