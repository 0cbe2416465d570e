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

// quoted matches where S3 quotes what masking would miss: a chunk's signature, and the
// request or the text to sign as spaced hex, which hold the session token and a signature.
var quoted = lazy.Regexp(`(<SignatureProvided>)[^<]*|(?:\b[0-9a-fA-F]{2} ){15,}[0-9a-fA-F]{2}\b`)

// Conceal takes the true signature out of a reply's headers, and out of the body of an error.
// Until it expires, a signature stands in for the key: it lets anybody send that request
// again, with any body if the body was unsigned.
func (s *Signature) Conceal(response *http.Response) error {
	for _, values := range response.Header {
		for i, value := range values {
			values[i] = strings.ReplaceAll(value, s.ours.last, s.theirs.last)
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
	concealed := quoted().ReplaceAll(bytes.ReplaceAll(body, []byte(s.ours.last), []byte(s.theirs.last)), []byte("$1"))
	if !bytes.Equal(concealed, body) {
		response.Header.Del("X-Amz-Crc32") // DynamoDB's clients check it
	}
	response.Header.Set("Content-Length", strconv.Itoa(len(concealed)))
	response.Body, response.ContentLength, response.Trailer = io.NopCloser(bytes.NewReader(concealed)), int64(len(concealed)), nil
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
