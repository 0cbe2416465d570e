package leftovers

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"keygrant/internal/redact"
	"keygrant/internal/setup/agents"
	"keygrant/internal/sys/disk"
)

const (
	value    = "Zq8vN2xKp4Lm7Rt9Wb3Yc6Hd1Fg5Js0A"
	awkward  = `p"Q7\x/Vb9<Lk2Zr8Tn4Wm6Yc1Hd5Gf3Js`
	document = `{"type":"account","private_key":"Mx4Tb7Qw9Ze2Rk5Yn8Uv1Ic3Op6As0Df"}`
	unknown  = "ghp_" + "madeUp5gH7jK9mN1pQ3sT5vW7yZ9bC1dE3fG"
	session  = ".claude/projects/p/s.jsonl"
)

// A fixture is a scratch user's home, with a project in it.
type fixture struct {
	*testing.T
	Search
	env map[string]string
}

func newFixture(t *testing.T) *fixture {
	user := disk.Target(t.TempDir())
	x := &fixture{T: t, env: map[string]string{}}
	getenv := func(name string) string { return x.env[name] }
	x.Machine = agents.Machine{User: user, Project: filepath.Join(user, "app"), OS: runtime.GOOS, Getenv: getenv}
	x.Prints = redact.NewFingerprints([]redact.Secret{
		{Name: "K", Value: []byte(value)}, {Name: "ODD", Value: []byte(awkward)}, {Name: "DOC", Value: []byte(document)},
	})
	x.Limit = time.Minute
	x.write("app/.git/config", "")
	return x
}

func (x *fixture) must(err error) {
	x.Helper()
	if err != nil {
		x.Fatal(err)
	}
}

func (x *fixture) path(name string) string { return filepath.Join(x.Machine.User, name) }

func (x *fixture) write(name, text string) {
	x.must(os.MkdirAll(filepath.Dir(x.path(name)), 0o700))
	x.must(os.WriteFile(x.path(name), []byte(text), 0o600))
}

func (x *fixture) read(name string) string {
	data, err := os.ReadFile(x.path(name))
	x.must(err)
	return string(data)
}

func (x *fixture) finds(want ...string) Report {
	x.Helper()
	report := x.Search.Run(x.Context())
	var got []string
	for _, hit := range report.Hits {
		for _, key := range hit.Keys {
			got = append(got, fmt.Sprintf("%s:%d %s", filepath.ToSlash(hit.Name), key.Line, key.Name))
		}
	}
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		x.Errorf("it found %q, want %q", got, want)
	}
	return report
}

// fix returns why it left any file. meanwhile runs when a person would be reading the prompt.
func (x *fixture) fix(meanwhile func()) (left error) {
	edits := x.Plan(x.Context(), x.Search.Run(x.Context()))
	meanwhile()
	for _, e := range edits {
		if e.Err == nil {
			e.Err = e.Apply(x.Context(), x.Prints)
		}
		left = errors.Join(left, e.Err)
	}
	return left
}

func TestTheAgentsVariablesMoveThePlaces(t *testing.T) {
	x := newFixture(t)
	x.env = map[string]string{"CLAUDE_CONFIG_DIR": x.path("c[1]"), "CODEX_HOME": x.path("x"), "XDG_DATA_HOME": x.path("d")}
	x.write("c[1]/backups/.claude.json.backup.1", value)
	x.write("x/sessions/2027/r.jsonl", "\n"+value)
	x.write("d/opencode/opencode.db", "SQLite\x00"+value)
	x.write("notes.txt", value)
	x.finds("~/c[1]/backups/.claude.json.backup.1:1 K", "~/x/sessions/2027/r.jsonl:2 K", "~/d/opencode/opencode.db:0 K")
}

func TestAValueIsFoundAnywhereInALargeFile(t *testing.T) {
	for _, at := range []int{pieceSize - overlap - 9, pieceSize - 9, pieceSize - len(value), 2*pieceSize - overlap - 9} {
		x := newFixture(t)
		x.write("app/big.log", strings.Repeat("a line\n", at/7)+strings.Repeat(" ", at%7)+value)
		x.finds(fmt.Sprintf("big.log:%d K", at/7+1))
	}
}

func TestWhatIsNotSearchedIsSaid(t *testing.T) {
	x := newFixture(t)
	x.write("app/node_modules/a/index.js", value)
	x.write("app/log.gz", "\x1f\x8b"+value)
	x.write("app/dist/sample.js", unknown)
	x.write("app/"+value+".txt", unknown)
	report := x.finds("[K:REDACTED].txt:1 a GitHub token")
	if !slices.Contains(report.Gaps[Dependency], "node_modules") || !slices.Contains(report.Gaps[Compressed], "log.gz") {
		t.Errorf("the gaps are %q", report.Gaps)
	}
	x.Limit = 0
	if report = x.finds(); report.Gaps[OutOfTime] == nil || report.Searched > 0 {
		t.Errorf("with no time, it reports %+v", report)
	}
	x.Limit, x.Machine.Project = time.Minute, x.Machine.User
	if _, isSaid := x.finds().Gaps[NoProject]; !isSaid {
		t.Error("it does not say that it left out the home directory")
	}
}

