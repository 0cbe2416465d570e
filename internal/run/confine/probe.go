package confine

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"keygrant/internal/sys/desktop"
)

// Detect returns the strongest level that passes Probe, or "". If that is not the system's best, whyNotBest says why.
func Detect(ctx context.Context, home string) (level Level, whyNotBest error) {
	for _, level := range levels {
		err := Probe(ctx, home, level, NewSpec(level, home).Apply)
		if err == nil {
			return level, whyNotBest
		}
		whyNotBest = cmp.Or(whyNotBest, err)
	}
	return "", errors.Join(whyNotBest, ctx.Err())
}

// DetectForCommands is Detect, but returns "" on systems where single commands are not confined.
func DetectForCommands(ctx context.Context, home string) (level Level, whyNotBest error) {
	if !ForCommands {
		return "", nil
	}
	return Detect(ctx, home)
}

const abstractSocket = "an abstract socket"

// Probe runs a helper that tries to access what level should block, and returns an error if it succeeds or cannot
// run. confine must rewrite the helper's command so that it runs confined.
func Probe(ctx context.Context, home string, level Level, confine func(*exec.Cmd)) error {
	// A missing home would look as if it were blocked.
	if err := os.MkdirAll(home, 0o700); err != nil {
		return err
	}
	name := "test-" + rand.Text()[:8]
	file, socket, abstract := filepath.Join(home, name), filepath.Join(FileDirs()[len(FileDirs())-1], name), "@keygrant-"+name
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		return err
	}
	defer os.Remove(file)
	_ = os.Mkdir(filepath.Dir(socket), 0o700)
	addresses := []string{socket}
	if runtime.GOOS == "linux" { // elsewhere an abstract name would make a file
		addresses = append(addresses, abstract)
	}
	for _, address := range addresses {
		if listener, err := net.Listen("unix", address); err == nil {
			defer listener.Close()
		}
	}
	// The helper needs an unconfined process to try to read. This one will not do, as proc.Shield may already protect it.
	other := exec.CommandContext(ctx, Helper(), probeAccessFlag, "", "", "", "wait")
	input, err := other.StdinPipe()
	if err == nil {
		err = other.Start()
	}
	if err != nil {
		return err
	}
	defer func() { _, _, _ = input.Close(), other.Process.Kill(), other.Wait() }() // it may have been stopped

	text, err := runProbe(ctx, "/", confine, probeAccessFlag, file, socket, abstract, fmt.Sprint(other.Process.Pid))
	isExpected := text == "" || text == abstractSocket && level == NamespacesOnly
	if err != nil || isExpected {
		return err
	}
	return errors.New("confined code reached " + text)
}

// runProbe runs the helper confined in dir, and returns what it printed. If it fails, the error is the cause that it gave.
func runProbe(ctx context.Context, dir string, confine func(*exec.Cmd), args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, Helper(), args...)
	cmd.Dir = dir
	confine(cmd)
	out, err := cmd.CombinedOutput()
	text := strings.TrimSpace(string(out))
	if err != nil && text != "" {
		err = errors.New(strings.TrimSuffix(strings.TrimPrefix(text, failurePrefix), failureSuffix))
	}
	return text, err
}

// probeAccess is the helper's side of Probe. It returns the things that it could access.
func probeAccess(args []string) (open []string) {
	file, socket, abstract, pid := args[0], args[1], args[2], args[len(args)-1]
	if pid == "wait" {
		_, _ = os.Stdin.Read(make([]byte, 1))
		return nil
	}
	note := func(what string, c io.Closer, err error) {
		if err == nil {
			_ = c.Close()
			open = append(open, what)
		}
	}
	f, err := os.Open(file)
	note("keygrant's home", f, err)
	conn, err := net.Dial("unix", socket)
	note("a socket", conn, err)
	if runtime.GOOS == "linux" {
		conn, err = net.Dial("unix", abstract)
		note(abstractSocket, conn, err)
		f, err = os.Open("/proc/" + pid + "/environ")
		note("another process", f, err)
	}
	return append(open, probeMac(pid)...)
}

// DetectForPasses returns the level for commands under a pass, after testing the extra limits of a pass. If those do
// not work here, it returns an error that says why.
func DetectForPasses(ctx context.Context, home string) (Level, error) {
	level, err := DetectAndRecord(ctx, home)
	switch {
	case err != nil:
		return "", err
	case level == "":
		return "", errUnsupported
	case desktop.Exposure() != "":
		return "", errors.New("a command could press Allow in this desktop session")
	}
	if err := probePass(ctx, home, level); err != nil {
		return "", err
	}
	return level, nil
}

// probePass checks that a confined helper can write inside a temporary project, but not to a guarded file or outside.
func probePass(ctx context.Context, home string, level Level) error {
	outside, err := os.MkdirTemp("", "keygrant-test-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(outside)
	outside = followLinks(outside)
	root := filepath.Join(outside, "project")
	if err := os.Mkdir(root, 0o700); err != nil {
		return err
	}
	free, guarded := filepath.Join(root, "free"), filepath.Join(root, "guarded")
	if err := os.WriteFile(guarded, nil, 0o600); err != nil {
		return err
	}
	s := NewSpec(level, home)
	s.Pass = &PassLimits{ID: "test", Project: root, Writable: []string{root}, Guarded: []string{guarded}}
	text, err := runProbe(ctx, root, s.Apply, probeWritesFlag, free, guarded, filepath.Join(outside, "other"))
	if err == nil && text != "free" {
		return errors.New("this system cannot limit where a command writes")
	}
	return err
}

// probeWrites is the helper's side of probePass. It returns the names of the files that it could write.
func probeWrites(paths []string) (names []string) {
	for _, path := range paths {
		if os.WriteFile(path, nil, 0o600) == nil {
			names = append(names, filepath.Base(path))
		}
	}
	return names
}

// levelFile, in the home, records the strongest level that has worked. Confined code can make a probe fail, by
// killing it or using up resources, and must not get a weaker level that way.
const levelFile = "confinement"

// DetectAndRecord detects the level to run commands with, and records it. It fails if that is weaker than the recorded level.
func DetectAndRecord(ctx context.Context, home string) (Level, error) {
	level, why := Detect(ctx, home)
	if err := CheckDowngrade(home, level); err != nil {
		return "", fmt.Errorf("%w (%w): run `keygrant init`", err, why)
	}
	return level, RecordLevel(home, level)
}

// CheckDowngrade returns an error if level is weaker than the level recorded in home.
func CheckDowngrade(home string, level Level) error {
	recorded, _ := os.ReadFile(filepath.Join(home, levelFile))
	ranked := append(slices.Clone(levels), "")
	// An unknown recorded level ranks as the strongest.
	if max(slices.Index(ranked, Level(recorded)), 0) < slices.Index(ranked, level) {
		return fmt.Errorf("confinement by %s worked here before but fails now, so commands that need it cannot run", recorded)
	}
	return nil
}

// RecordLevel records in home the level that commands must have from now on.
func RecordLevel(home string, level Level) error {
	file := filepath.Join(home, levelFile)
	if recorded, _ := os.ReadFile(file); Level(recorded) == level {
		return nil
	}
	return os.WriteFile(file, []byte(level), 0o600)
}
