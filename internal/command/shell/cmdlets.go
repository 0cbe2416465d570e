package shell

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

const (
	// inertCmdlets run no code but the blocks that they are given, and write no file.
	inertCmdlets = takesBlocks + ` write-output write-host write-error write-warning write-verbose out-null out-string out-host get-content get-childitem get-item get-date
		get-location get-command get-process get-member get-filehash test-path join-path split-path resolve-path select-string measure-object convertto-json convertfrom-json
		convertto-csv convertfrom-csv import-csv convertto-securestring start-sleep set-strictmode remove-item`
	takesBlocks    = "foreach-object where-object select-object sort-object group-object format-table format-list"
	writingCmdlets = "set-content add-content out-file tee-object export-csv copy-item move-item rename-item new-item"
	// otherWords are the keywords, and the aliases of cmdlets, that are not followed.
	otherWords = `function filter class enum switch for trap using begin process end clean dynamicparam data workflow configuration
		iex icm ii saps start sajb sal nal ipal ipmo nmo set sv nv si sp ndr mount r ihy trcm sbp etsn cd.. cd\ cd/ cd~`
)

var (
	aliases = map[string]string{
		"echo": "write-output", "write": "write-output", "cat": "get-content", "type": "get-content", "gc": "get-content", "ls": "get-childitem", "dir": "get-childitem",
		"gci": "get-childitem", "gi": "get-item", "pwd": "get-location", "sls": "select-string", "measure": "measure-object", "sleep": "start-sleep",
		"%": "foreach-object", "foreach": "foreach-object", "?": "where-object", "where": "where-object", "select": "select-object", "sort": "sort-object",
		"group": "group-object", "ft": "format-table", "fl": "format-list", "rm": "remove-item", "del": "remove-item", "ri": "remove-item", "rmdir": "remove-item",
		"sc": "set-content", "ac": "add-content", "tee": "tee-object", "epcsv": "export-csv", "cp": "copy-item", "copy": "copy-item", "cpi": "copy-item",
		"mv": "move-item", "move": "move-item", "mi": "move-item", "ren": "rename-item", "rni": "rename-item", "ni": "new-item", "mkdir": "new-item", "md": "new-item",
		"irm": "invoke-restmethod", "iwr": "invoke-webrequest", "set-location": "cd", "sl": "cd", "chdir": "cd", "push-location": "pushd", "pop-location": "popd",
	}
	// isCmdlet goes by the verbs that PowerShell's own commands have, so that docker-compose is a program.
	isCmdlet = regexp.MustCompile(`^(?:[\w.]+[\\/])?(?:add|clear|compress|connect|convert\w*|copy|debug|disable|enable|enter|expand|export|foreach|format|get|import|install|invoke|measure|move|new|out|` +
		`pop|publish|push|receive|register|remove|rename|restart|resume|save|select|send|set|show|start|stop|tee|test|trace|uninstall|unregister|update|use|wait|where|write)-[a-z]+$|^[a-z]:$`)
	inProvider = regexp.MustCompile(`(?i)(^|:)(env|environment|function|alias|variable):`)
)

func cmdletOf(name string) string {
	name = strings.ToLower(name)
	return cmp.Or(aliases[name], name)
}

// command reads a command, and returns it as a stage of a pipeline, under the name of the Unix tool that is like it.
func (p *powerShell) command(args []Word, piped bool) []Word {
	name, rest := cmdletOf(args[0].Text), args[1:]
	like := func(tool string, args ...Word) []Word { return append(Words(tool), args...) }
	namesProvider := slices.ContainsFunc(rest, func(w Word) bool { return inProvider.MatchString(w.Text) })
	switch {
	case !args[0].Fixed:
		p.computed("it works out which program to run as it runs")
	case Among(name, "cd pushd popd"):
		p.move(name, slices.DeleteFunc(slices.Clone(rest), func(w Word) bool { return Among(strings.ToLower(w.Text), "-path -literalpath") }))
	case namesProvider && Among(name, writingCmdlets+" remove-item"):
		p.doubt("it changes a variable or a function with " + args[0].Text)
	case namesProvider && Among(name, "get-childitem get-item get-content"):
		return like("env")
	case name == "foreach-object" && slices.ContainsFunc(rest, func(w Word) bool { return w != psBlock }):
		p.doubt("it gives ForEach-Object something other than a block")
	case Among(name, "write-output write-host"):
		return like("echo", rest...)
	case Among(name, inertCmdlets):
		return like("cat", rest...)
	case Among(name, writingCmdlets):
		file := p.writes(name, rest)
		return append(like("tee", rest...), file)
	case Among(name, "invoke-restmethod invoke-webrequest"):
		if file, given := parameter(rest, "-outfile"); given {
			p.Writes = append(p.Writes, Write{p.at.Dir, file})
		}
		p.Calls = append(p.Calls, p.at.With(like(name, rest...)...))
	case Among(name, otherWords), isCmdlet.MatchString(name):
		p.doubt("it uses " + args[0].Text)
		p.Calls = append(p.Calls, p.at.With(args...))
	default:
		p.start(args, piped)
	}
	return args
}

// parameter returns the value of a parameter, whose name may be cut short and joined to it by a colon.
func parameter(args []Word, name string) (value Word, given bool) {
	for i, arg := range args {
		written, joined, _ := strings.Cut(arg.Text, ":")
		switch {
		case len(written) < 2 || !strings.HasPrefix(name, strings.ToLower(written)):
		case joined != "":
			return Word{Text: joined, Fixed: arg.Fixed}, true
		case i+1 < len(args):
			return args[i+1], true
		}
	}
	return anyWord, false
}

// writes notes where a cmdlet writes, and returns it.
func (p *powerShell) writes(name string, args []Word) Word {
	names, position := "-path -filepath -literalpath", 0
	if Among(name, "copy-item move-item rename-item") {
		names, position = "-destination -newname", 1
	}
	file, given := anyWord, false
	for name := range strings.FieldsSeq(names) {
		if !given {
			file, given = parameter(args, name)
		}
	}
	var operands []Word
	for i, arg := range args {
		isValue := i > 0 && strings.HasPrefix(args[i-1].Text, "-") && !Among(strings.ToLower(args[i-1].Text), "-force -recurse -append -nonewline")
		if !isValue && !strings.HasPrefix(arg.Text, "-") {
			operands = append(operands, arg)
		}
	}
	if !given && position < len(operands) {
		file = operands[position]
	}
	if file.Splits {
		file.Text = anyWord.Text
	}
	p.Writes = append(p.Writes, Write{p.at.Dir, file})
	return file
}
