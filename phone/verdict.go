package phone

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-webauthn/webauthn/protocol"
	"github.com/go-webauthn/webauthn/protocol/webauthncose"

	"keygrant/internal/approval"
)

// A credential is the public half of a passkey.
type credential struct {
	CredentialID []byte `json:"credentialId"`
	PublicKey    []byte `json:"publicKey"`
}

// A sentRequest is a request as it was sent to the phone.
type sentRequest struct {
	id       string
	bytes    []byte
	request  *approval.Request
	deadline time.Time
}

// A reply comes from the phone: a verdict on a request, a new passkey, or a hello.
type reply struct {
	ID string `json:"id"`
	// Verdict is allow, pass or deny.
	Verdict string `json:"verdict"`
	// Note is the person's message to the agent, with a deny.
	Note string `json:"note"`
	// Proof is the browser's PublicKeyCredential, as JSON.
	Proof json.RawMessage `json:"proof"`
	// Hello is a random text with which a page asks whether the request still waits.
	Hello string `json:"hello"`
	// NeedsRequest is set on a hello from a page that cannot find the request on the server.
	NeedsRequest bool `json:"lacking"`
}

// relyingParty returns the name and the origin that the page's passkeys are bound to.
func (k *passkey) relyingParty() (id string, origins []string) {
	page, _ := url.Parse(k.Page) // it was checked at pairing
	return strings.ToLower(page.Hostname()), []string{strings.ToLower(page.Scheme + "://" + strings.TrimSuffix(page.Host, ":443"))}
}

// verifyAnswer returns the verdict in a message.
// The paired passkey must have signed the verdict, its note and the exact bytes of this request, with user verification, before the
// deadline.
func (k *passkey) verifyAnswer(message string, asked sentRequest) (approval.Verdict, error) {
	var r reply
	if k.Mailbox.open(message, &r) != nil {
		return approval.Verdict{}, errors.New("a message that was altered, or is not from the paired phone")
	}
	if r.ID != asked.id {
		return approval.Verdict{}, errors.New("a verdict on another request, perhaps replayed or late")
	}
	challenge := sha256.Sum256(slices.Concat([]byte("keygrant verdict\n"+r.Verdict+"\n"), asked.bytes, []byte(r.Note)))
	rp, origins := k.relyingParty()
	assertion, err := protocol.ParseCredentialRequestResponseBytes(r.Proof)
	if err == nil {
		err = assertion.Verify(base64URL.EncodeToString(challenge[:]), rp, "", origins, nil, nil,
			protocol.TopOriginExplicitVerificationMode, false, true, true, k.PublicKey, protocol.SignaturePolicy{})
	}
	switch {
	case err != nil:
		return approval.Verdict{}, errors.New("a verdict that the paired passkey did not sign for this request")
	case expired(asked.deadline):
		return approval.Verdict{}, errors.New("a verdict that came after the request expired")
	case r.Verdict == "deny":
		return asked.request.Denial(r.Note), nil
	case r.Verdict == "allow":
		return approval.Verdict{Outcome: approval.Allow}, nil
	case r.Verdict == "pass" && asked.request.Pass != nil:
		return approval.Verdict{Outcome: approval.Allow, Pass: true}, nil
	}
	return approval.Verdict{}, errors.New("a verdict that this request did not offer")
}

// register verifies and keeps the new passkey in a message, and returns its fingerprint.
func (k *passkey) register(message string) (string, error) {
	var r reply
	if err := k.Mailbox.open(message, &r); err != nil {
		return "", err
	}
	made, err := protocol.ParseCredentialCreationResponseBytes(r.Proof)
	if err != nil {
		return "", err
	}
	challenge := k.Mailbox.derive("pairing")
	rp, origins := k.relyingParty()
	algorithms := []protocol.CredentialParameter{
		{Type: protocol.PublicKeyCredentialType, Algorithm: webauthncose.AlgES256},
		{Type: protocol.PublicKeyCredentialType, Algorithm: webauthncose.AlgRS256},
	}
	if _, err := made.Verify(base64URL.EncodeToString(challenge[:]), rp, origins, nil, nil,
		protocol.TopOriginExplicitVerificationMode, false, true, true, nil, algorithms,
		protocol.AttestationPolicy{}, protocol.SignaturePolicy{}); err != nil {
		return "", err
	}
	data := made.Response.AttestationObject.AuthData.AttData
	k.credential = credential{CredentialID: data.CredentialID, PublicKey: data.CredentialPublicKey}
	// The attestation object holds the public key, and the page has the same bytes.
	return fingerprint(sha256.Sum256(made.Raw.AttestationResponse.AttestationObject)), nil
}
