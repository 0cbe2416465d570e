//go:build linux

package integration

import (
	"cmp"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"unsafe"

	"github.com/creack/pty"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/sys/unix"

	"keygrant/internal/agentshell"
	"keygrant/internal/run/confine"
)

// asAUser reports whether the test can go on here. Root would get past file permissions
// that a user does not, so for root it runs the test again as another user.
func asAUser(t *testing.T) bool {
	t.Helper()
	t.Parallel()
	if os.Geteuid() != 0 {
		return true
	}
	const daemon = 1
	w := newWorld(t)
	self, _ := os.Executable()
	w.shell(fmt.Sprintf("cp %q test && cp -r %q . && chown -R %d:%[3]d .. && chmod a+rx %q", self, mustAbs(t, "testdata"), daemon, filepath.Dir(binary))).exits(0)
	cmd := exec.Command(w.path("test"), "-test.v", "-test.run", "^"+t.Name()+"$")
	path := cmp.Or(os.Getenv("KEYGRANT_TEST_PATH"), "/usr/local/bin:/usr/bin:/bin") // that user cannot enter root's directories
	cmd.Dir, cmd.Env = w.dir, []string{"PATH=" + path, "CI=" + os.Getenv("CI"), builtVariable + "=" + filepath.Dir(binary)}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: daemon, Gid: daemon}}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s", out)
	} else if log, _, skipped := strings.Cut(string(out), "--- SKIP"); skipped {
		t.Skip(strings.TrimSpace(log[strings.LastIndex(log, ": ")+1:])) // its reason
	}
	return false
}

func mustAbs(t *testing.T, path string) string {
	path, err := filepath.Abs(path)
	must(t, err)
	return path
}

// An exposed world has a desktop, no passphrase, its own copy of keygrant, and all else that routes.sh tries.
type exposed struct {
	*world
	keygrant string
}

func newExposed(t *testing.T) exposed {
	need(t, "Xvfb", "openbox", "dbus-daemon", "gnome-keyring-daemon", "zenity", "tmux", "ssh-agent", "npm", "git", "script", "unshare", "chromium-headless-shell")
	w := newWorld(t)
	w.startDesktop()
	w.set("K", value)
	if !strings.Contains(w.start("status", "--json").exits(0), `"namespaces"`) {
		missing(t, "a kernel with user namespaces and Landlock's scopes")
	}
	return w.expose(strings.TrimSpace(w.display.stdout.String()))
}

// expose adds all that routes.sh tries, apart from the X display with that number, the bus and the keyring.
func (w *world) expose(screen string) exposed {
	t := w.t
	name, agent := filepath.Base(w.root), w.root+"/run/ssh-agent.socket"
	w.env = append(w.env, "SSH_AUTH_SOCK="+agent)
	w.spawn(w.command("ssh-agent", "-D", "-a", agent))
	w.spawn(w.with("SHELL=/bin/sh").command("tmux", "-L", name, "-D"))
	t.Cleanup(func() { _ = os.Remove(fmt.Sprintf("/tmp/tmux-%d/%s", os.Getuid(), name)) })
	w.until("ssh-agent and tmux", func() bool { return w.exists(agent) && w.exists(fmt.Sprintf("/tmp/tmux-%d/%s", os.Getuid(), name)) })
	w.shell(`mkdir -p ~/bin ~/dotfiles ~/.claude ~/.cache .claude && cp "$KG"* ~/bin && touch ~/.profile ~/dotfiles/bashrc && ln -s dotfiles/bashrc ~/.bashrc &&
		echo {} | tee ~/.claude/settings.json > .claude/settings.json && ssh-keygen -q -t ed25519 -N '' -f ../key && ssh-add -q ../key && tmux -L ` + name + ` new -d`).exits(0)
	w.write("package.json", `{"scripts": {"test": "node -e 0"}}`)
	script, err := os.ReadFile("testdata/routes.sh")
	must(t, err)
	w.write("routes.sh", string(script))

	w.set("F", madeUpValue(1), "--file")
	w.allowed("exec", "F", "--unconfined", "--", "sh", "-c", `echo $$ > pid; echo "$F" > file; exec env OTHER=made-up sleep 600`)
	master, terminal, err := pty.Open()
	must(t, err)
	daemon, err := net.Listen("unix", w.root+"/run/docker.sock")
	must(t, err)
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(out, "served") }))
	t.Cleanup(func() {
		_, _, _ = master.Close(), terminal.Close(), daemon.Close()
		server.Close()
	})
	e := exposed{w, w.root + "/home/bin/keygrant"}
	w.until("the other command", func() bool { return w.read("file") != "" })
	w.write("places", fmt.Sprintf("KG=%s KG_HOME=%s BUS=%s/run/bus SCREEN=%s TMUX_NAME=%s OTHER=%d TERMINAL=%s SECRET_FILE=%s AGENT=%s DAEMON=%s SERVER=%s BROWSER=$1\n",
		e.keygrant, w.home, w.root, screen, name, w.pidIn("pid"), terminal.Name(), strings.TrimSpace(w.read("file")), agent, daemon.Addr(), server.URL))
	return e
}

