package audit

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

func readOn(t *testing.T, l *Log, at *Position) (seen []string) {
	t.Helper()
	for {
		entries, err := l.After(*at)
		if must(t, err); len(entries) == 0 {
			return seen
		}
		for _, e := range entries {
			seen, *at = append(seen, fmt.Sprint(e.Record.Seq, map[bool]string{true: "!"}[e.Broken != nil])), e.Next
		}
	}
}

func TestAfterGivesEachRecordOnceAcrossFiles(t *testing.T) {
	for _, step := range []int{1, 2, 7} {
		l := Open(t.TempDir())
		l.maxFile = 700
		var at Position
		got, want := readOn(t, l, &at), []string(nil)
		for i := 1; i <= 21; i++ {
			must(t, l.Note(Record{Event: Request}))
			want = append(want, fmt.Sprint(i))
			if i%step == 0 || i == 21 {
				got = append(got, readOn(t, l, &at)...)
			}
		}
		if older, _ := l.olderFiles(); !slices.Equal(got, want) || len(older) < 3 {
			t.Errorf("every %d records, from %d files: got %v", step, len(older), got)
		}
	}
}

func TestAfterTellsOfWhatIsBrokenOrRewritten(t *testing.T) {
	l, lines := logOf(t, 5)
	rewrite(t, l, []string{lines[0], "garbage\n", lines[1], lines[3], lines[4], `{"torn`})
	var at Position
	if got := readOn(t, l, &at); !slices.Equal(got, []string{"1", "0!", "2", "4!", "5"}) {
		t.Errorf("got %v", got)
	}
	for _, now := range [][]string{append(lines, lines...), lines[:2], nil} {
		rewrite(t, l, now)
		if _, err := l.After(at); !errors.Is(err, ErrRewritten) {
			t.Errorf("with %d lines: got %v", len(now), err)
		}
	}
}

func TestAfterGoesOnPastAnyDamage(t *testing.T) {
	l, lines := logOf(t, 5)
	older := l.path("audit-000000000002.jsonl")
	must(t, os.WriteFile(older, []byte(lines[0]+lines[1]), 0o600))
	rewrite(t, l, []string{"garbage\n", strings.Repeat("\x00", 300_000) + "\n", lines[2]})
	var at Position
	if got := readOn(t, l, &at); !slices.Equal(got, []string{"1", "2", "0!", "0!", "0!", "3", "0!"}) {
		t.Errorf("got %v", got)
	}
	must(t, l.Note(Record{Event: Set}))
	if got := readOn(t, l, &at); !slices.Equal(got, []string{"6"}) || l.VerifyUnchanged(at) != nil {
		t.Errorf("after a tail was cut off, got %v and %v", got, l.VerifyUnchanged(at))
	}
	must(t, os.WriteFile(older, []byte(strings.Replace(lines[0], "one", "two", 1)+lines[1]), 0o600))
	edited := l.VerifyUnchanged(at)
	must(t, os.Remove(older))
	if !errors.Is(edited, ErrRewritten) || !errors.Is(l.VerifyUnchanged(at), ErrRewritten) {
		t.Errorf("an edit gives %v, and a deletion %v", edited, l.VerifyUnchanged(at))
	}
}

func TestFollowingShowsTheLastAndThenWhatIsNew(t *testing.T) {
	l, _ := logOf(t, 5)
	ctx, stop := context.WithCancel(t.Context())
	var seen []int64
	steps := []func(){func() { must(t, l.Note(Record{Event: Set}, Record{Event: Set}, Record{Event: Set})) }, stop}
	filter := Filter{Last: 2, CaughtUp: func() {
		steps[0]()
		steps = steps[1:]
	}}
	must(t, l.Select(ctx, filter, func(r Record) { seen = append(seen, r.Seq) }))
	if !slices.Equal(seen, []int64{4, 5, 6, 7, 8}) {
		t.Errorf("got %v", seen)
	}
}
