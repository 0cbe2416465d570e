package pin

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"keygrant/internal/command/shell"
	"keygrant/internal/lazy"
	"keygrant/internal/sys/disk"
)

var (
	// These match the options whose value is a file of statements. To some clients -f means something else.
	fileOption  = lazy.Regexp(`^(-[aAbeEHnqsStwWxXz01]*f|--?init$|--file?(=|$))`)
	inputOption = lazy.Regexp(`^(-i|--(queries-)?file(=|$))`)
	// These match the options whose value is the statements themselves.
	commandOption = lazy.Regexp(`^(-[aAbeEHnqsStwWxXz01]*c|--co[a-z]*(=|$))`)
	executeOption = lazy.Regexp(`^(-[ABEHNXfnqrstv]*e|--(execute|eval)(=|$))`)
	queryOption   = lazy.Regexp(`^(-[qQ]|--query(=|$))`)
	// sqlInclude matches where psql, mysql, sqlite3, sqlcmd or mongosh reads another file. It captures the command and the file.
	sqlInclude = lazy.Regexp(`(?im)(\\(?:include_relative|include|ir|i|\.)[ \t]+` +
		`|(?:^|;)[ \t]*(?:source|\.read|:r)[ \t]+|^[ \t]*load\()` +
		`('[^'\n]*'|"[^"\n]*"|[^\s;]+)`)
	// sqlEscape finds where one of them starts a shell, changes its directory or runs what a query returns.
	sqlEscape = lazy.Regexp(`(?m)\\!|\\(?:cd|gexec)\b|\\[a-z]+[ \t][^\n]*` + "`" + `|\\(?:o|g|w)[ \t]*\||\\copy\b.*\b(?i:program)\b` +
		`|^[ \t]*(?:\.shell|\.system|\.cd|system)[ \t]`)
	// tableColumn matches what follows "source" where that is a column that is being defined or selected.
	tableColumn = lazy.Regexp(`^[\w(),=]+$|^'[^./]*'$`)
	sqlString   = lazy.Regexp(`'[^']*'`)
)

// sqlClients run statements from their arguments, from files or from their input.
var sqlClients = strings.Fields(`psql pg:psql usql mysql mariadb sqlite3 duckdb mongosh mongo clickhouse-client clickhouse
	cockroach cqlsh sqlcmd`)

// runsNoInput lists other programs that treat a .sql file on their input as data.
var runsNoInput = strings.Fields("gzip bzip2 xz zstd age gpg openssl sort tr awk aws")

func isSQLClient(name string) bool {
	return slices.Contains(sqlClients, name) || oneOf(name, "prisma", "wrangler")
}

// followSQL pins the files of statements that a call runs.
func (f *follower) followSQL(call shell.Call) {
	name, args := call.Name(), call.Args[1:]
	if !isSQLClient(name) {
		f.followSQLInput(call, false)
		return
	}
	files, statements := optionValues(args, fileOption()), optionValues(args, executeOption())
	switch name {
	case "psql", "pg:psql", "usql":
		statements = optionValues(args, commandOption())
	case "clickhouse-client", "clickhouse", "sqlcmd", "prisma":
		files, statements = optionValues(args, inputOption()), optionValues(args, queryOption())
	case "sqlite3", "duckdb": // the operands after the database are statements, and the input may be run too
		statements, files = args[min(1, len(args)):], append(files, shell.Literal("-"))
	case "mongosh", "mongo":
		files = append(files, withSuffix(args, ".js")...)
	case "mysql", "mariadb", "wrangler": // to these the same options mean other things
		files = withSuffix(files, ".sql")
	}
	for _, text := range statements {
		f.followSQLText(call, text, call.Dir)
	}
	for _, file := range files {
		if !isInput(file) {
			f.pinSQLFile(call, f.locate(call, file))
		}
	}
	runsInput := statements == nil && len(files) == 0 && slices.Contains(sqlClients, name)
	f.followSQLInput(call, runsInput || slices.ContainsFunc(files, isInput))
	if call.Input.Piped || !shell.JoinWords(files).Fixed {
		f.pinSQLGlobs(call)
	}
}

