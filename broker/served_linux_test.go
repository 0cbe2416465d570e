package broker_test

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"keygrant/broker"
	"keygrant/broker/admin"
	"keygrant/internal/redact"
	"keygrant/internal/run"
	"keygrant/internal/run/confine"
	"keygrant/internal/sys/disk"
)

const (
	devFile  = "# keys\r\nexport A_KEY='dev-made-up-7x' # ours\r\nPORT=3000\r\n"
	liveFile = "A_KEY=live-made-up-7x\n"
)

// serving returns a server in a repository that ignores its env files.
func serving(t *testing.T) *process {
	p := newHome(t)
	if _, err := confine.DetectForPasses(t.Context(), p.Home); err != nil && os.Getenv("CI") == "" {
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

// sees returns what an allowed command finds in a file.
func (p *process) sees(name string, change ...func(*broker.AgentRequest)) string {
	p.Helper()
	p.allowed("cat "+name+" > seen", change...)
	return p.read("seen")
}

func (p *process) path(name string) string { return filepath.Join(p.dir, name) }

func (p *process) link(name, target string) {
	_ = os.Remove(p.path(name))
	must(p.T, os.Symlink(target, p.path(name)))
}

func lacksValues(t *testing.T, text string) {
	t.Helper()
	if strings.Contains(text, "made-up") || !strings.Contains(text, "keygrant://") {
		t.Errorf("it saw %q, and not just references", text)
	}
}

func TestAServedFileKeepsItsEncoding(t *testing.T) {
	p := serving(t)
	wide, err := disk.EncodedLike([]byte("\xff\xfe"), devFile+"NAME=Zoë\r\n")
	must(t, err)
	p.write(p.path(".env"), string(wide))
	p.importAgain()
	if seen := p.sees(".env"); seen != string(wide) || p.read(".env") == seen {
		t.Errorf("it saw %q", seen)
	}
}

func TestOnlyApprovedReferencesAreFilledIn(t *testing.T) {
	p := serving(t)
	p.write(p.path(".env"), p.read(".env")+"#VITE_KEY=keygrant://.env/A_KEY\n#OTHER=keygrant://shared:K\n")
	seen := p.sees(".env", with("A_KEY"))
	has(t, seen, "A_KEY='dev-made-up-7x'", "#VITE_KEY=keygrant://", "#OTHER=keygrant://")
}

func TestTheValuesReachNoArgumentDescriptorOrOtherCommand(t *testing.T) {
	p := serving(t)
	p.dialog.will(allow)
	r := p.agent("true")
	r.Launcher = launchFunc(func(c run.Command) {
		cmd := &exec.Cmd{Path: c.Path, Args: c.Args}
		if c.Confine(cmd); strings.Contains(strings.Join(cmd.Args, " "), "made-up") || len(cmd.ExtraFiles) != 1 {
			t.Errorf("the helper gets %q and %d files", cmd.Args, len(cmd.ExtraFiles))
		}
	})
	must(t, second(p.runCommand(t.Context(), r)))

	ended := make(chan string)
	go func() {
		ended <- p.allowed("ls -l /proc/$$/fd; grep -rs made-up " + p.Home + "; echo $$ > pid; until [ -e done ]; do sleep 0.01; done")
	}()
	for p.read("pid") == "" {
		time.Sleep(5 * time.Millisecond)
	}
	lacksValues(t, p.read(".env"))
	p.allowed("cat .env /proc/$(cat pid)/cwd/.env > seen; touch done", with("K"))
	lacksValues(t, p.read("seen"))
	if out := <-ended; strings.Contains(out, "memfd") || strings.Contains(out, "A_KEY") {
		t.Errorf("the command has more than its file:\n%s", out)
	}
}

type launchFunc func(run.Command)

func (f launchFunc) Start(_ context.Context, c run.Command, _ *redact.Set) (func() run.Exit, error) {
	f(c)
	return func() run.Exit { return run.Exit{} }, nil
}

func TestNoFileIsServedThatGitWouldTake(t *testing.T) {
	for name, expose := range map[string]func(*process){
		"tracked":             func(p *process) { p.git("add", "-f", ".env") },
		"not ignored":         func(p *process) { p.write(p.path(".gitignore"), "") },
		"excepted":            func(p *process) { p.write(p.path(".gitignore"), ".env*\n!.env\n") },
		"a broken repository": func(p *process) { p.write(p.path(".git/index"), "broken") },
	} {
		t.Run(name, func(t *testing.T) {
			p := serving(t)
			has(t, p.sees(".env"), "dev-made-up-7x")
			expose(p)
			lacksValues(t, p.sees(".env")) // the grant is gone too, or the Allow would be left over
			has(t, p.dialog.last(), "Not filled in", ".env, as git")
			has(t, p.allowed("false"), "variables only", ".env, as git")
		})
	}
}

func TestAChangeToAnotherListOfIgnoredFilesIsNoticed(t *testing.T) {
	p := serving(t)
	p.write(p.path(".gitignore"), "")
	p.write(p.path("ignored"), ".env\n")
	p.git("config", "core.excludesFile", p.path("ignored"))
	has(t, p.sees(".env"), "dev-made-up-7x")
	p.write(p.path("ignored"), "")
	lacksValues(t, p.sees(".env"))
}

func TestAChangeDuringThePromptServesNothing(t *testing.T) {
	for name, change := range map[string]func(*process){
		"an edit": func(p *process) { p.write(p.path(".env"), "#VITE_X=keygrant://.env/A_KEY\n") },
		"git add": func(p *process) { p.git("add", "-f", ".env") },
		"a link": func(p *process) {
			p.write(p.path(".env.public"), p.read(".env"))
			p.link(".env", ".env.public")
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := serving(t)
			p.dialog.will(after(func() { change(p) }, allow))
			p.refuses(p.agent("true"), "changed while the prompt was open")
		})
	}
}

func TestALinkThatIsSwappedInAtTheLastMomentLeadsNowhere(t *testing.T) {
	p := serving(t)
	must(t, os.Mkdir(p.path("web"), 0o700))
	p.write(p.path("web/.env"), p.read(".env"))
	var stderr strings.Builder
	p.dialog.will(allow)
	r := p.agent("cat public/.env > seen", in("", "web/.env"))
	r.Launcher = launchFunc(func(c run.Command) {
		must(t, os.Rename(p.path("web"), p.path("public")))
		p.link("web", "public")
		wait, err := run.Captured{Stdout: &stderr, Stderr: &stderr}.Start(t.Context(), c, redact.NewSet(nil))
		must(t, err)
		wait()
	})
	must(t, second(p.runCommand(t.Context(), r)))
	if has(t, stderr.String(), "nothing ran", "a link now leads to it"); p.read("seen") != "" {
		t.Errorf("it saw %q", p.read("seen"))
	}
}

func TestAnEditedFileEndsTheGrant(t *testing.T) {
	p := serving(t)
	p.allowed("true")
	must(t, second(p.output("true")))
	p.write(p.path(".env"), p.read(".env")+"VITE_X=${A_KEY}\n")
	p.asks(p.agent("true"))
}

func TestLinksDoNotSpreadTheValues(t *testing.T) {
	p := serving(t)
	must(t, os.Link(p.path(".env"), p.path("hard.txt")))
	lacksValues(t, p.sees("hard.txt"))

	p.link(".env", "hard.txt")
	has(t, p.sees(".env"), "dev-made-up-7x")
	lacksValues(t, p.sees("hard.txt"))
}

func TestATrackedLinkToAnIgnoredEnvFileIsServedAndCommitsNoValue(t *testing.T) {
	p := serving(t)
	must(t, os.Mkdir(p.path("web"), 0o700))
	p.link("web/.env", "../.env")
	p.git("add", "-f", "web/.env")
	p.allowed("cat web/.env > seen; git add -u; git diff --cached > staged", in("", "web/.env"))
	has(t, p.read("seen"), "dev-made-up-7x")
	has(t, p.read("staged"), "+../.env")
}

func TestAWorktreeThatLacksTheFileGetsVariablesAndNoFile(t *testing.T) {
	p := serving(t)
	p.git("-c", "user.name=a", "-c", "user.email=a@example.com", "commit", "--allow-empty", "-m", "first")
	first := p.dir
	p.git("worktree", "add", "../second")
	p.dir = p.path("../second")
	has(t, p.allowed("echo $A_KEY; ls -A; cat "+first+"/.env > seen"), "[A_KEY:REDACTED]\n.git\n")
	lacksValues(t, p.read("seen"))
}

func TestAValueDoesNotJoinAnEarlierLine(t *testing.T) {
	for _, above := range []string{"VITE_X=\\\n", "VITE_X=\"open\n"} {
		t.Run(above, func(t *testing.T) {
			p := serving(t)
			p.write(p.path(".env"), above+"#A_KEY=keygrant://.env/A_KEY\n")
			lacksValues(t, p.sees(".env"))
			has(t, p.dialog.last(), "a line before A_KEY")
			p.write(p.path(".env"), "DIR=C:\\\n\n# not C:\\\n#A_KEY=keygrant://.env/A_KEY\n")
			has(t, p.sees(".env"), "dev-made-up-7x")
		})
	}
}

func TestABoundKeyAndAFileSecretAreServedAsTheyAreGiven(t *testing.T) {
	p := serving(t)
	p.set(admin.Secret{Name: "B", Value: []byte(value + "B"), HostBinding: admin.HostBinding{Hosts: []string{"api.example"}}})
	p.set(admin.Secret{Name: "F", Value: []byte(value + "F"), File: new(true)})
	p.write(p.path(".env"), "#B=keygrant://shared:B\n#F=keygrant://shared:F\n")
	p.allowed(`cat .env > seen; printf 'B=%s\nF=%s\n' $B $F > given`)
	if seen := p.read("seen"); seen != p.read("given") || strings.Contains(seen, value) {
		t.Errorf("it saw %q, and was given %q", seen, p.read("given"))
	}
	p.refuses(p.agent("docker run --env-file=.env app"), "only a placeholder for B")
}

func TestACommandHoldsTwoSecretsOfOneName(t *testing.T) {
	p := serving(t)
	p.write(p.path(".env.test"), "A_KEY=test-made-up-7x\n")
	p.importAgain()
	both := with("DEV=.env/A_KEY", "TEST=.env.test/A_KEY")
	has(t, p.allowed("echo $DEV $TEST", both), "[shop:.env/A_KEY:REDACTED] [shop:.env.test/A_KEY:REDACTED]")
	has(t, p.dialog.last(), "Real values: A_KEY as DEV, A_KEY as TEST (test)\n")
	has(t, fmt.Sprint(p.records()), "A_KEY (shop) A_KEY (shop, test)")

	for address, text := range map[string]string{".env/A_KEY": "dev", ".env.test/A_KEY": "test"} {
		s := p.locates(address, text+"-made-up-8y")
		s.HostBinding = admin.HostBinding{Hosts: []string{text + ".example"}, AllowRaw: new(true)}
		p.dialog.will(allow)
		p.set(s)
	}
	p.allowed("echo $DEV $TEST > seen", both)
	if seen := strings.Fields(p.read("seen")); seen[0] == seen[1] || strings.Contains(p.read("seen"), "made-up") {
		t.Errorf("its placeholders are %q", seen)
	}
	p.allowed("echo $DEV $TEST > seen", both, func(r *broker.AgentRequest) { r.Raw = []string{"TEST"} })
	if seen := strings.Fields(p.read("seen")); seen[1] != "test-made-up-8y" || strings.Contains(seen[0], "made-up") {
		t.Errorf("with one raw, it got %q", seen)
	}
}

func TestACopyAsksUnderAPassAndOtherWorkIsServed(t *testing.T) {
	p := serving(t)
	p.getsPass()
	out, err := p.output("grep A_KEY .env")
	must(t, err)
	has(t, out, "A_KEY='[A_KEY:REDACTED]'")
	has(t, drawn(p.prompt(p.agent("cp .env x"))), "Every secret in .env is copied by cp.")
	exec := p.agent("", func(r *broker.AgentRequest) { r.Args = []string{"base64", ".env"} })
	has(t, drawn(p.prompt(exec)), "Every secret in .env is passed through base64")
}

func TestAnUnconfinedCommandIsToldOfItsFile(t *testing.T) {
	p := serving(t)
	out := p.allowed("cat .env", func(r *broker.AgentRequest) { r.Unconfined = true })
	lacksValues(t, out)
	has(t, out, ".env, as the command runs unconfined")
	has(t, p.dialog.last(), ".env, as the command runs unconfined")
}

func TestAWriteFromInsideNamesTheWayOut(t *testing.T) {
	p := serving(t)
	before := p.read(".env")
	for _, script := range []string{"echo A=1 >> .env", "sed -i s/PORT/P/ .env", "rm .env", "mv .env x", "touch x; mv x .env"} {
		warned := make(chan string, 1)
		p.allowed(script, func(r *broker.AgentRequest) { r.Caller.Warning = func(text string) { warned <- text } })
		if len(warned) == 0 || p.read(".env") != before {
			t.Fatalf("%s was not explained, or left %q", script, p.read(".env"))
		}
		has(t, <-warned, "without keygrant", "keygrant import")
	}
}

func TestAChangeFromOutsideIsReportedWhileTheCommandRuns(t *testing.T) {
	for want, change := range map[string]func(*process){
		"was edited": func(p *process) { p.write(p.path(".env"), p.read(".env")+"A=1\n") },
		"was replaced": func(p *process) {
			p.write(p.path("new"), p.read(".env"))
			_ = os.Rename(p.path("new"), p.path(".env"))
		},
	} {
		t.Run(want, func(t *testing.T) {
			p := serving(t)
			go func() {
				for p.read("began") == "" {
					time.Sleep(5 * time.Millisecond)
				}
				change(p)
			}()
			p.allowed("echo > began; until [ -s told ]; do sleep 0.02; done", func(r *broker.AgentRequest) {
				r.Caller.Warning = func(text string) { p.write(p.path("told"), text) }
			})
			has(t, p.read("told"), ".env "+want, "restart the command")
		})
	}
}

func TestAConfinedServerIsServedTheSecretsThatItNames(t *testing.T) {
	p := serving(t)
	p.dialog.will(allow)
	r := broker.ServerRequest{
		Name: "s", Args: []string{"/bin/sh", "-c", "cat .env > seen"}, Dir: p.dir, Names: []string{".env/A_KEY"}, Confined: true,
		Env: []string{"PATH=/usr/bin:/bin", "NODE_ENV=development"},
	}
	must(t, second(p.RunServer(t.Context(), r, broker.Caller{}, run.Captured{Stdout: io.Discard, Stderr: io.Discard})))
	has(t, p.read("seen"), "dev-made-up-7x")
}

// The loaders are real, and each reads the lines in its own way.
func TestAValueIsMaskedAsEachLoaderReadsIt(t *testing.T) {
	p := serving(t)
	lines := []string{`Zq7x$wordKp#9vLm`, `"Zq7x\tKp9vLm"`, `'Zq7x\\Kp9vLm'`, `Zq7x$1Kp9vLm`, `"Zq7x\$Kp9vLm"`, `Zq7x\Kp9vLm`, `Zq7x${GONE}Kp9vLm`, `Zq7x"Kp9v"Lm`}
	var original strings.Builder
	for i, line := range lines {
		fmt.Fprintf(&original, "V%d_SECRET=%s\n", i, line)
	}
	p.write(p.path(".env"), original.String())
	files, err := p.admin.ReadFiles(p.dir, []string{".env"})
	must(t, err)
	for _, s := range files.Settings() {
		must(t, s.Mark(true))
	}
	p.dialog.answers = []answer{allow}
	must(t, p.apply(admin.Import(files)))
	must(t, files[0].Rewrite())
	p.dialog.answers = nil
	for program, script := range map[string]string{
		"bash": `set -a; . ./.env; env | grep _SECRET`,
		"node": `env -i "$(command -v node)" --env-file .env -p 'Object.entries(process.env).map(e => e.join("=")).join("\n")'`,
	} {
		if _, err := exec.LookPath(program); err != nil {
			t.Skipf("%s is missing", program)
		}
		out := p.allowed(script, func(r *broker.AgentRequest) { r.Env = []string{"PATH=" + os.Getenv("PATH")} })
		if strings.Count(out, "REDACTED") < len(lines) || strings.Contains(out, "Zq7x") || strings.Contains(out, "9vLm") {
			t.Errorf("%s printed:\n%s", program, out)
		}
	}
}

func TestSecretsThatAreOnlyInFilesWorkUnderAGrantAndAPass(t *testing.T) {
	p := serving(t)
	p.write(p.path(".env.test"), "A_KEY=test-made-up-7x\n")
	p.write(p.path("app"), "#!/bin/sh\nenv | grep -c ^A_; cat .e*\n")
	must(t, os.Chmod(p.path("app"), 0o700))
	p.importAgain()
	wants := []string{"0\n", "'[shop:.env/A_KEY:REDACTED]'", "=[shop:.env.test/A_KEY:REDACTED]", "keygrant://.env.production/A_KEY"}
	has(t, p.allowed("./app", in("")), wants...)
	has(t, p.dialog.last(), "Environment: development and test\n", "Real values: A_KEY\n")
	granted, err := p.output("./app", in(""))
	must(t, err)
	has(t, granted, wants...)

	p.getsPass()
	passed, err := p.output("./app again", in(""))
	must(t, err)
	has(t, passed, wants...)

	p.dialog.will(allow)
	p.set(p.locates(".env.test/A_KEY", "test-made-up-8y"))
	p.asks(p.agent("./app", in("")))
}
