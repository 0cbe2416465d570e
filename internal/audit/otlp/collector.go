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

const patience = 30 * time.Second

// A Collector takes logs over HTTP.
type Collector struct {
	url    string
	header http.Header
}

// NewCollector takes headers as OTEL_EXPORTER_OTLP_HEADERS has them. An address with no path gets the usual one.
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

// A busyError means that the same records may be sent again, after a wait.
type busyError struct {
	error
	wait time.Duration
}

// send returns how many records the collector took in but refused to keep. Those are not to be sent again.
func (c *Collector) send(ctx context.Context, body []byte) (rejected int64, err error) {
	// A request that is given up halfway may have arrived, and would be sent twice.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url, bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	request.Header = c.header
	response, err := endpoint.Client.Do(request)
	if err != nil {
		return 0, &busyError{error: fmt.Errorf("the collector cannot be reached: %w", errors.Unwrap(err))}
	}
	defer response.Body.Close()
	data, _ := io.ReadAll(io.LimitReader(response.Body, 1<<20))
	err = fmt.Errorf("the collector answered %d", response.StatusCode)
	switch status := response.StatusCode; {
	case slices.Contains([]int{429, 502, 503, 504}, status):
		seconds, _ := strconv.Atoi(response.Header.Get("Retry-After"))
		return 0, &busyError{err, time.Duration(min(seconds, 3600)) * time.Second}
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return 0, fmt.Errorf("%w: give its token in %s", err, HeadersVariable)
	case status == http.StatusRequestEntityTooLarge:
		return 0, fmt.Errorf("%w: it, or a proxy before it, must take a request of %d KiB", err, len(body)>>10+1)
	case status/100 != 2:
		return 0, fmt.Errorf("%w: check that this is its address for OTLP logs over HTTP, most often on port 4318", err)
	}
	var reply struct {
		PartialSuccess struct{ RejectedLogRecords json.Number }
	}
	if len(bytes.TrimSpace(data)) > 0 && json.Unmarshal(data, &reply) != nil {
		return 0, errors.New("the answer is not a collector's: check the address")
	}
	rejected, _ = reply.PartialSuccess.RejectedLogRecords.Int64()
	return rejected, nil
}
