package phone

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"keygrant/internal/approval"
	"keygrant/internal/sys/endpoint"
	"keygrant/internal/sys/proc"
)

const (
	callTimeout = 15 * time.Second
	// maxOutage is how long a service may be down before it has taken the request.
	maxOutage  = 10 * time.Second
	maxBackoff = 5 * time.Second
	// maxLimited is how long a rate limit is waited out.
	maxLimited = time.Minute
	// dailyQuota is ntfy's code for a limit that lasts until tomorrow.
	dailyQuota = 42908
)

// A refusal is an error status from a service.
type refusal struct {
	status, code int
	text         string
	// wait is how long the service asked to be left alone.
	wait time.Duration
}

func (r *refusal) Error() string {
	if r.code == dailyQuota {
		return "its daily message quota is used up: wait until tomorrow, or pair through another server with --ntfy"
	}
	return fmt.Sprintf("it answered %d %.200s", r.status, approval.Line(r.text))
}

// do sends a request. Its errors leave out the address, which holds a topic or a token.
func do(request *http.Request) (*http.Response, error) {
	response, err := endpoint.Client.Do(request)
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	return response, err
}

// isPermanent reports whether trying again cannot help.
func isPermanent(err error) bool {
	r, ok := errors.AsType[*refusal](err)
	if !ok {
		return false
	}
	mayPass := r.status >= 500 || r.status == http.StatusTooManyRequests || r.status == http.StatusConflict
	return r.code == dailyQuota || !mayPass
}

// backOff waits before try number n, longer if the service asked for that.
func backOff(ctx context.Context, n int, after error) {
	wait := min(250*time.Millisecond<<min(n, 5), maxBackoff)
	if r, ok := errors.AsType[*refusal](after); ok && r.status == http.StatusTooManyRequests {
		wait = max(maxBackoff, r.wait)
	}
	proc.Sleep(ctx, wait)
}

// retry calls try until it works. It waits out a short rate limit, but not an outage.
func retry(ctx context.Context, try func(context.Context) error) error {
	for n, start := 0, time.Now(); ; n++ {
		call, cancel := context.WithTimeout(ctx, callTimeout)
		err := try(call)
		cancel()
		patience := maxOutage
		if r, ok := errors.AsType[*refusal](err); ok && r.status == http.StatusTooManyRequests {
			patience = maxLimited - r.wait
		}
		if err == nil || isPermanent(err) || time.Since(start) > patience {
			return err
		}
		backOff(ctx, n, err)
		if ctx.Err() != nil {
			return err
		}
	}
}

// unreachable is how asking ends when a service failed, unless the caller gave up first. It returns nil if err is.
func unreachable(ctx context.Context, service string, err error) error {
	if err == nil {
		return nil
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		return ctx.Err()
	}
	address, _ := url.Parse(service)
	why := fmt.Sprintf("the phone could not be reached through %s: %v", address.Host, err)
	return &approval.UnavailableError{Unreachable: true, Why: why}
}

// waitError is unreachable for the error of a wait for an answer, which may be only that ctx has ended.
func waitError(ctx context.Context, service string, err error) error {
	if errors.Is(err, ctx.Err()) {
		return err
	}
	return unreachable(ctx, service, err)
}
