package phone

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"keygrant/internal/approval"
	"keygrant/internal/sys/endpoint"
	"keygrant/internal/sys/proc"
)

const (
	callTimeout = 15 * time.Second
	// maxOutage is how long sending is retried while a service is down.
	maxOutage  = 10 * time.Second
	maxBackoff = 5 * time.Second
	// maxRateLimited is how long sending is retried under a rate limit.
	maxRateLimited = time.Minute
	// dailyQuota is ntfy's code for a limit that lasts until tomorrow.
	dailyQuota = 42908
)

// A serviceError is an error status from a service.
type serviceError struct {
	status, code int
	text         string
	// wait is the delay that the service asked for.
	wait time.Duration
}

func (r *serviceError) Error() string {
	if r.code == dailyQuota {
		return "its daily message quota is used up: wait until tomorrow, or pair through another server with --ntfy"
	}
	return fmt.Sprintf("it answered %d %.200s", r.status, approval.Line(r.text))
}

// do sends an HTTP request. Its errors leave out the address, which holds a topic or a token.
func do(ctx context.Context, method, address, body string, header http.Header) (response *http.Response, err error) {
	request, err := http.NewRequestWithContext(ctx, method, address, strings.NewReader(body))
	if err == nil {
		request.Header = header
		response, err = endpoint.Client.Do(request)
	}
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	return response, err
}

// serviceErrorOf returns the serviceError in err, or one with status 0 if there is none.
func serviceErrorOf(err error) *serviceError {
	r, _ := errors.AsType[*serviceError](err)
	return cmp.Or(r, &serviceError{})
}

// isPermanent reports whether trying again cannot help.
func isPermanent(err error) bool {
	r := serviceErrorOf(err)
	isTemporary := r.status >= 500 || slices.Contains([]int{0, http.StatusTooManyRequests, http.StatusConflict}, r.status)
	return r.code == dailyQuota || !isTemporary
}

// backOff waits before try number n, longer if the service asked for that.
func backOff(ctx context.Context, n int, after error) {
	wait := min(250*time.Millisecond<<min(n, 5), maxBackoff)
	if r := serviceErrorOf(after); r.status == http.StatusTooManyRequests {
		wait = max(maxBackoff, r.wait)
	}
	proc.Sleep(ctx, wait)
}

// retry calls try until it succeeds, fails permanently, or has failed for maxOutage or maxRateLimited.
func retry(ctx context.Context, try func() error) error {
	for n, start := 0, time.Now(); ; n++ {
		err := try()
		limit := maxOutage
		if r := serviceErrorOf(err); r.status == http.StatusTooManyRequests {
			limit = maxRateLimited - r.wait
		}
		if err == nil || isPermanent(err) || time.Since(start) > limit {
			return err
		}
		backOff(ctx, n, err)
		if ctx.Err() != nil {
			return err
		}
	}
}

// unreachable converts a service's error to an UnavailableError.
// It returns nil if err is nil, and the context's error if the caller cancelled.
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

// waitError is like unreachable, but returns err unchanged if it only says that ctx has ended.
func waitError(ctx context.Context, service string, err error) error {
	if errors.Is(err, ctx.Err()) {
		return err
	}
	return unreachable(ctx, service, err)
}
