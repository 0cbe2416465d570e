package plain

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"keygrant/internal/command/pin"
	"keygrant/internal/command/shell"
	"keygrant/internal/sys/disk"
)

const maxStartupFile = 64 << 10

// startupFiles collects those that exist. One that appears later lengthens the list, and so changes the pin too.
type startupFiles struct {
	found   []pin.Script
	visited []string
}

// add reads the files of one call. beside is its program's directory.
func (s *startupFiles) add(p program, call shell.Call, beside string) error {
	for _, place := range strings.Fields(p.startup + " " + p.settings) {
		paths, err := expand(place, call, beside)
		if err != nil {
			return err
		}
		for _, path := range paths {
			if slices.Contains(s.visited, path) {
				continue
			}
			s.visited = append(s.visited, path)
			if err := s.read(p, path, shell.Among(place, p.settings)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *startupFiles) read(p program, path string, isSettings bool) error {
	info, err := os.Stat(path)
	if isAbsent(err) || err == nil && info.IsDir() { // ~/.jq may be a directory of modules, which only import reads
		return nil
	}
	data, err := disk.Read(path, maxStartupFile)
	if err != nil {
		return fmt.Errorf("a start-up file cannot be read: %w", err)
	}
	if !isSettings && !p.isPlain(p, string(data)) {
		return fmt.Errorf("the start-up file %s may pull in another", path)
	}
	script := pin.Script{Path: path, Label: path, Hash: fmt.Sprintf("%x", sha256.Sum256(data)), Maybe: true}
	if p.isSQL && !isSettings { // the others often hold a password, so they are named and not shown
		script.Text, script.IsSQL = string(data), true
	}
	s.found = append(s.found, script)
	return nil
}

func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// expand returns the paths that one of a program's places stands for.
func expand(place string, call shell.Call, beside string) (paths []string, err error) {
	place, hasVersions := strings.CutSuffix(place, "*")
	variable, rest, _ := strings.Cut(place, "/")
	bases, err := basesOf(variable, call, beside)
	if err != nil {
		return nil, err
	}
	for _, base := range bases {
		path := filepath.Join(shell.Native(base), rest)
		paths = append(paths, path)
		if !hasVersions {
			continue
		}
		// psql prefers a file with its version after the name, as in .psqlrc-15.
		entries, err := os.ReadDir(filepath.Dir(path))
		if err != nil && !isAbsent(err) {
			return nil, fmt.Errorf("start-up files cannot be listed: %w", err)
		}
		for _, entry := range entries {
			if strings.HasPrefix(entry.Name(), filepath.Base(path)+"-") {
				paths = append(paths, filepath.Join(filepath.Dir(path), entry.Name()))
			}
		}
	}
	return paths, nil
}

func basesOf(variable string, call shell.Call, beside string) (bases []string, err error) {
	switch variable {
	case "":
		return []string{"/"}, nil
	case "BESIDE":
		return []string{beside}, nil
	case "HOME": // curl goes on to the account's home, and so does psql if HOME is unset
		account, err := user.Current()
		if err == nil && account.HomeDir != "" {
			bases = append(bases, account.HomeDir)
		}
	}
	value := call.Env.Setting(variable)
	isRelative := value.Text != "" && !filepath.IsAbs(shell.Native(value.Text))
	if !value.Fixed || isRelative {
		return nil, fmt.Errorf("%s hides where the start-up files of %s are", variable, call.Name())
	}
	if value.Text != "" {
		bases = append(bases, value.Text)
	}
	return bases, nil
}
