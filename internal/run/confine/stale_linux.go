package confine

import (
	"crypto/sha1" //nolint:gosec // it is how git names a file's content
	"encoding/binary"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// TrackStale detects guarded files that git failed to update. Git exits with 0 when it cannot replace a mount point,
// and its message may be discarded. Call TrackStale before the command starts, and stale after it ends. stale
// compares the files with git's index, and returns a note or "".
func (s Spec) TrackStale() (stale func() string) {
	paths := s.InProject
	if s.Pass != nil {
		p := *s.Pass
		_ = p.resolve() // the command does not start if this fails
		paths = union(paths, p.Guarded)
	}
	for _, dir := range paths {
		paths = slices.Concat(paths, globIn(dir, "*"))
	}
	before, indexes := map[string]string{}, map[string]string{}
	for _, path := range paths {
		if entry, isClean := indexEntry(path, indexes); isClean {
			before[path] = entry
		}
	}
	moves := map[string]int{}
	for dir := range indexes {
		moves[dir] = countHeadMoves(dir)
	}
	return func() string {
		// Compare with the new index only if HEAD has moved. Otherwise a difference is intended, as after `git rm --cached`.
		now := maps.Clone(indexes)
		for dir, count := range moves {
			if count == 0 || countHeadMoves(dir) != count {
				delete(now, dir)
			}
		}
		var files []string
		for path, entry := range before {
			if listing, isClean := indexEntry(path, now); listing == entry && !isClean {
				files = append(files, path)
			}
		}
		if files == nil {
			return ""
		}
		return fmt.Sprintf("git's index has changed for %q, but confined code cannot change that file, so the old text is still there. "+
			"If git tried to replace it, run `git restore FILE` unconfined. If git tried to remove it, remove it unconfined",
			union(files))
	}
}

// countHeadMoves returns a number that grows whenever HEAD moves, other than by a commit. It is 0 if git's log cannot tell.
func countHeadMoves(gitDir string) int {
	log := readText(gitDir + "/logs/HEAD")
	if log == "" || len(log) == maxFileSize {
		return 0
	}
	return 1 + strings.Count(log, "\n") - strings.Count(log, "\tcommit")
}

// indexEntry returns the bytes that git's index would hold for a file (its hash, its name's length and its name), and
// whether the index holds them. indexes caches the index of each git directory.
func indexEntry(path string, indexes map[string]string) (entry string, isListed bool) {
	text := readText(path)
	if text == "" {
		return "", false
	}
	root := filepath.Dir(path)
	for root != "/" && !exists(root+"/.git") {
		root = filepath.Dir(root)
	}
	own, _ := gitDirs(root)
	if _, isRead := indexes[own]; !isRead {
		indexes[own] = readText(own + "/index")
	}
	name := strings.TrimPrefix(path, root+"/")
	hash := sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(text), text)) //nolint:gosec // as above
	entry = string(binary.BigEndian.AppendUint16(hash[:], uint16(len(name)))) + name
	return entry, strings.Contains(indexes[own], entry)
}
