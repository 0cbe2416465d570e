//go:build linux

package integration

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// A loader is a real program that reads env files. Its command leaves what it got in got.json.
type loader struct {
	files   map[string]string
	command []string
}

const (
	dumpInNode   = `require("fs").writeFileSync("got.json", JSON.stringify(process.env))`
	dumpInPython = `json.dump(dict(os.environ), open("got.json", "w"))`
	dumpInShell  = `jq -n env > got.json`
)

var loaders = map[string]loader{
	"vite build": {
		map[string]string{"main.js": `import fs from "fs"; fs.writeFileSync("got.json", JSON.stringify(import.meta.env))`, "package.json": `{"devDependencies": {"vite": "*"}}`},
		[]string{"sh", "-c", "vite build --ssr main.js --logLevel error && env -i $(command -v node) dist/main.*js"},
	},
	"Next's loader": {
		map[string]string{"next.cjs": `require("@next/env").loadEnvConfig(".", process.env.NODE_ENV == "development"); ` + dumpInNode},
		[]string{"env", "NODE_ENV=production", "node", "next.cjs"},
	},
	"node --env-file":        {map[string]string{"plain.cjs": dumpInNode}, []string{"node", "--env-file=.env", "--env-file-if-exists", ".env.local", "plain.cjs"}},
	"dotenv":                 {map[string]string{"dotenv.cjs": `require("dotenv").config({quiet: true}); ` + dumpInNode}, []string{"node", "dotenv.cjs"}},
	"dotenv-cli":             {nil, []string{"dotenv", "-e", ".env.production", "-e", ".env", "--", "node", "-e", dumpInNode}},
	"dotenv-cli, cascading":  {nil, []string{"dotenv", "-c", "production", "--", "node", "-e", dumpInNode}},
	"dotenv-cli, overriding": {map[string]string{"run-o.sh": "dotenv -o -e .env -e .env.local -- \"$@\""}, []string{"sh", "run-o.sh", "node", "-e", dumpInNode}},
	"python-dotenv":          {map[string]string{"app.py": "import dotenv, json, os\ndotenv.load_dotenv()\n" + dumpInPython}, []string{"/usr/bin/python3", "app.py"}},
	"python-dotenv, overriding": {
		map[string]string{"over.py": "import dotenv, json, os\ndotenv.load_dotenv(override=True)\n" + dumpInPython}, []string{"/usr/bin/python3", "over.py"},
	},
	"godotenv": {map[string]string{"main.go": `package main; import _ "github.com/joho/godotenv/autoload"`}, []string{"godotenv", "node", "-e", dumpInNode}},
	"Compose": {
		map[string]string{"compose.yaml": "name: shop\nservices:\n  app:\n    image: none\n    env_file:\n      - .env\n      - {path: .env.production, required: false}\n"},
		[]string{"sh", "-c", "docker-compose config --format json > all.json && jq .services.app.environment all.json > got.json"},
	},
	"make":   {map[string]string{"Makefile": "include .env\n-include .env.local\nexport\nall:\n\t@" + dumpInShell + "\n"}, []string{"make"}},
	"source": {map[string]string{"run.sh": "set -ea\n. ./.env\nif [ -f .env.local ]; then . ./.env.local; fi\n" + dumpInShell}, []string{"bash", "run.sh"}},
}

// withLoaders returns a machine with no desktop that has every loader.
func withLoaders(t *testing.T) *world {
	need(t, "node", "vite", "godotenv", "docker-compose", "make", "jq", "git")
	if exec.Command("/usr/bin/python3", "-c", "import dotenv").Run() != nil {
		missing(t, "python3-dotenv")
	}
	vite, _ := exec.LookPath("vite")
	return server(t).with("NODE_PATH=" + filepath.Dir(filepath.Dir(vite)))
}

