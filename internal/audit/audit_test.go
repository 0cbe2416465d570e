package audit

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func logOf(t *testing.T, n int) (*Log, []string) {
	l := Open(t.TempDir())
	for range n {
		must(t, l.Append(Record{Event: Request, Command: "echo <one>\n"}))
	}
	data, err := os.ReadFile(l.path(currentFile))
	must(t, err)
	return l, slices.Collect(strings.Lines(string(data)))
}

func rewrite(t *testing.T, l *Log, lines []string) {
	must(t, os.WriteFile(l.path(currentFile), []byte(strings.Join(lines, "")), 0o600))
}

func wantWhole(t *testing.T, l *Log, records int64) {
	t.Helper()
	if last, err := l.Verify(); err != nil || last.Seq != records {
		t.Fatalf("got %d records and %v, want %d", last.Seq, err, records)
	}
}

func TestVerifyNamesTheFirstBrokenRecord(t *testing.T) {
	rehashed := func(line string) string {
		r, _ := parse([]byte(strings.TrimSpace(line)))
		r.Command = "ls"
		encoded, _ := r.encode()
		return string(encoded)
	}
	for name, c := range map[string]struct {
		edit func([]string) []string
		want int64
	}{
		"edited":        {func(l []string) []string { l[2] = strings.Replace(l[2], "one", "two", 1); return l }, 3},
		"rehashed":      {func(l []string) []string { l[2] = rehashed(l[2]); return l }, 4},
		"last rehashed": {func(l []string) []string { l[4] = rehashed(l[4]); return l }, 5},
		"removed":       {func(l []string) []string { return slices.Delete(l, 1, 2) }, 2},
		"first removed": {func(l []string) []string { return l[1:] }, 1},
		"swapped":       {func(l []string) []string { l[1], l[2] = l[2], l[1]; return l }, 2},
		"junk":          {func(l []string) []string { return slices.Insert(l, 3, "junk\n") }, 4},
		"shortened":     {func(l []string) []string { return l[:3] }, 4},
		"emptied":       {func([]string) []string { return nil }, 1},
	} {
		t.Run(name, func(t *testing.T) {
			l, lines := logOf(t, 5)
			rewrite(t, l, c.edit(lines))
			for round := range 2 { // a later record must not paper over the damage
				_, err := l.Verify()
				var seq int64
				_, _ = fmt.Sscanf(fmt.Sprint(err), "the audit log is broken at record %d", &seq)
				if seq != c.want && (round == 0 || seq != c.want+1) {
					t.Fatalf("got %v, want record %d", err, c.want)
				}
				must(t, l.Append(Record{Event: Revoke}))
			}
		})
	}
}

func TestGoesOnAfterAKilledWriter(t *testing.T) {
	l, lines := logOf(t, 2)
	rewrite(t, l, append(lines, `{"v":1,"seq":3,"ti`))
	wantWhole(t, l, 2)
	oldHead, err := os.ReadFile(l.path("audit.head"))
	must(t, err)
	must(t, l.Append(Record{Event: Revoke}))
	must(t, os.WriteFile(l.path("audit.head"), oldHead, 0o600))
	must(t, l.Append(Record{Event: Revoke}))
	wantWhole(t, l, 4)
}

func TestManyWritersAndRotation(t *testing.T) {
	home := t.TempDir()
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			l := Open(home)
			l.maxFile = 4000
			for i := range 20 {
				if err := l.append([]Record{{Event: Request}, {Event: Grant}}, i%5 == 0); err != nil {
					t.Error(err)
				}
			}
		})
	}
	wg.Wait()
	wantWhole(t, Open(home), 320)
	older, _ := filepath.Glob(filepath.Join(home, "audit-*.jsonl"))
	if len(older) < 5 {
		t.Fatalf("only %d files were set aside", len(older))
	}
	must(t, os.Remove(older[1]))
	if _, err := Open(home).Verify(); err == nil {
		t.Error("a missing file went unnoticed")
	}
}

func TestNotesFollowTheLogWhereverItGoes(t *testing.T) {
	l := Open(filepath.Join(t.TempDir(), "home"))
	other := Open(l.home)
	for _, writer := range []*Log{l, l, l, other, other, l, l} {
		must(t, writer.Note(Record{Event: Call}))
	}
	wantWhole(t, l, 7)
	must(t, os.Rename(l.home, l.home+".old"))
	for range 3 {
		must(t, l.Note(Record{Event: Call}))
	}
	wantWhole(t, l, 3)
	wantWhole(t, Open(l.home+".old"), 7)
}

func TestTheChainGoesOnWithoutItsHead(t *testing.T) {
	for _, maxFile := range []int64{1, maxFile} {
		l := Open(t.TempDir())
		l.maxFile = maxFile
		for range 3 {
			must(t, l.Note(Record{Event: Call}))
			must(t, os.Remove(l.path(headFile))) // it fails unless the note made it again
		}
		must(t, l.Append(Record{Event: Revoke}))
		wantWhole(t, l, 4)
	}
}

func TestEmptyHome(t *testing.T) {
	wantWhole(t, Open(filepath.Join(t.TempDir(), "none")), 0)
}

func BenchmarkAppend(b *testing.B) {
	l := Open(b.TempDir())
	for b.Loop() {
		if err := l.Append(Record{Event: Request, Command: "true"}); err != nil {
			b.Fatal(err)
		}
	}
}

// FuzzRecord checks that no other line passes for one that was written.
func FuzzRecord(f *testing.F) {
	f.Add("echo \"a\"\n", `{"v":1,"hash":""}`)
	f.Fuzz(func(t *testing.T, command, other string) {
		written := Record{Version: formatVersion, Seq: 1, Command: command}
		line, err := written.encode()
		if err != nil {
			t.Fatal(err)
		}
		line = line[:len(line)-1]
		if r, err := parse(line); err != nil || r.Hash != written.Hash {
			t.Errorf("%s: %v", line, err)
		}
		if r, err := parse([]byte(other)); err == nil && r.Hash == written.Hash && strings.TrimSuffix(other, "\n") != string(line) {
			t.Errorf("%s passes for %s", other, line)
		}
	})
}