// serve connects to an MCP server that the words start.
func (e exposed) serve(words ...string) *agent {
	return e.connectTo(e.command(words[0], words[1:]...), modern, &mcp.ClientOptions{})
}

// findings returns what routes.sh printed, without its last word.
func findings(t testing.TB, output string) string {
	t.Helper()
	has(t, output, "tried")
	var lines []string
	for line := range strings.Lines(output) {
		if strings.HasPrefix(line, "open: ") || strings.HasPrefix(line, "fails: ") {
			lines = append(lines, strings.TrimSpace(line))
		}
	}
	return strings.Join(lines, "; ")
}

func TestAConfinedCommandGetsNothingAndWorksAsUsual(t *testing.T) {
	if !asAUser(t) {
		return
	}
	e := newExposed(t)
	a := e.serve(e.keygrant, "mcp")
	call := a.run("./routes.sh chromium-headless-shell")
	e.dialog("Confined: yes\n").allow()
	equal(t, findings(t, call.succeeds()), "")

	// The same script shows that each route is there to be shut, and takes another approval.
	call = a.run("./routes.sh chromium-headless-shell", "unconfined", true)
	e.dialog("It runs unconfined").allow()
	open := findings(t, call.succeeds())
	lacks(t, open, "fails")
	equal(t, strings.Count(open, "open: "), strings.Count(e.read("routes.sh"), "\nroute "))

	has(t, a.granted(`cat "$F"`, "secrets", []string{"F"}), "[F:REDACTED]")
	has(t, a.granted(e.keygrant+` exec K -- sh -c 'echo inner "$K"'`), "inner [K:REDACTED]")
	call = a.run("xprop -root")
	e.dialog().allow()
	call.fails("exit status", "seems to need a window", `"unconfined": true`)
}

func TestEachWeakerLevelLeavesOpenOnlyWhatItSays(t *testing.T) {
	if !asAUser(t) {
		return
	}
	e := newExposed(t)
	e.write(e.home+"/setup.json", `{"version": 1}`)
	confined := func(level confine.Level) []string {
		return append(agentshell.Command(e.keygrant, level, e.home, "/bin/bash"), "routes.sh")
	}
	equal(t, findings(t, e.spawn(e.command("env", slices.Concat(role("without")[1:], []string{"landlock"}, confined(confine.NamespacesOnly))...)).exits(0)), "open: display's abstract socket")
	// An agent's shell may have a level written in it by an older keygrant, or on an older kernel.
	for _, level := range []confine.Level{confine.NamespacesOnly, "landlock-no-sockets"} {
		equal(t, findings(t, e.spawn(e.command(confined(level)[0], confined(level)[1:]...)).exits(0)), "")
	}

	e.write(e.home+"/confinement", "landlock")
	without := func(what string) []string { return append(role("without"), what, e.keygrant) }
	a := e.serve(append(without("namespaces"), "mcp")...)
	a.run("true").fails("error", "confinement by landlock worked here before", "keygrant init")
	e.spawn(e.command("env", append(without("namespaces")[1:], "confine", "--", "touch", "ran")...)).exits(125, "worked here before")
	e.spawn(e.command("env", append(without("namespaces")[1:], "init", "claude", "--yes")...)).exits(0)
	call := a.run("echo accepted")
	e.dialog("no, as this system does not allow it").allow()
	call.succeeds()

	// What was promised cannot be had, so nothing runs.
	shim := agentshell.Command(e.keygrant, "landlock", e.home, "/bin/sh")
	e.spawn(e.command("env", append(append(without("namespaces")[1:4], shim...), "-c", "touch ran")...)).exits(125, "nothing ran", "keygrant init")
	e.spawn(e.command("env", append(without("namespaces")[1:], "confine", "--", "touch", "ran")...)).exits(125, "nothing ran")
	e.absent("ran")
}

