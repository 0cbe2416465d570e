// Package served decides whether a command may see an env file with its values filled in, and at which path. It holds no value.
package served

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"sync"

	"keygrant/internal/project"
	"keygrant/internal/project/dotenv"
	"keygrant/internal/project/importer"
	"keygrant/internal/run/confine"
	"keygrant/internal/sys/disk"
)

// A File is an env file as it was when its command was planned.
type File struct {
	// Path is where the values will be. None of its directories is a link.
	Path string
	Raw  []byte
}

// Read returns the file to serve for path. Its error says why the file cannot be served, worded to follow "as".
func Read(ctx context.Context, path string) (File, error) {
	f := File{Path: locate(path)}
	var err error
	if f.Raw, err = disk.Read(f.Path, dotenv.MaxSize); errors.Is(err, fs.ErrNotExist) {
		return f, errors.New("this checkout does not have the file")
	} else if err != nil {
		return f, err
	}
	return f, cmp.Or(f.checkLines(), checkIgnored(ctx, f.Path))
}

// checkLines returns an error if some loaders would read a value as part of an earlier line, whose variable no prompt names.
func (f File) checkLines() error {
	text, _ := disk.Text(f.Raw)
	const sample = "keygrant0sample"
	samples := map[string]string{}
	for _, e := range dotenv.Parse(text) {
		samples[e.Name] = sample
	}
	filled, _ := importer.Fill(f.Path, f.Raw, samples)
	text, _ = disk.Text(filled)
	isOpen := false
	for _, e := range dotenv.Parse(text) {
		above := strings.TrimSuffix(strings.TrimSuffix(strings.TrimRight(text[:e.From], " \t"), "\n"), "\r")
		above = strings.TrimSpace(above[strings.LastIndexAny(above, "\r\n")+1:])
		isContinued := strings.HasSuffix(above, `\`) && !strings.HasPrefix(above, "#")
		if e.Value == sample && (isOpen || isContinued) {
			return fmt.Errorf("a line before %s has an open quote or ends in a backslash", e.Name)
		}
		isOpen = isOpen || e.Unclosed
	}
	return nil
}

// locate returns the path to mount the file on. It follows a link only to another env file of the same project, as in
// a monorepo, where git may track the link. Any other link is mounted over, so that no value appears in its target.
func locate(path string) string {
	dir := disk.Target(filepath.Dir(path))
	path = filepath.Join(dir, filepath.Base(path))
	target := disk.Target(path)
	if target == path || !project.HoldsSecrets(target) {
		return path
	}
	if _, isInside := project.Find(dir).Rel(target); isInside {
		return target
	}
	return path
}

// Recheck returns an error unless the file is as it was, and may still be served.
func (f File) Recheck(ctx context.Context) error {
	now, err := Read(ctx, f.Path)
	if err != nil || now.Path != f.Path || !bytes.Equal(now.Raw, f.Raw) {
		return fmt.Errorf("%s, or whether git ignores it, changed while the prompt was open, so nothing ran", f.Path)
	}
	return nil
}

// ignoreCache caches git's result for each path. Starting git would double the time of a granted call.
var ignoreCache sync.Map

type ignoreResult struct {
	inputs string
	err    error
}

// checkIgnored returns an error if git could commit path. It runs git again only if one of git's input files has changed.
func checkIgnored(ctx context.Context, path string) error {
	inputs := ""
	for _, input := range confine.GitIgnoreInputs(filepath.Dir(path)) {
		inputs += input + "\x00" + disk.Identity(input) + "\x00"
	}
	if known, ok := ignoreCache.Load(path); ok && known.(ignoreResult).inputs == inputs {
		return known.(ignoreResult).err
	}
	err := importer.CheckIgnored(ctx, path)
	if errors.Unwrap(err) == nil { // otherwise git failed, and may not the next time
		ignoreCache.Store(path, ignoreResult{inputs, err})
	}
	return err
}
