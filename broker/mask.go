package broker

import (
	"context"
	"slices"

	"keygrant/internal/deliver/httpproxy"
	"keygrant/internal/redact"
	"keygrant/secrets"
)

// maskOf returns the mask for a command's output. Only what the command holds is matched in part.
// A bound value is not held, nor is one that an earlier command wrote to a file, or a later one will.
func (c *command) maskOf(held, standIns redact.Held, neighbours *redact.Fingerprints) *redact.Set {
	var mask *redact.Set
	switch {
	case c.plan.Request.Wrap != "":
		// The agent cannot read what a server holds, but can have it repeat a guess.
		mask = redact.NewReplySet(held, c.watched().EndAccess, redact.Released, neighbours, redact.NewFingerprints(standIns))
	case len(c.hosts()) > 0:
		mask = redact.NewSet(slices.Concat(held, standIns), redact.Released, neighbours)
	case c.broker.Server:
		mask = redact.NewSet(held, redact.Released)
	default:
		mask = redact.NewSet(held) // this process releases nothing else
	}
	mask.WellKnownKeys = c.broker.Server // its output goes to a model
	return mask
}

// maskWithout returns the mask for a wrapped server that gets no secret.
func (b *Broker) maskWithout() *redact.Set {
	mask := redact.NewSet(nil, redact.Released)
	mask.WellKnownKeys = b.Server
	return mask
}

// hosts returns those that a command's secrets are for.
func (c *command) hosts() (hosts []string) {
	if remote := c.plan.Request.Remote; remote != nil {
		return []string{remote.Host}
	}
	for _, entry := range c.plan.Entries {
		hosts = append(hosts, entry.Hosts...)
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

// neighbours recognises the other secrets that are bound to a command's hosts, which those hosts could show it.
func (c *command) neighbours(ctx context.Context) (*redact.Fingerprints, error) {
	var others []secrets.Entry
	if hosts := c.hosts(); len(hosts) > 0 {
		own := map[string]bool{}
		for _, entry := range c.plan.Entries {
			own[entry.ID()] = true
		}
		for entry := range c.plan.Catalog.All() {
			// What is stored of a password manager's value is only a reference.
			if httpproxy.ShareHost(hosts, entry.Hosts) && !own[entry.ID()] && entry.From == "" {
				others = append(others, entry)
			}
		}
	}
	return c.broker.gate.Keeper.Fingerprints(ctx, c.plan.Catalog, others)
}
