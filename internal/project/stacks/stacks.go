// Package stacks is the table of everything that keygrant knows about env loaders, bundlers and HTTP clients.
//
// A project has a stack if it has the stack's marker: a file, or a package in a manifest or lock file.
// The application's source is never read. Each row has a test with the real program.
// Anything without a row gets the safe behaviour.
package stacks

// A Stack is a program or library that a project uses.
type Stack struct {
	Name string
	// Files and Packages are its markers. A file is a pattern for a base name, and a package is written as npm:vite.
	Files, Packages []string
	// Direct is set if only a direct dependency counts, and not a package that appears only in a lock file.
	Direct bool

	// Programs are its own commands, and Orders the ways that it may find its env files.
	Programs []string
	Orders   []Order
	// OnlyLoader is set if its Programs run no other loader. TestsSkipLocal is set if its tests do not read .env.local.
	OnlyLoader, TestsSkipLocal bool
	// Modes maps each subcommand to the environment that it implies. The key "" covers all other subcommands.
	Modes map[string]string
	// ModeOptions are the options that choose another environment.
	ModeOptions []string
	// TestVariable is the variable that chooses the test environment, if its value is "test".
	TestVariable string

	// Needs says what it requires in order to get a variable, if files cannot be served.
	Needs Need
	// Question is set if only some of its uses have those Needs. It asks the person whether the project has such a use.
	Question string
	// Line is a pattern that detects it in a script or a config file. It matches a line that names an env file.
	Line string

	// Proven lists the systems on which a bound key works with it. Otherwise, Unbound says why a bound key may not work.
	Proven  []string
	Unbound string
	// Only, With and PassesOn limit that to one kind of key, to projects with one of these
	// stacks, and to the variables that its file passes on.
	Only     string
	With     []string
	PassesOn *PassesOn
}

// PassesOn says which variables a tool's config passes on.
// If the list If is not empty and the config has none of its texts, it passes on none.
// If the config has a text from All, it passes on every variable. Otherwise it passes on those that it names.
type PassesOn struct{ If, All []string }

// A Need is a set of facts about a loader. The zero Need is a loader that leaves a variable that is already set unchanged.
type Need int

// Each of the first four rules out one form of the line that can go above a reference.
const (
	// NotComment rules out the comment alone, as the reader passes on only what its file names.
	NotComment Need = 1 << iota
	// NotExport rules out `export NAME`, NotBare `NAME`, and NotSelf `NAME=${NAME}`.
	NotExport
	NotBare
	NotSelf
	// Overrides means that a file's values replace those in the environment.
	Overrides
	// SkipsSet means that it does not give the program a variable that is already set.
	SkipsSet
	// ExpandsAlone means that it fills in ${NAME} from the file only.
	ExpandsAlone
	// ShellSyntax means that it reads a line as a shell does, and KeepsQuotes that it takes the rest of the line for the value.
	ShellSyntax
	KeepsQuotes
	// JoinsQuotes means that it drops the quotes within a value, and keeps a # that follows the closing one.
	JoinsQuotes
	// Container means that it gives the values to a container.
	Container
	// Outside means that it runs where no file is served: in a daemon, in an editor or on another machine.
	Outside

	// File means that it reads nothing but the file.
	File = NotComment | NotExport | NotBare | NotSelf
)

// Has reports whether n includes all of other.
func (n Need) Has(other Need) bool { return n&other == other }
