package httpproxy

import (
	"bytes"
	"errors"
	"io"

	"github.com/gobwas/ws"

	"keygrant/internal/redact"
)

const maxSocketMessage = 32 << 20

var errBadFrame = errors.New("a WebSocket frame is malformed, compressed or over the limit of 32 MiB")

// A maskedSocket masks each message from a WebSocket server. It joins a message's
// fragments first, as a value could lie across two.
type maskedSocket struct {
	io.ReadWriteCloser
	frames io.Reader
	mask   *redact.Set
	// note tells the user what became of a message.
	note      func(text string)
	rawAdvice func(name string) string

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
	if header.Rsv != 0 || header.Masked || header.Length > int64(maxSocketMessage-s.message.Len()) || control && header.Length > ws.MaxControlFramePayloadSize {
		s.note(errBadFrame.Error())
		return errBadFrame
	}
	payload := &s.message
	if control {
		payload = new(bytes.Buffer)
	} else if header.OpCode != ws.OpContinuation {
		s.opcode = header.OpCode
	}
	if _, err := io.CopyN(payload, s.frames, header.Length); err != nil {
		return err
	}
	if !control && !header.Fin {
		return nil
	}
	masked, err := s.masked(payload.Bytes(), control)
	if err != nil {
		return err
	}
	payload.Reset()
	if control {
		return ws.WriteFrame(&s.ready, ws.NewFrame(header.OpCode, true, masked))
	}
	return ws.WriteFrame(&s.ready, ws.NewFrame(s.opcode, true, masked))
}

func (s *maskedSocket) masked(payload []byte, control bool) ([]byte, error) {
	var out bytes.Buffer
	w := s.mask.InPlace(&out)
	_, _ = w.Write(payload) // Close returns the same error
	if err := w.Close(); err != nil {
		return nil, err
	}
	report := w.Report()
	if err := damage(report, s.rawAdvice); err != nil && !control && s.opcode == ws.OpBinary {
		s.note("a message was not passed on: " + err.Error())
		return nil, err
	}
	if report.Count > 0 {
		s.note(maskedNote(report))
	}
	return out.Bytes(), nil
}
