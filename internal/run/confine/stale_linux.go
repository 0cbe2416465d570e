package confine

import (
	"crypto/sha1" //nolint:gosec // it is how git names a file's content
	"encoding/binary"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// TrackStale is called before a command starts. Git exits with 0 when it cannot replace a file that is mounted on, and
// its message may be discarded. So stale, which is called afterwards, compares such files with git's index, and returns a note or "".
func (s Spec) TrackStale() (stale func() string) {
	paths := s.InProject
	if s.Pass != nil {
		p := *s.Pass
		_ = p.settle() // the command does not start if this fails
		paths = union(paths, p.Guarded)
	}
	for _, dir := range paths {
		paths = slices.Concat(paths, matches(dir, "*"))
	}
	before := indexEntries(paths)
	return func() string {
		var files []string
		for path, entry := range before {
			if now, isClean := indexEntry(path, map[string]string{}); now == entry && !isClean {
				files = append(files, path)
			}
		}
		if files == nil {
			return ""
		}
		return fmt.Sprintf("git's index has changed for %q, but confined code cannot change that file, so the old text is still there. "+
			"If git was to replace it, finish with `git restore FILE`, unconfined. If git was to remove it, do that unconfined",
			union(files))
	}
}

// indexEntries returns the entries of those files that are as git's index has them.
func indexEntries(paths []string) map[string]string {
	entries, indexes := map[string]string{}, map[string]string{}
	for _, path := range paths {
		if entry, isClean := indexEntry(path, indexes); isClean {
			entries[path] = entry
		}
	}
	return entries
}

// indexEntry returns how the index would list a file, which is by its hash, its name's length and its name, and whether it does.
// indexes caches the index of each checkout.
func indexEntry(path string, indexes map[string]string) (entry string, isListed bool) {
	text := readSmall(path)
	if text == "" {
		return "", false
	}
	root := filepath.Dir(path)
	for root != "/" && !exists(root+"/.git") {
		root = filepath.Dir(root)
	}
	if _, isRead := indexes[root]; !isRead {
		own, _ := gitDirs(root)
		indexes[root] = readSmall(own + "/index")
	}
	name := strings.TrimPrefix(path, root+"/")
	hash := sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(text), text)) //nolint:gosec // as above
	entry = string(binary.BigEndian.AppendUint16(hash[:], uint16(len(name)))) + name
	return entry, strings.Contains(indexes[root], entry)
}
