package pin

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"keygrant/internal/command/shell"
	"keygrant/internal/redact/keyshape"
)

// A sqlClient runs statements from its arguments, from files or from its input.
type sqlClient struct {
	// file and inline match the options whose value is a file of statements, or the statements themselves.
	file, inline func() *regexp.Regexp
	// ignoresInput is set for a tool that has other jobs too.
	ignoresInput bool
}

var (
	noOption   = keyshape.Pattern(`^\b\B`)
	fileOption = keyshape.Pattern(`^(-f|--file(=|$))`)

	psql = sqlClient{
		file:   keyshape.Pattern(`^(-[aAbeEHnqsStwWxXz01]*f|--file?(=|$))`),
		inline: keyshape.Pattern(`^(-[aAbeEHnqsStwWxXz01]*c|--co[a-z]*(=|$))`),
	}
	mysql  = sqlClient{file: noOption, inline: keyshape.Pattern(`^(-[ABEHNXfnqrstv]*e|--execute(=|$))`)}
	sqlite = sqlClient{file: keyshape.Pattern(`^--?(init|f)$`), inline: noOption}
	mongo  = sqlClient{file: fileOption, inline: keyshape.Pattern(`^--eval(=|$)`)}
	click  = sqlClient{file: keyshape.Pattern(`^--queries-file(=|$)`), inline: keyshape.Pattern(`^(-q|--query(=|$))`)}
	sqlRun = sqlClient{file: keyshape.Pattern(`^--file(=|$)`), inline: noOption, ignoresInput: true}
)

var sqlClients = map[string]sqlClient{
	"psql": psql, "pg:psql": psql, "usql": psql,
	"mysql": mysql, "mariadb": mysql,
	"sqlite3": sqlite, "duckdb": sqlite,
	"mongosh": mongo, "mongo": mongo,
	"clickhouse-client": click, "clickhouse": click,
	"cockroach": {file: fileOption, inline: mysql.inline},
	"cqlsh":     {file: fileOption, inline: mysql.inline},
	"sqlcmd":    {file: keyshape.Pattern(`^-i`), inline: keyshape.Pattern(`^-[qQ]`)},
	"prisma":    sqlRun, "wrangler": sqlRun,
}

var (
	// sqlInclude finds where psql, mysql, sqlite3, sqlcmd or mongosh reads another file: the command, then the file.
	sqlInclude = keyshape.Pattern(`(?im)(\\(?:include_relative|include|ir|i|\.)[ \t]+` +
		`|(?:^|;)[ \t]*(?:source|\.read|:r)[ \t]+|^[ \t]*load\()` +
		`('[^'\n]*'|"[^"\n]*"|[^\s;]+)`)
	// sqlEscape finds where one of them starts a shell, changes its directory or runs what a query returns.
	sqlEscape = keyshape.Pattern(`(?m)\\!|\\(?:cd|gexec)\b|\\[a-z]+[ \t][^\n]*` + "`" + `|\\(?:o|g|w)[ \t]*\||\\copy\b.*\b(?i:program)\b` +
		`|^[ \t]*(?:\.shell|\.system|\.cd|system)[ \t]`)
	// tableColumn matches what follows "source" where that is a column that is being defined or selected.
	tableColumn = keyshape.Pattern(`^[\w(),=]+$|^'[^./]*'$`)
	sqlString   = keyshape.Pattern(`'[^']*'`)
)

func isSQLClient(name string) bool {
	_, isClient := sqlClients[name]
	return isClient
}

// sql pins the files of statements that a call runs.
func (f *follower) sql(call shell.Call) {
	client, isClient := sqlClients[call.Name()]
	if !isClient {
		f.sqlAsInput(call)
		return
	}
	files, inline := optionValues(call.Args, client.file()), optionValues(call.Args, client.inline())
	readsInput := files == nil && inline == nil && !client.ignoresInput
	switch call.Name() {
	case "sqlite3", "duckdb": // statements are operands, and -init comes on top of the input
		readsInput = true
		inline = withoutDatabase(call.Args[1:])
	case "mongosh", "mongo":
		files = append(files, withSuffix(call.Args[1:], ".js")...)
	case "wrangler": // its other commands upload files
		files = withSuffix(files, ".sql")
	}
	for _, text := range inline {
		f.sqlText(call, text, call.Dir)
	}
	for _, file := range files {
		if isInput(file) {
			readsInput = true
		} else {
			f.sqlFile(call, f.locate(call, file))
		}
	}
	if readsInput {
		f.sqlInput(call)
	}
	isWorkedOut := slices.ContainsFunc(files, func(w shell.Word) bool { return !w.Fixed })
	if isWorkedOut || readsInput && call.Input.Piped {
		f.sqlPatterns(call)
	}
}

