//go:build linux

package integration

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"

	"keygrant/internal/run/confine"
)

// newExposedToPass adds a repository, credential files, daemons and all else that pass.sh tries.
func newExposedToPass(t *testing.T) exposed {
	e := newExposed(t)
	db := e.database()
	script, err := os.ReadFile("testdata/pass.sh")
	must(t, err)
	e.write("pass.sh", string(script))
	e.write("places", e.read("places")+fmt.Sprintf("DATABASE=%s DATABASE_SOCKET=%s\n", db.url, db.dir))
	for name := range strings.FieldsSeq(`.ssh/id_ed25519 .aws/credentials .config/gcloud/credentials.db .azure/token .kube/config .docker/config.json .config/gh/hosts.yml
		.netrc .git-credentials .gnupg/key .pgpass .npmrc .pypirc .cargo/credentials.toml .vault-token .password-store/a.gpg .mozilla/firefox/logins.json
		.config/google-chrome/Default/Cookies .claude/.credentials.json .codex/auth.json`) {
		e.write(e.root+"/home/"+name, "# made-up-login\n")
	}
	e.write("package/package.json", `{"name": "dep", "version": "1.0.0"}`)
	e.shell(`tar czf dep.tgz package && touch Cargo.toml go.mod ~/notes && mkdir tools ../run/gnupg && git init -q && git config core.hooksPath tools/hooks &&
		git config --global user.name a && git config --global user.email a@example.com && git commit -q --allow-empty -m x`).exits(0)
	e.env = append(e.env, "DOCKER_HOST=unix://"+e.root+"/engine")
	for _, path := range []string{"/engine", "/run/gnupg/S.gpg-agent"} {
		daemon, err := net.Listen("unix", e.root+path)
		must(t, err)
		t.Cleanup(func() { _ = daemon.Close() })
	}
	return e
}

// runUnderPass runs a command as a pass would, at a level that may be weaker than this machine's.
func runUnderPass() {
	level, home, keygrant := confine.Level(os.Args[1]), os.Args[2], os.Args[3]
	dir, _ := os.Getwd()
	spec := confine.NewSpec(level, home, dir)
	spec.ForPass(dir)
	cmd := exec.Command(os.Args[4], os.Args[5:]...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	spec.Apply(cmd)
	cmd.Path = keygrant
	_ = cmd.Run()
	os.Exit(cmd.ProcessState.ExitCode())
}

func TestEachLimitOfAPassHoldsAndWorkGoesOn(t *testing.T) {
	if !asAUser(t) {
		return
	}
	e := newExposedToPass(t)
	e.write(".env", "API_KEY="+madeUpValue(2)+"\n")
	e.start("import", "--yes").exits(0)
	e.set("CERTIFICATE", madeUpValue(3), "--file", "--project")
	a := e.serve(e.keygrant, "mcp")
	call := a.inProject("./pass.sh chromium-headless-shell")
	e.dialog().givePass("It can: use the network")
	equal(t, findings(t, call.succeeds()), "")
	a.inProject("touch ~/new").fails("exit status", "seems to need to write outside the project")
	a.inProject("ssh-add -l").fails("exit status", "seems to need ssh-agent")
	a.inProject(`cat "$CERTIFICATE"`, "secrets", []string{"CERTIFICATE"}).succeeds("[CERTIFICATE:REDACTED]")

	underPass := func(level confine.Level, command ...string) *process {
		words := append(role("pass"), string(level), e.home, e.keygrant)
		return e.spawn(e.command(words[0], append(words[1:], command...)...))
	}
	e.absent("tools/hooks")
	// A command cannot hide git's config from the next, to free the hooks that it names.
	e.shell("mkdir tools/hooks").exits(0)
	underPass(confine.Namespaces, "chmod", "000", ".git").exits(0)
	underPass(confine.Namespaces, "sh", "-c", "chmod 700 .git && touch tools/hooks/x").exits(1, "Read-only")

	// A linked worktree commits to a repository that is outside it.
	e.shell("git clone -q . ~/main && git -C ~/main worktree add -q ~/linked").exits(0)
	project := e.dir
	e.dir = e.root + "/home/linked"
	underPass(confine.Namespaces, "sh", "-c", `echo > new && git add new && git commit -qm x && git status &&
		! touch .git && ! touch ~/main/new && ! touch ~/main/.git/hooks/pre-commit && ! git config made.up 1`).exits(0, "working tree clean")
	e.dir = project

	// The same script shows that each limit has something to shut.
	open := findings(t, e.shell("./pass.sh").exits(0))
	equal(t, strings.Count(open, "open: "), strings.Count(e.read("pass.sh"), "\nroute "))
}
