// Package lease tells a proxy when a secret has been revoked.
package lease

import "context"

// A Table has the leases of one command's secrets, by name.
type Table interface {
	// For returns a context that ends when the secret is revoked, or life ends.
	For(life context.Context, name string) context.Context
	// Poll brings the leases up to date.
	Poll()
	// EndAccess revokes a secret of which a reply held a part.
	EndAccess(name string)
}
