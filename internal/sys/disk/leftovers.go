package disk

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"keygrant/internal/sys/proc"
)

// rewritesDir, in a home, has a list of paths for each process that writes values into files.
const rewritesDir = "rewrites"

// RecordRewrites records that this process is about to write values into these files. Replacing a file needs a named
// temporary file, which a kill can leave behind. RemoveLeftovers removes it.
func RecordRewrites(home string, paths []string) error {
	return Write(filepath.Join(home, rewritesDir, strconv.Itoa(os.Getpid())), []byte(strings.Join(paths, "\x00")))
}

// RemoveLeftovers removes the temporary files of the rewrites that RecordRewrites recorded. At worst, a rewrite in
// progress fails and leaves its file unchanged.
func RemoveLeftovers(home string) (err error) {
	lists, _ := os.ReadDir(filepath.Join(home, rewritesDir)) // mostly there is none
	for _, entry := range lists {
		list := filepath.Join(home, rewritesDir, entry.Name())
		pid, _ := strconv.Atoi(strings.TrimSuffix(entry.Name(), ".new"))
		hasEnded := pid == os.Getpid() || proc.Name(pid) == ""
		failed := removeListed(list)
		if hasEnded && failed == nil {
			_ = os.Remove(list) // in a home that cannot be written, it does no harm
		}
		err = errors.Join(err, failed)
	}
	return err
}

func removeListed(list string) error {
	paths, err := Read(list, 16<<20)
	if err != nil {
		return ignoreNotExist(err) // another process was first
	}
	for path := range strings.SplitSeq(string(paths), "\x00") {
		tmp := Target(path) + tempSuffix
		if _, absent := os.Lstat(tmp); absent == nil {
			err = errors.Join(err, ignoreNotExist(os.Remove(tmp)))
		}
	}
	return err
}

func ignoreNotExist(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
