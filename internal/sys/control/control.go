// Package control connects the running keygrant processes of one home.
//
// Each listens on a Unix socket in the home's run directory, or on Windows on a pipe that
// is named there. A conversation is a few JSON lines, between processes of the same user.
package control

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"keygrant/internal/sys/proc"
)

const (
	// Timeout is how long a process has to reply when no person is involved.
	Timeout = 3 * time.Second
	// maxMessage leaves room for a large tool call, or many large values.
	maxMessage = 64 << 20
)

// A Conn is a conversation with another process.
type Conn struct {
	// PID is the other process, as the system reports it.
	PID   int
	conn  net.Conn
	lines *bufio.Scanner
}

func newConn(conn net.Conn) (*Conn, error) {
	pid, err := Peer(conn)
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	c := &Conn{PID: pid, conn: conn, lines: bufio.NewScanner(conn)}
	c.lines.Buffer(nil, maxMessage)
	return c, nil
}

// Close ends the conversation.
func (c *Conn) Close() { _ = c.conn.Close() }

// Send sends one message.
func (c *Conn) Send(message any) error {
	_ = c.conn.SetWriteDeadline(time.Now().Add(Timeout))
	return json.NewEncoder(c.conn).Encode(message)
}

// Receive reads one message. When ctx ends first, so does the conversation.
func (c *Conn) Receive(ctx context.Context, message any) error {
	defer context.AfterFunc(ctx, c.Close)()
	if !c.lines.Scan() {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		return io.EOF
	}
	if json.Unmarshal(c.lines.Bytes(), message) != nil {
		return errors.New("the other process sent a malformed message") // the parser's text can quote a value
	}
	return nil
}

// Call sends a message and reads the reply.
func (c *Conn) Call(ctx context.Context, message Message) (reply Reply, err error) {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	if err = c.Send(message); err == nil {
		err = c.Receive(ctx, &reply)
	}
	if err != nil {
		return reply, fmt.Errorf("process %d does not answer (is it suspended?): %w", c.PID, err)
	}
	if reply.Error != "" {
		return reply, errors.New(reply.Error)
	}
	return reply, nil
}

// CheckProgram returns an error unless the other process runs the same program file as this one. The error is
// fs.ErrPermission if that process has protected its memory with proc.Shield.
func (c *Conn) CheckProgram() error {
	theirs, err := proc.Program(c.PID)
	if err != nil {
		return fmt.Errorf("cannot tell whether process %d is keygrant: %w", c.PID, err)
	}
	ours, err := proc.Program(os.Getpid())
	if err == nil && theirs != ours {
		err = fmt.Errorf("process %d runs %s, which is not this keygrant (%s)", c.PID, theirs, ours)
	}
	return err
}
