package broker_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"keygrant/broker"
	"keygrant/internal/run"
	"keygrant/internal/run/confine"
)

const (
	devFile  = "# keys\r\nexport A_KEY='dev-made-up-7x' # ours\r\nPORT=3000\r\n"
	liveFile = "A_KEY=live-made-up-7x\n"
)

// serving returns a server in a repository that ignores its env files.
func serving(t *testing.T) *process {
	p := newHome(t)
	if _, err := confine.ForPasses(t.Context(), p.Home); err != nil && os.Getenv("CI") == "" {
		t.Skipf("this system gives no mount namespace: %v", err)
	}
	p.imports("shop", map[string]string{".gitignore": ".env*\n", ".env": devFile, ".env.production": liveFile})
	p.git("init", "-q")
	return p
}

func (p *process) git(args ...string) {
	p.Helper()
	if _, err := exec.LookPath("git"); err != nil {
		p.Skip("git is missing")
	}
	git := exec.Command("git", args...)
	git.Dir, git.Env = p.dir, []string{"HOME=" + p.Home}
	if out, err := git.CombinedOutput(); err != nil {
		p.Fatalf("git %s: %v\n%s", args, err, out)
	}
}

// output runs a script for real, and returns its masked output and keygrant's notes.
func (p *process) output(script string, change ...func(*broker.AgentRequest)) (string, error) {
	var stdout, stderr strings.Builder
	r := p.agent(script, change...)
	r.Launcher = run.Captured{Stdout: &stdout, Stderr: &stderr}
	exit, err := p.runCommand(p.Context(), r)
	return stdout.String() + stderr.String() + strings.Join(exit.Notes, "\n"), err
}

// allowed is output, after one Allow.
func (p *process) allowed(script string, change ...func(*broker.AgentRequest)) string {
	p.Helper()
	p.dialog.will(allow)
	out, err := p.output(script, change...)
	must(p.T, err)
	return out
}

func TestACommandSeesItsFilesAsTheyWereBeforeImport(t *testing.T) {
	p := serving(t)
	must(t, os.Chmod(filepath.Join(p.dir, ".env"), 0o640))
	before := p.read(".env")
	out := p.allowed("cat .env > seen; cat .env.production > other; stat -c %a .env; stat -f -c %T .env; cat .env")
	has(t, out, "640\ntmpfs\n", "A_KEY='[A_KEY:REDACTED]'")
	if p.read("seen") != devFile || p.read(".env") != before || strings.Contains(before+p.read("other"), "made-up") {
		t.Errorf("it saw %q and %q, and left %q", p.read("seen"), p.read("other"), p.read(".env"))
	}
}
