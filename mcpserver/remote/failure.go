package remote

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"keygrant/internal/lazy"
	"keygrant/mcpserver/jsonrpc"
)

// The error codes that only a server of protocol 2026-07-28 returns.
const (
	headerMismatch     = "-32020"
	missingCapability  = "-32021"
	unsupportedVersion = "-32022"
)

const maxErrorBody = 64 << 10

var mentionsSession = lazy.Regexp(`(?i)\bsession(?:[ _-]?id)?\b`)

type tooLongError int

func (limit tooLongError) Error() string {
	return fmt.Sprintf("its message is over the limit of %d MiB", limit>>20)
}

// A statusError is an HTTP response with a status other than 2xx.
type statusError struct {
	status int
	header http.Header
	// text is the message of its JSON-RPC error, or else its body if that is short and is not a web page.
	text string
	// rpcError is the JSON-RPC error object in its body, or nil, and code is that error's code.
	rpcError json.RawMessage
	code     json.Number
	// expired is set if the server no longer knows the session.
	expired bool
}

func (e *statusError) Error() string {
	return strings.TrimSpace(fmt.Sprint(e.status, " ", http.StatusText(e.status)))
}

func readStatus(response *http.Response, inSession bool) *statusError {
	e := &statusError{status: response.StatusCode, header: response.Header}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxErrorBody))
	// A truncated body could end in part of a secret, which masking would miss.
	if err == nil && len(body) < maxErrorBody && mediaType(response) != "text/html" {
		e.text = string(body)
	}
	fields := jsonrpc.ObjectOf(bytes.TrimSpace(body))
	if object := fields.Object("error"); object.Get("code") != nil && fields.Get("jsonrpc") != nil {
		e.rpcError, e.code, e.text = fields.Get("error"), json.Number(object.Get("code")), object.Text("message")
	}
	// An expired session should give 404, but many servers give 400. Some also give either one for a tool's own error.
	saysExpired := e.is(http.StatusBadRequest, http.StatusNotFound) && mentionsSession().MatchString(e.text)
	bare404 := e.status == http.StatusNotFound && e.rpcError == nil
	if inSession && e.code != jsonrpc.MethodNotFound && e.code != jsonrpc.InvalidParams {
		e.expired = saysExpired || bare404
	}
	return e
}

// statusOf returns the statusError in err, or one with status 0 if there is none.
func statusOf(err error) *statusError {
	e, _ := errors.AsType[*statusError](err)
	return cmp.Or(e, &statusError{})
}

func (e *statusError) is(statuses ...int) bool { return slices.Contains(statuses, e.status) }

// isRejection reports whether the server refused the request, and so did not run it.
func (e *statusError) isRejection() bool {
	return e.status != 0 && e.status < http.StatusInternalServerError
}

func isDenied(err error) bool { return statusOf(err).is(http.StatusUnauthorized, http.StatusForbidden) }

// isFinal reports whether sending the request again would get the same refusal.
func isFinal(err error) bool {
	e := statusOf(err)
	return e.isRejection() && !e.is(http.StatusRequestTimeout, http.StatusConflict, http.StatusTooManyRequests)
}

// isOlderServer reports whether err means that the server is too old for the request's protocol version or transport.
func isOlderServer(err error) bool {
	e := statusOf(err)
	return e.is(http.StatusBadRequest, http.StatusNotFound, http.StatusMethodNotAllowed) &&
		!slices.Contains([]json.Number{headerMismatch, missingCapability, unsupportedVersion, jsonrpc.InvalidParams}, e.code)
}

// failure returns the error response for a request that failed with err.
func (c *client) failure(r *request, err error) []byte {
	status := statusOf(err)
	switch {
	case r.Method == discoverMethod && isOlderServer(err):
		return jsonrpc.Failure(r.ID, jsonrpc.MethodNotFound, "Method not found") // the client then tries initialize
	case status.is(http.StatusBadRequest, http.StatusNotFound) && status.rpcError != nil && !status.expired:
		if status.code == headerMismatch && r.Method == callMethod {
			c.notifyListChanged("tools", nil) // so that the next call uses the tool's new schema
		}
		return jsonrpc.Error(r.ID, status.rpcError)
	}
	text := c.explain(err)
	if r.Method == callMethod && r.sent.Load() && !status.isRejection() {
		text += ". The call may have run, so check before you repeat it"
	}
	return jsonrpc.Failure(r.ID, jsonrpc.InternalError, "keygrant: %s", text)
}

// explain returns a message with the cause of err, and the next step if there is one.
func (c *client) explain(err error) string {
	e := statusOf(err)
	if e.status == 0 {
		return fmt.Sprintf("the request to %s failed: %s", c.Host, c.Mask(err.Error()))
	}
	text, names := fmt.Sprintf("%s answered %v", c.Host, e), strings.Join(c.Secrets, ", ")
	switch {
	case e.expired:
		return c.Host + " refused the request because the session had ended. Send it again"
	case isDenied(e) && names == "":
		text += ". The user must store a token with `keygrant set NAME`, and give wrap --header 'Authorization: Bearer $NAME'. " +
			"keygrant cannot sign in with OAuth"
	case e.status == http.StatusUnauthorized:
		text += fmt.Sprintf(": %s is wrong or has expired. The user can replace it with `keygrant set %s`", names, c.Secrets[0])
	case e.status == http.StatusForbidden:
		text += fmt.Sprintf(": %s is not allowed to do this. The user can give it more permissions, or replace it with `keygrant set %s`",
			names, c.Secrets[0])
	case e.status/100 == 3:
		place, _, _ := strings.Cut(e.header.Get("Location"), "?") // the query may repeat the request's URL, which can hold a secret
		return text + ", and keygrant follows only a 307 or 308 within the origin. " +
			fmt.Sprintf("If %s is right, the user must give that as --url", c.quote(place))
	case e.status == http.StatusNotFound, e.status == http.StatusMethodNotAllowed:
		text += ": check the URL"
	case e.header.Get("Retry-After") != "":
		text += ", with Retry-After " + c.quote(e.header.Get("Retry-After"))
	}
	if words := strings.TrimSpace(e.text + " " + e.header.Get("WWW-Authenticate")); words != "" {
		text += ". It said " + c.quote(words)
	}
	return text
}

// quote masks, shortens and quotes text from the server, for use in a message.
func (c *client) quote(words string) string { return fmt.Sprintf("%.300q", c.Mask(words)) }
