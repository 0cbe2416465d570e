//go:build unix

package confine

import (
	"errors"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestMain(m *testing.M) {
	Main()
	os.Exit(m.Run())
}

// machine runs a script in a new directory that holds a home and a repository, and returns that directory.
func machine(t *testing.T, script string) string {
	t.Helper()
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is not installed")
	}
	dir := followLinks(t.TempDir())
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); name != "PATH" && name != "TMPDIR" && name != "" {
			t.Setenv(name, "")
			_ = os.Unsetenv(name)
		}
	}
	t.Setenv("HOME", dir+"/home")
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", `mkdir home; git config --global user.name a; git config --global user.email a@example.com
		git config --global protocol.file.allow always; git init -q project; cd project; git commit -q --allow-empty -m x; `+script)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return dir
}

func specAt(root string) Spec {
	s := NewSpec(Namespaces, os.Getenv("HOME")+"/.config/keygrant", root)
	s.ForPass(root)
	return s
}

func passAt(root string) *PassLimits {
	p := specAt(root).Pass
	if err := p.resolve(); err != nil {
		panic(err)
	}
	return p
}

// wantWritable checks which of the paths under dir a command could write.
func wantWritable(t *testing.T, p *PassLimits, want bool, dir, paths string) {
	t.Helper()
	for _, path := range joinAll(dir, paths) {
		if got := p.canWrite(path) && !withinAny(path, p.Guarded); got != want {
			t.Errorf("%s: writable is %t, want %t", path, got, want)
		}
	}
}

func TestAPassGuardsWhatGitRunsWhereverItIs(t *testing.T) {
	dir := machine(t, `
		git init -q ../lib; git -C ../lib commit -q --allow-empty -m x; git submodule -q add ../lib deps/lib
		git clone -q ../lib cloned; git submodule -q add ../lib cloned
		git worktree add -q nested; touch .git/modules/deps/config
		git config include.path ../team.ini; printf '[Core] hooksPath = "tools/hooks" # ours\n' > team.ini
		git config --global core.hooksPath everywhere
		git config core.hooksPath .husky/_; mkdir -p .git/hooks; ln -s ../../scripts/check .git/hooks/pre-push; ln -s config/agent .claude`)
	p := passAt(dir + "/project")
	wantWritable(t, p, false, dir+"/project", `.git/config .git/config.worktree .git/commondir .git/hooks/pre-commit .git/keygrant-project HEAD
		.git/modules/deps/lib/config .git/modules/deps/lib/hooks/x deps/lib/.git cloned/.git/config nested/.git .git/worktrees/nested/commondir
		team.ini tools/hooks/x everywhere/x scripts/check .husky/pre-commit .vscode/tasks.json config/agent/settings.json .mcp.json ../.mcp.json keygrant.config.ts .keygrant-project`)
	wantWritable(t, p, true, dir+"/project", ".git/index .git/objects/x .git/modules/deps/lib/index deps/lib/x tools/x scripts/x config/x .gitignore")
	wantWritable(t, p, true, dir+"/project", "config/agent/skills/x .vscode/extensions.json .cursor/rules/x .opencode/agent/x .gitmodules")
}

func TestOnlyARepositoryThatNamesTheCheckoutIsWritable(t *testing.T) {
	dir := machine(t, `git clone -q . ~/main; git -C ~/main worktree add -q ~/linked; git -C ~/main submodule -q add "$PWD" lib
		mkdir ~/a ~/b ~/c ~/bin; echo "gitdir: $HOME/main/.git/worktrees/linked" > ~/a/.git; echo "gitdir: $HOME/bin" > ~/b/.git; ln -s ../main/.git ~/c/.git`) + "/home"
	p := passAt(dir + "/linked")
	wantWritable(t, p, true, dir, "linked/x main/.git/objects/x main/.git/worktrees/linked/index")
	wantWritable(t, p, false, dir, "linked/.git main/x main/.git/config main/.git/hooks/x main/.git/worktrees/linked/config.worktree")
	p = passAt(dir + "/main/lib")
	wantWritable(t, p, true, dir, "main/.git/modules/lib/index")
	wantWritable(t, p, false, dir, "main/.git/index main/.git/modules/lib/config")
	for _, root := range joinAll(dir, "a b c") {
		wantWritable(t, passAt(root), false, dir, "main/.git/index main/.git/worktrees/linked/index bin/x")
	}
}

func TestCachesAreWritableButNotWhatIsBesideThem(t *testing.T) {
	dir := machine(t, `touch Cargo.toml gradlew go.mod; mkdir -p ~/.local/bin ~/.npm/_npx/bin; ln -s ~/.local/bin planted`)
	t.Setenv("PATH", dir+"/home/.npm/_npx/bin:"+dir+"/project/node_modules/.bin")
	t.Setenv("GOCACHE", dir+"/project/planted")
	t.Setenv("GOMODCACHE", dir+"/home")
	p := passAt(dir + "/project")
	wantWritable(t, p, true, dir, "home/.cargo/registry/x home/.gradle/caches/x home/go/pkg/mod/x home/.npm/x project/node_modules/.bin/x")
	wantWritable(t, p, false, dir+"/home", "x .cargo/bin/x .cargo/config.toml .gradle/init.d/x .gradle/daemon/x go/bin/x .local/bin/x .npm/_npx/bin/x .cache/x")
	if exists(dir + "/home/.m2") {
		t.Error("a cache was made for a tool that is not in use")
	}
}

func TestAVariableCanNameACredentialFile(t *testing.T) {
	dir := machine(t, "touch kube ~/one ~/two")
	t.Setenv("KUBECONFIG", dir+"/home/one:"+dir+"/project/kube:"+dir+"/home/two")
	hidden := specAt(dir + "/project").Hidden
	if want := joinAll(dir, "home/one home/two"); !slices.Equal(slices.DeleteFunc(hidden, isDir), want) {
		t.Errorf("hidden are %q, want %q", hidden, want)
	}
}

func TestAWideRootHoldsNoPass(t *testing.T) {
	dir := machine(t, "mkdir -p ~/.config/nvim ~/.local/share ~/.ssh/keys ~/code; ln -s ~ link")
	for _, root := range append(joinAll(dir, ". home home/.config home/.local home/.ssh/keys project/link absent"), "/", "/tmp", "/usr", os.TempDir(), ".", "") {
		if AllowsPass(root) || !errors.Is(specAt(root).enter("/absent", nil), errUnsupported) {
			t.Errorf("%q holds a pass", root)
		}
	}
	for _, root := range joinAll(dir, "project home/code home/.config/nvim") {
		if !AllowsPass(root) {
			t.Errorf("%q holds no pass", root)
		}
	}
}

func TestGitConfigValues(t *testing.T) {
	for config, want := range map[string]string{
		"[core]\r\n\thookspath=a\r\n":                       "a",
		"[CORE]hooksPath = \"a #\\\"b\" ; c":                `a #"b`,
		"[core]\nhooksPath = a\\\nb\nhooksPath = c":         "ab|c",
		"[core]\n#hooksPath = a\nhooksPath =\nhooksPath":    "",
		"[core]\nbare = false\n[alias]\nhooksPath = status": "",
	} {
		if got := strings.Join(configValues(config, "core", "hookspath"), "|"); got != want {
			t.Errorf("%q gives %q, want %q", config, got, want)
		}
	}
}

func TestAFailureUnderAPassIsExplained(t *testing.T) {
	for output, want := range map[string]string{
		"Cannot connect to the Docker daemon at unix:///var/run/docker.sock":    "Docker",
		"git@example.com: Permission denied (publickey).":                       "ssh-agent",
		"Unable to locate credentials":                                          "credential file",
		"error: could not write config file .git/config: Read-only file system": "git's config",
		"Error: EROFS: read-only file system, open '/home/a/x'":                 "outside the project",
		"1 test failed": "",
	} {
		if got := Namespaces.ExplainUnderPass(output); !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%q is explained as %q, want %q", output, got, want)
		}
	}
}
