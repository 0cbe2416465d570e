// Package watch ties a command's run to revocation and to the audit log. It never has a value.
package watch

import (
	"context"
	"errors"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"keygrant/broker/internal/grant"
	"keygrant/broker/internal/keeper"
	"keygrant/broker/internal/plan"
	"keygrant/internal/audit"
	"keygrant/internal/deliver/httpproxy"
	"keygrant/internal/deliver/postgres"
	"keygrant/internal/run"
	"keygrant/internal/sys/control"
)

// A Command is one that has been asked for.
type Command struct {
	Home   string
	Plan   *plan.Plan
	Trail  *audit.Trail
	Grants *grant.Table
}

// Describe fills in the request's record, from as much of the plan as could be made.
func (c Command) Describe() {
	r := c.Plan.Request
	c.Trail.Request.Dir, c.Trail.Request.Secrets = audit.Clip(c.Plan.Dir, 1000), nil
	for _, entry := range c.Plan.Entries {
		c.Trail.Request.Secrets = append(c.Trail.Request.Secrets, entry.Label())
	}
	var details []string
	if c.Plan.Raw != nil {
		details = append(details, "raw: "+strings.Join(c.Plan.Raw, ","))
	}
	if r.Server && r.Wrap == "" && r.Confinement == "" {
		details = append(details, "unconfined")
	}
	c.Trail.Request.Detail = strings.Join(details, "; ")
}

// Refused records why the command did not run, without any of its own values that were typed into it.
func (c Command) Refused(k *keeper.Keeper, err error) {
	if c.Plan != nil && !c.Trail.Logged() {
		// Nobody is to be asked to unlock a keychain for this.
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		why := err.Error()
		k.ScrubStored(ctx, c.Plan.Catalog, c.Plan.Asked(), &c.Trail.Request.Command, &c.Trail.Request.Reason, &why)
		if why != err.Error() {
			err = errors.New(why)
		}
	}
	c.Trail.Fail(err)
}

// Ended records how the command ended.
func (c Command) Ended(exit run.Exit) {
	ended := audit.Record{Event: audit.Exit, Status: &exit.Status}
	switch {
	case exit.TimedOut:
		ended.Detail = "timed out"
	case exit.Recalled:
		ended.Detail = "stopped by revoke"
	case exit.Stopped:
		ended.Detail = "stopped"
	}
	_ = c.Trail.Add(ended) // the command has run, and its caller needs the result more than this error
}

// Hold lists the command as running, until the Holder ends.
func (c Command) Hold(ctx context.Context) (context.Context, *grant.Holder) {
	listing := control.Running{
		ID: c.Trail.ID(), Process: os.Getpid(), Command: c.Trail.Summary(), Server: c.Plan.Request.Wrap, Dir: c.Plan.Dir, Since: time.Now(),
	}
	var names [][]string
	for _, entry := range c.Plan.Entries {
		listing.Secrets = append(listing.Secrets, control.Held{Name: entry.Name, Label: entry.Label(), Placeholder: c.Plan.IsBound(entry)})
		names = append(names, grant.NamesOf(entry))
	}
	return c.Grants.Hold(ctx, listing, names)
}

// Proxy returns what the proxy for its bound keys needs, apart from the keys.
func (c Command) Proxy() httpproxy.Config {
	return httpproxy.Config{
		Env: plan.Variables(c.Plan.Request.Env), Notice: c.Grants.Notice, EndAccess: c.EndAccess,
		Lease: func(life context.Context, name string) context.Context {
			return c.Grants.Lease(life, grant.NamesOf(c.Plan.Entries[slices.Index(c.Plan.Names, name)]))
		},
		Requested: func(lines []string) {
			_ = c.Trail.Add(audit.Record{Event: audit.Sent, Detail: strings.Join(lines, "\n")}) // they have been sent either way
		},
		Refused: func(why string) {
			_ = c.Trail.Add(audit.Record{Event: audit.Egress, Detail: why}) // the request has been stopped either way
		},
	}
}

// Database is Proxy for its bound databases.
func (c Command) Database() postgres.Config {
	shared := c.Proxy()
	return postgres.Config{
		Dir: c.Plan.Dir, Env: c.valuesOf(postgres.Variables()), Notice: shared.Notice, Lease: shared.Lease, Refused: shared.Refused,
		Connected: func(text string) {
			_ = c.Trail.Add(audit.Record{Event: audit.Login, Detail: text}) // the login has been made either way
		},
	}
}

// valuesOf returns NAME=value for each value that the command inherits for a variable, or is seen to give a program.
func (c Command) valuesOf(names []string) (pairs []string) {
	for _, name := range names {
		pairs = append(pairs, name+"="+c.Plan.Env[name])
		for _, call := range c.Plan.Basis.Calls {
			if value := call.Env.Setting(name); value.Fixed {
				pairs = append(pairs, name+"="+value.Text)
			}
		}
	}
	slices.Sort(pairs)
	return slices.Compact(pairs)
}

// UntilRevoked returns a transport that sends nothing once a remote server's approval is revoked, not even the end of its session.
func (c Command) UntilRevoked(held context.Context, next http.RoundTripper) http.RoundTripper {
	return untilRevoked{grants: c.Grants, held: held, next: next}
}

type untilRevoked struct {
	grants *grant.Table
	held   context.Context
	next   http.RoundTripper
}

func (u untilRevoked) RoundTrip(r *http.Request) (*http.Response, error) {
	u.grants.Notice()
	if cause := context.Cause(u.held); errors.Is(cause, grant.ErrRevoked) {
		return nil, cause
	}
	return u.next.RoundTrip(r)
}
