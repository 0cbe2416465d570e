package disk

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"time"
)

// tempSuffix ends the temporary name of a user's file while it is written.
const tempSuffix = ".keygrant-new"

// Create writes a file that must not exist yet, mode 0600. After a kill or a full disk, it is whole or absent.
func Create(path string, data []byte) error {
	dir, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	return CreateIn(dir, filepath.Base(path), data)
}

// CreateIn is Create for a path under root. It makes the directories, and follows no link out of root.
func CreateIn(root *os.Root, name string, data []byte) error {
	err := root.MkdirAll(filepath.Dir(name), 0o700)
	if err == nil {
		err = createUnnamed(root, name, data)
	}
	if errors.Is(err, errors.ErrUnsupported) {
		err = createByLink(root, name, data)
	}
	if cause := errors.Unwrap(err); cause != nil {
		return &fs.PathError{Op: "writing", Path: filepath.Join(root.Name(), name), Err: cause}
	}
	return err
}

// createByLink writes a temporary file and links it to name. It is for systems without O_TMPFILE.
func createByLink(root *os.Root, name string, data []byte) error {
	if filepath.Ext(name) == tempSuffix || filepath.Ext(name) == ".new" {
		return createDirectly(root, name, data) // replace gives it its name
	}
	tmp := name + tempSuffix + rand.Text()[:8] // two processes may be creating it
	if err := createDirectly(root, tmp, data); err != nil {
		return err
	}
	defer func() { _ = root.Remove(tmp) }()
	err := root.Link(tmp, name)
	if _, absent := root.Lstat(name); err != nil && errors.Is(absent, fs.ErrNotExist) {
		return root.Rename(tmp, name) // FAT has no links
	}
	return err
}

func createDirectly(root *os.Root, name string, data []byte) error {
	f, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	err = writeAndSync(f, data)
	if closeErr := f.Close(); err == nil {
		err = closeErr
	}
	if err != nil {
		_ = root.Remove(name)
	}
	return err
}

func writeAndSync(f *os.File, data []byte) error {
	if _, err := f.Write(data); err != nil {
		return err
	}
	return f.Sync()
}

// Write replaces the file at path with data, mode 0600, in one step.
//
// Writers of one path must hold a lock. The temporary name is fixed so that the
// next write removes what a killed one left, which may be an unprotected key.
func Write(path string, data []byte) error { return replace(path, path+".new", data, 0o600) }

// Rewrite replaces a file of the user's in one step. It keeps the file's mode and owner,
// and writes through a link rather than over it. A new file gets the mode given.
func Rewrite(path string, data []byte, mode fs.FileMode) error {
	path = Target(path)
	if info, err := os.Stat(path); err == nil {
		mode = info.Mode().Perm()
	}
	err := replace(path, path+tempSuffix, data, mode)
	if errors.Is(err, syscall.EPERM) {
		return overwrite(path, data) // only root can give a new file to another user
	}
	return err
}

// overwrite changes a text file in place. It first reserves the space with empty lines, so that a full disk loses
// nothing, and truncates last.
func overwrite(path string, data []byte) error {
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	padded := bytes.Repeat([]byte("\n"), max(len(data), int(info.Size())))
	if _, err := f.WriteAt(padded[info.Size():], info.Size()); err != nil {
		return errors.Join(err, f.Truncate(info.Size()))
	}
	copy(padded, data)
	if err := writeAndSync(f, padded); err != nil {
		return err
	}
	return f.Truncate(int64(len(data)))
}

func replace(path, tmp string, data []byte, mode fs.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if err := ignoreNotExist(os.Remove(tmp)); err != nil {
		return err
	}
	err := Create(tmp, data)
	if err == nil {
		_ = os.Chmod(tmp, mode) // not every file system has modes
		err = copyOwner(tmp, path)
	}
	if err == nil {
		err = rename(tmp, path)
	}
	if err != nil {
		_ = os.Remove(tmp)
		return err
	}
	// Not every system can sync a directory, and the rename has happened either way.
	if dir, err := os.Open(filepath.Dir(path)); err == nil {
		_ = dir.Sync()
		_ = dir.Close()
	}
	return nil
}

// rename retries on Windows, which refuses while another process reads the target.
func rename(from, to string) error {
	for try := 0; ; try++ {
		err := os.Rename(from, to)
		if err == nil || runtime.GOOS != "windows" || try == 100 {
			return err
		}
		time.Sleep(10 * time.Millisecond)
	}
}