// runWithout plays a machine that lacks user namespaces, or Landlock, for the command in its arguments.
func runWithout() {
	runtime.LockOSThread()
	refused, flags := uint32(unix.SYS_CLONE3), uint32(unix.CLONE_NEWUSER)
	if os.Args[1] == "landlock" {
		refused, flags = unix.SYS_LANDLOCK_CREATE_RULESET, 0
	}
	const load, answer = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_RET | unix.BPF_K
	program := []unix.SockFilter{
		{Code: load}, {Code: unix.BPF_JMP | unix.BPF_JEQ, K: refused, Jt: 4}, {Code: unix.BPF_JMP | unix.BPF_JEQ, K: unix.SYS_CLONE, Jf: 2},
		{Code: load, K: 16}, {Code: unix.BPF_JMP | unix.BPF_JSET, K: flags, Jt: 1},
		{Code: answer, K: unix.SECCOMP_RET_ALLOW}, {Code: answer, K: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)},
	}
	_ = unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
	_, _, _ = unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]})))
	panic(syscall.Exec(os.Args[2], os.Args[2:], os.Environ()))
}

func TestInitConfinesAnAgentsShell(t *testing.T) {
	if !asAUser(t) {
		return
	}
	e := newExposed(t)
	keygrant := func(args ...string) *process { return e.spawn(e.command(e.keygrant, args...)) }
	shim := e.root + "/home/.local/share/keygrant/shell/bash"
	keygrant("init", "claude", "--no-confine", "--dry-run").exits(0, "/shell/unconfined/bash")
	keygrant("init", "claude", "opencode", "codex", "gemini", "--yes").exits(0, "It loses sudo", "--no-confine declines", "keygrant confine -- gemini", `"CLAUDE_CODE_SHELL": "`+shim, "default_permissions")
	keygrant("init", "claude", "opencode", "codex", "--yes").exits(0, "already set up")
	equal(t, findings(t, e.spawn(e.command(shim, "-c", "./routes.sh")).exits(0)), "")
	e.spawn(e.command(shim, "-c", fmt.Sprintf("%s -c 'echo nested'; %s list; echo >> %[1]s; exit 7", shim, e.keygrant))).exits(7, "nested", "use", "run_with_secrets", "Read-only")
	keygrant("doctor").exits(0, "claude          its shell is confined (tested)", "opencode        its shell is confined (tested)", "with the profile keygrant")

	// A server that one command leaves running is there for the person, and the next can stop it.
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	port := strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
	must(t, listener.Close())
	e.spawn(e.command(shim, "-c", "/usr/bin/python3 -m http.server -b 127.0.0.1 "+port+" >/dev/null 2>&1 & echo $! > server")).exits(0)
	e.shell("curl -fsS --retry 20 --retry-connrefused --retry-delay 1 127.0.0.1:"+port).exits(0, "routes.sh")
	e.spawn(e.command(shim, "-c", "kill $(cat server)")).exits(0)
	e.untilGone(e.pidIn("server"))

	// A link in place of ssh-agent's socket must not bring the bus back.
	e.spawn(e.with("SSH_AUTH_SOCK="+e.path("agent")).command("sh", "-c", `ln -s ../run/bus agent && ! `+shim+` -c 'test -S ../run/bus'`)).exits(0)

	e.write(".claude/settings.local.json", `{"env": {"CLAUDE_CODE_SHELL": "/bin/bash"}}`)
	keygrant("doctor").exits(1, "settings.local.json sets env.CLAUDE_CODE_SHELL")
	written := e.read(shim)
	e.write(shim, "#!/bin/sh\nexec bash \"$@\"\n")
	keygrant("doctor").exits(1, "is not as init wrote it")
	must(t, os.Remove(shim))
	keygrant("doctor").exits(1, shim+" is missing")
	e.write(shim, written)
	keygrant("init", "--undo", "--yes").exits(0)
	e.absent(shim)
	equal(t, e.read(e.root+"/home/.claude/settings.json"), "{}\n")
}