// sqlPatterns checks the files that a loop over migrations/*.sql, or an argument, may give a client. The grant is lost already.
func (f *follower) sqlPatterns(call shell.Call) {
	call.Maybe = true
	if !f.Spend(len(f.Texts)) {
		return
	}
	for _, text := range f.Texts {
		isPattern := strings.HasSuffix(text, ".sql") && strings.Count(text, "*") <= 1
		if !isPattern || call.Dir == "" || strings.ContainsAny(text, "?[") {
			continue
		}
		paths, _ := fs.Glob(os.DirFS(call.Dir), path.Clean(text)) // one that is malformed matches nothing in the shell either
		for _, name := range paths {
			if f.Spend(100) {
				f.sqlFile(call, f.locate(call, shell.Literal(name)))
			}
		}
	}
}

// withoutDatabase returns sqlite3's arguments but for the first operand, where that is plain to see.
func withoutDatabase(args []shell.Word) []shell.Word {
	at := slices.IndexFunc(args, func(w shell.Word) bool { return !strings.HasPrefix(w.Text, "-") })
	if at < 0 || at > 0 && strings.HasSuffix(args[at-1].Text, "-cmd") {
		return args
	}
	return slices.Delete(slices.Clone(args), at, at+1)
}

func withSuffix(words []shell.Word, suffix string) []shell.Word {
	return slices.DeleteFunc(slices.Clone(words), func(w shell.Word) bool {
		return !strings.HasSuffix(w.Text, suffix) || strings.HasPrefix(w.Text, "--")
	})
}

// sqlAsInput takes a .sql file that is fed to any other program as a script, as in manage.py dbshell < q.sql.
func (f *follower) sqlAsInput(call shell.Call) {
	files := shell.Words(call.Input.File)
	from := call
	if source := call.Input.From; source != nil && source.Name() == "cat" {
		from, files = *source, source.Args[1:]
	}
	files = withSuffix(files, ".sql")
	if len(files) == 0 || among(call.Name(), runsNoArgument+" gzip bzip2 xz zstd age gpg openssl sort tr awk aws") {
		return
	}
	call.Maybe = true
	for _, file := range files {
		f.sqlFile(call, f.locate(from, file))
	}
}

// sqlInput follows a client's input, back through cat, echo or printf.
func (f *follower) sqlInput(call shell.Call) {
	input, source := call.Input, call.Input.From
	switch {
	case input.File != "":
		f.sqlFile(call, f.locate(call, shell.Literal(input.File)))
	case input.Text != "":
		f.sqlText(call, shell.Word{Text: input.Text, Fixed: !input.Piped}, call.Dir)
	case !input.Piped:
	case source != nil && among(source.Name(), "echo printf"):
		f.sqlText(call, shell.Joined(source.Args[1:]), call.Dir)
		for _, arg := range source.Args[1:] {
			f.sqlText(call, arg, call.Dir)
		}
	case source != nil && source.Name() == "cat":
		call.Input = source.Input
		if len(source.Args) == 1 || slices.ContainsFunc(source.Args[1:], isInput) {
			f.sqlInput(call)
		}
		for _, file := range source.Args[1:] {
			if !isInput(file) {
				f.sqlFile(call, f.locate(*source, file))
			}
		}
	default:
		f.Computed(call.Name() + " runs whatever is piped into it")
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
	if !text.Fixed && call.Env.IsBuilt(shell.Word{Text: sqlString().ReplaceAllString(text.Text, "")}) {
		f.Computed("the statements of " + call.Name() + " are worked out as it runs")
	}
	if !f.Spend(len(text.Text)) {
		return
	}
	if escape := sqlEscape().FindString(text.Text); escape != "" {
		f.Computed(fmt.Sprintf("%s is told to do more than can be followed, with %.40s", call.Name(), strings.TrimSpace(escape)))
	}
	for _, match := range sqlInclude().FindAllStringSubmatch(text.Text, -1) {
		command, from := strings.ToLower(strings.Trim(match[1], "; \t")), call
		if command == `\ir` || command == `\include_relative` {
			from.Dir = dir
		}
		file := shell.Literal(strings.Trim(match[2], `'"`))
		if command == "source" && tableColumn().MatchString(match[2]) && !isFile(shell.Resolve(from.Dir, file.Text)) {
			continue
		}
		f.sqlFile(call, f.locate(from, file))
	}
}