// envFile generates a file as people write them, with now and then a line that loaders disagree on.
func envFile(random *rand.Rand) string {
	pick := func(items ...string) string { return items[random.IntN(len(items))] }
	lines := []string{"# made up", "VITE_PORT=" + fmt.Sprint(3000+random.IntN(99))}
	for _, name := range []string{"VITE_MAPS_KEY", "VITE_PAY_TOKEN", "VITE_DB_PASSWORD", "VITE_URL"} {
		v := fmt.Sprintf("m%xZ", random.Uint64())
		written := pick(v, v, v, `"`+v+`"`, "'"+v+"'", v+" # note")
		switch n := random.IntN(10); {
		case n < 3:
			continue
		case name == "VITE_URL":
			written = pick("postgres://app:${VITE_DB_PASSWORD}@db/app", "postgres://app:"+v+"@db/app", "http://localhost")
		case n == 3:
			written = pick(`"`+v+`"#prod`, "pa$"+v, v+`\$def`, "${HOME}/"+v, `'back\\`+v+`'`, "`"+v+"`", `"one\n`+v+`"`, "\"one\n"+v+"\"", `"a#b `+v+`"`, v+"#x", `'$`+v+`'`, "", "postgres", `{"k":"`+v+`"}`)
		}
		lines = append(lines, pick("", "", "", "export ")+name+"="+written)
	}
	random.Shuffle(len(lines), func(i, j int) { lines[i], lines[j] = lines[j], lines[i] })
	if random.IntN(8) == 0 {
		lines = append(lines, pick("DEBUG", "[section]", "; note", `J="{"a":"b"}"`))
	}
	eol := pick("\n", "\n", "\n", "\n", "\n", "\r\n")
	return strings.ReplaceAll(strings.Join(lines, "\n")+pick("\n", "\n", ""), "\n", eol)
}

// got returns what the last loader found, and forgets it.
func (w *world) got() map[string]string {
	var got map[string]string
	_ = json.Unmarshal([]byte(w.read("got.json")), &got) // Vite's own settings are not strings
	_ = os.Remove(w.path("got.json"))
	maps.DeleteFunc(got, func(name, _ string) bool { return !strings.HasPrefix(name, "VITE_") })
	return got
}

// answering runs keygrant at a terminal, allows what it asks, and declines any question.
func (w *world) answering(args ...string) *console {
	c := w.terminal(args...)
	c.answersUntil(func() bool { return false })
	return c
}

// answersUntil answers as answering does, until it is done or the program has ended.
func (c *console) answersUntil(done func() bool) {
	c.w.until("keygrant to end", func() bool {
		switch screen := c.screen.String()[c.seen:]; {
		case strings.Contains(screen, "Passphrase to allow"):
			c.approves()
		case strings.Contains(screen, "(Enter stops)"):
			c.sees("(Enter stops)").enters("")
		}
		return done() || !c.running()
	})
}

func TestStressEveryLoaderGetsWhatItGotBeforeImport(t *testing.T) {
	t.Parallel()
	names, projects := slices.Sorted(maps.Keys(loaders)), 8
	if os.Getenv("STRESS") != "" {
		projects = 220
	}
	for seed := range projects {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			w, random := withLoaders(t), rand.New(rand.NewPCG(13, uint64(seed)))
			originals := map[string]string{}
			for i, name := range []string{".env", ".env.local", ".env.production", ".env.development", ".env.production.local"} {
				if i == 0 || random.IntN(3) > i/4 {
					originals[name] = envFile(random)
					w.write(name, originals[name])
				}
			}
			before := map[string]map[string]string{}
			for _, name := range []string{names[2*seed%len(names)], names[(2*seed+1)%len(names)], names[random.IntN(len(names))]} {
				for file, text := range loaders[name].files {
					w.write(file, text)
				}
				if command := loaders[name].command; w.spawn(w.command(command[0], command[1:]...)).wait() == 0 {
					before[name] = w.got()
				}
			}
			w.answering("import", "--yes").exits(0)
			if !strings.Contains(w.start("list").exits(0), "VITE_") {
				clear(before) // nothing could move
			}
			for name, want := range before {
				c := w.answering(append([]string{"exec", "--no-redact", "--"}, loaders[name].command...)...)
				// These say which files they read, so keygrant has no cause to stop.
				if got := w.got(); !maps.Equal(got, want) {
					t.Errorf("%s got\n%q, and before\n%q\nfrom %q\n%s", name, got, want, originals, &c.screen)
				}
				t.Logf("compared %s, with secrets: %v", name, strings.Contains(c.screen.String(), "Passphrase to allow"))
			}
			w.answering("import", "--undo").exits(0)
			for name, text := range originals {
				equal(t, w.read(name), text)
			}
		})
	}
}
