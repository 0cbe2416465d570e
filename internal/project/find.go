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

// A project's ID is in a small marker file that moves with the project.
// In a repository the marker is inside .git, which all worktrees share. Otherwise it is in the project's root.
const (
	markerInGit = "keygrant-project"
	marker      = ".keygrant-project"
)

// A Project is a repository, or a directory whose secrets have been stored.
type Project struct {
	// ID is empty until EnsureID is called.
	ID string
	// PreviousID is the ID to use while the store does not have ID yet. It is set only after an interrupted AssignNewID.
	PreviousID string
	// Root is the top of this checkout.
	// Main is the top of the repository's main checkout, which has the env files that git ignores.
	// They differ in a linked worktree.
	Root, Main string

	gitDir string
}

// Find returns the project that contains dir, which must have its links resolved.
// If there is none, it returns a new project with dir as its root. A repository at the user's home directory does not count.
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

// At returns the project whose root is root. It need not have an ID.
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
	if p.ID == "" || !belongsToOtherCheckout(own, root) {
		return p
	}
	// A copy of a worktree or a submodule still points into the original's repository. It must not change the original's marker.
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

// readPathFile reads a file that holds prefix and then a path. A relative path starts from the file's directory.
func readPathFile(file, prefix string) (string, bool) {
	text, err := disk.ReadText(file, 8<<10)
	return shell.Abs(filepath.Dir(file), strings.TrimSpace(strings.TrimPrefix(text, prefix))), err == nil
}

// gitDirs returns git's directory for the checkout at root, and the one that all worktrees share, or "".
func gitDirs(root string) (own, common string) {
	own = filepath.Join(root, ".git")
	if linked, ok := readPathFile(own, "gitdir:"); ok {
		own = linked
	}
	common, ok := readPathFile(filepath.Join(own, "commondir"), "")
	if !ok {
		common = own
	}
	common, _ = disk.RealDir(common)
	return own, common
}

var coreWorktree = lazy.Regexp(`(?m)^\s*worktree\s*=\s*"?(.*?)"?\s*$`)

// belongsToOtherCheckout reports whether a git directory names a checkout that exists and is not root.
func belongsToOtherCheckout(gitDir, root string) bool {
	if gitDir == filepath.Join(root, ".git") {
		return false
	}
	link, isLinked := readPathFile(filepath.Join(gitDir, "gitdir"), "")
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

// IsMarked reports whether the project is a repository or has an ID. Otherwise it is just a directory.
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

// EnsureID gives the project an ID if it has none, and writes the ID to its marker.
// To create an ID, the caller must hold the store's lock.
func (p *Project) EnsureID() error {
	id, former := readIDs(p.markerPath())
	p.ID, p.PreviousID = cmp.Or(p.ID, id, NewID()), "" // another process may have been first
	if id == p.ID && former == "" {
		return nil
	}
	return disk.Write(p.markerPath(), []byte(p.ID+"\n"))
}

// AssignNewID writes a new ID to the marker, and keeps the current one as PreviousID until EnsureID. So
// the marker is valid whether or not the store is then updated.
func (p Project) AssignNewID(id string) error {
	return disk.Write(p.markerPath(), []byte(id+" "+p.ID+"\n"))
}

// Anchor returns the directory that identifies the project in all its worktrees.
// That is the main checkout, or git's directory for a submodule or a bare repository.
func (p Project) Anchor() string {
	if p.gitDir == "" || filepath.Base(p.gitDir) == ".git" {
		return p.Main
	}
	return p.gitDir
}

// Inode returns a text that stays the same when the project is moved within a file system, and differs for a copy.
// It begins with the inode of the user's home directory, to detect that all files have moved to another disk.
func (p Project) Inode() string {
	home, _ := os.UserHomeDir()
	return inodeOf(home) + "/" + inodeOf(p.Anchor())
}

// inodeOf leaves out the device, whose number can change at a restart.
func inodeOf(dir string) string {
	_, inode, _ := strings.Cut(disk.DirectoryID(dir), " ")
	return inode
}

// MayHaveInode reports whether inode could be p's. It is also true if inode is empty or from another disk, and so proves nothing.
func (p Project) MayHaveInode(inode string) bool {
	own := p.Inode()
	return inode == own || path.Dir(inode) != path.Dir(own)
}

// Rel returns a path from the project's root, with slashes. ok is false for one outside it.
func (p Project) Rel(path string) (rel string, ok bool) {
	rel, err := filepath.Rel(p.Root, path)
	return filepath.ToSlash(rel), err == nil && filepath.IsLocal(rel)
}
