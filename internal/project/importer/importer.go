// Package importer replaces the secrets in a project's files with references, and puts them back. It stores nothing itself.
//
// A secret moves only if every program that reads its file will get the same value afterwards.
// Otherwise it stays in the file, and the reason is reported.
package importer

import (
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"keygrant/internal/deliver/usual"
	"keygrant/internal/project"
	"keygrant/internal/project/dotenv"
	"keygrant/internal/sys/disk"
	"keygrant/secrets/varname"
)

// A File is an env file, a tool's file of the same form, an .npmrc or an AWS credentials file.
type File struct {
	// Name is Path as a person in the current directory would write it.
	Path, Name string
	// Project is nil for a file in the user's home directory, whose secrets are shared. Rel is the path from the project's root.
	Project  *project.Project
	Rel      string
	Settings []*Setting
	// IsAbsent is set if the file does not exist, and undo will create it.
	IsAbsent bool

	// target is Path without links.
	target string
	format format
	raw    []byte
	text   string
	// eol is the line break that the text uses.
	eol    string
	byName map[string]*Setting
	// survey scans the file's project. Files that were read together share one scan.
	survey func() *project.Survey

	// Examine sets the remaining fields. siblings holds the env files in the same directory, including this one.
	loaders  []loader
	siblings Files
	// errIgnored is set if git would commit it.
	errIgnored error
	canServe   bool
}

func surveyOf(root string) func() *project.Survey {
	return sync.OnceValue(func() *project.Survey { return project.Scan(root) })
}

// A format reads and edits one kind of file.
type format interface {
	// settings returns the file's settings, with a guess at which are secrets.
	settings(f *File, lookUp Lookup) []*Setting
	// hide returns the edits that replace a secret with a reference. reveal returns the edits that put its value back.
	hide(f *File, s *Setting) []edit
	reveal(f *File, s *Setting, value string) ([]edit, error)
}

// A Setting is one variable of a File.
type Setting struct {
	dotenv.Entry
	Secret bool
	Why    string
	// Exposed is set if it holds a secret but stays in the file. Locked is set if the person cannot make it move.
	Exposed, Locked bool
	// Address is set if it is already a reference. Stored is the full address, if that secret exists.
	Address, Stored string
	// IsFile is set if the value is a file's content, and Managed if it is a reference to a password manager.
	IsFile, Managed, Production bool
	// The caller sets IsStored if a secret exists for it, and Replaces if that secret has a different value.
	// It sets IsEarlier instead if this is an earlier value of that secret, which then stays unchanged.
	IsStored, Replaces, IsEarlier bool
	// The caller sets Marked if its secret will have the production mark, and GainsMark on a reference that adds it.
	Marked, GainsMark bool
	// Binding is its default binding. Unbound is set if the person wants commands to get the real value instead.
	Binding usual.Binding
	Unbound bool
	// Registry is the host that npm sends it to.
	Registry string

	// companion is the line above it that passes the variable on. outdated is a reference that its value replaces.
	companion, outdated *dotenv.Entry
	// wasStored is set if its value may have been pasted over a reference.
	wasStored bool
}

// MayBind reports whether import can bind it. A secret that is already stored keeps its binding.
func (s *Setting) MayBind() bool { return s.Secret && s.Binding.IsDefault() && !s.IsStored }

// Binds reports whether it is to be stored bound.
func (s *Setting) Binds() bool { return s.MayBind() && !s.Unbound }

// HoldsSecret reports whether its value is a secret in plain text, whether or not that moves.
func (s *Setting) HoldsSecret() bool { return s.Secret || s.Exposed }

// becomesReference reports whether it will be a reference after the import.
func (s *Setting) becomesReference() bool { return s.Secret || s.Address != "" }

const whyUserChose = "as you said"

// KeepInFile keeps a secret in its file, and records the reason. It does nothing if the person has asked to import the secret.
func (s *Setting) KeepInFile(format string, args ...any) {
	if s.Secret && s.Why != whyUserChose {
		s.Secret, s.Exposed, s.Why = false, !s.Managed, fmt.Sprintf(format, args...)
	}
}

