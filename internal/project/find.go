// Package project finds a project, and the files in it that hold its secrets.
package project

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"keygrant/internal/command/shell"
	"keygrant/internal/lazy"
	"keygrant/internal/sys/disk"
)

// A project's ID is in a small file that moves with it: inside a repository's .git,
// which all its worktrees share, and otherwise in its root.
const (
	markerInGit = "keygrant-project"
	marker      = ".keygrant-project"
)

// A Project is a repository, or a directory whose secrets have been stored.
type Project struct {
	// ID is empty until Claim.
	ID string
	// PreviousID is the ID that counts until the store has ID. Only a Split that was cut short leaves one.
	PreviousID string
	// Root is the top of this checkout. Main is that of the repository's first, which
	// differs in a linked worktree, and has the env files that git ignores.
	Root, Main string

	gitDir string
}

// Find returns the project that dir is in, whose links must be resolved. If there is
// none, it is one that would begin at dir. A repository of the user's whole home does not count.
func Find(dir string) Project {
	home, _ := os.UserHomeDir()
	home, _ = disk.RealDir(home)
	for _, root := range shell.Upwards(dir) {
		if root == home && root != dir {
			break
		}
		if p := At(root); p.IsMarked() {
			return p
		}
	}
	return Project{Root: dir, Main: dir}
}

// At returns the project that begins at root, or would.
func At(root string) Project {
	p := Project{Root: root, Main: root}
	own, common := gitDirs(root)
	p.gitDir = common
	if filepath.Base(p.gitDir) == ".git" {
		p.Main = filepath.Dir(p.gitDir)
	}
	if p.ID, p.PreviousID = readIDs(p.markerPath()); p.ID == "" {
		p.ID, p.PreviousID = readIDs(filepath.Join(p.Main, marker)) // from before `git init`
	}
	if p.ID == "" || !servesAnother(own, root) {
		return p
	}
	// A copy of a worktree or a submodule still points into the original's repository, whose marker is not its to change.
	copied := Project{Root: root, Main: root}
	if copied.ID, copied.PreviousID = readIDs(copied.markerPath()); copied.ID == "" {
		copied.ID, copied.PreviousID = p.ID, p.PreviousID
	}
	return copied
}

func (p Project) markerPath() string {
	if p.gitDir == "" {
		return filepath.Join(p.Root, marker)
	}
	return filepath.Join(p.gitDir, markerInGit)
}

// follow reads a file that holds a path, from the directory that it is in.
func follow(file, prefix string) (string, bool) {
	text, err := disk.ReadText(file, 8<<10)
	return shell.Abs(filepath.Dir(file), strings.TrimSpace(strings.TrimPrefix(text, prefix))), err == nil
}

// gitDirs returns git's directory for the checkout at root, and the one that all worktrees share, or "".
func gitDirs(root string) (own, common string) {
	own = filepath.Join(root, ".git")
	if linked, ok := follow(own, "gitdir:"); ok {
		own = linked
	}
	common, ok := follow(filepath.Join(own, "commondir"), "")
	if !ok {
		common = own
	}
	common, _ = disk.RealDir(common)
	return own, common
}

var coreWorktree = lazy.Regexp(`(?m)^\s*worktree\s*=\s*"?(.*?)"?\s*$`)

// servesAnother reports whether a git directory names a checkout that exists and is not root.
func servesAnother(gitDir, root string) bool {
	if gitDir == filepath.Join(root, ".git") {
		return false
	}
	link, isLinked := follow(filepath.Join(gitDir, "gitdir"), "")
	checkout := filepath.Dir(link)
	if !isLinked {
		config, _ := disk.ReadText(filepath.Join(gitDir, "config"), 1<<20)
		match := coreWorktree().FindStringSubmatch(config)
		if match == nil {
			return false
		}
		checkout = shell.Abs(gitDir, match[1])
	}
	_, err := os.Lstat(filepath.Join(checkout, ".git"))
	return err == nil && disk.DirectoryID(checkout) != disk.DirectoryID(root)
}

var originURL = lazy.Regexp(`\[remote "origin"\][^\[]*?\burl\s*=\s*(?:\w+://)?(?:[^@/\s]*@)?(\S+?)(?:\.git)?/?\s`)

// Origin returns a hash of where the repository was cloned from, or "". The address can hold a token.
func (p Project) Origin() string {
	if p.gitDir == "" {
		return ""
	}
	config, _ := disk.ReadText(filepath.Join(p.gitDir, "config"), 1<<20)
	match := originURL().FindStringSubmatch(config)
	if match == nil {
		return ""
	}
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(strings.Replace(match[1], ":", "/", 1))))
}

// IsMarked reports whether it is a repository or has an ID, and so is more than any directory.
func (p Project) IsMarked() bool { return p.gitDir != "" || p.ID != "" }

func readIDs(file string) (id, former string) {
	text, _ := disk.ReadText(file, 1<<10)
	id, former, _ = strings.Cut(strings.TrimSpace(text), " ")
	if !IsID(id) {
		return "", ""
	}
	return id, former
}

// IsID reports whether text can be a project's ID.
func IsID(text string) bool {
	return len(text) == 16 && strings.Trim(text, "abcdefghijklmnopqrstuvwxyz234567") == ""
}

// NewID returns an ID that no project has.
func NewID() string { return strings.ToLower(rand.Text()[:16]) }

// EnsureID gives the project an ID unless it has one, and marks it with that. To give one, the caller must hold the store's lock.
func (p *Project) EnsureID() error {
	id, former := readIDs(p.markerPath())
	p.ID, p.PreviousID = cmp.Or(p.ID, id, NewID()), "" // another process may have been first
	if id == p.ID && former == "" {
		return nil
	}
	return disk.Write(p.markerPath(), []byte(p.ID+"\n"))
}

// AssignNewID marks the project with a new ID, and keeps the present one as Former until Claim.
// The marker is then right whether or not the store comes to have the new one.
func (p Project) AssignNewID(id string) error {
	return disk.Write(p.markerPath(), []byte(id+" "+p.ID+"\n"))
}

// Anchor returns the directory that stands for the project in all its worktrees.
// A submodule and a bare repository have no first checkout to go by.
func (p Project) Anchor() string {
	if p.gitDir == "" || filepath.Base(p.gitDir) == ".git" {
		return p.Main
	}
	return p.gitDir
}

// Inode returns a text that the project keeps when it is moved within a file system, and that no copy of it has.
// It begins with the inode of the user's home, as inodes say nothing once all files have gone to another disk.
func (p Project) Inode() string {
	home, _ := os.UserHomeDir()
	return inodeOf(home) + "/" + inodeOf(p.Anchor())
}

// inodeOf leaves out the device, whose number can change at a restart.
func inodeOf(dir string) string {
	_, inode, _ := strings.Cut(disk.DirectoryID(dir), " ")
	return inode
}

// MayHaveInode reports whether p has that Inode, or it is empty or from another disk, and so cannot tell.
func (p Project) MayHaveInode(inode string) bool {
	own := p.Inode()
	return inode == own || path.Dir(inode) != path.Dir(own)
}

// Rel returns a path from the project's root, with slashes. ok is false for one outside it.
func (p Project) Rel(path string) (rel string, ok bool) {
	rel, err := filepath.Rel(p.Root, path)
	return filepath.ToSlash(rel), err == nil && filepath.IsLocal(rel)
}
