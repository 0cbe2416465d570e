package postgres

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"strings"
)

// The codes that start a client's first packet.
const (
	protocol3     = 3 << 16
	cancelRequest = 1234<<16 | 5678
	tlsRequest    = 1234<<16 | 5679
	gssRequest    = 1234<<16 | 5680
)

// The kinds of message that a login has.
const (
	kindAuthentication = 'R'
	kindPassword       = 'p'
	kindError          = 'E'
	kindNotice         = 'N'
	kindKey            = 'K'
	kindReady          = 'Z'
	kindNegotiation    = 'v'
)

// The codes that start an authentication message.
const (
	authOK           = 0
	authClear        = 3
	authMD5          = 5
	authSASL         = 10
	authSASLContinue = 11
	authSASLFinal    = 12
)

// maxMessage bounds the messages of a login. Later ones are not read.
const maxMessage = 64 << 10

var errProtocol = errors.New("it does not speak PostgreSQL's protocol")

type message struct {
	kind byte
	body []byte
}

func (m message) bytes() []byte { return append([]byte{m.kind}, packet(m.body)...) }

func encodeInt32(n int) []byte { return binary.BigEndian.AppendUint32(nil, uint32(n)) }

// packet joins the parts, with their length in front.
func packet(parts ...[]byte) []byte {
	body := bytes.Join(parts, nil)
	return append(encodeInt32(len(body)+4), body...)
}

// cutInt32 returns the number at the start of data, or -1 if data is too short.
func cutInt32(data []byte) (n int, rest []byte) {
	if len(data) < 4 {
		return -1, nil
	}
	return int(binary.BigEndian.Uint32(data)), data[4:]
}

// readPacket reads one packet without buffering, so that bytes sent before a TLS handshake cannot become part of the session.
func readPacket(r io.Reader) ([]byte, error) {
	head := make([]byte, 4)
	if _, err := io.ReadFull(r, head); err != nil {
		return nil, err
	}
	length, _ := cutInt32(head)
	if length < 4 || length > maxMessage {
		return nil, errProtocol
	}
	body := make([]byte, length-4)
	_, err := io.ReadFull(r, body)
	return body, err
}

func readByte(r io.Reader) (byte, error) {
	one := make([]byte, 1)
	_, err := io.ReadFull(r, one)
	return one[0], err
}

func readMessage(r io.Reader) (m message, err error) {
	if m.kind, err = readByte(r); err == nil {
		m.body, err = readPacket(r)
	}
	return m, err
}

func send(w io.Writer, kind byte, parts ...[]byte) error {
	_, err := w.Write(message{kind, bytes.Join(parts, nil)}.bytes())
	return err
}

// A fatalError is the body of an error message that ends a login.
type fatalError []byte

func newFatalError(sqlState, text string) fatalError {
	return fatalError("SFATAL\x00VFATAL\x00C" + sqlState + "\x00Mkeygrant: " + strings.ReplaceAll(text, "\x00", "") + "\x00\x00")
}

func (f fatalError) field(kind string) string {
	for field := range strings.SplitSeq(string(f), "\x00") {
		if text, found := strings.CutPrefix(field, kind); found {
			return text
		}
	}
	return ""
}

func (f fatalError) Error() string { return f.field("M") }
