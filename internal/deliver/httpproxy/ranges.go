package httpproxy

import (
	"fmt"
	"net/http"
)

// isRange takes in the hosts that answer a range with 200.
func isRange(response *http.Response) bool {
	if response.StatusCode == http.StatusOK {
		return response.Header.Get("Content-Range") != ""
	}
	return response.StatusCode == http.StatusPartialContent
}

// refetchWhole gives a range of a gzip body the whole of it instead, as that can be decoded
// only from its start. It returns the range, which is to be cut from what has been checked.
func refetchWhole(part *http.Response, send func(*http.Request) (*http.Response, error)) (span, error) {
	keep, total, ok := parseContentRange(part.Header.Get("Content-Range"))
	if !ok || part.Request.Method != http.MethodGet {
		return keep, uncheckable(part, "is compressed, and is not one range of a GET")
	}
	_ = part.Body.Close()
	request := part.Request.Clone(part.Request.Context())
	request.Body, request.ContentLength = nil, 0
	for _, name := range append(rangeHeaders, "If-Range") {
		request.Header.Del(name)
	}
	whole, err := send(request) //nolint:bodyclose // it becomes part's
	if err != nil {
		return keep, err
	}
	part.Body, part.ContentLength = whole.Body, whole.ContentLength
	lengthUnknown := min(total, whole.ContentLength) < 0
	same := whole.StatusCode == http.StatusOK && (lengthUnknown || total == whole.ContentLength)
	for _, name := range []string{"Content-Encoding", "ETag", "Last-Modified"} {
		same = same && whole.Header.Get(name) == part.Header.Get(name)
	}
	if !same {
		return keep, uncheckable(part, fmt.Sprintf("is compressed, and would not send the same body whole (status %d)", whole.StatusCode))
	}
	return keep, nil
}
