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

// NoteRewrites records that this process is about to put values in these files.
// No system replaces a file with one that has no name, so a kill can leave that beside it, for RemoveLeftovers.
func NoteRewrites(home string, paths []string) error {
	return Write(filepath.Join(home, rewritesDir, strconv.Itoa(os.Getpid())), []byte(strings.Join(paths, "\x00")))
}

// RemoveLeftovers removes the temporary files of the noted rewrites. At worst that fails one that is just being made,
// which leaves its file as it was.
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
		return ignoreAbsent(err) // another process was first
	}
	for path := range strings.SplitSeq(string(paths), "\x00") {
		tmp := Target(path) + tempSuffix
		if _, absent := os.Lstat(tmp); absent == nil {
			err = errors.Join(err, ignoreAbsent(os.Remove(tmp)))
		}
	}
	return err
}

func ignoreAbsent(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
