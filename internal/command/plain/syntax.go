package plain

import (
	"fmt"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"keygrant/internal/command/shell"
)

// builtins are the shell's own commands that neither read a file nor run a variable's value.
var builtins = strings.Fields("echo true false : [ test cd exit break continue")

// checkSyntax returns an error if the script uses syntax that can start a command that is not written in it.
// Arithmetic, for example, can run a variable's value.
func checkSyntax(script string) error {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return err
	}
	for node := range syntax.Preorder(file) {
		if !isPlainSyntax(node) {
			return fmt.Errorf("%.40q could run code that changes", script[node.Pos().Offset():])
		}
	}
	return nil
}

func isPlainSyntax(node syntax.Node) bool {
	switch node := node.(type) {
	case *syntax.File, *syntax.Stmt, *syntax.BinaryCmd, *syntax.Block, *syntax.Subshell, *syntax.CmdSubst,
		*syntax.IfClause, *syntax.WhileClause, *syntax.ForClause, *syntax.WordIter,
		*syntax.Word, *syntax.Lit, *syntax.SglQuoted, *syntax.DblQuoted:
		return true
	case *syntax.CallExpr:
		if len(node.Args) == 0 {
			return true
		}
		name := node.Args[0].Lit()
		_, listed := programs[shell.ProgramName(name)]
		return listed || slices.Contains(builtins, name)
	case *syntax.Assign:
		return node.Name != nil && node.Index == nil && !isSpecial(node.Name.Value)
	case *syntax.ParamExp:
		isComputed := node.Excl || node.Index != nil || node.Slice != nil
		return !isComputed && node.Exp == nil
	case *syntax.Redirect:
		return node.Op != syntax.RdrIn && node.Op != syntax.RdrInOut
	}
	return false
}

// isSpecial reports whether bash may run a variable's value, or find programs by it.
func isSpecial(name string) bool { return name == "PS4" || strings.HasPrefix(name, "BASH") }