// Address returns the address that a reference to one of the file's variables has.
func (f *File) Address(name string) string {
	if f.Project == nil {
		return "shared:" + name
	}
	return f.Rel + "/" + name
}

// Files are those of one import.
type Files []*File

// Settings yields each setting with its file.
func (files Files) Settings() iter.Seq2[*File, *Setting] {
	return files.each(func(f *File) []*Setting { return f.Settings })
}

// Secrets yields each setting that is to move, with its file.
func (files Files) Secrets() iter.Seq2[*File, *Setting] { return files.each((*File).Secrets) }

func (files Files) each(of func(*File) []*Setting) iter.Seq2[*File, *Setting] {
	return func(yield func(*File, *Setting) bool) {
		for _, f := range files {
			for _, s := range of(f) {
				if !yield(f, s) {
					return
				}
			}
		}
	}
}

// A Lookup returns the full address of the secret that a reference in a file means, or "" if it is not stored.
type Lookup func(f *File, address string) string

func noneStored(*File, string) string { return "" }

// maxTotalLines limits memory use. A Setting takes far more memory than its line.
const maxTotalLines = 100_000

// Read reads the named files.
// With no names, it reads all the files of dir's project, and if some of those cannot
// be read, it returns the others with the error.
func Read(dir string, names []string, lookUp Lookup) (Files, error) {
	dir, err := disk.RealDir(dir)
	if err != nil {
		return nil, err
	}
	here := project.Find(dir)
	isNamed := len(names) > 0
	survey := surveyOf(here.Root)
	if !isNamed {
		if names, err = filesOf(here, survey); err != nil {
			return nil, err
		}
	}
	var files Files
	var unread error
	size, lines := 0, 0
	for _, name := range names {
		f, err := open(dir, name, &here)
		if err == nil {
			size, lines = size+len(f.text), lines+strings.Count(f.text, "\n")+strings.Count(f.text, "\r")
		}
		if size > dotenv.MaxTotal || lines > maxTotalLines {
			return nil, fmt.Errorf("the env files of %s are over the limit of %d MiB or %d line breaks in all: name a few at a time",
				here.Root, dotenv.MaxTotal>>20, maxTotalLines)
		}
		if err != nil && !isNamed {
			unread = errors.Join(unread, err)
			continue
		} else if err != nil {
			return nil, err
		}
		if f.Project != nil && f.Project.Root == here.Root {
			f.survey = survey
		}
		files.add(f, lookUp)
	}
	return files, unread
}

// add parses a file and appends it, unless it is already in files.
func (files *Files) add(f *File, lookUp Lookup) {
	for _, other := range *files {
		if other.target == f.target {
			return
		}
		if other.Project != nil && f.Project != nil && other.Project.Root == f.Project.Root {
			f.Project, f.survey = other.Project, other.survey
		}
	}
	f.Settings = f.format.settings(f, lookUp)
	if err := f.checkEncoding(); err != nil {
		for _, s := range f.Secrets() {
			s.cannotMove(err.Error())
		}
	}
	*files = append(*files, f)
}

// Include adds a file to those that were read from dir, unless it is among them. It need not exist.
func (files *Files) Include(dir, name string) error {
	dir, err := disk.RealDir(dir)
	if err != nil {
		return err
	}
	f, err := open(dir, name, new(project.Find(dir)))
	if f == nil {
		return err
	}
	files.add(f, noneStored)
	return nil
}

// ErrNotAProject means that a whole project was asked for in the user's home directory.
var ErrNotAProject = errors.New("this is your home directory, and not a project: run it in one, or name a file such as ~/.npmrc")

func filesOf(p project.Project, survey func() *project.Survey) ([]string, error) {
	if isHomeDir(p.Root) {
		return nil, ErrNotAProject
	}
	if err := survey().ErrSize; err != nil {
		return nil, fmt.Errorf("%w: name those to import", err)
	}
	return survey().Secrets, nil
}

