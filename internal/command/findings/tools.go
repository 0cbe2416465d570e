package findings

import (
	"path"
	"slices"
	"strings"
)

// A toolCommand is destructive in one family of tools, though its words are harmless elsewhere.
type toolCommand struct {
	// tools are the tool's names. The name may be the program, or follow a launcher, as in python manage.py.
	tools string
	// words must all follow the tool, in any order and in any case. A | separates alternatives.
	words string
}

const (
	django = "django-admin django-admin.py manage.py django"
	redis  = "redis-cli valkey-cli"
)

var toolCommands = []toolCommand{
	{django, "flush|reset_db|reset_schema|changepassword"},
	{django, "migrate zero"},
	{"alembic", "downgrade"},
	{"flask", "db downgrade"},
	{"rails rake", "db:schema:load|db:structure:load|db:setup|db:rollback|db:migrate:down|db:migrate:redo|db:migrate:reset"},
	{"rails rake", "db:truncate_all|db:seed:replant|db:fixtures:load"},
	{"artisan", "migrate:refresh|migrate:rollback"},
	{"console", "doctrine:fixtures:load"},
	{"mix", "ecto.drop|ecto.reset|ecto.rollback"},
	{"knex", "migrate:rollback|migrate:down"},
	{"sequelize sequelize-cli", "db:migrate:undo|db:migrate:undo:all|db:seed:undo|db:seed:undo:all"},
	{"typeorm", "migration:revert"},
	{"goose", "down-to|redo|reset"},
	{"goose dbmate migrate node-pg-migrate", "down|rollback"},
	{"diesel sqlx", "revert|redo|reset"},
	{"flyway", "clean|undo"},
	{"liquibase", "dropall|rollback|rollback-count|rollbackcount"},
	{"atlas", "schema clean"},
	{"pg_restore", "--clean|-c"},
	{"mongorestore mongoimport", "--drop"},
	{redis, "del|unlink|shutdown"},
	{"heroku", "pg:backups:restore|pg:copy|pg:credentials:rotate"},
	{"pulumi", "down"},
	{"helm", "uninstall"},
	{"serverless sls", "remove"},
	{"vercel", "remove|rm"},
	{"rclone", "sync|deletefile"},
}

// destructiveInTool returns the words of the first toolCommand that args match, or "".
func destructiveInTool(args []string) string {
	seen := map[string]bool{}
	for i, arg := range args {
		tool, _, _ := strings.Cut(path.Base(arg), "@")
		if seen[tool] {
			continue
		}
		seen[tool] = true
		for _, command := range toolCommands {
			if !slices.Contains(strings.Fields(command.tools), tool) {
				continue
			}
			if found := command.match(args[i+1:]); found != "" {
				return tool + " " + found
			}
		}
	}
	return ""
}

func (c toolCommand) match(args []string) string {
	var found []string
	for word := range strings.FieldsSeq(c.words) {
		alternatives := strings.Split(word, "|")
		at := slices.IndexFunc(alternatives, func(want string) bool {
			return slices.ContainsFunc(args, func(arg string) bool { return matchesWord(arg, want) })
		})
		if at < 0 {
			return ""
		}
		found = append(found, alternatives[at])
	}
	return strings.Join(found, " ")
}

// matchesWord reports whether an argument is word. An option also matches with a value, or in a group such as -cO.
func matchesWord(arg, word string) bool {
	if len(word) == 2 && word[0] == '-' {
		const longestCluster = 5
		isCluster := len(arg) <= longestCluster && strings.HasPrefix(arg, "-") && !strings.HasPrefix(arg, "--")
		// In pg_restore's -Fc the letter is a value.
		return isCluster && strings.Contains(strings.Replace(arg, "Fc", "", 1), word[1:])
	}
	name, _, _ := strings.Cut(arg, "=")
	return strings.EqualFold(name, word)
}
