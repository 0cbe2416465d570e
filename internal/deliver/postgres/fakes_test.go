package postgres

import (
	"context"

	"keygrant/internal/audit"
)

type leaseFunc func(life context.Context, name string) context.Context

func (f leaseFunc) For(life context.Context, name string) context.Context { return f(life, name) }

func (leaseFunc) Poll() {}

func (leaseFunc) EndAccess(string) {}

type logFunc func(detail string)

func (f logFunc) Record(_ audit.Event, detail string) { f(detail) }
