// Package leftovers finds and removes copies of stored values in a project, and in the files of agents, editors and
// shells. It matches values by their fingerprints, so it needs no key.
package leftovers

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"keygrant/internal/project"
	"keygrant/internal/redact"
	"keygrant/internal/setup/agents"
	"keygrant/internal/sys/disk"
)

// Time limits for a search. Quick is for one that is part of another command, and Thorough for `doctor --fix`.
const (
	Quick    = time.Second
	Thorough = time.Hour
)

// A Search says where to look, and for what.
type Search struct {
	Machine agents.Machine
	Prints  *redact.Fingerprints
	Limit   time.Duration
	// IsReported says whether the caller itself reports what is on a line. It may be nil.
	IsReported func(path string, line int) bool
}

// A Hit is a file that holds secrets.
type Hit struct {
	Path string
	Kind Kind
	// Name is Path for display. Group is the directory shown in its place in a long list. Both are masked.
	Name, Group string
	// Keys has the first occurrence of each secret.
	Keys []Key
}

// A Key is one secret in a file.
type Key struct {
	// Name is the secret's name, or the kind of well-known key.
	Name string
	// Line is 0 in a binary file.
	Line int
	// IsStored is set if keygrant holds the value, and IsGuess if the text only looks like a key.
	IsStored, IsGuess bool
}

// A Gap is a reason that something was not searched.
type Gap string

// The gaps.
const (
	OutOfTime  Gap = "what there was no time for"
	Unreadable Gap = "what cannot be read"
	Compressed Gap = "compressed files and git's history"
	Dependency Gap = "dependencies"
	Link       Gap = "links"
	NoProject  Gap = "your home directory, which is no project"
)

// A Report is what a search found, and what it left out.
type Report struct {
	Hits     []Hit
	Searched int
	// Gaps has the first few names of what was left out for each reason.
	Gaps map[Gap][]string
}

// A file is a file to read. root is the location that it was found under.
type file struct {
	location
	root string
}

// A searcher holds the state of one running Search.
type searcher struct {
	Search
	project string
	mu      sync.Mutex
	report  Report
}

// Run searches until it is done, or Limit has passed.
func (s Search) Run(ctx context.Context) Report {
	ctx, cancel := context.WithTimeout(ctx, s.Limit)
	defer cancel()
	r := &searcher{Search: s, project: projectOf(s.Machine), report: Report{Gaps: map[Gap][]string{}}}
	// The project and the other locations each have their own readers, so that neither can use up the other's time.
	var work sync.WaitGroup
	for _, list := range []func(context.Context, chan<- file){r.listProject, r.listLocations} {
		files := make(chan file, 256)
		work.Go(func() {
			defer close(files)
			list(ctx, files)
		})
		for range min(runtime.NumCPU(), 8) {
			work.Go(func() { r.readAll(ctx, files) })
		}
	}
	work.Wait()
	// A project can hold an agent's files. A file that was found twice counts as the project's.
	hits := r.report.Hits
	slices.SortFunc(hits, func(a, b Hit) int { return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Kind, b.Kind)) })
	r.report.Hits = slices.CompactFunc(hits, func(a, b Hit) bool { return a.Path == b.Path })
	return r.report
}

// projectOf returns the project's root, or "" if that is or contains the user's home directory.
func projectOf(m agents.Machine) string {
	root := project.Find(m.Project).Root
	if isUnder(disk.Target(m.User), root) {
		return ""
	}
	return root
}

func isUnder(path, dir string) bool {
	rel, err := filepath.Rel(dir, path)
	return dir != "" && err == nil && filepath.IsLocal(rel)
}

func (r *searcher) listProject(ctx context.Context, files chan<- file) {
	if r.project == "" {
		r.skip(NoProject, "")
		return
	}
	// A worktree's remotes are in its main checkout.
	roots := []location{{filepath.Join(project.At(r.project).Main, ".git", "config"), Source}, {r.project, Source}}
	r.walk(ctx, roots, func(f file) { files <- f })
}

