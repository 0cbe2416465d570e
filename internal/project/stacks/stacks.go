// Package stacks is the one table of what keygrant knows of env loaders, bundlers and HTTP clients.
//
// A project has a stack if it has the stack's marker: a file, or a package in a manifest or lock file. The application's
// source is never read. Each row has a test with the real program. What has no row gets the safe behaviour.
package stacks

// A Stack is a program or library that a project uses.
type Stack struct {
	Name string
	// Files and Packages are its markers. A file is a pattern for a base name, and a package is written as npm:vite.
	Files, Packages []string
	// Direct is set if a package in a lock file does not count, as other packages bring it along.
	Direct bool

	// Programs are its own commands, and Orders the ways that it may find its env files.
	Programs []string
	Orders   []Order
	// OnlyLoader is set if its Programs run no other loader, and TestsSkipLocal if its tests do without .env.local.
	OnlyLoader, TestsSkipLocal bool
	// Modes holds the environment that each verb implies, and under "" that of any other.
	Modes map[string]string
	// ModeOptions are the options that choose another environment.
	ModeOptions []string
	// TestVariable is the variable that chooses the test environment, if its value is "test".
	TestVariable string

	// Needs is what it takes, where files cannot be served, for a variable to reach it.
	Needs Need
	// Question is set if only some of its uses have those Needs. It asks the person whether the project has such a use.
	Question string
	// Line marks it in a script or a config file. It is a pattern for a line that names an env file.
	Line string

	// Proven lists the systems on which a bound key works with it. Unbound says instead why one may not.
	Proven  []string
	Unbound string
	// Only, With and Takes narrow that: to a kind of key, to a project with one of these stacks, and to what its file takes.
	Only     string
	With     []string
	PassesOn *PassesOn
}

// PassesOn says which variables a tool's config hands on. That is none unless it has one of the texts in If, if there are any.
// It is every variable if it has one of those in All, and otherwise the ones that it names.
type PassesOn struct{ If, All []string }

// A Need is a set of facts about a reader. The zero Need is a reader that leaves a variable alone.
type Need int

// The first four each rule out one way to stand in for a secret's line, beside the comment that holds its reference.
const (
	// NotComment rules out the comment alone, as the reader passes on only what its file names.
	NotComment Need = 1 << iota
	// NotExport rules out `export NAME`, NotBare `NAME`, and NotSelf `NAME=${NAME}`.
	NotExport
	NotBare
	NotSelf
	// Overrides means that it puts a file's values over the environment.
	Overrides
	// SkipsSet means that it leaves a variable that is already set out of what it gives the program.
	SkipsSet
	// ExpandsAlone means that it fills in ${NAME} from the file only.
	ExpandsAlone
	// ShellSyntax means that it reads a line as a shell does, and KeepsQuotes that it takes the rest of the line for the value.
	ShellSyntax
	KeepsQuotes
	// Container means that it gives the values to a container.
	Container
	// Outside means that it runs where no file is served: in a daemon, in an editor or on another machine.
	Outside

	// File means that it reads nothing but the file.
	File = NotComment | NotExport | NotBare | NotSelf
)

// Has reports whether n includes all of other.
func (n Need) Has(other Need) bool { return n&other == other }
