package pin

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"keygrant/internal/command/shell"
	"keygrant/internal/lazy"
	"keygrant/internal/run"
)

const usualSuffixes = ".com;.exe;.bat;.cmd;.vbs;.vbe;.js;.jse;.wsf;.wsh;.msc"

func isPowerShell(name string) bool { return oneOf(name, "pwsh", "powershell") }

func isPS1(file string) bool { return strings.EqualFold(filepath.Ext(file), ".ps1") }

// pathEntry matches one entry of PATH on Windows. Git Bash may have added entries in its own format.
var pathEntry = lazy.Regexp(`"[^"]*"|(?:[a-zA-Z]:[\\/])?[^;:]+`)

// findOnWindows returns the file that a name resolves to for the shell that starts it, or "".
func findOnWindows(key lookup) string {
	name, places, suffixes := key.name, pathEntry().FindAllString(key.path, -1), run.Startable
	for i, place := range places {
		places[i] = shell.NativePath(strings.Trim(place, `"`))
	}
	listed := strings.Split(strings.ToLower(cmp.Or(key.suffixes, usualSuffixes)), ";")
	switch {
	case key.shell == "":
		places = slices.DeleteFunc(places, func(place string) bool { return !filepath.IsAbs(place) })
	case key.shell == "cmd":
		places, suffixes = append([]string{"."}, places...), listed
	case isPowerShell(key.shell):
		suffixes = append([]string{".ps1"}, listed...)
	default:
		name, suffixes = shell.NativePath(name), []string{"", ".exe"}
	}
	return run.Search(name, key.dir, places, suffixes)
}

var (
	// cmdOptions and powerShellOptions match the options that may come before the command. PowerShell's can be abbreviated.
	cmdOptions        = lazy.Regexp(`(?i)^(//?(d|s|q|a|u|e:on|v:off) )*//?c `)
	powerShellOptions = lazy.Regexp(`(?i)^((-nop\w*|-nol\w*|-noni\w*|-(ex\w*|ep) \w+) )*(-c |-com\w* |-f\w* )?`)
)

// followWindowsShell follows cmd /c, and either edition of PowerShell.
func (f *follower) followWindowsShell(call shell.Call) {
	isCmd, words := call.Name() == "cmd", slices.Clone(call.Args[1:])
	for i, word := range words {
		if isCmd && strings.ContainsAny(word.Text, " \t") && i > 1 {
			words[i].Text = `"` + word.Text + `"`
		}
		losesQuotes := f.windows && call.Name() != "pwsh" && strings.Contains(word.Text, `"`)
		if losesQuotes || word.Splits {
			f.MarkUnpinned("how " + call.Name() + " reads its arguments depends on how they are quoted")
		}
	}
	line, options := shell.JoinWords(words).Text, powerShellOptions
	if isCmd {
		options = cmdOptions
	}
	text, inner := options().ReplaceAllString(line, ""), call.With(shell.Literal(""))
	f.checkInlineCode(call, words...)
	switch first, _, _ := strings.Cut(text, " "); {
	case isCmd && !f.windows && !strings.HasSuffix(call.Args[0].Text, ".exe"):
		f.followOther(call)
	case oneOf(strings.ToLower(line), "-v", "-version", "--version"):
	case text == "", text[0] == '-', isCmd && text == line:
		f.MarkDynamic("keygrant follows " + call.Name() + " only with a command or a file, and the usual options")
	case isCmd:
		f.result.uses[run.Use{How: run.ThroughCmd}] = true
		f.noteUses(run.BareInCmd, call, words)
		f.Cmd(text, inner)
	default:
		if isPS1(first) && filepath.Base(first) == first {
			text = "./" + text
		}
		inner.Shell = call.Name()
		f.PowerShell(text, inner)
	}
}

// alteredByCmd matches an argument that cmd changes. A shell puts quotes only around an argument that has a space.
var alteredByCmd = lazy.Regexp(`^[^ \t]*[&|<>^][^ \t]*$|%\w+%|[\r\n]|".*[&|<>^]`)

// noteArguments records how Windows passes the arguments to a program.
func (f *follower) noteArguments(call shell.Call, program Program) {
	if !f.windows {
		return
	}
	f.noteUses(run.AsArgument, call, call.Args[1:])
	if call.Shell == "powershell" {
		f.noteUses(run.ByOldPowerShell, call, call.Args[1:])
	}
	file := cmp.Or(program.File, call.Args[0].Text) // its name may still tell that it is a batch file
	if !run.IsBatch(file) {
		return
	}
	f.result.uses[run.Use{How: run.ThroughCmd}] = true
	if call.Shell == "" || call.Shell == "cmd" { // keygrant and npm quote for cmd, and cmd has already parsed its own words
		return
	}
	f.noteUses(run.BareInCmd, call, call.Args[1:])
	f.checkInlineCode(call, call.Args[1:]...)
	for _, arg := range call.Args[1:] {
		if alteredByCmd().MatchString(arg.Text) {
			f.result.AlteredArgument = fmt.Sprintf("%s is a batch file, so cmd would parse the argument %.60q again",
				filepath.Base(file), arg.Text)
		}
	}
}

// noteUses records the variables in arguments. A part that is computed at run time may hold any secret.
func (f *follower) noteUses(how run.Handling, call shell.Call, args []shell.Word) {
	for _, arg := range args {
		for _, name := range arg.Vars() {
			if !call.Env.IsInitial(name) {
				name = ""
			}
			f.result.uses[run.Use{Var: strings.ToUpper(name), How: how}] = true
		}
	}
}

// Uses returns the ways that the command handles the given variables, on Windows.
func (b *Result) Uses(secrets []string) (uses []run.Use) {
	all := maps.Clone(b.uses)
	for _, e := range b.Expansions {
		how := run.BareInCmd
		if e.Quoted {
			how = run.QuotedInCmd
		}
		all[run.Use{Var: e.Name, How: how}] = true
	}
	for _, secret := range secrets {
		for use := range all {
			if use.Var == "" || strings.EqualFold(use.Var, secret) {
				uses = append(uses, run.Use{Var: secret, How: use.How})
			}
		}
	}
	slices.SortStableFunc(uses, func(a, b run.Use) int { return cmp.Compare(a.How, b.How) })
	return slices.Compact(uses)
}
