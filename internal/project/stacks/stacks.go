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

	// Order is how it finds its env files.
	Order Order

	// Needs is what it takes, where files cannot be served, for a variable to reach it.
	Needs Need

	// Unbound says why a bound key fails with it. It is empty if one works.
	Unbound string
}

// An Order lists the env files that a loader reads, the weakest first. ENV stands for the environment's name.
type Order []string

// A Need is what a reader takes beyond a variable. The zero Need is nothing.
type Need int

// The needs.
const (
	// File means that it reads nothing but the file.
	File Need = iota + 1
)
