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
		fmt.Fprintln(w, margin+strings.Repeat(" ", max(1, marginWidth-displayWidth(margin)))+line)
		margin = ""
	}
	for _, line := range i.details {
		fmt.Fprintln(w, strings.Repeat(" ", screenWidth-detailWidth)+line)
	}
}

// printable masks keys and makes hidden characters visible. Call it before cutting text, because part of a key is not
// recognised.
func printable(text string) string { return approval.Line(redact.Scrub(text)) }

// displayWidth returns how many terminal columns printable text takes.
func displayWidth(text string) (n int) {
	for _, r := range text {
		n++
		if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth || r >= 0x1f000 {
			n++
		}
	}
	return n
}

// truncate returns the start of printable text that fits in room columns.
func truncate(text string, room int) string {
	for at, r := range text {
		if room -= displayWidth(string(r)); room < 0 {
			return text[:at]
		}
	}
	return text
}

// wrapText breaks text into at most maxLines lines, between words where it can. Text that is cut ends in an ellipsis.
func wrapText(text string, room, maxLines int) (lines []string) {
	for text = printable(text); displayWidth(text) > room; {
		if len(lines) == maxLines-1 {
			start := truncate(text, room-1)
			return append(lines, start+ellipsis)
		}
		start := truncate(text, room)
		if gap := strings.LastIndexByte(text[:len(start)+1], ' '); gap > len(start)/3 {
			start = text[:gap]
		}
		lines, text = append(lines, start), strings.TrimPrefix(text[len(start):], " ")
	}
	return append(lines, text)
}

// shortPath shortens a path to room columns. It keeps the end, which is the most useful part.
func shortPath(path string, room int) string {
	if home, err := os.UserHomeDir(); err == nil && filepath.IsAbs(path) {
		if rest, ok := strings.CutPrefix(path, home); ok && (rest == "" || os.IsPathSeparator(rest[0])) {
			path = "~" + rest
		}
	}
	if path = printable(path); displayWidth(path) <= room {
		return path
	}
	runes := []rune(path)
	slices.Reverse(runes)
	end := truncate(string(runes), room-1)
	return ellipsis + path[len(path)-len(end):]
}

// noteProblems writes each line of text as a note that fits the screen.
func noteProblems(text string) {
	const prefix = "keygrant: "
	for problem := range strings.SplitSeq(text, "\n") {
		lines := wrapText(problem, screenWidth-len(prefix), 20)
		notePrintable(strings.Join(lines, "\n"+strings.Repeat(" ", len(prefix))))
	}
}
