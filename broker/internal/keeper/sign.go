package keeper

import (
	"errors"
	"fmt"
	"os"

	"keygrant/internal/sys/proc"
	"keygrant/secrets"
)

func identityStatement(pid int) string { return "keygrant is " + proc.Identity(pid) }

// SignIdentity returns an identity proof for another process.
func (k *Keeper) SignIdentity(c *secrets.Catalog, pid int) ([]byte, error) {
	return k.sign(c, identityStatement(pid))
}

// VerifyIdentity reports whether proof is a valid identity proof for pid.
func VerifyIdentity(c *secrets.Catalog, pid int, proof []byte) bool {
	return c.VerifySignature(identityStatement(pid), proof)
}

// SetIdentityProof verifies and keeps this process's proof, and shields its memory. It comes before any value or key is sent.
func (k *Keeper) SetIdentityProof(c *secrets.Catalog, proof []byte) error {
	if !VerifyIdentity(c, os.Getpid(), proof) {
		return errors.New("the identity proof was not signed with this home's key")
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	proc.Shield()
	k.proof = proof
	return nil
}

// IdentityProof returns this process's proof, or nil.
func (k *Keeper) IdentityProof() []byte {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.proof
}

func seenStatement(subject, state string) string { return fmt.Sprintf("seen 1 %q %q", subject, state) }

// SignSeen signs a statement that a person approved a host, script or setting in the given state.
func (k *Keeper) SignSeen(c *secrets.Catalog, subject, state string) ([]byte, error) {
	return k.sign(c, seenStatement(subject, state))
}

// IsSeen reports whether signature came from SignSeen.
func IsSeen(c *secrets.Catalog, subject, state string, signature []byte) bool {
	return c.VerifySignature(seenStatement(subject, state), signature)
}

func (k *Keeper) sign(c *secrets.Catalog, statement string) ([]byte, error) {
	key, err := k.keyOf(c)
	if err != nil {
		return nil, err
	}
	return key.Sign(statement), nil
}
