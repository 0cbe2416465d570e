package httpproxy

import (
	"bytes"
	"cmp"
	"errors"
	"io"

	"github.com/gobwas/ws"
)

const maxSocketMessage = 32 << 20

var errBadFrame = errors.New("a WebSocket frame is malformed, compressed or over the limit of 32 MiB")

// A maskedSocket masks each message from a WebSocket server. It joins a message's
// fragments first, as a value could lie across two.
type maskedSocket struct {
	io.ReadWriteCloser
	frames io.Reader
	reply  *reply
	sent   *sentFrames

	opcode  ws.OpCode
	message bytes.Buffer
	ready   bytes.Buffer
}

func (s *maskedSocket) Read(p []byte) (int, error) {
	for s.ready.Len() == 0 {
		if err := s.next(); err != nil {
			return 0, err
		}
	}
	return s.ready.Read(p)
}

// next reads one frame.
func (s *maskedSocket) next() error {
	header, err := ws.ReadHeader(s.frames)
	if err != nil {
		return err
	}
	control := header.OpCode.IsControl()
	payload, room := &s.message, maxSocketMessage-s.message.Len()
	if control {
		payload, room = new(bytes.Buffer), ws.MaxControlFramePayloadSize
	} else {
		s.opcode = cmp.Or(header.OpCode, s.opcode) // a continuation has none
		header.OpCode = s.opcode
	}
	if header.Rsv != 0 || header.Masked || header.Length > int64(room) {
		s.reply.note(errBadFrame.Error())
		return errBadFrame
	}
	if _, err := io.CopyN(payload, s.frames, header.Length); err != nil {
		return err
	}
	if !control && !header.Fin {
		return nil
	}
	masked, err := s.masked(payload.Bytes(), header.OpCode)
	if err != nil {
		return err
	}
	payload.Reset()
	return ws.WriteFrame(&s.ready, ws.NewFrame(header.OpCode, true, masked))
}

func (s *maskedSocket) masked(payload []byte, opcode ws.OpCode) ([]byte, error) {
	masked, report, err := s.reply.maskWhole(payload)
	if err != nil {
		return nil, err
	}
	if err := s.reply.checkBinary(report); err != nil && opcode == ws.OpBinary {
		s.reply.note("a message was not passed on: " + err.Error())
		return nil, err
	}
	if report.Count > 0 {
		s.reply.note(maskedNote(report))
	}
	return masked, nil
}

func (s *maskedSocket) Write(p []byte) (int, error) {
	s.sent.watch(p)
	return s.ReadWriteCloser.Write(p)
}

// sentFrames scans the frames that a client sends for placeholders, to warn the user. It changes nothing.
type sentFrames struct {
	report *reporter
	host   string
	search placeholderScanner

	unread bytes.Buffer
	// frame is the current one, and seen how much of its payload has passed.
	frame ws.Header
	seen  int64
	// lost is set after a malformed frame, because the start of the next is then unknown.
	lost bool
}

func (f *sentFrames) watch(sent []byte) {
	if f.lost {
		return
	}
	f.unread.Write(sent)
	for f.unread.Len() > 0 {
		if f.seen == f.frame.Length {
			header, err := ws.ReadHeader(bytes.NewReader(f.unread.Bytes()))
			if err != nil {
				f.lost = f.unread.Len() >= ws.MaxHeaderSize
				return
			}
			f.frame, f.seen = header, 0
			f.unread.Next(ws.HeaderSize(header))
		}
		piece := f.unread.Next(int(min(f.frame.Length-f.seen, int64(f.unread.Len()))))
		ws.Cipher(piece, f.frame.Mask, int(f.seen%4))
		f.seen += int64(len(piece))
		if f.frame.OpCode.IsControl() {
			continue
		}
		if s := f.search.next(f.report.secrets, piece); s != nil {
			f.report.notef("%s's placeholder was sent in a WebSocket message to %s, where keygrant does not replace it with the value. "+
				"A program that logs in that way needs the raw value: %s", s.Name, f.host, s.rawAdvice())
		}
	}
}
