package remote

import (
	"bufio"
	"bytes"
	"io"
	"strconv"
	"time"
)

// A streamPosition records where to resume a stream of server-sent events after a reconnect.
type streamPosition struct {
	lastEvent string
	// retry is how long the server wants a client to wait before it connects again.
	retry time.Duration
}

// An eventReader reads server-sent events of bounded size.
type eventReader struct {
	from  *bufio.Reader
	at    *streamPosition
	limit int
	// afterReturn is set if the last line ended in a carriage return, which a line feed may follow.
	afterReturn bool
}

func newEventReader(from io.Reader, at *streamPosition, limit int) *eventReader {
	return &eventReader{from: bufio.NewReaderSize(from, 32<<10), at: at, limit: limit}
}

// next returns the next event that has data. It drops an event that is cut off.
func (e *eventReader) next() (kind string, data []byte, err error) {
	for id := e.at.lastEvent; ; {
		line, err := e.line(e.limit - len(data) + len("data: "))
		if err != nil {
			return "", nil, err
		}
		name, value, _ := bytes.Cut(bytes.TrimPrefix(line, []byte("\ufeff")), []byte(":"))
		value = bytes.TrimPrefix(value, []byte(" "))
		switch string(name) {
		case "event":
			kind = string(value)
		case "data":
			data = append(append(data, value...), '\n')
		case "id":
			id = string(value)
		case "retry":
			if ms, err := strconv.ParseUint(string(value), 10, 31); err == nil {
				e.at.retry = time.Duration(ms) * time.Millisecond
			}
		}
		if len(line) > 0 {
			continue
		}
		e.at.lastEvent = id
		data = bytes.TrimSpace(data)
		if len(data) > 0 {
			return kind, data, nil
		}
		kind = ""
	}
}

// line returns the next line, of at most room bytes. A line ends with CR, LF or both.
func (e *eventReader) line(room int) (line []byte, err error) {
	for len(line) <= room {
		b, err := e.from.ReadByte()
		if err != nil {
			return nil, err
		}
		endsCRLF := e.afterReturn && b == '\n'
		e.afterReturn = b == '\r'
		switch {
		case endsCRLF:
		case b == '\r', b == '\n':
			return line, nil
		default:
			line = append(line, b)
		}
	}
	return nil, tooLongError(e.limit)
}