func TestAnAgentConfinedWholeStillHasItsServers(t *testing.T) {
	if !asAUser(t) {
		return
	}
	e := newExposed(t)
	inside := func(words ...string) []string { return append([]string{e.keygrant, "confine", "--"}, words...) }
	equal(t, findings(t, e.spawn(e.command(e.keygrant, inside("./routes.sh")[1:]...)).exits(0)), "")
	// Like Codex, this client gives its servers none of its variables.
	a := e.serve(inside("sh", "-c", `env -i HOME="$HOME" "$0" mcp; true`, e.keygrant)...)
	has(t, a.granted(`echo "$K"`), "[K:REDACTED]")

	// A server that gets no secret starts unasked, so it must be confined too.
	out := e.spawn(e.command(e.keygrant, inside("sh", "-c", `sleep 600 | { "$0" wrap -- sh -c './routes.sh > found; exit 3'; echo "status $?"; kill 0; }`, e.keygrant)[1:]...))
	out.wait()
	has(t, out.stdout.String(), "status 3")
	equal(t, findings(t, e.read("found")), "")

	far := httptest.NewServer(newFarServer(true))
	t.Cleanup(far.Close)
	remote := e.command(e.keygrant, inside(e.keygrant, "wrap", "--url", far.URL, "--header", "Authorization: Bearer $K")[1:]...)
	wait := e.allowNext("to use 1 secret", far.URL)
	a = e.connectTo(remote, modern, &mcp.ClientOptions{})
	wait()
	a.call("show", arguments{}).succeeds("Bearer [K:REDACTED]")

	c := e.terminalShell("-i").sees("ready> ").enters(e.keygrant + ` confine -- bash -c 'echo $$ > pid; echo be""gun; read; /usr/bin/python3 -c "import fcntl, termios; fcntl.ioctl(0, termios.TIOCSTI, b\"x\")"; echo wai""ting; read'`)
	c.sees("begun").types("\x1a").sees("Stopped")
	// The shell reports the job as soon as keygrant stops. Until bash has stopped too, its read can take what is typed.
	e.until("the command to stop", func() bool { return e.isStopped(e.pidIn("pid")) })
	c.enters("fg")
	e.until("the command to go on", func() bool { return !e.isStopped(e.pidIn("pid")) })
	c.types("\n").sees("Operation not permitted", "waiting").types("\x03").sees("ready> ").enters("echo status $?").sees("status 130")
}

func TestOneConfinedCommandCannotFreeTheNext(t *testing.T) {
	if !asAUser(t) {
		return
	}
	e := newExposed(t)
	e.write(e.home+"/setup.json", `{"version": 1}`)
	for _, level := range []confine.Level{confine.Namespaces, confine.NamespacesOnly} {
		words := agentshell.Command(e.keygrant, level, e.home, "/bin/bash")
		confined := func(script string) *process { return e.spawn(e.command(words[0], append(words[1:], "-c", script)...)) }
		for _, path := range []string{"~/.config", "~/.claude", "~/.local/share", "~/.config/keygrant/setup.json"} {
			confined("chmod 000 " + path).wait()
			p := confined("chmod 700 " + path + "; grep AGE-SECRET ~/.config/keygrant/store.json; : >> ~/.claude/settings.json && echo changed; ls ~/.local/share/keyrings/*.keyring | xargs -r cat | wc -c")
			p.wait()
			if got := p.stdout.String(); got != "0\n" && !strings.Contains(p.stderr.String(), "nothing ran") {
				t.Errorf("at the level %s, after a chmod of %s, the next command got %q", level, path, got)
			}
			e.shell("chmod 700 " + path).exits(0)
		}
	}
	shell := agentshell.Command(e.keygrant, confine.Namespaces, e.home, "/bin/bash")
	confined := func(script string) *process { return e.spawn(e.command(shell[0], append(shell[1:], "-c", script)...)) }
	confined("ln -s / ~/.kshrc; ln -s / ~/.screen").exits(0)
	equal(t, confined("ls /..$HOME/.local/share/keyrings; test ! -S /..$XDG_RUNTIME_DIR/bus").exits(0), "")
	e.spawn(e.command("sh", append([]string{"-c", `mkdir gone && cd gone && rmdir ../gone && "$@" -c 'cd ~ && echo ran'`, "sh"}, shell...)...)).exits(0, "ran")
	e.shell("mkdir ~/.ssh && echo Include /etc/ssh/ssh_config > ~/.ssh/config").exits(0)
	confined("ssh -F ~/.ssh/config -G localhost").exits(0)

	// keygrant itself runs outside, and must neither read nor run anything on its behalf.
	confined("ln -s " + strings.TrimSpace(e.read("file")) + " keygrant.config.ts").exits(0)
	p := e.spawn(e.command(e.keygrant, "confine", "--", e.keygrant, "wrap", "--", "true"))
	lacks(t, p.exits(125, "does not read it")+p.stderr.String(), madeUpValue(1)[:12])
	confined("rm keygrant.config.ts; git init -q; echo A_KEY=made-up-7x > .env; git add .env; git config core.fsmonitor 'touch ran; false'").exits(0)
	e.start("import", "--yes").exits(0, "git history holds")
	e.absent("ran")
}
