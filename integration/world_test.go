//go:build unix

package integration

import (
	"math/rand/v2"
	"runtime"

	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"keygrant/internal/audit"
)

const (
	value      = "sk_made_up_4f9c2b7e81d05a36"
	passphrase = "made-up passphrase"
	// patience only bounds a test that is failing.
	patience = 40 * time.Second
)

// builtVariable gives a copy of the test binary the directory of the programs under test.
const builtVariable = "KEYGRANT_TEST_BUILT"

var binary string

type object = map[string]any

func TestMain(m *testing.M) {
	if role := os.Getenv(roleVariable); role != "" {
		playRole(role)
		return
	}
	if built := os.Getenv(builtVariable); built != "" {
		binary = filepath.Join(built, "keygrant")
		os.Exit(m.Run())
	}
	dir, err := os.MkdirTemp("", "keygrant")
	if err != nil {
		panic(err)
	}
	binary = filepath.Join(dir, "keygrant")
	// Under nohup or &, these are ignored, and every child would inherit that unless they are caught.
	for _, sig := range []os.Signal{syscall.SIGINT, syscall.SIGHUP} {
		if signal.Ignored(sig) {
			signal.Notify(make(chan os.Signal, 1), sig)
		}
	}
	// It is stripped and copied as `make install` does. The linker's own file is cached in larger pieces, which count as memory.
	build := exec.CommandContext(context.Background(), "sh", "-c", `go build -buildvcs=false -ldflags '-s -w' -o "$0/built/" ../cmd/... && install "$0"/built/* "$0"`, dir)
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	status := 1
	if out, err := build.CombinedOutput(); err != nil {
		fmt.Printf("%s%v\n", out, err)
	} else {
		status = m.Run()
	}
	_ = os.RemoveAll(dir)
	os.Exit(status)
}

// need skips a test whose programs are missing, except in CI on Linux, which installs them all.
func need(t testing.TB, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			missing(t, program)
		}
	}
}

func missing(t testing.TB, program string) {
	t.Helper()
	if os.Getenv("CI") != "" && runtime.GOOS == "linux" {
		t.Fatalf("%s is not installed", program)
	}
	t.Skipf("%s is not installed", program)
}

// A world is one user's machine: a home directory, a project and an environment.
type world struct {
	t               testing.TB
	root, home, dir string
	env             []string
	// desktop is nil on a machine where the person has only terminals.
	*desktop
}

// bare returns a machine with no display and no home. A test that runs on macOS must store
// nothing there, as a new home would take the real keychain: it uses server.
func bare(t testing.TB) *world {
	t.Helper()
	if t, ok := t.(*testing.T); ok {
		t.Parallel()
	}
	return newWorld(t)
}

func newWorld(t testing.TB) *world {
	t.Helper()
	root, err := os.MkdirTemp(shortTempDir, "kg") //nolint:usetesting // a test's name is too long for a socket's path
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(root) })
	w := &world{t: t, root: root, home: root + "/home/" + configDir + "/keygrant", dir: root + "/project"}
	for _, dir := range []string{"home", "project", "run", "tmp"} {
		must(t, os.Mkdir(filepath.Join(root, dir), 0o700))
	}
	w.env = []string{
		"HOME=" + root + "/home", "XDG_RUNTIME_DIR=" + root + "/run", "TMPDIR=" + root + "/tmp", "PATH=" + os.Getenv("PATH"),
		"LANG=C.UTF-8", "TERM=xterm", "DISPLAY=", "DBUS_SESSION_BUS_ADDRESS=disabled:",
	}
	w.env = append(w.env, withoutDialog...)
	return w
}

// with returns the same machine with more variables.
func (w *world) with(env ...string) *world {
	other := *w
	other.env = append(w.env[:len(w.env):len(w.env)], env...)
	return &other
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (w *world) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(w.dir, name)
}

func (w *world) write(name, text string) string {
	w.t.Helper()
	must(w.t, os.MkdirAll(filepath.Dir(w.path(name)), 0o700))
	// A fork in another test would hold the file open, and a script could then not be run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	must(w.t, os.WriteFile(w.path(name), []byte(text), 0o700))
	return w.path(name)
}

func (w *world) read(name string) string {
	data, _ := os.ReadFile(w.path(name))
	return string(data)
}

func (w *world) exists(name string) bool {
	_, err := os.Stat(w.path(name))
	return err == nil
}

func (w *world) absent(name string) {
	w.t.Helper()
	if w.exists(name) {
		w.t.Fatalf("%s exists", name)
	}
}

func (w *world) until(what string, done func() bool) {
	w.t.Helper()
	for start := time.Now(); !done(); {
		waited := time.Since(start)
		if waited > patience {
			w.t.Fatalf("gave up waiting for %s", what)
		}
		// Looking takes time from what is waited for, so a long wait looks less often.
		time.Sleep(min(10*time.Millisecond+waited/8, 100*time.Millisecond))
	}
}

// pidIn waits for a command to write a process ID to a file.
func (w *world) pidIn(name string) (pid int) {
	w.t.Helper()
	w.until(name, func() bool {
		pid, _ = strconv.Atoi(strings.TrimSpace(w.read(name)))
		return pid > 0
	})
	return pid
}

func (w *world) untilGone(pid int) {
	w.t.Helper()
	w.until("a process to end", func() bool { return w.hasEnded(pid) })
}

