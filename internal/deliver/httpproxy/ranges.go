package httpproxy

import (
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"keygrant/internal/lazy"
	"keygrant/internal/redact"
)

// A short range could contain a few bytes of a value, too few to recognize. So the proxy asks the host for a margin on
// each side, masks that reply in place, and cuts the client's range from it.

// rangeHeaders ask for a range. Where a host takes two of them, the later one counts.
var rangeHeaders = []string{"Request-Range", "Range", "X-Ms-Range"}

var (
	oneRange     = lazy.Regexp(`^(?i:bytes) *= *(\d*) *- *(\d*)$`)
	contentRange = lazy.Regexp(`^(?i:bytes)[ =]+(\d+)-(\d+)/(\d+|\*)$`)
)

// maxOffset is past the end of any body, and leaves room for a margin.
const maxOffset = math.MaxInt64 / 2

func offset(digits string) int64 {
	n, _ := strconv.ParseInt(digits, 10, 64) // 0 if there are none, and the largest if there are too many
	return min(n, maxOffset)
}

// rangeMargin returns a margin that fits any value in the longest encoding that is masked.
func (all boundSecrets) rangeMargin() int64 {
	const least, longestEncoding = 4096, 12
	margin := least
	for _, s := range all {
		margin = max(margin, longestEncoding*len(s.Value))
	}
	return int64(margin)
}

// A span is the bytes from first to last, both included.
type span struct{ first, last int64 }

func (s span) length() int64 { return s.last + 1 - s.first }

// A rangeRequest is the range that a client asked for.
type rangeRequest struct {
	margin int64
	// widened is false if the client asked for no range.
	widened bool
	span
	// fromEnd is set if it asked for the last span.length() bytes.
	fromEnd bool
}

// widenRange adds the margin to out's range header. It removes a header that is malformed or has several ranges, so
// that the host sends the whole body, as HTTP allows.
func widenRange(out *http.Request, margin int64) *rangeRequest {
	asked := &rangeRequest{margin: margin}
	for _, name := range rangeHeaders {
		text := strings.Join(out.Header.Values(name), ",")
		if !isBytes(text) {
			continue // some APIs number their rows in this header
		}
		if wider := asked.parse(text); wider != "" {
			out.Header.Set(name, wider)
		} else {
			out.Header.Del(name)
		}
	}
	return asked
}

func isBytes(header string) bool { return strings.Contains(strings.ToLower(header), "bytes") }

// parse stores one range in a. It returns the header value with the margin added, or "" if text is not one range.
func (a *rangeRequest) parse(text string) (wider string) {
	m := oneRange().FindStringSubmatch(text)
	if m == nil || m[1]+m[2] == "" {
		return ""
	}
	first, last := offset(m[1]), offset(m[2])
	switch {
	case m[1] == "":
		a.span, wider = span{1, last}, fmt.Sprintf("bytes=-%d", last+a.margin)
	case m[2] == "":
		a.span, wider = span{first, maxOffset}, fmt.Sprintf("bytes=%d-", max(0, first-a.margin))
	case first <= last:
		a.span, wider = span{first, last}, fmt.Sprintf("bytes=%d-%d", max(0, first-a.margin), last+a.margin)
	default:
		return ""
	}
	a.widened, a.fromEnd = true, m[1] == ""
	return wider
}

var errUnsatisfiable = errors.New("the range is past the end")

// narrow rewrites a response's headers for the range that the client asked for. It returns the margins to cut from the
// body. a may be nil.
func (a *rangeRequest) narrow(response *http.Response) (none redact.Margins, _ error) {
	if a == nil || !isByteRange(response) {
		return none, nil
	}
	got, total, ok := parseContentRange(response.Header.Get("Content-Range"))
	if !ok || !a.widened {
		if ok && (got.length() == total || isS3Part(response.Request)) {
			return none, nil
		}
		return none, uncheckableRangeError(response, "was not asked for as one range in a Range header")
	}
	keep, err := a.within(got, total)
	switch {
	case errors.Is(err, errUnsatisfiable):
		_ = response.Body.Close()
		response.StatusCode, response.Body, response.ContentLength = http.StatusRequestedRangeNotSatisfiable, http.NoBody, 0
		response.Header = http.Header{"Content-Range": {fmt.Sprintf("bytes */%d", total)}, "Content-Length": {"0"}}
		return none, nil
	case err != nil:
		return none, uncheckableRangeError(response, err.Error())
	case keep == got:
		return none, nil
	}
	_, size, _ := strings.Cut(response.Header.Get("Content-Range"), "/")
	response.Header.Set("Content-Range", fmt.Sprintf("bytes %d-%d/%s", keep.first, keep.last, size))
	response.Header.Set("Content-Length", strconv.FormatInt(keep.length(), 10))
	dropChecksums(response.Header)
	return redact.Margins{Before: keep.first - got.first, After: got.last - keep.last, Length: got.length()}, nil
}

