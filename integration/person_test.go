//go:build unix

package integration

import (
	"os"
	"regexp"
	"strconv"
	"strings"
)

// A question is a prompt that the person is looking at: a dialog if the machine has a desktop, and otherwise a terminal.
type question interface {
	// allow takes what else the prompt asks for, apart from the passphrase at a terminal.
	allow(entries ...string)
	deny()
	// shows returns the prompt's text.
	shows() string
}

// asked waits for the prompt of a process that has no terminal, and checks that it shows texts.
func (w *world) asked(texts ...string) question {
	w.t.Helper()
	if w.desktop != nil {
		return w.askedAtDesktop(texts...)
	}
	q := w.attended("", "approve", w.untilWaiting(1)[0]).console.question(texts...)
	q.isApprove = true
	return q
}

// attended starts keygrant with a person at hand. Its streams are pipes, also where it has a terminal to ask at.
func (w *world) attended(input string, args ...string) *process {
	w.t.Helper()
	if w.desktop != nil {
		return w.pipe(input, args...)
	}
	c := w.newConsole(500) // so that no text is broken across rows
	cmd := w.with("NO_COLOR=1").command(binary, args...)
	cmd.Stdin, cmd.ExtraFiles = strings.NewReader(input), []*os.File{c.tty}
	cmd.SysProcAttr.Setctty, cmd.SysProcAttr.Ctty = true, 3
	c.process = w.spawn(cmd)
	c.console = c
	return c.process
}

// asks waits for the next prompt of an attended process, and checks that it shows texts.
func (p *process) asks(texts ...string) question {
	p.w.t.Helper()
	if p.console == nil {
		return p.w.asked(texts...)
	}
	return p.console.question(texts...)
}

// A typedQuestion is a prompt at a terminal.
type typedQuestion struct {
	c    *console
	text string
	// isApprove is set if `keygrant approve` shows it, which ends once the answer has arrived.
	isApprove bool
}

func (c *console) question(texts ...string) *typedQuestion {
	c.w.t.Helper()
	from := c.seen
	defer func() {
		if c.w.t.Failed() {
			c.w.t.Logf("%q printed:\n%s%s", c.cmd.Args, &c.stdout, &c.stderr)
		}
	}()
	c.sees("Passphrase to allow (Enter denies): ")
	q := &typedQuestion{c: c, text: strings.ReplaceAll(c.screen.String()[from:c.seen], "\r\n", "\n")}
	has(c.w.t, q.text, texts...)
	return q
}

func (q *typedQuestion) shows() string { return q.text }

func (q *typedQuestion) allow(entries ...string) {
	q.c.w.t.Helper()
	q.c.enters(passphrase)
	for _, entry := range entries {
		q.c.sees(": ").enters(entry)
	}
	if q.isApprove {
		q.c.wait()
	}
}

// deny presses Ctrl-C, which counts at once. Enter does only after a pause.
func (q *typedQuestion) deny() {
	q.c.w.t.Helper()
	q.c.types("\x03")
	if q.isApprove {
		q.c.exits(77)
	}
}

// allowed runs keygrant, and allows its prompt.
func (w *world) allowed(args ...string) *process {
	w.t.Helper()
	p := w.attended("", args...)
	p.asks().allow()
	return p
}

// valueOf returns what a command is given for a secret.
func (w *world) valueOf(name string, entries ...string) string {
	w.t.Helper()
	p := w.attended("", "exec", name, "--no-redact", "--", "printenv", name)
	p.asks().allow(entries...)
	return strings.TrimSuffix(p.exits(0), "\n")
}

func (w *world) untilWaiting(n int) (ids []string) {
	w.t.Helper()
	w.until("requests to wait", func() bool {
		ids = nil
		for _, match := range regexp.MustCompile(`as request (\w{10})`).FindAllStringSubmatch(w.start("status").exits(0), -1) {
			ids = append(ids, match[1])
		}
		return len(ids) == n
	})
	return ids
}

// unlocked gives a server the key, which it needs to note what has been approved.
func (a *agent) unlocked() *agent {
	a.w.t.Helper()
	a.w.allowed("unlock", strconv.Itoa(a.cmd.Process.Pid)).exits(0)
	return a
}