// pinSQLGlobs pins the files that a pattern such as migrations/*.sql may give to a client, in a loop or as an argument.
func (f *follower) pinSQLGlobs(call shell.Call) {
	call.Maybe = true
	if f.Unpinned == "" || call.Dir == "" || !f.Spend(len(f.Texts)) {
		return
	}
	for _, pattern := range withSuffix(shell.Words(f.Texts...), ".sql") {
		if strings.Count(pattern.Text, "*") > 1 || strings.ContainsAny(pattern.Text, "?[") {
			continue
		}
		paths, _ := fs.Glob(os.DirFS(call.Dir), path.Clean(pattern.Text)) // one that is malformed matches nothing in the shell either
		for i := 0; i < len(paths) && f.Spend(100); i++ {
			f.pinSQLFile(call, f.locate(call, shell.Literal(paths[i])))
		}
	}
}

func withSuffix(words []shell.Word, suffix string) []shell.Word {
	return slices.DeleteFunc(slices.Clone(words), func(w shell.Word) bool {
		return !strings.HasSuffix(w.Text, suffix) || strings.HasPrefix(w.Text, "--")
	})
}

// followSQLInput follows a call's input, also through cat, echo or printf. isRun is set if the input is known to be run.
// Otherwise only .sql files count, as in manage.py dbshell < q.sql.
func (f *follower) followSQLInput(call shell.Call, isRun bool) {
	from, input := call, call.Input
	var files, texts []shell.Word
	if source := input.From; source != nil && oneOf(source.Name(), "echo", "printf") {
		texts, input = append(slices.Clone(source.Args[1:]), shell.JoinWords(source.Args[1:])), shell.Input{}
	} else if source != nil && source.Name() == "cat" {
		from, input, files = *source, source.Input, slices.DeleteFunc(slices.Clone(source.Args[1:]), isInput)
	}
	if input.File != "" {
		files = append(files, shell.Literal(input.File))
	}
	if input.Text != "" {
		texts = append(texts, shell.Word{Text: input.Text, Fixed: !input.Piped})
	}
	if !isRun {
		if slices.Contains(runsNoArgument, call.Name()) || slices.Contains(runsNoInput, call.Name()) {
			return
		}
		files, texts, call.Maybe = withSuffix(files, ".sql"), nil, true
	} else if input.Piped && input.Text == "" {
		f.MarkDynamic(call.Name() + " runs whatever is piped into it")
	}
	for _, text := range texts {
		f.followSQLText(call, text, call.Dir)
	}
	for _, file := range files {
		f.pinSQLFile(call, f.locate(from, file))
	}
}

// pinSQLFile pins a file, and those that it includes.
func (f *follower) pinSQLFile(call shell.Call, path string) {
	script, followed := f.pinFile(call, path), [2]string{path, call.Dir}
	if script == nil || f.sqlFiles[followed] {
		return
	}
	f.sqlFiles[followed], script.IsSQL = true, true
	f.followSQLText(call, shell.Literal(f.textOf(script)), filepath.Dir(path))
}

// followSQLText follows the files that statements include. dir is the directory where \ir looks.
func (f *follower) followSQLText(call shell.Call, text shell.Word, dir string) {
	// An unknown part inside quotes is a value, not a statement.
	if !text.Fixed && call.Env.IsDynamic(shell.Word{Text: sqlString().ReplaceAllString(text.Text, "")}) {
		f.MarkDynamic("the statements of " + call.Name() + " are known only at run time")
	}
	if !f.Spend(len(text.Text)) {
		return
	}
	if sqlEscape().MatchString(text.Text) {
		f.MarkDynamic(call.Name() + " is told to do something that keygrant cannot check, such as starting a shell")
	}
	for _, match := range sqlInclude().FindAllStringSubmatch(text.Text, -1) {
		command, from := strings.ToLower(strings.Trim(match[1], "; \t")), call
		if command == `\ir` || command == `\include_relative` {
			from.Dir = dir
		}
		file := shell.Literal(strings.Trim(match[2], `'"`))
		if command == "source" && tableColumn().MatchString(match[2]) && !disk.IsFile(shell.Resolve(from.Dir, file.Text)) {
			continue
		}
		f.pinSQLFile(call, f.locate(from, file))
	}
}
