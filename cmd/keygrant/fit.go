package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/width"

	"keygrant/internal/approval"
	"keygrant/internal/redact"
)

const (
	screenWidth = 80
	// marginWidth is the room to the left of an item's text.
	marginWidth = 15
	textWidth   = screenWidth - marginWidth
	// detailWidth is the room under an item's title, set in so that the title stands out.
	detailWidth = textWidth - 2
	ellipsis    = "…"
)

// An item is a few lines that fit the screen, with a word or two in the margin of the first.
type item struct {
	margin         string
	title, details []string
}

func (i item) print(w io.Writer) {
	margin := i.margin
	for _, line := range i.title {
		fmt.Fprintln(w, margin+strings.Repeat(" ", max(1, marginWidth-columns(margin)))+line)
		margin = ""
	}
	for _, line := range i.details {
		fmt.Fprintln(w, strings.Repeat(" ", screenWidth-detailWidth)+line)
	}
}

// printable must come before any cut, as part of a key cannot be recognised.
func printable(text string) string { return approval.Line(redact.Scrub(text)) }

// columns returns how wide printable text is on a terminal.
func columns(text string) (n int) {
	for _, r := range text {
		n++
		if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth || r >= 0x1f000 {
			n++
		}
	}
	return n
}

// startOf returns as much of printable text as fits in room columns.
func startOf(text string, room int) string {
	for at, r := range text {
		if room -= columns(string(r)); room < 0 {
			return text[:at]
		}
	}
	return text
}

// fold breaks any text into lines, between words where it can. If it takes more than
// most lines, the last ends in an ellipsis.
func fold(text string, room, most int) (lines []string) {
	for text = printable(text); columns(text) > room; {
		if len(lines) == most-1 {
			start := startOf(text, room-1)
			return append(lines, start+ellipsis)
		}
		start := startOf(text, room)
		if gap := strings.LastIndexByte(text[:len(start)+1], ' '); gap > len(start)/3 {
			start = text[:gap]
		}
		lines, text = append(lines, start), strings.TrimPrefix(text[len(start):], " ")
	}
	return append(lines, text)
}

// shortPath fits a path into room, keeping its end, which says the most.
func shortPath(path string, room int) string {
	if home, err := os.UserHomeDir(); err == nil && filepath.IsAbs(path) {
		if rest, ok := strings.CutPrefix(path, home); ok && (rest == "" || os.IsPathSeparator(rest[0])) {
			path = "~" + rest
		}
	}
	if path = printable(path); columns(path) <= room {
		return path
	}
	runes := []rune(path)
	slices.Reverse(runes)
	end := startOf(string(runes), room-1)
	return ellipsis + path[len(path)-len(end):]
}

// noteProblems writes each line of text as a note that fits the screen.
func noteProblems(text string) {
	const prefix = "keygrant: "
	for problem := range strings.SplitSeq(text, "\n") {
		lines := fold(problem, screenWidth-len(prefix), 20)
		notePrintable(strings.Join(lines, "\n"+strings.Repeat(" ", len(prefix))))
	}
}
