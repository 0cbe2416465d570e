// Package scratch gives a command private files that are removed when it ends.
//
// A small sweeper process waits for a pipe from keygrant to close, which happens however keygrant exits, and removes
// what is left. If the sweeper is killed too, the next call of New removes every directory that no process has locked.
package scratch

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"keygrant/internal/run/confine"
	"keygrant/internal/run/subprocess"
	"keygrant/internal/sys/disk"
)

const (
	sweeperName = "keygrant-sweeper"
	prefix      = "keygrant-files-"
	lockName    = ".lock"
)

// Main runs the sweeper and exits, if this process was started as one. A program that uses the package must call it first.
func Main() {
	if os.Args[0] != sweeperName || len(os.Args) < 2 || !strings.HasPrefix(os.Args[1], prefix) {
		return
	}
	signal.Ignore()
	_, _ = io.Copy(io.Discard, os.Stdin)
	for _, parent := range os.Args[2:] {
		for _, dir := range dirsIn(parent, os.Args[1]) {
			_ = os.RemoveAll(dir)
		}
	}
	os.Exit(0)
}

// ownPrefix begins the name of each of this process's directories.
var ownPrefix = fmt.Sprintf("%s%08x-", prefix, rand.Uint32()) //nolint:gosec // it need only differ from other processes'

var sweeper struct {
	sync.Mutex
	// pipe stays open for the life of this process. A write to it fails once the sweeper has ended.
	pipe io.Writer
}

// startSweeper starts one unless one is running.
func startSweeper(parents []string) (err error) {
	sweeper.Lock()
	defer sweeper.Unlock()
	if sweeper.pipe != nil {
		if _, err := sweeper.pipe.Write([]byte{0}); err == nil {
			return nil
		}
	}
	cmd := subprocess.Helper(append([]string{sweeperName, ownPrefix}, parents...)...)
	cmd.Dir = "" // the parents are relative if TMPDIR is
	if sweeper.pipe, err = cmd.StdinPipe(); err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() { _ = cmd.Wait() }()
	return nil
}

// A Dir is a directory that only this user can enter.
type Dir struct {
	path   string
	unlock func()
}

// New makes a Dir, which the caller must remove.
func New() (d *Dir, err error) {
	d = &Dir{}
	for _, parent := range confine.FileDirs() {
		// Confined code cannot read these directories, so one command cannot read another's files.
		_ = os.Mkdir(parent, 0o700)
		if err = disk.CheckPrivate(parent); err != nil {
			continue
		}
		sweep(parent)
		if d.path, err = os.MkdirTemp(parent, ownPrefix); err == nil {
			break
		}
	}
	if err == nil {
		d.unlock, err = disk.Lock(context.Background(), filepath.Join(d.path, lockName), time.Second)
	}
	if err == nil {
		err = startSweeper(confine.FileDirs())
	}
	if err != nil {
		d.Remove()
		return nil, fmt.Errorf("making a private directory for the command: %w", err)
	}
	return d, nil
}

func dirsIn(parent, namePrefix string) (dirs []string) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), namePrefix) && entry.IsDir() {
			dirs = append(dirs, filepath.Join(parent, entry.Name()))
		}
	}
	return dirs
}

func sweep(parent string) {
	for _, dir := range dirsIn(parent, prefix) {
		// A directory with only its lock file may be new, and not locked yet.
		if files, _ := os.ReadDir(dir); len(files) < 2 {
			continue
		}
		if unlock, err := disk.Lock(context.Background(), filepath.Join(dir, lockName), 0); err == nil {
			unlock()
			_ = os.RemoveAll(dir)
		}
	}
}

// Path returns where it is, or "" for a nil Dir.
func (d *Dir) Path() string {
	if d == nil {
		return ""
	}
	return d.path
}

// Write adds a file, and returns its path.
func (d *Dir) Write(name string, data []byte) (string, error) {
	path := filepath.Join(d.path, name)
	return path, os.WriteFile(path, data, 0o600)
}

// Remove removes the directory. It does nothing for a nil Dir.
func (d *Dir) Remove() {
	if d == nil {
		return
	}
	if d.unlock != nil {
		d.unlock()
	}
	_ = os.RemoveAll(d.path)
}
