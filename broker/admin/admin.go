// Package admin changes the store, through [Admin.Apply], and exports values from it. Everything that needs the key
// goes through [gate.Gate.Authorize].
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
	// declined holds the offers to attach a project that the person has denied, so that they are not repeated.
	declined sync.Map
}

// New returns an Admin. It does not touch the disk or the keychain.
func New(g *gate.Gate) *Admin { return &Admin{gate: g, store: g.Store, keeper: g.Keeper} }

// Disposable returns a function that removes the home's items from the keychain. Call it on a scratch home, before its
// first use.
func (a *Admin) Disposable() (dispose func(context.Context) error, err error) {
	return a.store.Disposable()
}