func isHomeDir(dir string) bool {
	user, _ := os.UserHomeDir()
	return dir == disk.Target(user) || dir == disk.Target(filepath.Join(user, ".aws"))
}

// open reads a file. For a project's file that does not exist, it returns both an empty File and an error.
func open(dir, name string, here *project.Project) (f *File, err error) {
	f = &File{Path: name, format: envFormat{}}
	if !filepath.IsAbs(name) {
		f.Path = filepath.Join(dir, name)
	}
	if f.raw, err = disk.Read(f.Path, dotenv.MaxSize); err == nil {
		f.text, err = disk.Text(f.raw)
	}
	if f.IsAbsent = errors.Is(err, fs.ErrNotExist); err != nil && !f.IsAbsent {
		return nil, err
	}
	if err := dotenv.CheckLines(f.Path, f.text); err != nil {
		return nil, err
	}
	f.eol = dotenv.LineEnd(f.text)
	f.Path = filepath.Join(disk.Target(filepath.Dir(f.Path)), filepath.Base(f.Path))
	f.target = disk.Target(f.Path)
	if _, inside := here.Rel(f.target); inside && project.HoldsSecrets(f.target) {
		f.Path = f.target // a link from .env to .env.production says which environment it is
	}
	f.Name = f.Path
	_, isInside := here.Rel(f.Path)
	if isInside {
		f.Name, _ = filepath.Rel(dir, f.Path)
	}
	if project.IsNpmrc(f.Path) {
		f.format = npmrcFormat{}
	} else if project.IsAWSCredentials(f.Path) {
		f.format = awsFormat{}
	}
	own := project.Find(filepath.Dir(f.Path))
	if isInside && !own.IsMarked() && !isHomeDir(here.Root) {
		own = *here
	}
	if !isHomeDir(filepath.Dir(f.Path)) {
		f.Project, f.survey = &own, surveyOf(own.Root)
		f.Rel, _ = own.Rel(f.Path)
	} else if f.IsAbsent {
		return nil, err
	}
	return f, err
}

// Mark overrides the guess at whether the setting is a secret. It returns an error if the setting cannot move.
func (s *Setting) Mark(secret bool) error {
	if s.Locked && secret && s.Address == "" {
		return fmt.Errorf("%s cannot be moved: %s", s.Name, s.Why)
	}
	if !s.Locked {
		s.Secret, s.Exposed, s.Why = secret, false, whyUserChose
	}
	return nil
}

// Mark overrides the guess for every setting with one of the names. It returns an error for a name that no file sets.
func (files Files) Mark(secret bool, names ...string) error {
	var known []string
	for f, s := range files.Settings() {
		known = append(known, s.Name)
		if !slices.Contains(names, s.Name) {
			continue
		}
		if err := s.Mark(secret); err != nil {
			return fmt.Errorf("%s: %w", f.Name, err)
		}
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return fmt.Errorf("no file sets %s%s", name, varname.Suggest(name, known))
		}
	}
	return nil
}

// Secrets returns the settings to move.
func (f *File) Secrets() []*Setting {
	return slices.DeleteFunc(slices.Clone(f.Settings), func(s *Setting) bool { return !s.Secret })
}

// CountSecrets returns how many settings are to move.
func (files Files) CountSecrets() (n int) {
	for _, f := range files {
		n += len(f.Secrets())
	}
	return n
}

// CountMarks returns how many references add the production mark to their secret.
func (files Files) CountMarks() (n int) {
	for _, s := range files.Settings() {
		if s.GainsMark {
			n++
		}
	}
	return n
}

// References returns the settings that are already references.
func (f *File) References() []*Setting {
	return slices.DeleteFunc(slices.Clone(f.Settings), func(s *Setting) bool { return s.Address == "" })
}

// Is reports whether path leads to the file.
func (f *File) Is(path string) bool { return disk.Target(path) == f.target }

// Bytes returns the file as it was read.
func (f *File) Bytes() []byte { return f.raw }
