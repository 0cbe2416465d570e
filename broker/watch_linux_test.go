package broker_test

import (
	"bytes"
	"context"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"keygrant/internal/approval"
	"keygrant/internal/run"
)

// watched returns a server that has a pass for a repository.
func watched(t *testing.T) *process {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is not installed")
	}
	p := shop(t)
	p.outside("git init -q && rm -rf .git/hooks")
	p.getsPass()
	return p
}

func (p *process) outside(script string) {
	p.Helper()
	cmd := exec.CommandContext(p.Context(), "sh", "-ec", script)
	cmd.Dir = p.dir
	if out, err := cmd.CombinedOutput(); err != nil {
		p.Fatalf("%v\n%s", err, out)
	}
}

// really runs a script under the pass, and sends its exit.
func (p *process) really(script string) <-chan run.Exit {
	name := filepath.Base(p.TempDir()) + ".sh"
	p.write(filepath.Join(p.dir, name), script)
	r, exits := p.agent("sh "+name), make(chan run.Exit, 1)
	r.Launcher = run.Captured{Stdout: &bytes.Buffer{}, Stderr: &bytes.Buffer{}}
	go func() {
		exit, err := p.runCommand(p.Context(), r)
		if err != nil || !exit.UnderPass {
			p.Errorf("%s did not run under a pass: %v", script, err)
		}
		exits <- exit
	}()
	return exits
}

func (p *process) found(pattern string) bool {
	paths, _ := filepath.Glob(filepath.Join(p.dir, pattern))
	return paths != nil
}

func (p *process) until(pattern string) {
	p.Helper()
	for deadline := time.Now().Add(30 * time.Second); !p.found(pattern); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.Fatalf("%s did not appear", pattern)
		}
	}
}

func (p *process) hasNoPass() {
	p.Helper()
	p.asks(p.agent("app --version"))
	for _, r := range p.records() {
		if strings.Contains(r.Detail, "the pass has ended") {
			return
		}
	}
	p.Error("the audit log does not say that the pass has ended")
}

func TestANewGuardedFileStopsTheCommandAndEndsThePass(t *testing.T) {
	t.Parallel()
	for script, name := range map[string]string{
		"echo {} > .mcp.j''son; sleep 600":                        ".mcp.json",
		"mkdir x; echo {} > x/tasks.json; mv x .vscode":           ".vscode/tasks.json",
		"ln -s absent opencode.j''son":                            "opencode.json",
		"mkdir x; echo {} > x/settings.json; ln -s x .cl''aude":   ".claude",
		"echo > .git/config.work''tree; setsid sleep 600 & wait ": ".git/config.worktree",
	} {
		t.Run(name, func(t *testing.T) {
			p := watched(t)
			p.dialog.will(allow)
			exit := <-p.really(script)
			if has(t, strings.Join(exit.Notes, "\n"), name+" appeared", "the pass has ended"); !exit.Damaged {
				t.Error("the result is no error")
			}
			p.until(name + ".keygrant-*")
			if has(t, p.dialog.last(), name, "Move this aside?"); p.found(name) {
				t.Error("the file is still there")
			}
			p.hasNoPass()
		})
	}
}

func TestWhatIsPlainlyTheCommandsIsMovedAsideAtOnce(t *testing.T) {
	for script, name := range map[string]string{"echo /tmp > .git/common''dir": ".git/commondir", "echo {} > .mcp.json": ".mcp.json"} {
		t.Run(name, func(t *testing.T) {
			p := watched(t)
			asked := make(chan struct{})
			p.dialog.will(after(func() { close(asked) }, deny))
			has(t, strings.Join((<-p.really(script)).Notes, "\n"), "was moved aside")
			<-asked
			p.hasNoPass()
			if p.found(name) || !p.found(name+".keygrant-*") {
				t.Errorf("%s was not moved aside", name)
			}
		})
	}
}

