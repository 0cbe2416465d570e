//go:build unix

package leftovers

import (
	"os"
	"strings"
	"syscall"
	"testing"
)

func TestNoPipeIsReadAndNoLinkIsFollowed(t *testing.T) {
	x := newFixture(t)
	x.write("outside/chats/a.json", value)
	x.write(".gemini/tmp/other", "")
	x.must(syscall.Mkfifo(x.path("app/pipe"), 0o600))
	x.must(syscall.Mkfifo(x.path(".bash_history"), 0o600))
	x.must(os.Symlink(x.path("outside"), x.path("app/out")))
	x.must(os.Symlink(x.path("outside/chats/a.json"), x.path(".zsh_history")))
	x.must(os.Symlink(x.path("outside"), x.path(".gemini/tmp/linked")))
	if report := x.finds(); len(report.Gaps[Link]) != 3 {
		t.Errorf("the gaps are %q", report.Gaps)
	}
}

func TestADirectoryThatBecomesALinkIsNotEdited(t *testing.T) {
	x := newFixture(t)
	x.write(session, value)
	err := x.fix(func() {
		x.must(os.Rename(x.path(".claude/projects/p"), x.path("app/p")))
		x.must(os.Symlink(x.path("app/p"), x.path(".claude/projects/p")))
	})
	if err == nil || !strings.Contains(err.Error(), "linked") || x.read("app/p/s.jsonl") != value {
		t.Errorf("got %v", err)
	}
}

func TestAnAgentsDirectoryThatCannotBeReadIsSaid(t *testing.T) {
	if os.Geteuid() == 0 { // root reads every directory
		if err := syscall.Seteuid(65534); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = syscall.Seteuid(0) })
	}
	for _, dir := range []string{".gemini/tmp", ".gemini/tmp/p", ".gemini"} {
		x := newFixture(t)
		x.write(".gemini/tmp/p/chats/a.json", value)
		x.must(os.Chmod(x.path(dir), 0))
		if report := x.finds(); report.Gaps[Unreadable] == nil {
			t.Errorf("without %s, the gaps are %q", dir, report.Gaps)
		}
		x.must(os.Chmod(x.path(dir), 0o700))
	}
}
