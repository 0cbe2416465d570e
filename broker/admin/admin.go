// Package admin changes the store, through [Admin.Apply], and exports from it. Whatever needs
// the key is an Action that goes through [gate.Gate.Authorize].
package admin

import (
	"context"
	"sync"

	"keygrant/broker/internal/gate"
	"keygrant/broker/internal/keeper"
	"keygrant/secrets"
)

// An Admin manages one home.
type Admin struct {
	gate   *gate.Gate
	store  *secrets.Store
	keeper *keeper.Keeper
	// declined holds the offers to attach a project that the person has denied.
	declined sync.Map
}

// New returns an Admin. It touches nothing.
func New(g *gate.Gate) *Admin { return &Admin{gate: g, store: g.Store, keeper: g.Keeper} }

// Disposable is for a scratch home, before its first use. It returns a function that
// takes the home's items out of the keychain.
func (a *Admin) Disposable() (dispose func(context.Context) error, err error) {
	return a.store.Disposable()
}