func TestEveryFormIsRemovedAndTheFileStaysValid(t *testing.T) {
	x := newFixture(t)
	type record struct {
		Text  string
		Image []byte
	}
	var text bytes.Buffer
	for _, secret := range []string{value, awkward, document} {
		inner, _ := json.Marshal(secret)
		for _, before := range []string{"", "a", "ab", "abc\n"} {
			x.must(json.NewEncoder(&text).Encode(record{before + " " + secret + "\n" + string(inner) + unknown, []byte(before + secret)}))
		}
	}
	x.write(session, text.String())
	x.write(".claude/file-history/s/a@v1", document)
	x.write(".claude/file-history/s/b@v1", "A="+value+"\nB=1\n")
	x.write(".bash_history", "ls\ncurl -u "+base64.StdEncoding.EncodeToString([]byte("me:"+value))+"\necho "+value+"\n")
	then := time.Now().Add(-time.Hour).Truncate(time.Second)
	x.must(errors.Join(os.Chmod(x.path(session), 0o640), os.Chtimes(x.path(session), then, then)))
	before, _ := os.Stat(x.path(session))

	x.must(x.fix(func() {}))
	x.finds("~/" + session + ":1 a GitHub token")
	for line := range strings.Lines(x.read(session)) {
		x.must(json.Unmarshal([]byte(line), new(record)))
	}
	if after, _ := os.Stat(x.path(session)); after.Mode() != before.Mode() || after.Size() != before.Size() || !after.ModTime().Equal(then) {
		t.Errorf("it was %v, and is %v", before, after)
	}
	if got := x.read(".claude/file-history/s/a@v1"); !json.Valid([]byte(got)) {
		t.Errorf("the copy of a JSON file is %q", got)
	}
	if got := x.read(".claude/file-history/s/b@v1"); got != "A=keygrant://REMOVEDxxxxxxxxxxxxxx\nB=1\n" {
		t.Errorf("the copy of an env file is %q", got)
	}
	if got := x.read(".bash_history"); !strings.HasSuffix(got, "\necho [K:REDACTED]xxxxxxxxxxxxxxxxxxxx\n") {
		t.Errorf("the history is %q", got)
	}
}

func TestAFileIsLeftUnlessItIsSafeToEdit(t *testing.T) {
	open := func(x *fixture) {
		f, err := os.Open(x.path(session))
		x.must(err)
		x.Cleanup(func() { f.Close() })
	}
	nothing := func(*fixture) {}
	for name, c := range map[string]struct {
		before, meanwhile func(*fixture)
		why               string
	}{
		"open":        {open, nothing, "has it open"},
		"opened late": {nothing, open, "has it open"},
		"binary":      {func(x *fixture) { x.write(session, "\x00"+value) }, nothing, "binary"},
		"linked":      {func(x *fixture) { x.must(os.Link(x.path(session), x.path("other"))) }, nothing, "linked"},
		"a number": {func(x *fixture) {
			const digits = "8302947561029384756473829105647382910564"
			x.Prints.Add([]redact.Secret{{Name: "N", Value: []byte(digits)}})
			x.write(session, `{"n":`+digits+`,"k":"`+value+`"}`)
		}, nothing, "valid JSON"},
	} {
		t.Run(name, func(t *testing.T) {
			x := newFixture(t)
			x.write(session, value)
			c.before(x)
			if err := x.fix(func() { c.meanwhile(x) }); err == nil || !strings.Contains(err.Error(), c.why) {
				t.Errorf("got %v, want %q", err, c.why)
			}
			if entries, _ := os.ReadDir(filepath.Dir(x.path(session))); len(entries) != 1 || !strings.Contains(x.read(session), value) {
				t.Errorf("it left %v, with %q", entries, x.read(session))
			}
		})
	}
}

func TestAProjectsFilesAndLiveSettingsAreNeverEdited(t *testing.T) {
	x := newFixture(t)
	x.env["CODEX_HOME"] = x.path("app/node_modules")
	for _, name := range []string{"app/old.json", "app/.next/a.js", "app/node_modules/history.jsonl", ".claude.json", ".claude/settings.json"} {
		x.write(name, value)
	}
	if err := x.fix(func() {}); err == nil || !strings.Contains(err.Error(), "in the project") {
		t.Errorf("got %v", err)
	}
	x.finds("old.json:1 K", ".next/a.js:1 K", "node_modules/history.jsonl:1 K", "~/.claude.json:1 K", "~/.claude/settings.json:1 K")
}
