//go:build linux

package integration

import (
	"fmt"
	"strings"
	"testing"
)

// Each layout gives Compose the same config after import. Where no file is served, it may stop with the given words instead.
func TestComposeGetsWhatItGotBeforeImport(t *testing.T) {
	const (
		url, ask, rename = "URL=db://${DB_KEY}\n", "--env production", "give one of them another name"
		dev, live, api   = "DB_KEY=dev-7x\n", "DB_KEY=live-7x\n", "DB_KEY=api-7x\n"
		fillsIn          = "services: {db: {image: none, environment: ['P=${DB_KEY}']}}"
	)
	type files = map[string]string
	layouts := []struct {
		name, stop string
		// services holds the settings of each service, and include is the list of that name.
		services []string
		include  string
		files    files
	}{
		{name: "only a container reads production", services: []string{"env_file: [.env, .env.production]"},
			files: files{".env": dev, ".env.production": live}},
		{name: "a shared file is made from the root's", services: []string{"env_file: [config/common.env, .env]"},
			files: files{".env": dev, "config/common.env": url}},
		{name: "a value that nothing reads", services: []string{"env_file: api/.env"}, files: files{".env": dev + url, "api/.env": api}},
		{name: "a value that is replaced", services: []string{"env_file: [.env, api/.env]"},
			files: files{".env": dev + url, "api/.env": api + "URL=db://other\n"}},
		{name: "a value that a secret replaces", services: []string{"env_file: [.env, api/.env]"},
			files: files{".env": dev + url, "api/.env": api + "URL=postgres://app:other-7x@db/app\n"}},
		{name: "the container fills it in", services: []string{"env_file: api/.env, command: echo $$DB_KEY"}, files: files{"api/.env": api}},
		{name: "an included project", services: []string{"env_file: .env"}, include: "db/compose.yaml",
			files: files{".env": "A_KEY=a-7x\n", "db/compose.yaml": fillsIn, "db/.env": dev}},
		{name: "an included project's named file", services: []string{"env_file: .env"}, include: "{path: db/compose.yaml, env_file: api/.env}",
			files: files{".env": "A_KEY=a-7x\n", "db/compose.yaml": fillsIn, "db/.env": dev, "api/.env": api}},
		{name: "the name as a plain word", services: []string{"env_file: api/.env, command: [printenv, DB_KEY]"}, files: files{"api/.env": api}},
		{name: "an included project's directory", services: []string{"env_file: .env"}, include: "{path: db/compose.yaml, project_directory: .}",
			files: files{".env": "A_KEY=a-7x\n", "db/compose.yaml": fillsIn, "db/.env": dev}},
		{name: "COMPOSE_FILE in another directory", files: files{
			".env": dev + "COMPOSE_FILE=db/compose.yaml\n", "db/compose.yaml": fillsIn, "db/.env": api}},
		{name: "COMPOSE_FILE with a separator and a variable", services: []string{"env_file: api/.env"}, files: files{
			".env": "NAME=db\nCOMPOSE_PATH_SEPARATOR=,\nCOMPOSE_FILE=compose.yaml,${NAME}.yaml\n" + dev, "db.yaml": fillsIn, "api/.env": "A_KEY=a-7x\n"}},
		{name: "variables in an env file's name", services: []string{"env_file: [.env, '${DIR:-.}/.env.${STAGE}']"},
			files: files{".env": "STAGE=staging\n" + dev, ".env.staging": api, ".env.production": live}},

		{name: "a value from the root's", stop: rename, services: []string{"env_file: api/.env", "environment: ['U=${URL}']"},
			files: files{".env": dev + url, "api/.env": api}},
		{name: "the root's wins over the line above", stop: rename, services: []string{"env_file: api/.env"},
			files: files{".env": dev, "api/.env": api + url}},
		{name: "a value from an earlier file", stop: rename, services: []string{"env_file: [web/.env, api/.env]"},
			files: files{"web/.env": dev + url, "api/.env": api}},
		{name: "a default", stop: rename, services: []string{"env_file: api/.env", "environment: ['P=${DB_KEY:-postgres}']"},
			files: files{"api/.env": api}},
		{name: "after a # in quotes", stop: rename, services: []string{"env_file: api/.env", "command: 'db #1 ${DB_KEY}'"},
			files: files{"api/.env": api}},
		{name: "a name with no value", stop: rename, services: []string{"env_file: api/.env", "environment: {<<: {DB_KEY: }}"},
			files: files{"api/.env": api}},
		{name: "a line that passes it on", stop: ask, services: []string{"env_file: .env.production", "env_file: web/.env"},
			files: files{".env": dev, ".env.production": live, "web/.env": "DB_KEY\n"}},
		{name: "COMPOSE_FILE in .env", stop: ask, services: []string{"env_file: .env.production"},
			files: files{".env": dev + "COMPOSE_FILE=compose.yaml:db.yaml\n", ".env.production": live, "db.yaml": fillsIn}},
	}
	for _, isServed := range []bool{false, true} {
		t.Run(fmt.Sprint("served=", isServed), func(t *testing.T) {
			w, config := withLoaders(t), []string{"docker-compose", "config", "-o", "config.out"}
			for i, c := range layouts {
				w.dir = fmt.Sprint(w.root, "/project", i)
				text := "include: [" + c.include + "]\nservices:\n"
				for n, settings := range c.services {
					text += fmt.Sprintf("  s%d: {image: none, %s}\n", n, settings)
				}
				w.write("compose.yaml", text)
				for name, text := range c.files {
					w.write(name, text)
				}
				w.shell(strings.Join(config, " ") + " && mv config.out before.out").exits(0)
				w.answeringWhere(isServed, "import", "--yes").sees("keygrant: moved").exits(0)
				after := w.answeringWhere(isServed, append([]string{"exec", "--no-redact", "--"}, config...)...)
				t.Log(c.name)
				if c.stop != "" && !isServed {
					after.sees(c.stop).exits(125)
					continue
				}
				after.exits(0)
				equal(t, w.read("config.out"), w.read("before.out"))
			}
		})
	}
}

func TestComposeIsAskedAboutAnEnvFileWhoseNameIsNotKnown(t *testing.T) {
	w := withLoaders(t)
	w.write("compose.yaml", "services: {api: {image: none, env_file: [.env, '.env.${STAGE}']}}")
	w.write(".env", "DB_KEY=dev-7x\n")
	w.write(".env.staging", "DB_KEY=staging-7x\n")
	w.answering("import", "--yes").sees("moved 2 secrets").exits(0)
	const script = "STAGE=$(cat stage) docker-compose config"
	w.write("stage", "staging")
	w.start("exec", "--", "sh", "-c", script).exits(125, "--env staging")
	w.answering("exec", "--no-redact", "--env", "staging", "--", "sh", "-c", script).sees("DB_KEY: staging-7x").exits(0)
}
