package external

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"keygrant/internal/command/shell"
	"keygrant/internal/run/confine"
	"keygrant/internal/sys/disk"
	"keygrant/internal/sys/trusted"
)

// commandPrefix begins a reference to a command. An older keygrant refuses such a reference.
const commandPrefix = "command "

// IsCommand reports whether a reference is to a command.
func IsCommand(reference string) bool { return strings.HasPrefix(reference, commandPrefix) }

// ForCommand returns the reference for a command that a person typed. The reference has the program's full path, so
// that a later change to PATH has no effect.
func ForCommand(text string, env []string) (string, error) {
	args, err := split(text)
	if err != nil {
		return "", err
	}
	if filepath.Base(args[0]) != args[0] {
		if args[0], err = filepath.Abs(args[0]); err != nil {
			return "", err
		}
	}
	program, err := trusted.Find(trusted.Needs{Name: args[0]}, env)
	if err != nil {
		return "", fmt.Errorf("the command needs %w", err)
	}
	args[0] = program.Path
	reference := commandPrefix + shell.Join(args)
	_, err = Parse(reference)
	return reference, err
}

// CommandOf returns the arguments of a command reference, or nil for any other reference.
func CommandOf(reference string) []string {
	if !IsCommand(reference) {
		return nil
	}
	r, _ := Parse(reference)
	return r.args
}

func withoutLineEnd(output []byte, whole bool) ([]byte, error) {
	if whole {
		return output, nil
	}
	if slices.Contains(output, 0) {
		return nil, errors.New("it printed a NUL byte, which no environment variable can hold: store it with --file")
	}
	return bytes.TrimSuffix(bytes.TrimSuffix(output, []byte("\n")), []byte("\r")), nil
}

// wordPart matches a part of a word that sh takes literally: quoted text, an escaped quote, or plain characters.
var wordPart = regexp.MustCompile(`^(?:'([^']*)'|"([^"$\x60\\]*)"|\\(')|([^ '"$\x60\\|&;<>()*?\[\]{}~#]+))`)

// split returns the words of a command. It refuses shell syntax, such as pipes and variables.
func split(text string) (words []string, err error) {
	if len(text) > maxReference {
		return nil, fmt.Errorf("the command, with its program's full path, is over the limit of %d bytes", maxReference)
	}
	if strings.ContainsFunc(text, unicode.IsControl) || !utf8.ValidString(text) {
		return nil, errors.New("the command must be one line of plain text")
	}
	for rest := strings.Trim(text, " "); rest != ""; rest = strings.TrimLeft(rest, " ") {
		word := ""
		for rest != "" && rest[0] != ' ' {
			part := wordPart.FindStringSubmatch(rest)
			if part == nil {
				return nil, fmt.Errorf("the command runs with no shell, so it cannot have the %c at %.20q: "+
					"use full paths, put plain text in single quotes, and move pipes and variables into a script", rest[0], rest)
			}
			word, rest = word+strings.Join(part[1:], ""), rest[len(part[0]):]
		}
		words = append(words, word)
	}
	if words == nil || words[0] == "" {
		return nil, errors.New("the command is empty")
	}
	return words, nil
}

// configs lists, for each known command, the paths in the user's home that can make it run code. A directory ends in a
// slash. Token caches are left out, because the program must write them.
//
// Only a path that exists can be made read-only, so a missing one is created empty. A path that begins with ? is not
// created: it runs no code unless another config says so, and gcloud fails on an empty certificate_config.json. No
// extension or alias can replace `gh auth`.
var configs = map[string]string{
	"gh auth": "?.config/gh/config.yml ?.config/gh/hosts.yml",
	"aws":     ".aws/config .aws/credentials .aws/cli/alias",
	"az":      ".azure/config .azure/cliextensions/",
	"gcloud": ".config/gcloud/configurations/ .config/gcloud/active_config .config/gcloud/virtenv/ " +
		"?.config/gcloud/certificate_config.json ?.secureConnect/",
}

