package redact

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"strings"
	"testing"
)

func TestAKeysPublicFrontIsNoPartOfAGuess(t *testing.T) {
	rest := strings.NewReplacer("+", "", "/", "").Replace(body2 + body1)
	for _, front := range []string{
		"sk-ant-api03-", "sk-svcacct-", "sk_test_", "sk_test_51Qz7LmXw0pTr2vKe", "github_pat_11AQZ7LMX0w0pTr2vKe9aU_",
		"SG.Qz7LmXw0pTr2vKe9aU1bn8.", "xoxb-1234567890123-9876543210987-", "xapp-1-A07QZ7LMXW0-1234567890123-",
		"2/1204567890123456/1209876543210987:", "patQz7LmXw0pTr2vK.", "sk.eyJ1IjoibWFkZXVwIn0.", "pypi-AgEIcHlwaS5vcmc",
	} {
		value := front + rest
		set, ended := repliesOf(value)
		for _, honest := range []string{value[:len(front)+3] + "...", value[:len(front)+runLength-1], front + "another0123456789key"} {
			if got := set.String(honest); got != honest || *ended != nil {
				t.Fatalf("%q became %q, and ended %v", honest, got, *ended)
			}
		}
		if got := set.String(value); got != marker || *ended != nil {
			t.Errorf("%s: the whole key became %q, and ended %v", front, got, *ended)
		}
		if set.String(value[:len(front)+runLength]); *ended == nil {
			t.Errorf("%s: a right guess kept the access", front)
		}
	}
}

func TestAWebhooksIDsKeepTheAccess(t *testing.T) {
	const front = "https://hooks.slack.com/services/T07QZ7LMXW0/B07TR2VKE9A/"
	set, ended := repliesOf(front + "Zq81bnXw0pLm5TtR2vvKe9aU")
	if got := set.String(front); *ended != nil {
		t.Errorf("got %q, and ended %v", got, *ended)
	}
}

func TestAnotherRSAKeyKeepsTheAccess(t *testing.T) {
	private, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		t.Fatal(err)
	}
	der, err := x509.MarshalPKCS8PrivateKey(private)
	if err != nil {
		t.Fatal(err)
	}
	body := base64.StdEncoding.EncodeToString(der)
	set, ended := repliesOf("-----BEGIN PRIVATE KEY-----\n" + wrapped(body, 64) + "\n-----END PRIVATE KEY-----\n")
	const public = "MIIBIjANBgkqhkiG9w0BAQEFAAOCAQ8AMIIBCgKCAQEA"
	if got := set.String(public); got != public {
		t.Fatalf("got %q, and ended %v", got, *ended)
	}
	if set.String(body[640:656]); *ended == nil {
		t.Error("a right guess kept the access")
	}
}