func TestAPersonsNewFileStaysWhereItIs(t *testing.T) {
	p := watched(t)
	asked := make(chan struct{})
	p.dialog.will(after(func() { close(asked) }, deny))
	exits := p.really("touch started; sleep 600")
	p.until("started")
	p.outside("echo mine > .mcp.json")
	has(t, strings.Join((<-exits).Notes, "\n"), "cannot tell who made it")
	<-asked
	p.hasNoPass()
	p.Close()
	p.outside("grep mine .mcp.json")
}

func TestADaemonIsWatchedAfterItsCommandHasEnded(t *testing.T) {
	p := watched(t)
	asked := make(chan struct{})
	p.dialog.will(after(func() { close(asked) }, allow))
	exit := <-p.really(`mkfifo later; setsid env -i sh -c 'echo $$ > pid; read x < later; echo > .mcp.json; exec sleep 60' >/dev/null 2>&1 &
		until [ -s pid ]; do sleep 0.01; done`)
	if exit.Damaged {
		t.Fatal(exit.Notes)
	}
	p.outside("echo > later")
	<-asked
	p.until(".mcp.json.keygrant-*")
	p.outside(`! grep -s . "/proc/$(cat pid)/mountinfo"`)
	p.hasNoPass()
}

func TestAMissingDirectoryIsGuardedUntilTheLastCommandEnds(t *testing.T) {
	p := watched(t)
	p.outside("mkdir .opencode; touch .opencode/kept; git add -A; mkfifo .git/later")
	exits := p.really("touch .git/started; read x < .git/later; mkdir -p .git/hooks; ! touch .git/hooks/x && ! touch .opencode/plugins/x")
	p.until(".git/started")
	p.outside("! git status --porcelain | grep plugin")
	cleaned := <-p.really("git clean -fd .opencode")
	p.outside("echo mine > .opencode/tools/x; echo > .git/later")
	if exit := <-exits; exit.Status != 0 || exit.Damaged || cleaned.Status != 0 {
		t.Errorf("the commands ended with %v and %v", exit, cleaned)
	}
	if p.found(".git/hooks") || p.found(".opencode/plugins") || !p.found(".opencode/tools/x") {
		t.Error("an empty directory is left, or the person's file is gone")
	}
}

func TestANewFileThatNobodyClaimsStaysAndTheNextPromptSaysSo(t *testing.T) {
	p := watched(t)
	asked := make(chan struct{})
	p.dialog.will(func(ctx context.Context, _ *approval.Prompt) (approval.Verdict, error) {
		close(asked)
		<-ctx.Done()
		return approval.Verdict{}, ctx.Err()
	})
	exits := p.really("touch started; sleep 600")
	p.until("started")
	p.outside("echo mine > .mcp.json")
	<-exits
	<-asked
	p.Close()
	p.hasNoPass()
	has(t, p.dialog.last(), ".mcp.json appeared under a pass")
	p.outside("grep mine .mcp.json")
}

func TestAModeDoesNotKeepANewFileInPlace(t *testing.T) {
	p := watched(t)
	p.dialog.will(allow)
	<-p.really("mkdir x; echo {} > x/settings.json; chmod 500 x; mv x .claude")
	p.until(".claude/settings.json.keygrant-*")
}

func TestTakingAGuardedFileOutOfTheIndexIsNoError(t *testing.T) {
	p := watched(t)
	const git = "git -c user.name=a -c user.email=a@example.com "
	p.outside("echo 1 > .mcp.json; git add .mcp.json; " + git + "commit -qm a; git branch with")
	if exit := <-p.really("git rm -q --cached .mcp.json && " + git + "commit -qm b"); exit.Status != 0 || exit.Damaged {
		t.Errorf("it ended with %v", exit)
	}
	p.outside("git branch without; git checkout -qf with")
	has(t, strings.Join((<-p.really("git checkout without")).Notes, "\n"), "the old text is still there")
}
