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

// Detect returns the first level that passes a test. With it comes the reason that the best of all did not, if it did not.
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

// DetectForCommands is Strongest for an agent's single commands.
func DetectForCommands(ctx context.Context, home string) (level Level, whyNotBest error) {
	if !ForCommands {
		return "", nil
	}
	return Detect(ctx, home)
}

const abstractSocket = "an abstract socket"

// Probe has a helper try to reach what a level should shut, once confine has changed its command.
func Probe(ctx context.Context, home string, level Level, confine func(*exec.Cmd)) error {
	// A home that is not there yet would look shut.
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
	// This process may be shielded, so it shows nothing.
	other := exec.CommandContext(ctx, Helper(), checkWord, "", "", "", "wait")
	input, err := other.StdinPipe()
	if err == nil {
		err = other.Start()
	}
	if err != nil {
		return err
	}
	defer func() { _, _, _ = input.Close(), other.Process.Kill(), other.Wait() }() // it may have been stopped

	text, err := runProbe(ctx, "/", confine, checkWord, file, socket, abstract, fmt.Sprint(other.Process.Pid))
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

// reached is the helper's side of Test.
func reached(args []string) (open []string) {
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
	return append(open, reachedOnMac(pid)...)
}

// DetectForPasses returns the level for commands under a pass, having tested its further limits.
// If they do not hold here it returns "", and the error says why.
func DetectForPasses(ctx context.Context, home string) (Level, error) {
	level, err := DetectAndRecord(ctx, home)
	switch {
	case err != nil:
		return "", err
	case level == "":
		return "", errNoWay
	case desktop.Exposure() != "":
		return "", errors.New("one could press Allow in this session")
	}
	if err := testPass(ctx, home, level); err != nil {
		return "", err
	}
	return level, nil
}

// testPass has a helper try to write where it should and should not, in a made-up project.
func testPass(ctx context.Context, home string, level Level) error {
	outside, err := os.MkdirTemp("", "keygrant-test-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(outside)
	outside = destination(outside)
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
	text, err := runProbe(ctx, root, s.Apply, writeWord, free, guarded, filepath.Join(outside, "other"))
	if err == nil && text != "free" {
		return errors.New("the limits on writing do not hold on this system")
	}
	return err
}

// written is the helper's side of testPass. It returns the names of the files that it could write.
func written(paths []string) (names []string) {
	for _, path := range paths {
		if os.WriteFile(path, nil, 0o600) == nil {
			names = append(names, filepath.Base(path))
		}
	}
	return names
}

// promiseFile holds the strongest level that a home's commands have had. Confined code can make
// a test fail, by killing it or using up what it needs, and must not gain a weaker level by that.
const promiseFile = "confinement"

// DetectAndRecord is Strongest for a level to rely on. It fails if that is weaker than before.
func DetectAndRecord(ctx context.Context, home string) (Level, error) {
	level, why := Detect(ctx, home)
	if err := CheckDowngrade(home, level); err != nil {
		return "", fmt.Errorf("%w (%w): run `keygrant init`", err, why)
	}
	return level, RecordLevel(home, level)
}

// CheckDowngrade returns an error if a level is weaker than the one that a home has had.
func CheckDowngrade(home string, level Level) error {
	promised, _ := os.ReadFile(filepath.Join(home, promiseFile))
	ranked := append(slices.Clone(levels), "")
	// A level that keygrant no longer has is not found, so only the best makes up for it.
	if max(slices.Index(ranked, Level(promised)), 0) < slices.Index(ranked, level) {
		return fmt.Errorf("confinement by %s worked here before and does not now, so nothing that needs it runs", promised)
	}
	return nil
}

// RecordLevel records the level that a home's commands are to have from now on.
func RecordLevel(home string, level Level) error {
	file := filepath.Join(home, promiseFile)
	if promised, _ := os.ReadFile(file); Level(promised) == level {
		return nil
	}
	return os.WriteFile(file, []byte(level), 0o600)
}