// forCommand finds a command's program, and the config files that decide what it runs.
func (r Reference) forCommand(home string, env []string) (*Manager, error) {
	user, err := os.UserHomeDir()
	if err != nil {
		return nil, err
	}
	m := &Manager{Command: strings.TrimPrefix(r.text, commandPrefix), User: user, home: home}
	if !filepath.IsAbs(r.args[0]) {
		return nil, fmt.Errorf("the %s does not give its program's full path: use `keygrant set NAME --from-command`", r.text)
	}
	program := shell.ProgramName(r.args[0])
	names := configs[program]
	if names == "" && len(r.args) > 1 {
		names = configs[program+" "+r.args[1]]
	}
	for name := range strings.FieldsSeq(names) {
		name, isOptional := strings.CutPrefix(name, "?")
		m.configs = append(m.configs, user+"/"+name)
		if !isOptional {
			m.required = append(m.required, user+"/"+name)
		}
	}
	needs := trusted.Needs{Name: r.args[0], Variables: []string{"*"}, Configs: m.configs, Args: r.args[1:]}
	if m.Program, err = trusted.Find(needs, cleanEnv(user, env)); err != nil {
		return nil, fmt.Errorf("the %s needs %w: install it, or use `keygrant set NAME --from-command` again", r.text, err)
	}
	m.Level = sync.OnceValues(func() (confine.Level, error) {
		if !confine.ForCommands {
			return "", nil
		}
		return confine.DetectAndRecord(context.Background(), home)
	})
	return m, nil
}

// IsKnown reports whether keygrant knows every config that the command's program loads code from.
func (m *Manager) IsKnown() bool { return m.configs != nil && !m.IsLauncher() }

// Guarded returns the command's program and configs, which confined code must not change.
func (m *Manager) Guarded() []string {
	paths := m.Paths()
	for _, config := range m.configs {
		if config = filepath.Clean(config); !slices.Contains(paths, config) {
			paths = append(paths, config)
		}
	}
	return paths
}

// localBus matches the address of a single socket. Other kinds of bus address can name a program to start.
var localBus = regexp.MustCompile(`^DBUS_SESSION_BUS_ADDRESS=unix:[^;]*$`)

// cleanEnv returns only the variables that a program needs to find the user's login. PYTHONNOUSERSITE stops Python from
// loading code from the user's home.
func cleanEnv(user string, env []string) []string {
	clean := []string{"HOME=" + user, "PYTHONNOUSERSITE=1"}
	if runtime.GOOS == "windows" {
		for name := range strings.FieldsSeq("SystemRoot ComSpec PATHEXT USERPROFILE APPDATA LOCALAPPDATA TEMP TMP") {
			clean = append(clean, name+"="+os.Getenv(name))
		}
		return append(clean, "PATH="+filepath.Join(os.Getenv("SystemRoot"), "System32"))
	}
	if at := slices.IndexFunc(env, localBus.MatchString); at >= 0 {
		clean = append(clean, env[at])
	}
	return clean
}

// Guard records the programs and configs of these references' commands. Confined code that starts afterwards cannot
// change them.
func Guard(home string, references []string) error {
	var paths []string
	for _, text := range references {
		r, err := Parse(text)
		if err != nil || !IsCommand(text) {
			continue
		}
		m, err := r.forCommand(home, nil)
		if err != nil {
			continue // it is not installed, and its first use will warn
		}
		if confine.ForCommands {
			if err := makeMissing(m.required); err != nil {
				return err
			}
		}
		paths = append(paths, m.Guarded()...)
	}
	file := filepath.Join(home, confine.SourcesFile)
	removeEmpty(confine.SourceFiles(home), paths)
	if paths != nil {
		return disk.Write(file, []byte(strings.Join(paths, "\x00")))
	}
	return os.RemoveAll(file)
}

// removeEmpty undoes makeMissing for the configs that are no longer guarded.
func removeEmpty(before, now []string) {
	user, _ := os.UserHomeDir()
	for _, names := range configs {
		for name := range strings.FieldsSeq(names) {
			path := filepath.Join(user, name)
			if !slices.Contains(before, path) || slices.Contains(now, path) {
				continue
			}
			// A directory that is not empty stays, and so does a link, whose size is never 0.
			for ; path != filepath.Clean(user); path = filepath.Dir(path) {
				if info, err := os.Lstat(path); err == nil && (info.IsDir() || info.Size() == 0) {
					_ = os.Remove(path)
				}
			}
		}
	}
}

func makeMissing(paths []string) error {
	for _, path := range paths {
		err := os.MkdirAll(filepath.Dir(path), 0o700)
		if _, missing := os.Lstat(path); err == nil && missing != nil {
			err = os.WriteFile(path, nil, 0o600)
		}
		if err != nil {
			return fmt.Errorf("guarding a command's config: %w", err)
		}
	}
	return nil
}
