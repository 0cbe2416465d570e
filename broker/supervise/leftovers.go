package supervise

import (
	"context"
	"slices"

	"keygrant/internal/redact"
)

// Fingerprints returns the home's, and the stored secrets that they cannot find. With an error, they may miss any.
func (v *Supervisor) Fingerprints(ctx context.Context) (prints *redact.Fingerprints, missing []string, err error) {
	prints = v.gate.Store.Fingerprints()
	c, err := v.gate.Store.Catalog()
	if err == nil {
		err = v.CheckFingerprints(ctx)
	}
	if err != nil {
		return prints, nil, err
	}
	covers := prints.Covers()
	for _, entry := range c.Entries() {
		if !covers[entry.Name] {
			missing = append(missing, entry.Name)
		}
	}
	return prints, slices.Compact(slices.Sorted(slices.Values(missing))), nil
}