// isByteRange reports whether the body is a range of bytes. Ranges of rows, and responses that echo an upload's range, are not.
func isByteRange(response *http.Response) bool {
	text := response.Header.Get("Content-Range")
	if response.StatusCode == http.StatusPartialContent {
		return text == "" || isBytes(text)
	}
	return isRange(response) && isBytes(text) && !isUpload(response.Request)
}

func isUpload(r *http.Request) bool {
	return r.Method != http.MethodGet && r.Header.Get("Content-Range") != "" && !hasRangeHeader(r)
}

// isS3Part reports whether r asks for one part of a multipart upload. The reader cannot choose where that starts or ends.
func isS3Part(r *http.Request) bool { return r.URL.Query().Has("partNumber") && !hasRangeHeader(r) }

func hasRangeHeader(r *http.Request) bool {
	return slices.ContainsFunc(rangeHeaders, func(name string) bool { return r.Header.Values(name) != nil })
}

// parseContentRange returns a total of -1 if the host does not say.
func parseContentRange(text string) (got span, total int64, ok bool) {
	m := contentRange().FindStringSubmatch(text)
	if m == nil {
		return got, 0, false
	}
	got, total = span{offset(m[1]), offset(m[2])}, offset(m[3])
	if m[3] == "*" {
		total = -1
	}
	return got, total, got.first <= got.last
}

// within returns the part of got to forward: the bytes that were asked for and that have a full margin on both sides.
func (a *rangeRequest) within(got span, total int64) (span, error) {
	keep := a.span
	if total < 0 && (a.fromEnd || got.last < keep.last+a.margin) {
		return keep, errors.New("does not say where the body ends")
	}
	if a.fromEnd {
		keep = span{max(0, total-a.length()), total - 1}
	}
	if total >= 0 && keep.first >= total {
		return keep, errUnsatisfiable
	}
	if got.last+1 == total {
		keep.last = min(keep.last, got.last)
	} else {
		keep.last = min(keep.last, got.last-a.margin) // a host may send less than it was asked for
	}
	if got.first > max(0, keep.first-a.margin) || keep.length() <= 0 {
		return keep, errors.New("does not include the extra bytes that keygrant asked for")
	}
	return keep, nil
}

func uncheckableRangeError(response *http.Response, why string) error {
	return refuse("%s sent a range that %s, so it cannot be checked for a part of a value: download it in one piece",
		response.Request.Host, why)
}

// A rangeBody reads one range of a body.
type rangeBody struct {
	io.ReadCloser
	skip, left int64
}

func (b *rangeBody) Read(p []byte) (int, error) {
	if b.left == 0 {
		_, _ = io.CopyN(io.Discard, b.ReadCloser, bufferSize) // so that the connection can be used again
		return 0, io.EOF
	}
	var n int
	_, err := io.CopyN(io.Discard, b.ReadCloser, b.skip)
	if err == nil {
		n, err = b.ReadCloser.Read(p[:min(int64(len(p)), b.left)])
	}
	b.skip, b.left = 0, b.left-int64(n)
	if errors.Is(err, io.EOF) && b.left > 0 {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

// isRange reports whether a response is partial. Some hosts answer a range with status 200.
func isRange(response *http.Response) bool {
	if response.StatusCode == http.StatusOK {
		return response.Header.Get("Content-Range") != ""
	}
	return response.StatusCode == http.StatusPartialContent
}

// refetchWhole replaces a range of a gzip body with the whole body, because gzip can be decoded only from its start.
// It returns the range to cut out after checking.
func refetchWhole(part *http.Response, send func(*http.Request) (*http.Response, error)) (span, error) {
	keep, total, ok := parseContentRange(part.Header.Get("Content-Range"))
	if !ok || part.Request.Method != http.MethodGet {
		return keep, uncheckableRangeError(part, "is compressed, and is not one range of a GET")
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
		why := fmt.Sprintf("is compressed, and would not send the same body whole (status %d)", whole.StatusCode)
		return keep, uncheckableRangeError(part, why)
	}
	return keep, nil
}
