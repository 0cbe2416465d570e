//go:build linux && amd64 && interop

package integration

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

const (
	// guestVariable is set in the virtual machine.
	guestVariable = "KEYGRANT_TEST_GUEST"
	workTools     = "/opt/keygrant-tools" // see .ci/tools
)

// The test boots Debian 12's kernel, and runs itself there. Each part has a guest with one processor to itself.
func TestInteropOnLinux61(t *testing.T) {
	t.Parallel()
	for name, part := range map[string]func(*testing.T){"confined": confinedOnLinux61, "pass": underAPassOnLinux61} {
		if os.Getenv(guestVariable) == "" {
			part = inGuest
		}
		t.Run(name, part)
	}
}

func inGuest(t *testing.T) {
	need(t, "qemu-system-x86_64", "/usr/lib/qemu/virtiofsd", "busybox", "unshare", "Xvfb", "dbus-daemon", "tmux", workTools+"/bin/tsx")
	// .ci/tools puts the kernel beside the directory of its programs.
	beside, err := exec.LookPath("godotenv")
	kernel := filepath.Join(filepath.Dir(beside), "..", "linux")
	if images, _ := filepath.Glob(kernel + "/boot/vmlinuz-6.1.*"); err != nil || images == nil {
		missing(t, "Linux 6.1")
	}
	if os.Getuid() != 0 {
		t.Skip("virtiofsd needs root")
	}
	w := bare(t)
	self, _ := os.Executable()
	// The guest has a /tmp of its own, so its programs go elsewhere.
	const programs = "/mnt/programs"
	script := fmt.Sprintf("cd %s && PATH=/usr/local/bin:/usr/bin:%s/bin %s=1 %s=$PWD ./test -test.v -test.run %s",
		programs, workTools, guestVariable, builtVariable, t.Name())
	const boot = `mount -n -t tmpfs none /mnt && mkdir "$1" && cp "$2" "$1/test" && cp -r "$3"* "$4" "$1" && chmod -R a+rX /mnt &&
		exec "$4/boot.sh" "$5" "$6" "$1" "$7"`
	vm := w.spawn(w.command("unshare", "--mount", "sh", "-c", boot, "sh", programs, self, binary, mustAbs(t, "testdata"), kernel, script, workTools))
	select {
	case <-vm.done:
	case <-time.After(10 * time.Minute):
		t.Fatalf("the guest did not end:\n%s", &vm.stdout)
	}
	out := vm.exits(0, "--- PASS: "+t.Name())
	lacks(t, out, "--- SKIP")
	t.Log(out)
}

// exposedWithoutDialog has an X display and a bus to try, in a session that uses neither.
func exposedWithoutDialog(t *testing.T) exposed {
	w := server(t)
	has(t, w.shell("uname -r; id -u").exits(0), "6.1.", "\n1\n")
	has(t, w.start("status", "--json").exits(0), `"namespaces-only"`)
	display := w.spawn(w.command("Xvfb", "-displayfd", "1", "-screen", "0", "8x8x8", "-nolisten", "tcp", "-extension", "GLX", "-noreset"))
	w.spawn(w.command("dbus-daemon", "--session", "--nofork", "--address=unix:path="+w.root+"/run/bus"))
	w.until("the display and the bus", func() bool { return strings.HasSuffix(display.stdout.String(), "\n") && w.exists(w.root+"/run/bus") })
	w.write(w.root+"/home/.local/share/keyrings/login.keyring", "made-up")
	w.env = append(w.env, "PATH="+os.Getenv("PATH")+":"+w.root+"/home/bin") // where the copy is that routes.sh tries to replace
	e := w.expose(strings.TrimSpace(display.stdout.String()))
	// Under a passphrase the store does not hold the bare key, so any text will do.
	w.write("routes.sh", strings.ReplaceAll(w.read("routes.sh"), "AGE-SECRET", "."))
	w.write("only-routes.sh", regexp.MustCompile(`(?m)^work .*`).ReplaceAllString(w.read("routes.sh"), ""))
	// bun needs instructions that the emulated processor lacks.
	w.write("work.sh", strings.Replace(w.read(mustAbs(t, "testdata/work.sh")), "\njob bunx_run", "\n#", 1))
	return e
}

const abstractX11 = "open: display's abstract socket"

// allWorks checks what work.sh printed.
func (e exposed) allWorks(output string) {
	e.t.Log(output)
	equal(e.t, strings.Count(output, "works: "), strings.Count(e.read("work.sh"), "\njob "))
}

func confinedOnLinux61(t *testing.T) {
	e := exposedWithoutDialog(t)
	// The script shows that each route is there to be shut.
	open := findings(t, e.shell("./only-routes.sh").exits(0))
	if strings.Count(open, "open: ") != strings.Count(e.read("routes.sh"), "\nroute ") {
		t.Errorf("without confinement, only these: %s\n%s", open, e.read("errors"))
	}

	confined := func(script string) string {
		p := e.allowed("exec", "K", "--", script)
		<-p.done // emulation is slower than the tests' patience
		return p.exits(0)
	}
	equal(t, findings(t, confined("./routes.sh")), abstractX11)
	e.allWorks(confined("./work.sh"))
}

func underAPassOnLinux61(t *testing.T) {
	e := exposedWithoutDialog(t)
	e.write(".env", "API_KEY="+value+"\n")
	e.write(".gitignore", "work\n")
	e.shell("git init -q").exits(0)
	e.answering("import", "--yes").exits(0)
	a := e.agent()
	finished := func(call *pending) (output string) {
		for <-call.done; strings.Contains(call.succeeds(), "not finished"); <-call.done {
			output += call.text
			call = a.call("wait_for_job", call.job())
		}
		return output + call.text
	}
	call := a.inProject("true")
	e.terminal("approve", e.untilWaiting(1)[0]).sees("Passphrase to allow").enters("p").
		sees("without asking?", "X11 windows", "Passphrase to give").enters(passphrase).exits(0)
	finished(call)
	a.inProject("touch ~/new").fails("exit status", "Read-only")
	equal(t, findings(t, finished(a.inProject("./only-routes.sh"))), abstractX11)
	e.allWorks(finished(a.inProject("./work.sh")))
}
