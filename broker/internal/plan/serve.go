package plan

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"keygrant/internal/deliver/served"
	"keygrant/internal/project"
	"keygrant/internal/project/layers"
	"keygrant/internal/run/confine"
	"keygrant/internal/sys/disk"
	"keygrant/secrets"
	"keygrant/secrets/varname"
)

// A ServedFile is an env file that the command sees with some of its references replaced by values.
type ServedFile struct {
	served.File
	// Lines maps each of those variables to its secret's ID. Each pair is one of the plan's Bindings.
	Lines map[string]string
}

// A candidate is a cached result of served.Read.
type candidate struct {
	file served.File
	err  error
}

// canServe returns an error if a file cannot be served to the command. It reads each file only once.
func (c *chooser) canServe(ctx context.Context, path string) error {
	switch {
	case c.query.inShell:
		return errors.New("it is a shell")
	case c.Confinement == Waived:
		return errors.New("the command runs unconfined")
	case c.HasNamespaces == nil || !c.HasNamespaces(ctx):
		return errors.New("this system gives a command no mount namespace")
	}
	if _, known := c.candidates[path]; !known {
		file, err := served.Read(ctx, path)
		c.candidates[path] = candidate{file, err}
	}
	return c.candidates[path].err
}

// bindServed sets the plan's Served. If mayAdd is false, it fills in only the secrets that are already bound.
func (c *chooser) bindServed(mayAdd bool) error {
	for _, file := range c.layers.Served() {
		found, isKnown := c.candidates[file.Path]
		if !isKnown || found.err != nil {
			continue
		}
		lines := map[string]string{}
		for _, variable := range slices.Sorted(maps.Keys(file.References)) {
			entry, err := c.follow(layers.SecretSource{File: file.Path, Address: file.References[variable]})
			if err == nil {
				err = varname.Check(variable)
			}
			isBound := err == nil && c.has(variable, entry)
			if !isBound && !mayAdd {
				continue
			}
			if !isBound {
				binding := Binding{Var: variable, Entry: entry, FileOnly: true, ViaProduction: varname.IsProduction(envOfFile(file.Path))}
				if err := c.collectError(c.bindFound(binding, err)); err != nil {
					return err
				}
			}
			lines[variable] = entry.ID()
		}
		c.addServed(ServedFile{found.file, lines})
	}
	return nil
}

// has reports whether a secret is bound to a variable, here or by the outer command.
func (c *chooser) has(variable string, entry secrets.Entry) bool {
	is := func(b Binding) bool { return b.Var == variable && b.Entry.ID() == entry.ID() }
	return slices.ContainsFunc(c.Bindings, is) || slices.ContainsFunc(c.inherited, is)
}

// addServed adds a file to Served. Two paths that a symlink leads to the same file are merged.
func (p *Plan) addServed(file ServedFile) {
	if at := slices.IndexFunc(p.Served, func(other ServedFile) bool { return other.Path == file.Path }); at >= 0 {
		maps.Copy(p.Served[at].Lines, file.Lines)
	} else if len(file.Lines) > 0 {
		p.Served = append(p.Served, file)
	}
}

// FilesOf returns the paths of the files in which a binding's line is filled in.
func (p *Plan) FilesOf(b Binding) (paths []string) {
	for _, file := range p.Served {
		if file.Lines[b.Var] == b.Entry.ID() {
			paths = append(paths, file.Path)
		}
	}
	return paths
}

// listUnserved sets the plan's Unserved. It skips the files and systems where serving never applies, because there import
// has left in the file what its reader needs.
func (c *chooser) listUnserved(ctx context.Context) {
	if !confine.ForCommands || c.query.isShell {
		return
	}
	for _, path := range slices.Sorted(maps.Keys(c.referring)) {
		if project.IsLoginFile(path) || !disk.IsFile(path) {
			continue
		}
		if err := c.canServe(ctx, path); err != nil {
			name, _ := filepath.Rel(c.Dir, path)
			c.Unserved = append(c.Unserved, fmt.Sprintf("%s, as %v", name, err))
		}
	}
}

// listDropped sets the plan's Dropped.
func (c *chooser) listDropped() {
	var config string
	var variables []string
	for _, b := range slices.Concat(c.Bindings, c.inherited) {
		if c.FilesOf(b) != nil {
			continue
		}
		if name := c.layers.MayDrop(b.Var); name != "" {
			config, variables = name, append(variables, b.Var)
		}
	}
	if variables != nil {
		c.Dropped = fmt.Sprintf("%s does not name %s, so a task may lack it: list there each variable that a task uses",
			config, strings.Join(variables[:min(len(variables), 3)], " or "))
	}
}

// rebindServed binds the secrets that an outer command got in a served file. A command with its own approval starts in a
// new mount namespace, where the outer command's files are not served.
func (c *chooser) rebindServed() {
	lacksFile := slices.ContainsFunc(c.Served, func(file ServedFile) bool { return c.outer.secrets[file.key()] == "" })
	if needsOwn := len(c.Bindings) > 0 || c.Nested && lacksFile; !needsOwn {
		return
	}
	for _, b := range c.inherited {
		if c.FilesOf(b) != nil {
			c.Bindings = append(c.Bindings, b)
		}
	}
}
