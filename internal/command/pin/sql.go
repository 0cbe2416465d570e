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
	// These match those whose value is the statements themselves.
	commandOption = lazy.Regexp(`^(-[aAbeEHnqsStwWxXz01]*c|--co[a-z]*(=|$))`)
	executeOption = lazy.Regexp(`^(-[ABEHNXfnqrstv]*e|--(execute|eval)(=|$))`)
	queryOption   = lazy.Regexp(`^(-[qQ]|--query(=|$))`)
	// sqlInclude finds where psql, mysql, sqlite3, sqlcmd or mongosh reads another file: the command, then the file.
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

// sql pins the files of statements that a call runs.
func (f *follower) sql(call shell.Call) {
	name, args := call.Name(), call.Args[1:]
	if !isSQLClient(name) {
		f.sqlInput(call, false)
		return
	}
	files, statements := optionValues(args, fileOption()), optionValues(args, executeOption())
	switch name {
	case "psql", "pg:psql", "usql":
		statements = optionValues(args, commandOption())
	case "clickhouse-client", "clickhouse", "sqlcmd", "prisma":
		files, statements = optionValues(args, inputOption()), optionValues(args, queryOption())
	case "sqlite3", "duckdb": // statements are the operands after the database, and come on top of the input
		statements, files = args[min(1, len(args)):], append(files, shell.Literal("-"))
	case "mongosh", "mongo":
		files = append(files, withSuffix(args, ".js")...)
	case "mysql", "mariadb", "wrangler": // to these the same options mean other things
		files = withSuffix(files, ".sql")
	}
	for _, text := range statements {
		f.sqlText(call, text, call.Dir)
	}
	for _, file := range files {
		if !isInput(file) {
			f.sqlFile(call, f.locate(call, file))
		}
	}
	runsInput := statements == nil && len(files) == 0 && slices.Contains(sqlClients, name)
	f.sqlInput(call, runsInput || slices.ContainsFunc(files, isInput))
	if call.Input.Piped || !shell.JoinWords(files).Fixed {
		f.sqlPatterns(call)
	}
}

// sqlPatterns checks the files that a loop over migrations/*.sql, or an argument, may give a client.
func (f *follower) sqlPatterns(call shell.Call) {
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
			f.sqlFile(call, f.locate(call, shell.Literal(paths[i])))
		}
	}
}

func withSuffix(words []shell.Word, suffix string) []shell.Word {
	return slices.DeleteFunc(slices.Clone(words), func(w shell.Word) bool {
		return !strings.HasSuffix(w.Text, suffix) || strings.HasPrefix(w.Text, "--")
	})
}

// sqlInput follows a call's input, back through cat, echo or printf. Unless that is known to be run, only .sql files
// in it count, as in manage.py dbshell < q.sql.
func (f *follower) sqlInput(call shell.Call, isRun bool) {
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
		f.sqlText(call, text, call.Dir)
	}
	for _, file := range files {
		f.sqlFile(call, f.locate(from, file))
	}
}

// sqlFile pins a file, and those that it includes.
func (f *follower) sqlFile(call shell.Call, path string) {
	script, followed := f.addFile(call, path), [2]string{path, call.Dir}
	if script == nil || f.sqlFiles[followed] {
		return
	}
	f.sqlFiles[followed], script.IsSQL = true, true
	f.sqlText(call, shell.Literal(f.textOf(script)), filepath.Dir(path))
}

// sqlText follows statements. dir is where \ir looks.
func (f *follower) sqlText(call shell.Call, text shell.Word, dir string) {
	// What is worked out within quotes is a value, and not a statement.
	if !text.Fixed && call.Env.IsDynamic(shell.Word{Text: sqlString().ReplaceAllString(text.Text, "")}) {
		f.MarkDynamic("the statements of " + call.Name() + " are worked out as it runs")
	}
	if !f.Spend(len(text.Text)) {
		return
	}
	if sqlEscape().MatchString(text.Text) {
		f.MarkDynamic(call.Name() + " is told to do more than can be followed, such as to start a shell")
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
		f.sqlFile(call, f.locate(from, file))
	}
}
