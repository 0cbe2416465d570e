package otlp

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"keygrant/internal/sys/endpoint"
)

const requestTimeout = 30 * time.Second

// A Collector is an OpenTelemetry endpoint that accepts logs over HTTP.
type Collector struct {
	url    string
	header http.Header
}

// NewCollector validates address and headers, which are in the format of OTEL_EXPORTER_OTLP_HEADERS.
// An address with no path gets /v1/logs.
func NewCollector(address, headers string) (*Collector, error) {
	u := endpoint.Parse(address)
	switch {
	case u == nil:
		return nil, errors.New("give the collector's address, such as http://127.0.0.1:4318, with no password in it")
	case !endpoint.Secure(u):
		return nil, errors.New("the address of a collector on another machine must begin with https://")
	case strings.Trim(u.Path, "/") == "":
		u.Path = "/v1/logs"
	}
	c := &Collector{url: u.String(), header: http.Header{"Content-Type": {"application/json"}}}
	for pair := range strings.FieldsFuncSeq(headers, func(r rune) bool { return r == ',' }) {
		name, text, found := strings.Cut(pair, "=")
		text, err := url.PathUnescape(strings.TrimSpace(text))
		name = strings.TrimSpace(name)
		isValid := httpguts.ValidHeaderFieldName(name) && httpguts.ValidHeaderFieldValue(text)
		if !found || err != nil || !isValid {
			return nil, errors.New(HeadersVariable + " must be NAME=VALUE pairs between commas, with any % in a value written as %25")
		}
		c.header.Set(name, text)
	}
	return c, nil
}

// A retryableError means that the same records may be sent again, after a wait.
type retryableError struct {
	error
	wait time.Duration
}

// send posts one batch, and returns how many of its records the collector rejected. Those must not be sent again.
func (c *Collector) send(ctx context.Context, body []byte) (rejected int64, err error) {
	// Do not cancel a request halfway: it may have arrived, and would then be sent twice.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url, bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	request.Header = c.header
	response, err := endpoint.Client.Do(request)
	if err != nil {
		return 0, &retryableError{error: fmt.Errorf("the collector cannot be reached: %w", errors.Unwrap(err))}
	}
	defer response.Body.Close()
	data, _ := io.ReadAll(io.LimitReader(response.Body, 1<<20))
	err = fmt.Errorf("the collector answered %d", response.StatusCode)
	switch status := response.StatusCode; {
	case slices.Contains([]int{429, 502, 503, 504}, status):
		seconds, _ := strconv.Atoi(response.Header.Get("Retry-After"))
		return 0, &retryableError{err, time.Duration(min(seconds, 3600)) * time.Second}
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return 0, fmt.Errorf("%w: give its token in %s", err, HeadersVariable)
	case status == http.StatusRequestEntityTooLarge:
		return 0, fmt.Errorf("%w: it, and any proxy before it, must accept a request of %d KiB", err, len(body)>>10+1)
	case status/100 != 2:
		return 0, fmt.Errorf("%w: check that this is its address for OTLP logs over HTTP, most often on port 4318", err)
	}
	var reply struct {
		PartialSuccess struct{ RejectedLogRecords json.Number }
	}
	if len(bytes.TrimSpace(data)) > 0 && json.Unmarshal(data, &reply) != nil {
		return 0, errors.New("the answer is not from a collector: check the address")
	}
	rejected, _ = reply.PartialSuccess.RejectedLogRecords.Int64()
	return rejected, nil
}
