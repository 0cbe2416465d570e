package sigv4

import (
	"bufio"
	"io"
	"net/http"
	"strings"
	"testing"
)

// The key, the request and its signatures are those of the example of a chunked upload in S3's documentation.
const (
	exampleKey = "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"
	otherKey   = "made-up-key"
)

func exampleUpload() string {
	return "PUT /examplebucket/chunkObject.txt HTTP/1.1\r\nHost: s3.amazonaws.com\r\nx-amz-date: 20130524T000000Z\r\nx-amz-storage-class: REDUCED_REDUNDANCY\r\n" +
		"Authorization: AWS4-HMAC-SHA256 Credential=EXAMPLE/20130524/us-east-1/s3/aws4_request," +
		"SignedHeaders=content-encoding;content-length;host;x-amz-content-sha256;x-amz-date;x-amz-decoded-content-length;x-amz-storage-class," +
		"Signature=4f232c4386841ef735655705268965c44a0e4690baa4adea153f7db9fa80a0a9\r\n" +
		"x-amz-content-sha256: STREAMING-AWS4-HMAC-SHA256-PAYLOAD\r\nContent-Encoding: aws-chunked\r\nx-amz-decoded-content-length: 66560\r\nContent-Length: 66824\r\n\r\n" +
		"10000;chunk-signature=ad80c730a21e5b8d04586a2213dd63b9a0e99e0e2307b0ade35a65485a288648\r\n" + strings.Repeat("a", 65536) + "\r\n" +
		"400;chunk-signature=0055627c9e194cb4542bae2aa5492e3c1575bbb81b612b7d234b86a503ef5497\r\n" + strings.Repeat("a", 1024) + "\r\n" +
		"0;chunk-signature=b6c6ea8a5354eaf15b3cb7646744f4275b71ea724fed81ceb9323e279d449df9\r\n\r\n"
}

// resign returns "" for a request that is not signed with from.
func resign(t *testing.T, request, from, to string) (string, error) {
	t.Helper()
	r, err := http.ReadRequest(bufio.NewReader(strings.NewReader(request)))
	if err != nil {
		t.Fatal(err)
	}
	s := Parse(r)
	if s == nil {
		return "", nil
	}
	if at, err := s.Verify(r, []string{"unrelated", from}); at != 1 {
		return "", err
	}
	if r.Body, err = s.Body(r.Body); err != nil {
		return "", err
	}
	s.Sign(r, to)
	var out strings.Builder
	err = r.Write(&out)
	return out.String(), err
}

func TestAChunkedUploadIsSignedAgainAndBack(t *testing.T) {
	there, err := resign(t, exampleUpload(), exampleKey, otherKey)
	if err != nil || there == "" {
		t.Fatalf("the example was not verified: %v", err)
	}
	back, err := resign(t, there, otherKey, exampleKey)
	for _, signature := range []string{"=4f232c4386841ef7", "=ad80c730a21e5b8d", "=0055627c9e194cb4", "=b6c6ea8a5354eaf1"} {
		if err != nil || strings.Contains(there, signature) || !strings.Contains(back, signature) {
			t.Errorf("%s did not go and come back: %v", signature, err)
		}
	}
}

func TestOnlyWhatTheClientSignedIsSigned(t *testing.T) {
	for from, to := range map[string]string{"PUT": "POST", "chunkObject": "other", ".txt": ".txt?acl", "s3.amazonaws": "a.amazonaws", "REDUCED": "LESS", ";host": "", "/20130524": ""} {
		if out, _ := resign(t, strings.Replace(exampleUpload(), from, to, 1), exampleKey, otherKey); out != "" {
			t.Errorf("it was signed with %q for %q", to, from)
		}
	}
	for from, to := range map[string]string{"aaaa": "aaab", "=b6c6": "=0000", "10000;": "fffffff;", "400;": "-40;", "400;chunk-signature": "400;chunk-sign-ture"} {
		if _, err := resign(t, strings.Replace(exampleUpload(), from, to, 1), exampleKey, otherKey); err == nil {
			t.Errorf("the body was signed with %q for %q", to, from)
		}
	}
}

func TestAnErrorKeepsItsCodeAndLosesItsSignatures(t *testing.T) {
	s := &Signature{proxy: chain{last: "true-signature"}, client: chain{last: "the-clients"}}
	response := &http.Response{
		StatusCode: http.StatusForbidden, Request: &http.Request{}, Header: http.Header{"X-Heard": {"Signature=true-signature"}},
		Body: io.NopCloser(strings.NewReader("<Code>SignatureDoesNotMatch</Code><StringToSign>true-signature</StringToSign><SignatureProvided>of a chunk</SignatureProvided>" +
			"<StringToSignBytes>" + strings.Repeat("4a ", 40) + "4b</StringToSignBytes>")),
	}
	if err := s.MaskResponse(response); err != nil {
		t.Fatal(err)
	}
	const want = "<Code>SignatureDoesNotMatch</Code><StringToSign>the-clients</StringToSign><SignatureProvided></SignatureProvided><StringToSignBytes></StringToSignBytes>"
	if got, _ := io.ReadAll(response.Body); string(got) != want || response.ContentLength != int64(len(want)) || response.Header.Get("X-Heard") != "Signature=the-clients" {
		t.Errorf("got %s with %v", got, response.Header)
	}
}
