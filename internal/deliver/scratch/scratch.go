// Package scratch gives a command private files that do not outlast it.
//
// One small sweeper process removes what is left when keygrant's end of a pipe
// closes, which it does however keygrant ends. If the sweeper is killed too, the
// next use removes every directory that no live process has locked.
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

// Main runs the sweeper and exits, if this process is one. A program that uses the package calls it first.
func Main() {
	if os.Args[0] != sweeperName || len(os.Args) < 2 || !strings.HasPrefix(os.Args[1], prefix) {
		return
	}
	signal.Ignore()
	_, _ = io.Copy(io.Discard, os.Stdin)
	for _, place := range os.Args[2:] {
		for _, dir := range dirsIn(place, os.Args[1]) {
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
func startSweeper(places []string) (err error) {
	sweeper.Lock()
	defer sweeper.Unlock()
	if sweeper.pipe != nil {
		if _, err := sweeper.pipe.Write([]byte{0}); err == nil {
			return nil
		}
	}
	cmd := subprocess.Helper(append([]string{sweeperName, ownPrefix}, places...)...)
	cmd.Dir = "" // a place is relative if TMPDIR is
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
	for _, place := range confine.FileDirs() {
		// Confined code is kept from these, so that one command cannot read another's files.
		_ = os.Mkdir(place, 0o700)
		if err = disk.CheckPrivate(place); err != nil {
			continue
		}
		sweep(place)
		if d.path, err = os.MkdirTemp(place, ownPrefix); err == nil {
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

func dirsIn(place, namePrefix string) (dirs []string) {
	entries, _ := os.ReadDir(place)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), namePrefix) && entry.IsDir() {
			dirs = append(dirs, filepath.Join(place, entry.Name()))
		}
	}
	return dirs
}

func sweep(place string) {
	for _, dir := range dirsIn(place, prefix) {
		// One that holds nothing but its lock may have been made just now.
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
