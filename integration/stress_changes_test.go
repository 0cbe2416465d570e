//go:build linux

package integration

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"filippo.io/age"
)

// A fileChange is a command that changes a project's files, and must finish when it is run again.
type fileChange struct {
	args []string
	// before and after are all of the project's files. Whatever cuts the command short, each is as in one of them.
	before, after map[string]string
}

var (
	plainFiles = map[string]string{".env": "PORT=1\nA_KEY=made-up-7x\n", "web/.env": "# web\r\nB_KEY='made-up-8y'"}
	movedFiles = map[string]string{".env": "PORT=1\n#A_KEY=keygrant://.env/A_KEY\n", "web/.env": "# web\r\n#B_KEY='keygrant://web/.env/B_KEY'"}
)

// Each of these prepares a change, in a project of plainFiles.
var fileChanges = map[string]func(w *world) fileChange{
	"import": func(*world) fileChange { return fileChange{[]string{"import", "--yes"}, plainFiles, movedFiles} },
	"import --undo": func(w *world) fileChange {
		w.answering("import", "--yes").exits(0)
		return fileChange{[]string{"import", "--undo"}, movedFiles, plainFiles}
	},
	"rename": func(w *world) fileChange {
		w.answering("import", "--yes").exits(0)
		w.write("web/.env", movedFiles["web/.env"]+"\r\n#ALIAS=keygrant://.env/A_KEY")
		return fileChange{[]string{"rename", "A_KEY", "NEW_KEY"}, w.projectFiles(), map[string]string{
			".env": "PORT=1\n#A_KEY=keygrant://.env/NEW_KEY\n", "web/.env": movedFiles["web/.env"] + "\r\n#ALIAS=keygrant://.env/NEW_KEY",
		}}
	},
	"restore": func(w *world) fileChange {
		identity, err := age.GenerateX25519Identity()
		must(w.t, err)
		w.write("../key", identity.String())
		w.answering("import", "--yes").exits(0)
		w.answering("backup", "../b.age", "--project", "--to", identity.Recipient().String()).exits(0)
		// Another machine, with a new clone.
		w.shell("rm -r .env web .git " + w.home + " && mkdir .git").exits(0)
		must(w.t, os.CopyFS(w.home, os.DirFS("testdata/cheap-home")))
		w.shell("chmod -R go= " + w.home).exits(0)
		return fileChange{[]string{"restore", "../b.age", "--identity", "../key"}, nil, movedFiles}
	},
}

// survives has fault cut a change short in a new world, and checks what is left and what the same command then does.
// It returns false if the fault came too late.
func survives(t *testing.T, prepare func(*world) fileChange, fault func(w *world, args []string) (isCut bool)) bool {
	t.Helper()
	w := newWorld(t)
	must(t, os.CopyFS(w.home, os.DirFS("testdata/cheap-home")))
	w.shell("chmod -R go= " + w.home + " && mkdir .git").exits(0)
	for name, text := range plainFiles {
		w.write(name, text)
	}
	change := prepare(w)
	isCut := fault(w, change.args)

	w.shell("cd ..; $KG list").exits(0) // any command, anywhere, removes a temporary copy
	for name, text := range w.projectFiles() {
		before, wasThere := change.before[name]
		isTemporary := strings.HasSuffix(name, ".keygrant-new") && !strings.Contains(text, "made-up")
		if isOld := wasThere && text == before; !isOld && !isTemporary && (text == "" || text != change.after[name]) {
			t.Fatalf("%s is left as %q", name, text)
		}
	}
	if c := w.answering(change.args...); c.wait() != 0 {
		t.Fatalf("running it again gives:\n%s", &c.screen)
	}
	if got := w.projectFiles(); !maps.Equal(got, change.after) {
		t.Fatalf("the files end as %q", got)
	}
	w.answering("exec", "--no-redact", "--env-file", "web/.env", "--env-file", ".env", "--", "sh", "-c", ". ./.env; echo got $A_KEY").
		sees("got made-up-7x").exits(0)
	w.start("audit", "verify").exits(0, "intact")
	return isCut
}

// killedAt kills a command just before it gives a file a name for the nth time. strace holds each such call, and logs it.
func killedAt(n int) func(*world, []string) bool {
	return func(w *world, args []string) bool {
		const calls = "linkat,renameat,renameat2"
		log := filepath.Join(w.root, "calls")
		c := w.atTerminal(w.command("strace", append([]string{
			"-f", "-qq", "--seccomp-bpf", "-o", log, "-e", "signal=none", "-e", "trace=" + calls, "-e", "inject=" + calls + ":delay_enter=25ms", binary,
		}, args...)...))
		c.answersUntil(func() bool { return strings.Count(w.read(log), "(") >= n })
		c.kill()
		return !c.cmd.ProcessState.Exited()
	}
}

// onATmpfs puts dirs, such as "project home", on one small disk, and then prepares a change.
func onATmpfs(dirs string, prepare func(*world) fileChange) func(*world) fileChange {
	return func(w *world) fileChange {
		w.shell("set -e; cd ..; mkdir disk; mount -t tmpfs -o size=1m none disk; " +
			"for dir in " + dirs + "; do cp -a $dir disk; mount --bind disk/$dir $dir; done").exits(0)
		w.t.Cleanup(func() { w.shell("cd ..; umount --lazy disk " + dirs).exits(0) })
		return prepare(w)
	}
}

// withFreePages runs a command while that disk has only so much room.
func withFreePages(pages int) func(*world, []string) bool {
	return func(w *world, args []string) bool {
		w.shell(fmt.Sprintf(`head -c $(($(stat -f -c "(%%a - %d) * %%S" ../disk))) /dev/zero > ../disk/filler`, pages)).exits(0)
		c := w.answering(args...)
		must(w.t, os.Remove(w.path("../disk/filler")))
		if c.wait() == 0 {
			return false
		}
		c.sees("no space left on device")
		return true
	}
}

// mayMount reports whether this is the test's run in a mount namespace of its own. If not, it makes that run.
func mayMount(t *testing.T) bool {
	const variable = "KEYGRANT_TEST_MAY_MOUNT"
	if os.Getenv(variable) != "" {
		return true
	}
	if exec.Command("unshare", "-Urm", "mount", "-t", "tmpfs", "none", t.TempDir()).Run() != nil {
		t.Skip("no tmpfs can be mounted here")
	}
	cmd := exec.Command("unshare", "-Urm", os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=5m")
	cmd.Env = append(os.Environ(), variable+"=1", builtVariable+"="+filepath.Dir(binary))
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
	return false
}
