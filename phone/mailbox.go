package phone

import (
	"bytes"
	"compress/flate"
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"slices"

	"keygrant/internal/approval"
)

const (
	// partSize keeps a sealed part under ntfy's 4,095 bytes.
	partSize = 2200
	maxParts = 24
)

// The purposes of an encrypted message. They are authenticated, so that one kind cannot be replayed as another.
const (
	forLink     = "link"
	forPhone    = "to phone"
	forComputer = "to computer"
)

var base64URL = base64.RawURLEncoding

// A mailbox is the key that the computer and the phone share.
// It hides requests from the ntfy server, but cannot approve anything. page/mailbox.js is the phone's side.
type mailbox []byte

func (m mailbox) derive(label string) [32]byte {
	return sha256.Sum256(append([]byte("keygrant "+label+"\n"), m...))
}

// topic returns the name of the push, request or reply topic.
func (m mailbox) topic(kind string) string {
	sum := m.derive(kind + " topic")
	return "keygrant-" + hex.EncodeToString(sum[:12])
}

func (m mailbox) cipher() cipher.AEAD {
	key := m.derive("cipher")
	// Neither can fail with a key of 32 bytes.
	block, _ := aes.NewCipher(key[:])
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return aead
}

func (m mailbox) seal(purpose string, message any) string {
	plain, _ := json.Marshal(message) // messages are plain structs
	return base64URL.EncodeToString(m.cipher().Seal(nil, nil, plain, []byte(purpose)))
}

func (m mailbox) open(text string, message any) error {
	sealed, err := base64URL.DecodeString(text)
	if err != nil {
		return err
	}
	plain, err := m.cipher().Open(nil, nil, sealed, []byte(forComputer))
	if err != nil {
		return err
	}
	return json.Unmarshal(plain, message)
}

// An outgoing is a message to the phone: a part of a request, a reply to a hello, or the request's result.
type outgoing struct {
	ID    string `json:"id"`
	Part  int    `json:"part"`
	Parts int    `json:"parts,omitempty"`
	Data  []byte `json:"data,omitempty"`
	// Echo repeats the hello that this answers. Left is how many more milliseconds the request will wait.
	Echo   string           `json:"echo,omitempty"`
	Left   int64            `json:"left,omitempty"`
	Ending *approval.Status `json:"ending,omitempty"`
}

var errTooLarge = errors.New("the request is too large to send to the phone whole")

// sealParts compresses a request, splits it, and encrypts each part.
func (m mailbox) sealParts(id string, request []byte) ([]string, error) {
	var packed bytes.Buffer
	w, _ := flate.NewWriter(&packed, flate.DefaultCompression) // the level is valid, and a buffer takes every write
	_, _ = w.Write(request)
	_ = w.Close()
	if packed.Len() > maxParts*partSize {
		return nil, errTooLarge
	}
	parts := slices.Collect(slices.Chunk(packed.Bytes(), partSize))
	messages := make([]string, len(parts))
	for i, part := range parts {
		messages[i] = m.seal(forPhone, outgoing{ID: id, Part: i, Parts: len(parts), Data: part})
	}
	return messages, nil
}
