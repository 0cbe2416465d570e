//go:build unix

package confine

import (
	"path/filepath"
	"slices"
	"strings"
)

// settle adds git's files to Guarded, follows the links in it, and fills in Passed and Dirs.
func (p *Pass) settle() error {
	forGit, err := gitFiles(p.Project, p.UserHome, p.GitConfigs)
	if err != nil {
		return err
	}
	paths := slices.Concat(p.Guarded, forGit)
	p.Guarded = nil
	w := walker{}
	for _, path := range paths {
		if to := w.walk(path, func(string) {}); p.canWrite(to) {
			p.Guarded = append(p.Guarded, to)
			if strings.HasSuffix(path, "/") {
				p.Dirs = append(p.Dirs, to)
			}
		}
	}
	p.Guarded = union(p.Guarded)
	onTheWay := ancestors(slices.Concat(paths, p.Writable, p.ReadOnly))
	p.Passed = slices.DeleteFunc(onTheWay, func(path string) bool { return !p.canWrite(filepath.Dir(path)) })
	return nil
}

// places returns Writable and ReadOnly, each before those within it.
func (p *Pass) places() []string { return union(p.Writable, p.ReadOnly) }