// listLocations sends the newest files first, as they are the likeliest to hold a key that still works.
func (r *searcher) listLocations(ctx context.Context, files chan<- file) {
	var all []file
	modTimes := map[string]time.Time{}
	r.walk(ctx, r.locations(), func(f file) {
		all = append(all, f)
		if info, err := os.Lstat(f.path); err == nil {
			modTimes[f.path] = info.ModTime()
		}
	})
	slices.SortFunc(all, func(a, b file) int { return modTimes[b.path].Compare(modTimes[a.path]) })
	for _, f := range all {
		files <- f
	}
}

var dependencies = strings.Fields("node_modules vendor .venv venv .tox site-packages")

// walk visits the regular files of roots, the shallowest first and generated ones last. It follows no link.
func (r *searcher) walk(ctx context.Context, roots []location, visit func(file)) {
	var dirs, generated []file
	add := func(f file, mode fs.FileMode) {
		switch name := filepath.Base(f.path); {
		case mode.IsRegular():
			visit(f)
		case mode&fs.ModeSymlink != 0:
			r.skip(Link, f.path)
		case !mode.IsDir(): // a pipe or a device keeps nothing
		case name == ".git" || name == "objects" && f.kind == Backup:
			r.skip(Compressed, f.path)
		case f.kind <= Generated && f.path != f.root && slices.Contains(dependencies, name):
			r.skip(Dependency, f.path)
		case f.kind == Source && f.path != f.root && project.IsSkipped(name):
			generated = append(generated, file{location{f.path, Generated}, f.root})
		default:
			dirs = append(dirs, f)
		}
	}
	for _, root := range roots {
		if info, err := os.Lstat(root.path); err == nil && disk.Target(root.path) != root.path {
			r.skip(Link, root.path)
		} else if err == nil {
			add(file{root, root.path}, info.Mode())
		} else if errors.Is(err, fs.ErrPermission) {
			r.skip(Unreadable, root.path)
		}
	}
	for len(dirs)+len(generated) > 0 {
		if len(dirs) == 0 {
			dirs, generated = generated, nil
		}
		dir := dirs[0]
		if dirs = dirs[1:]; ctx.Err() != nil {
			r.skip(OutOfTime, dir.path)
			return
		}
		entries, err := os.ReadDir(dir.path)
		if err != nil {
			r.skip(Unreadable, dir.path)
		}
		if dir.kind == Source && dir.path != dir.root && slices.ContainsFunc(entries, project.StartsOtherProject) {
			dir.kind = Generated
		}
		for _, entry := range entries {
			add(file{location{filepath.Join(dir.path, entry.Name()), dir.kind}, dir.root}, entry.Type())
		}
	}
}

func (r *searcher) skip(gap Gap, path string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	names := r.report.Gaps[gap]
	if len(names) < 3 && path != "" {
		names = append(names, r.displayPath(path))
	}
	r.report.Gaps[gap] = names
}

func (r *searcher) readAll(ctx context.Context, files <-chan file) {
	buffer := make([]byte, pieceSize)
	for f := range files {
		keys, gap := r.read(ctx, f, buffer)
		if gap != "" {
			r.skip(gap, f.path)
		}
		r.mu.Lock()
		if gap == "" {
			r.report.Searched++
		}
		if keys != nil {
			r.report.Hits = append(r.report.Hits, Hit{f.path, f.kind, r.displayPath(f.path), r.displayPath(f.group()), keys})
		}
		r.mu.Unlock()
	}
}

// group returns the file's location, or in a project, its top-level directory.
func (f file) group() string {
	if f.kind > Generated {
		return f.root
	}
	rel, _ := filepath.Rel(f.root, filepath.Dir(f.path))
	top, _, _ := strings.Cut(rel, string(filepath.Separator))
	return filepath.Join(f.root, top)
}

// displayPath shortens a path and masks it, since a file can be named after a key.
func (r *searcher) displayPath(path string) string {
	if isUnder(path, r.project) {
		path, _ = filepath.Rel(r.project, path)
	} else if user := disk.Target(r.Machine.User); isUnder(path, user) {
		path = "~" + strings.TrimPrefix(path, user)
	}
	return r.mask(path)
}

func (r *searcher) mask(text string) string {
	return redact.NewSet(nil).ForModel(r.Prints).String(text)
}
