package phone

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-webauthn/webauthn/protocol/webauthncbor"

	"keygrant/internal/approval"
)

// pairedKey returns a pairing, and a function that signs as its passkey does.
func pairedKey(t *testing.T) (*passkey, func(signed string) json.RawMessage) {
	t.Helper()
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(err)
	point, err := private.PublicKey.Bytes()
	check(err)
	k := &passkey{Page: "https://page.example/", Mailbox: make(mailbox, 32)}
	k.PublicKey, err = webauthncbor.Marshal(map[int]any{1: 2, 3: -7, -1: 1, -2: point[1:33], -3: point[33:]}) // COSE for ES256
	check(err)
	hash := func(data []byte) []byte {
		sum := sha256.Sum256(data)
		return sum[:]
	}
	return k, func(signed string) json.RawMessage {
		const presentAndVerified = 5
		encode := base64URL.EncodeToString
		client := fmt.Appendf(nil, `{"type":"webauthn.get","challenge":%q,"origin":"https://page.example"}`, encode(hash([]byte(signed))))
		authenticator := append(hash([]byte("page.example")), presentAndVerified, 0, 0, 0, 0)
		signature, err := ecdsa.SignASN1(rand.Reader, private, hash(slices.Concat(authenticator, hash(client))))
		check(err)
		return fmt.Appendf(nil, `{"id":"AA","rawId":"AA","type":"public-key","response":{"clientDataJSON":%q,"authenticatorData":%q,"signature":%q}}`,
			encode(client), encode(authenticator), encode(signature))
	}
}

func TestThePasskeySignsTheChoiceAndTheNote(t *testing.T) {
	k, sign := pairedKey(t)
	plain, offering := &approval.Request{}, &approval.Request{Pass: &approval.PassOffer{}, TakesNote: true}
	long := strings.Repeat("é", approval.MaxNote)
	type choice struct{ verdict, note string }
	for name, c := range map[string]struct {
		request      *approval.Request
		signed, sent choice
		want         *approval.Verdict
	}{
		"allow":                    {offering, choice{"allow", ""}, choice{"allow", ""}, &approval.Verdict{Outcome: approval.Allow}},
		"pass":                     {offering, choice{"pass", ""}, choice{"pass", ""}, &approval.Verdict{Outcome: approval.Allow, Pass: true}},
		"deny":                     {offering, choice{"deny", ""}, choice{"deny", ""}, &approval.Verdict{}},
		"a note":                   {offering, choice{"deny", "no"}, choice{"deny", "no"}, &approval.Verdict{Note: "no"}},
		"a long note":              {offering, choice{"deny", long + "x"}, choice{"deny", long + "x"}, &approval.Verdict{Note: long}},
		"a note for nobody":        {plain, choice{"deny", "no"}, choice{"deny", "no"}, &approval.Verdict{}},
		"an allow sent as a pass":  {offering, choice{"allow", ""}, choice{"pass", ""}, nil},
		"a pass sent as an allow":  {offering, choice{"pass", ""}, choice{"allow", ""}, nil},
		"a deny sent as a pass":    {offering, choice{"deny", ""}, choice{"pass", ""}, nil},
		"a pass that none offered": {plain, choice{"pass", ""}, choice{"pass", ""}, nil},
		"an unknown verdict":       {offering, choice{"yes", ""}, choice{"yes", ""}, nil},
		"an added note":            {offering, choice{"deny", ""}, choice{"deny", "go on"}, nil},
		"a changed note":           {offering, choice{"deny", "no"}, choice{"deny", "go on"}, nil},
		"a removed note":           {offering, choice{"deny", "no"}, choice{"deny", ""}, nil},
	} {
		proof := sign("keygrant verdict\n" + c.signed.verdict + "\n{request}" + c.signed.note)
		message := k.Mailbox.seal(forComputer, reply{ID: "r", Verdict: c.sent.verdict, Note: c.sent.note, Proof: proof})
		got, err := k.verifyAnswer(message, sentRequest{"r", []byte("{request}"), c.request, time.Now().Add(time.Hour)})
		if (err != nil) != (c.want == nil) || c.want != nil && got != *c.want {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}
