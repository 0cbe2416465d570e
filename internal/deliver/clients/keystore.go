package clients

import (
	"crypto/sha1" //nolint:gosec // the format's checksum, which guards nothing here
	"fmt"
	"unicode/utf16"

	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/crypto/cryptobyte/asn1"
)

// certificatesInKeyStore returns the certificates that a file holds unencrypted. That is all
// of them in JKS, and in PKCS #12 without a password, which are the forms that JVMs come with.
func certificatesInKeyStore(data []byte) (certificates [][]byte) {
	for len(data) > 0 {
		length := certificateLength(data)
		if length > 0 {
			certificates = append(certificates, data[:length])
		}
		data = data[max(length, 1):]
	}
	return certificates
}

// certificateLength returns the length of the DER certificate that data begins with, or 0.
func certificateLength(data cryptobyte.String) int {
	if data[0] != byte(asn1.SEQUENCE) {
		return 0
	}
	rest := data
	var fields cryptobyte.String
	if !rest.ReadASN1(&fields, asn1.SEQUENCE) {
		return 0
	}
	for _, tag := range []asn1.Tag{asn1.SEQUENCE, asn1.SEQUENCE, asn1.BIT_STRING} {
		if !fields.SkipASN1(tag) {
			return 0
		}
	}
	if !fields.Empty() {
		return 0
	}
	return len(data) - len(rest)
}

// keyStoreOf returns a JKS file of the certificates. Unlike PKCS #12, every JVM reads that with or without its password.
func keyStoreOf(certificates [][]byte, password string) []byte {
	const magic, version, trustedCertificate = 0xfeedfeed, 2, 2
	store := cryptobyte.NewBuilder(make([]byte, 0, 1500*len(certificates)))
	addText := func(text string) {
		store.AddUint16LengthPrefixed(func(b *cryptobyte.Builder) { b.AddBytes([]byte(text)) })
	}
	store.AddUint32(magic)
	store.AddUint32(version)
	store.AddUint32(uint32(len(certificates)))
	for i, der := range certificates {
		store.AddUint32(trustedCertificate)
		addText(fmt.Sprint("root-", i))
		store.AddUint64(0) // when it was added
		addText("X.509")
		store.AddUint32LengthPrefixed(func(b *cryptobyte.Builder) { b.AddBytes(der) })
	}
	var summed cryptobyte.Builder
	for _, unit := range utf16.Encode([]rune(password)) {
		summed.AddUint16(unit)
	}
	summed.AddBytes([]byte("Mighty Aphrodite")) // as the format has it
	sum := sha1.New()                           //nolint:gosec // as above
	sum.Write(summed.BytesOrPanic())
	sum.Write(store.BytesOrPanic())
	return sum.Sum(store.BytesOrPanic())
}
