package audit

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"
)

// mixedLog returns a log of many files, in which requests overlap and their texts need escapes.
func mixedLog(t *testing.T) *Log {
	l := Open(t.TempDir())
	l.maxFile = 4000
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(texts ...string) string { return texts[random.IntN(len(texts))] }
	for i := range 100 {
		earlier := fmt.Sprint("r", random.IntN(i+1))
		must(t, l.Note(
			Record{
				Event: Request, Request: fmt.Sprint("r", i), Secrets: []string{pick("A", "AB", "B (shop)")}, Tool: pick("", "get"),
				Command: pick("curl x", `echo "é" <a>`, `a\b`, `,"request":"r1"`), Dir: pick("/a", `/a"b`, `/a"c`),
			},
			Record{Event: Verdict, Request: earlier, Verdict: pick(Allowed, Denied, Unanswered)},
			Record{Event: Event(pick("exit", "sent")), Request: earlier},
			Record{Event: Set, Secrets: []string{pick("A", "C")}},
		))
	}
	return l
}

func TestNarrowingMissesNothing(t *testing.T) {
	l := mixedLog(t)
	var all []Record
	for r, err := range l.records(Position{}, everyLine) {
		must(t, err)
		all = append(all, r)
	}
	selected := func(f Filter) (picked []int64) {
		must(t, l.Select(t.Context(), f, func(r Record) { picked = append(picked, r.Seq) }))
		return picked
	}
	for _, f := range []Filter{
		{}, {Secret: "A"}, {Secret: "B"}, {Verdict: Denied}, {Text: "get curl"}, {Text: `"é" <`}, {Text: `a\b`}, {Text: `"`},
		{Secret: "A", Verdict: Allowed, Text: "/a"}, {Since: all[200].Time},
		{Since: all[200].Time.In(time.FixedZone("", 3600)), Secret: "C"},
	} {
		// Following decodes every record.
		want := followed(t, l, f)
		if got := selected(f); len(want) == 0 || !slices.Equal(got, want) {
			t.Errorf("%+v picked %v, want %v", f, got, want)
		}
		for _, f.Last = range []int{1, 20, 399, 1000} {
			newest := want[max(0, len(want)-f.Last):]
			if !slices.Equal(selected(f), newest) || !slices.Equal(followed(t, l, f), newest) {
				t.Errorf("%+v did not pick %v", f, newest)
			}
		}
	}
	if dirs := slices.Compact(slices.Sorted(slices.Values(l.Dirs()))); !slices.Equal(dirs, []string{"", "/a", `/a"b`, `/a"c`}) {
		t.Errorf("the directories are %q", dirs)
	}
}

func followed(t *testing.T, l *Log, f Filter) (picked []int64) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	f.CaughtUp = stop
	must(t, l.Select(ctx, f, func(r Record) { picked = append(picked, r.Seq) }))
	return picked
}

func TestVerifyRecentNoticesAnEditToAnyRecordThatItCounts(t *testing.T) {
	l := mixedLog(t)
	last, checked, err := l.VerifyRecent(30)
	if err != nil || last.Seq != 400 || checked < 30 || checked > 60 {
		t.Fatal(last.Seq, checked, err)
	}
	files, _ := l.olderFiles()
	for _, path := range append(files[len(files)-6:], l.path(currentFile)) {
		data, _ := os.ReadFile(path)
		for line := range bytes.Lines(data) {
			r, _ := parse(bytes.TrimSpace(line))
			edited := bytes.Replace(line, []byte(`"event":"`), []byte(`"event":"x`), 1)
			must(t, os.WriteFile(path, bytes.Replace(data, line, edited, 1), 0o600))
			if _, _, err := l.VerifyRecent(30); (err != nil) != (r.Seq > last.Seq-checked) {
				t.Errorf("after an edit to record %d: %v", r.Seq, err)
			}
			if _, err := l.Verify(); err == nil {
				t.Errorf("Verify missed an edit to record %d", r.Seq)
			}
			must(t, os.WriteFile(path, data, 0o600))
		}
	}
}
