package sigv4

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"keygrant/internal/lazy"
)

const maxError = 1 << 20

// echoedSecrets matches what S3 echoes in a form that masking would miss: a chunk's signature, and the request or the
// string to sign as spaced hex. Those contain the session token and a signature.
var echoedSecrets = lazy.Regexp(`(<SignatureProvided>)[^<]*|(?:\b[0-9a-fA-F]{2} ){15,}[0-9a-fA-F]{2}\b`)

// MaskResponse removes the real signature from a response's headers, and from the body of an error. Until it expires,
// anybody with the signature can replay the request, with any body if the body was unsigned.
func (s *Signature) MaskResponse(response *http.Response) error {
	for _, values := range response.Header {
		for i, value := range values {
			values[i] = strings.ReplaceAll(value, s.proxy.last, s.client.last)
		}
	}
	succeeded := response.StatusCode < http.StatusMultipleChoices || response.StatusCode == http.StatusNotModified
	if succeeded || response.Request.Method == http.MethodHead {
		return nil
	}
	defer response.Body.Close()
	body, err := readError(response)
	if err != nil {
		return fmt.Errorf("the reply with status %d was withheld, as it could hold a signature: %w", response.StatusCode, err)
	}
	masked := echoedSecrets().ReplaceAll(bytes.ReplaceAll(body, []byte(s.proxy.last), []byte(s.client.last)), []byte("$1"))
	if !bytes.Equal(masked, body) {
		response.Header.Del("X-Amz-Crc32") // DynamoDB's clients check it
	}
	response.Header.Set("Content-Length", strconv.Itoa(len(masked)))
	response.Body, response.ContentLength, response.Trailer = io.NopCloser(bytes.NewReader(masked)), int64(len(masked)), nil
	return nil
}

func readError(response *http.Response) ([]byte, error) {
	if coding := strings.Join(response.Header.Values("Content-Encoding"), ","); coding != "" && !strings.EqualFold(coding, "identity") {
		return nil, fmt.Errorf("it is encoded as %.20s", coding)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxError+1))
	if len(body) > maxError {
		return nil, fmt.Errorf("it is over %d MiB", maxError>>20)
	}
	return body, err
}
