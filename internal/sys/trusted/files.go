package trusted

import (
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"keygrant/internal/lazy"
)

// maxHashed bounds the bytes that are read for one program.
const maxHashed = 2 << 30

// nodePackage matches the directory of the package that a script is part of, and loads its other code from.
var nodePackage = lazy.Regexp(`^.*/node_modules/(@[^/]+/)?[^/]+`)

func hash(files []string) (string, error) {
	sum, remaining := sha256.New(), int64(maxHashed)
	add := func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		target, _ := os.Readlink(path)
		content := sha256.New()
		if entry.Type().IsRegular() {
			remaining, err = copyFile(content, path, remaining)
		}
		fmt.Fprintf(sum, "%q %v %q %x\n", path, entry.Type(), target, content.Sum(nil))
		if remaining == 0 {
			return fmt.Errorf("it is over the limit of %d GiB", maxHashed>>30)
		}
		return err
	}
	for _, file := range files {
		root, err := filepath.EvalSymlinks(file)
		if dir := nodePackage().FindString(root); dir != "" {
			fmt.Fprintf(sum, "%q\n", root)
			root = dir
		}
		if err == nil {
			err = filepath.WalkDir(root, add)
		}
		if err != nil {
			return "", fmt.Errorf("checking %s: %w", file, err)
		}
	}
	return fmt.Sprintf("%x", sum.Sum(nil)), nil
}

// copyFile copies at most remaining bytes, and returns how many of those are left. It does not block on a pipe.
func copyFile(w io.Writer, path string, remaining int64) (int64, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return remaining, err
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return remaining, fmt.Errorf("%s is not a plain file", path)
	}
	n, err := io.Copy(w, io.LimitReader(f, remaining))
	return remaining - n, err
}

// head returns the start of a file. One that cannot be read fails when it is hashed.
func head(path string, size int64) string {
	var text strings.Builder
	_, _ = copyFile(&text, path, size)
	return text.String()
}

var shebang = lazy.Regexp(`^#![ \t]*(?:/usr/bin/env[ \t]+(?:-S[ \t]*)?(?:\w+=\S*[ \t]+)*)?(\S+)`)

// interpreter returns the path or the name of the program that runs a script, or "".
func interpreter(file string) string {
	if match := shebang().FindStringSubmatch(head(file, 512)); match != nil {
		return match[1]
	}
	return ""
}

var pathSetting = lazy.Regexp(`(?m)^[ \t]*[\w-]+[ \t="]+(~?/[^"\r\n]*[^"\s])`)

// programsNamedIn returns the programs that are the values of a config's settings.
func programsNamedIn(config string) (programs []string) {
	for _, match := range pathSetting().FindAllStringSubmatch(head(config, 1<<20), -1) {
		if file := lookUp(expandHome(match[1]), []string{""}); file != "" {
			programs = append(programs, file)
		}
	}
	return programs
}

// pathInText matches a full path, or one from the user's home, among other words.
var pathInText = lazy.Regexp(`~?/[^\s"',;]+`)

// filesNamedBy returns the plain files that words name, for a program that runs in the root directory.
func filesNamedBy(words []string) (files []string) {
	for _, path := range words {
		if path = expandHome(path); !filepath.IsAbs(path) {
			path = string(filepath.Separator) + path
		}
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Size() > 0 {
			files = append(files, filepath.Clean(path))
		}
	}
	return files
}

func expandHome(path string) string {
	if rest, ok := strings.CutPrefix(path, "~"); ok {
		user, _ := os.UserHomeDir()
		return user + rest
	}
	return path
}

// hasContent reports whether path is a file or directory that is not empty.
func hasContent(path string) bool {
	if entries, err := os.ReadDir(path); err == nil {
		return len(entries) > 0
	}
	info, err := os.Stat(path)
	return err == nil && info.Size() > 0
}
