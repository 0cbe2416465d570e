//go:build linux

package integration

import (
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestAChosenEnvironmentWinsOverABuild(t *testing.T) {
	w := withLoaders(t)
	w.write(".env.development", "VITE_MAPS_KEY=dev-7x\n")
	w.write(".env.production", "VITE_MAPS_KEY=production-7x\nVITE_ONLY_KEY=only-7x\n")
	w.write("index.html", `<script type="module">console.log(import.meta.env)</script>`)
	w.answering("import", "--yes").exits(0)
	c := w.terminal("exec", "--env", "development", "--", "vite", "build", "--logLevel", "error")
	c.sees("vite gets the secrets of development").approves().exits(0)
	built := w.shell("cat dist/assets/*").exits(0, "dev-7x")
	lacks(t, built, "production-7x", "only-7x", "keygrant:")
}

func TestTheDefaultEnvironmentIsRememberedAndChanged(t *testing.T) {
	w := server(t)
	w.write(".env", "A_KEY=dev-7x\n")
	w.write(".env.staging", "A_KEY=staging-7x\n")
	w.answering("import", "--yes").exits(0)
	show := []string{"exec", "--no-redact", "--", "printenv", "A_KEY"}
	w.terminal(show...).sees("From now on").approves().sees("dev-7x").exits(0)
	c := w.answering(show...)
	c.exits(0)
	has(t, c.screen.String(), "Environment:", "dev-7x")
	lacks(t, c.screen.String(), "From now on")
	w.start("set").exits(1, "name the secret")
	w.answering("set", "--env", "staging").sees("now get staging").exits(0)
	equal(t, w.shown(printing("A_KEY")...), "staging-7x")
}

func TestEachLoaderKeepsItsTestsFromTheDevelopmentDatabase(t *testing.T) {
	for name, l := range map[string]loader{
		"python-dotenv": inPython("check.py", "dotenv.load_dotenv('.env.test')\ndotenv.load_dotenv()\n"+dumpInPython),
		"Rails' order": {
			map[string]string{
				"Gemfile":  `gem "dotenv-rails"`,
				"check.rb": `require "dotenv"; require "json"; Dotenv.load(".env.test", ".env"); File.write("got.json", ENV.to_h.to_json)`,
			},
			[]string{"ruby", "check.rb"},
		},
		"Bun": {map[string]string{"a.test.js": dumpInNode}, []string{"bun", "test"}},
	} {
		t.Run(name, func(t *testing.T) {
			need(t, filepath.Base(l.command[0]))
			w := withLoaders(t)
			w.write(".env", "VITE_DB_PASSWORD=m51d0c7e2Z\n")
			w.write(".env.test", "VITE_DB_PASSWORD=m9b3e61f4Z\n")
			for file, text := range l.files {
				w.write(file, text)
			}
			w.answering("import", "--yes").sees("moved 2 secrets").exits(0)
			w.start(append([]string{"exec", "--unconfined", "--"}, l.command...)...).exits(125, "--env test")
			if w.level() == "" {
				t.Skip("this system serves no file")
			}
			w.answering(append([]string{"exec", "--"}, l.command...)...).exits(0)
			equal(t, w.got()["VITE_DB_PASSWORD"], "m9b3e61f4Z")
		})
	}
}

func TestAnEnvFileThatIsAPipeIsNamedAndThenRead(t *testing.T) {
	w := server(t)
	w.stores("made-up-7x", "TOKEN")
	must(t, syscall.Mkfifo(w.path(".env"), 0o600))
	w.start("exec", "--", "true").exits(125, ".env is a pipe", "--env-file .env")
	writer := w.shell("echo A_KEY=keygrant://TOKEN > .env")
	equal(t, strings.TrimSpace(w.shown(append([]string{"--env-file", ".env"}, printing("A_KEY")...)...)), "made-up-7x")
	writer.exits(0)
}