// nowhereOnDisk fails if any file of the machine holds text.
func (w *world) nowhereOnDisk(text string) {
	w.t.Helper()
	_ = filepath.WalkDir(w.root, func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.Type().IsRegular() && strings.Contains(w.read(path), text) {
			w.t.Errorf("%s holds %q", path, text)
		}
		return nil
	})
}

type buffer struct {
	mu   sync.Mutex
	data bytes.Buffer
}

func (b *buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.Write(p)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.String()
}

// A process is a program in a session of its own, with no terminal.
type process struct {
	w              *world
	cmd            *exec.Cmd
	stdout, stderr buffer
	done           chan struct{}
	// console is set if it has a terminal of its own to ask at.
	console *console
}

func (w *world) command(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(context.Background(), program, args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = w.dir, w.env, time.Second
	cmd.SysProcAttr = ownSession()
	return cmd
}

func (w *world) spawn(cmd *exec.Cmd) *process {
	w.t.Helper()
	p := &process{w: w, cmd: cmd, done: make(chan struct{})}
	if cmd.Stdout == nil {
		cmd.Stdout = &p.stdout
	}
	if cmd.Stderr == nil {
		cmd.Stderr = &p.stderr
	}
	must(w.t, cmd.Start())
	go func() {
		_ = cmd.Wait()
		close(p.done)
	}()
	w.t.Cleanup(p.kill)
	return p
}

func (p *process) running() bool {
	select {
	case <-p.done:
		return false
	default:
		return true
	}
}

func (p *process) kill() {
	if p.running() {
		_ = syscall.Kill(-p.cmd.Process.Pid, syscall.SIGKILL)
		<-p.done
	}
}

// signal waits for SIGSTOP to take effect, as other threads run on until then.
func (p *process) signal(sig syscall.Signal) {
	must(p.w.t, p.cmd.Process.Signal(sig))
	if sig == syscall.SIGSTOP {
		p.w.until("the process to stop", func() bool { return p.w.isStopped(p.cmd.Process.Pid) })
	}
}

// start starts keygrant.
func (w *world) start(args ...string) *process {
	w.t.Helper()
	return w.spawn(w.command(binary, args...))
}

// pipe starts keygrant with text as its standard input.
func (w *world) pipe(text string, args ...string) *process {
	w.t.Helper()
	cmd := w.command(binary, args...)
	cmd.Stdin = strings.NewReader(text)
	return w.spawn(cmd)
}

// shell starts a bash script, in which $KG is keygrant.
func (w *world) shell(script string) *process {
	w.t.Helper()
	return w.spawn(w.with("KG="+binary).command("bash", "-c", script))
}

func (p *process) wait() int {
	p.w.t.Helper()
	select {
	case <-p.done:
	case <-time.After(patience):
		p.w.t.Fatalf("%q did not end\n%s%s", p.cmd.Args, &p.stdout, &p.stderr)
	}
	return p.cmd.ProcessState.ExitCode()
}

// exits checks the status and what was printed on either stream, and returns standard output.
func (p *process) exits(status int, texts ...string) string {
	p.w.t.Helper()
	if got := p.wait(); got != status {
		p.w.t.Fatalf("%.200q exited with %d, want %d\n%s%s", p.cmd.Args, got, status, &p.stdout, &p.stderr)
	}
	has(p.w.t, p.stdout.String()+p.stderr.String(), texts...)
	return p.stdout.String()
}

// labelPadding aligns the rows of a prompt, and depends on its longest label.
var labelPadding = regexp.MustCompile(`: +`)

func has(t testing.TB, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) && !strings.Contains(labelPadding.ReplaceAllString(text, ": "), want) {
			t.Fatalf("%q is missing from:\n%s", want, text)
		}
	}
}

func lacks(t testing.TB, text string, unwanted ...string) {
	t.Helper()
	for _, bad := range unwanted {
		if strings.Contains(text, bad) {
			t.Fatalf("%q is in:\n%s", bad, text)
		}
	}
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %.2000q, want %.2000q", fmt.Sprint(got), fmt.Sprint(want))
	}
}

func (w *world) set(name, value string, flags ...string) {
	w.t.Helper()
	args := append([]string{"set", name}, flags...)
	if w.desktop != nil {
		w.pipe(value, args...).exits(0)
		return
	}
	p := w.attended(value, args...)
	p.asks().allow() // the key takes the passphrase
	p.exits(0)
}

func (w *world) records() (records []audit.Record) {
	w.t.Helper()
	for line := range strings.Lines(w.start("audit", "--json").exits(0)) {
		var r audit.Record
		must(w.t, json.Unmarshal([]byte(line), &r))
		records = append(records, r)
	}
	return records
}

// story returns the audit log in brief, such as "set request allowed@dialog exit".
func (w *world) story() string {
	w.t.Helper()
	var words []string
	for _, r := range w.records() {
		word := string(r.Event)
		if r.Verdict != "" {
			word = strings.TrimSuffix(r.Verdict+"@"+r.Channel, "@")
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func freeAddress(w *world) string {
	listener, err := new(net.ListenConfig).Listen(w.t.Context(), "tcp", "127.0.0.1:0")
	must(w.t, err)
	defer listener.Close()
	return listener.Addr().String()
}

func (w *world) in(dir string) *world {
	other := *w
	other.dir = w.path(dir)
	w.write(other.dir+"/.keep", "")
	return &other
}

func madeUpValue(n int) string {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	random := rand.New(rand.NewPCG(7, uint64(n)))
	value := []byte("sk_test_")
	for range 32 {
		value = append(value, letters[random.IntN(len(letters))])
	}
	return string(value)
}
