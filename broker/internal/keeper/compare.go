package keeper

import (
	"bytes"
	"context"

	"keygrant/internal/audit"
	"keygrant/internal/deliver/usual"
	"keygrant/internal/redact"
	"keygrant/secrets"
)

// decryptForCompare returns the values that exist and can be decrypted. They must not leave this package. While the home
// is locked, it returns none.
func (k *Keeper) decryptForCompare(ctx context.Context, c *secrets.Catalog, entries []secrets.Entry) (Values, error) {
	if len(entries) == 0 || !k.HasKey(c) {
		return nil, nil
	}
	items, _, err := k.store.FetchAvailable(ctx, c, entries)
	values, _ := k.decrypt(&Sealed{use: Use{Catalog: c}, items: items})
	return values, err
}

// Holds reports, for each ID, whether exactly that value is stored under it. A missing or damaged value does not match.
func (k *Keeper) Holds(ctx context.Context, values Values) (same map[string]bool, err error) {
	err = k.store.WithRetry(func(c *secrets.Catalog) error {
		var entries []secrets.Entry
		for id := range values {
			if entry, stored := c.Entry(id); stored {
				entries = append(entries, entry)
			}
		}
		stored, err := k.decryptForCompare(ctx, c, entries)
		same = map[string]bool{}
		for id, value := range stored {
			same[id] = bytes.Equal(value, values[id])
		}
		return err
	})
	return same, err
}

// Recognizes reports, for each ID, whether the secret once had exactly that value. While the home is locked, nothing matches.
func (k *Keeper) Recognizes(ctx context.Context, c *secrets.Catalog, values Values) (earlier map[string]bool, err error) {
	if !k.HasKey(c) {
		return nil, nil
	}
	key, err := k.keyOf(c)
	if err != nil {
		return nil, err
	}
	return k.store.MatchHistory(ctx, c, key, values)
}

// Check returns an error if a value is missing. If the home has no passphrase, it also checks that each one decrypts.
func (k *Keeper) Check(ctx context.Context, c *secrets.Catalog) error {
	sealed, err := k.Fetch(ctx, Use{Catalog: c, Entries: c.Entries()})
	if err == nil && !c.HasPassphrase() {
		_, err = k.decrypt(sealed)
	}
	return err
}

// UsualBindings returns, by ID, the kind of key that each value looks like and the hosts that it is normally for. users
// reads the project, and is called only for secrets that are not shared.
func (k *Keeper) UsualBindings(
	ctx context.Context, c *secrets.Catalog, entries []secrets.Entry, users func() usual.Project,
) map[string]usual.Binding {
	values, _ := k.decryptForCompare(ctx, c, entries)
	bindings := map[string]usual.Binding{}
	for _, entry := range entries {
		value := string(values[entry.ID()])
		b := usual.For(entry.Name, value)
		if b.IsDefault() && !entry.IsShared() {
			b = users().CheckBinding(entry.Name, value, b)
		}
		bindings[entry.ID()] = b
	}
	return bindings
}

// Scrub removes the sealed values from a request's audit record, in case they were typed into the request. While the home
// is locked, it cannot recognize them.
func (k *Keeper) Scrub(sealed *Sealed, request *audit.Record) {
	values, _ := k.decrypt(sealed)
	own := fingerprintsOf(sealed.use.Entries, values)
	request.Command, request.Reason = redact.Scrub(request.Command, own), redact.Scrub(request.Reason, own)
}

// Fingerprints returns fingerprints that match the whole values, and reveal nothing about them. While the home is locked,
// they match nothing.
func (k *Keeper) Fingerprints(ctx context.Context, c *secrets.Catalog, entries []secrets.Entry) (*redact.Fingerprints, error) {
	values, err := k.decryptForCompare(ctx, c, entries)
	return fingerprintsOf(entries, values), err
}

func fingerprintsOf(entries []secrets.Entry, values Values) *redact.Fingerprints {
	var opened []redact.Secret
	for _, entry := range entries {
		if value, isOpen := values[entry.ID()]; isOpen {
			opened = append(opened, redact.Secret{Name: entry.Name, Value: value})
		}
	}
	return redact.NewFingerprints(opened)
}

// PhoneRecord names the record of the paired phone.
const PhoneRecord = "phone"

// PhonePairing returns the credentials for the paired phone. They are stored like a value. They need no Approval, because
// keygrant uses them to ask for one.
func (k *Keeper) PhonePairing(ctx context.Context, c *secrets.Catalog) ([]byte, error) {
	key, err := k.keyOf(c)
	if err != nil {
		return nil, err
	}
	return k.store.Private(ctx, c, key, PhoneRecord)
}

// UpdateFingerprints repairs the home's fingerprints and adds those in more, if the key is available. That can only
// increase masking, so it needs no Approval. It returns an error if the fingerprints are still incomplete.
func (k *Keeper) UpdateFingerprints(ctx context.Context, more ...redact.KnownValue) error {
	return k.store.WithRetry(func(c *secrets.Catalog) error {
		incomplete := k.store.CheckFingerprints(c)
		if incomplete == nil && len(more) == 0 || !k.HasKey(c) {
			return incomplete
		}
		key, err := k.keyOf(c)
		if err != nil {
			return err
		}
		return k.store.AddFingerprints(ctx, c, key, more)
	})
}

// FingerprintFetched calls UpdateFingerprints with the fetched values. Call it after an Allow, which may also unlock the home.
func (k *Keeper) FingerprintFetched(ctx context.Context, sealed *Sealed) {
	var fetched []redact.KnownValue
	for _, entry := range sealed.use.Entries {
		if value := sealed.fromManagers[entry.ID()]; value != nil {
			fetched = append(fetched, secrets.FetchedValue(entry, value))
		}
	}
	_ = k.UpdateFingerprints(ctx, fetched...) // doctor reports a file that stays incomplete
}
