package disk

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/windows"
)

// Identity returns a text that changes when a file is written or replaced.
func Identity(file string) string {
	info, err := os.Stat(file)
	if err != nil {
		return err.Error()
	}
	var created int64
	if data, ok := info.Sys().(*syscall.Win32FileAttributeData); ok {
		created = data.CreationTime.Nanoseconds()
	}
	return fmt.Sprint(info.Size(), info.ModTime().UnixNano(), created)
}

// DirectoryID returns a text that a directory keeps when it is renamed or linked
// to, and that no copy of it has.
func DirectoryID(dir string) string {
	info, err := fileInformation(dir)
	if err != nil {
		return dir
	}
	return fmt.Sprint(info.VolumeSerialNumber, info.FileIndexHigh, info.FileIndexLow)
}

// Links returns how many names a file has.
func Links(path string) int {
	info, _ := fileInformation(path)
	return int(info.NumberOfLinks)
}

func fileInformation(path string) (info syscall.ByHandleFileInformation, err error) {
	f, err := os.Open(path)
	if err != nil {
		return info, err
	}
	defer f.Close()
	err = syscall.GetFileInformationByHandle(syscall.Handle(f.Fd()), &info)
	return info, err
}

// copyOwner has nothing to do, as a new file takes its directory's permissions.
func copyOwner(_, _ string) error { return nil }

// CheckPrivate has nothing to do, as each user has a temporary directory of their own.
func CheckPrivate(string) error { return nil }

// Resolve returns the path of a file with no links in it. It asks Windows, since
// filepath.EvalSymlinks fails below a junction or a volume that is mounted in a folder.
func Resolve(path string) (string, error) {
	final, err := finalPath(path)
	// A share keeps its drive letter, as cmd cannot start in a directory without one.
	if err != nil || strings.HasPrefix(final, `\\?\UNC\`) {
		return filepath.EvalSymlinks(path)
	}
	return strings.TrimPrefix(final, `\\?\`), nil
}

func finalPath(path string) (string, error) {
	name, err := windows.UTF16PtrFromString(path)
	if err != nil {
		return "", err
	}
	const shareAll = windows.FILE_SHARE_READ | windows.FILE_SHARE_WRITE | windows.FILE_SHARE_DELETE
	file, err := windows.CreateFile(name, 0, shareAll, nil, windows.OPEN_EXISTING, windows.FILE_FLAG_BACKUP_SEMANTICS, 0)
	if err != nil {
		return "", err
	}
	defer windows.CloseHandle(file)
	final := make([]uint16, windows.MAX_LONG_PATH)
	if _, err := windows.GetFinalPathNameByHandle(file, &final[0], uint32(len(final)), 0); err != nil {
		return "", err
	}
	return windows.UTF16ToString(final), nil
}
