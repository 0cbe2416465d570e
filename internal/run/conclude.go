package run

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
)

// conclude finishes the output of an attached command, and adds to exit what became of it.
func (o *outputs) conclude(exit Exit, stop *stopSignals) Exit {
	defer stop.close()
	if !o.finish(exit.signalled || exit.Recalled, stop.afterExit()) {
		exit.Damaged = true // with no note, which the same reader could hold up
		return exit
	}
	for _, s := range o.streams {
		exit.OutputErr = cmp.Or(exit.OutputErr, s.outputErr())
		if note, damaged := s.account(); note != "" && !slices.Contains(exit.Notes, note) {
			exit.Notes = append(exit.Notes, note)
			exit.Damaged = exit.Damaged || damaged
		}
	}
	if o.isHeld() {
		exit.Notes = append(exit.Notes, "the command left a process running, whose further output is discarded: redirect it to keep it")
	}
	return exit
}

// isHeld reports whether a process still had one of the streams when they were finished.
func (o *outputs) isHeld() bool {
	return slices.ContainsFunc(o.streams, func(s *stream) bool { return s.held })
}

func (s *stream) outputErr() error {
	if to, isFile := s.to.(file); isFile && to.Name() == os.Stdout.Name() && !readerLeft(s.err) {
		return s.err
	}
	return nil
}

// account says how a stream differs from what the command wrote, unless a person sees that anyway.
func (s *stream) account() (note string, damaged bool) {
	to, isFile := s.to.(file)
	if !isFile {
		return "", false
	}
	if s.outputErr() != nil {
		return fmt.Sprintf("the output is incomplete: %v", s.err), true
	}
	report := s.masked.Report()
	info, err := to.Stat()
	if report.Count == 0 || err == nil && info.Mode()&fs.ModeCharDevice != 0 {
		return "", false
	}
	names := strings.Join(report.Names, ", ")
	switch {
	case report.Binary:
		return "the output is binary, and masking " + names + " in it has damaged it: " +
			"discard it, and run the command with --no-redact", true
	case SameFile(to, os.Stderr):
		return "", false // it is a log, where the note would only follow the markers
	}
	return "masked " + names + " in the redirected output: --no-redact leaves it as the command wrote it", false
}

// A file is one of keygrant's own streams, or a writer that leads straight to one.
type file interface {
	Name() string
	Stat() (fs.FileInfo, error)
}

// SameFile reports whether two streams lead to one place.
func SameFile(a, b file) bool {
	infoA, errA := a.Stat()
	infoB, errB := b.Stat()
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
