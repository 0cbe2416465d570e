package importer

import (
	"strings"

	"keygrant/internal/lazy"
	"keygrant/internal/project"
	"keygrant/internal/project/dotenv"
	"keygrant/internal/project/stacks"
)

var (
	// opensBlock matches the text before a line that is indented, or that the line above needs.
	opensBlock = lazy.Regexp(`(?:[ \t]|(?:\b(?:then|do|else)|[{(\\&|])\s*)\z`)
	// nestedSecret matches a map of Terraform's that has a secret in it.
	nestedSecret = lazy.Regexp(`(?i)(?:password|secret|token|_key)"?\s*[=:]\s*"`)
)

// classifyForTool keeps a line in its file if the file's own tool reads it as more than an assignment.
func (s *Setting) classifyForTool(f *File) {
	isNested := func() bool { return opensBlock().MatchString(f.text[max(0, s.From-100):s.From]) }
	switch {
	case project.IsMiseFile(f.Path):
		s.cannotMove(`mise reads only this file: move the line to .env, and put _.file = ".env" under [env]`)
	case project.IsTfvars(f.Path):
		s.Unsure = "Terraform does not take it from a variable of this name"
		s.Exposed = s.Exposed || s.Quote == "" && nestedSecret().MatchString(s.Value)
		if written, ok := quoteForTerraform(s.Value); !ok || isNested() || written != f.text[s.Start-len(s.Quote):s.End+len(s.Quote)] {
			s.cannotMove("only a plain string at the top level can move")
		}
	case !project.IsEnvrc(f.Path):
	case s.Quote != "'" && strings.ContainsAny(s.Value, "$`"):
		s.Secret, s.Locked, s.Why = false, true, "the shell computes its value"
	case isNested(), misreads(stacks.ShellSyntax, f.text[s.Head:s.Start], f.text[s.Start:s.End], f.text[s.End:s.To]):
		s.cannotMove("only a plain assignment at the top level can move")
	}
}

// quoteForTerraform returns a value as a quoted string. ok is false if Terraform would read it as a template.
func quoteForTerraform(value string) (written string, ok bool) {
	return `"` + dotenv.Escape(value, `nr"\`, "") + `"`, !strings.Contains(value, "${") && !strings.Contains(value, "%{")
}
