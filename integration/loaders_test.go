//go:build linux

package integration

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// A loader is a real program that reads env files. Its command leaves what it got in got.json.
type loader struct {
	files   map[string]string
	command []string
}

// chosenInCode holds the files of the loaders whose command does not say. Where no file is served, keygrant may ask for them.
var chosenInCode = map[string]string{
	"Next's loader": ".env .env.production .env.local .env.production.local", "direnv": ".env .envrc",
	"dotenv": ".env", "python-dotenv": ".env", "python-dotenv, overriding": ".env", "dotenv_values": ".env", "Ruby's dotenv": ".env",
	"code that parses the file": ".env", "phpdotenv": ".env", "mise": ".env", "tox": ".env", "Turborepo": ".env", "Terraform": ".env",
	"wrangler": "worker/.dev.vars", "wrangler, with .env": "site/.env",
}

// fileReaders get nothing from a variable, so their secrets stay where no file is served.
var fileReaders = []string{"wrangler", "wrangler, with .env", "tox", "phpdotenv", "Turborepo", "Terraform", "export with cat"}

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
	"node --env-file":           {map[string]string{"plain.cjs": dumpInNode}, []string{"node", "--env-file=.env", "--env-file-if-exists", ".env.local", "plain.cjs"}},
	"dotenv":                    {map[string]string{"dotenv.cjs": `require("dotenv").config({quiet: true}); ` + dumpInNode}, []string{"node", "dotenv.cjs"}},
	"dotenv-cli":                {nil, []string{"dotenv", "-e", ".env.production", "-e", ".env", "--", "node", "-e", dumpInNode}},
	"dotenv-cli, cascading":     {nil, []string{"dotenv", "-c", "production", "--", "node", "-e", dumpInNode}},
	"dotenv-cli, overriding":    {map[string]string{"run-o.sh": "dotenv -o -e .env -e .env.local -- \"$@\""}, []string{"sh", "run-o.sh", "node", "-e", dumpInNode}},
	"python-dotenv":             inPython("app.py", "dotenv.load_dotenv()\n"+dumpInPython),
	"python-dotenv, overriding": inPython("over.py", "dotenv.load_dotenv(override=True)\n"+dumpInPython),
	"dotenv_values":             inPython("values.py", `json.dump(dotenv.dotenv_values(), open("got.json", "w"))`),
	"godotenv":                  {map[string]string{"go.mod": "module shop\nrequire github.com/joho/godotenv v1.5.1\n"}, []string{"godotenv", "node", "-e", dumpInNode}},
	"code that parses the file": {
		map[string]string{"parse.cjs": `process.env = {...require("dotenv").parse(require("fs").readFileSync(".env")), ...process.env}; ` + dumpInNode},
		[]string{"node", "parse.cjs"},
	},
	"wrangler":            inWrangler("worker", ".dev.vars"),
	"wrangler, with .env": inWrangler("site", ".env"),
	"tox": {
		map[string]string{"tox.ini": "[tox]\nskipsdist = true\n[testenv]\nsetenv = file|.env\nallowlist_externals = sh\ncommands = sh -c '" + dumpInShell + "'\n"},
		[]string{"tox", "-q", "-e", "py"},
	},
	"phpdotenv": {
		map[string]string{
			"composer.json": `{"require": {"vlucas/phpdotenv": "^5"}}`,
			"app.php":       `<?php require "Dotenv/autoload.php"; Dotenv\Dotenv::createImmutable(".")->load(); file_put_contents("got.json", json_encode($_ENV));`,
		},
		[]string{"php", "app.php"},
	},
	"Turborepo": {
		map[string]string{
			"turbo.json": `{"tasks": {"dump": {"cache": false}}}`, "task.cjs": `require("dotenv").config({quiet: true}); ` + dumpInNode,
			"package.json": `{"name": "shop", "packageManager": "npm@10.0.0", "scripts": {"dump": "NODE_PATH=$(dirname $(dirname $(command -v vite))) node task.cjs"}}`,
		},
		[]string{"turbo", "run", "dump", "--no-update-notifier"},
	},
	"direnv": {
		map[string]string{".envrc": "dotenv\nexport VITE_OWN_KEY='m51d0c7e2Z'\n"},
		[]string{"sh", "-c", "direnv allow && direnv exec . sh -c '" + dumpInShell + "'"},
	},
	"mise": {map[string]string{"mise.toml": "[env]\n_.file = \".env\"\n"}, []string{"mise", "exec", "--", "sh", "-c", dumpInShell}},
	"uv":   {map[string]string{"uv.toml": "offline = true\n"}, []string{"uv", "run", "--no-project", "--env-file", ".env", "sh", "-c", dumpInShell}},
	"Ruby's dotenv": {
		map[string]string{"Gemfile": `gem "dotenv"`, "app.rb": `require "dotenv/load"; require "json"; File.write("got.json", ENV.to_h.to_json)`},
		[]string{"ruby", "app.rb"},
	},
	"Terraform": {
		map[string]string{"main.tf": `variable "api_key" {}`, "terraform.tfvars": `api_key = "m9b3e61f4Z $\"\\\n" # note` + "\n"},
		[]string{"sh", "-c", "echo 'jsonencode({VITE_KEY = var.api_key})' | terraform console > all.json && jq -r . all.json > got.json"},
	},
	"Compose": {
		map[string]string{"compose.yaml": "name: shop\nservices:\n  app:\n    image: none\n    env_file:\n      - .env\n      - {path: .env.production, required: false}\n"},
		[]string{"sh", "-c", "docker-compose config --format json > all.json && jq .services.app.environment all.json > got.json"},
	},
	"export with cat":  {map[string]string{"cat.sh": "export $(cat .env | xargs) > /dev/null\n" + dumpInShell}, []string{"bash", "cat.sh"}},
	"export with grep": {map[string]string{"grep.sh": "export $(grep -v '^#' .env | xargs) > /dev/null\n" + dumpInShell}, []string{"bash", "grep.sh"}},
	"make":             {map[string]string{"Makefile": "include .env\n-include .env.local\nexport\nall:\n\t@" + dumpInShell + "\n"}, []string{"make"}},
	"source":           {map[string]string{"run.sh": "set -ea\n. ./.env\nif [ -f .env.local ]; then . ./.env.local; fi\n" + dumpInShell}, []string{"bash", "run.sh"}},
}

func inPython(name, code string) loader {
	return loader{map[string]string{"requirements.txt": "python-dotenv\n", name: "import dotenv, json, os\n" + code}, []string{"/usr/bin/python3", name}}
}

// inWrangler calls the function that gives `wrangler dev` its secrets, which needs no network.
func inWrangler(dir, file string) loader {
	const code = `const vars = require("wrangler").unstable_getVarsForDev("wrangler.toml", undefined, {}, undefined, true)
		require("fs").writeFileSync("../got.json", JSON.stringify(vars, (_, binding) => binding.value ?? binding))`
	return loader{
		map[string]string{dir + "/wrangler.toml": `name = "shop"`, dir + "/vars.cjs": code, dir + "/" + file: "VITE_A_KEY=m7c41e9a0Z\nVITE_B_KEY='m0e8d27b5Z$x'\n"},
		[]string{"sh", "-c", "cd " + dir + " && node vars.cjs"},
	}
}

// withLoaders returns a machine with no desktop that has the commonest loaders. None of them may use the network.
func withLoaders(t *testing.T) *world {
	need(t, "node", "vite", "godotenv", "docker-compose", "make", "jq", "git")
	if exec.Command("/usr/bin/python3", "-c", "import dotenv").Run() != nil {
		missing(t, "python3-dotenv")
	}
	vite, _ := exec.LookPath("vite")
	w := server(t)
	return w.with("NODE_PATH="+filepath.Dir(filepath.Dir(vite)), "WRANGLER_SEND_METRICS=false", "TURBO_TELEMETRY_DISABLED=1",
		"CHECKPOINT_DISABLE=1", "MISE_OFFLINE=1", "MISE_TRUSTED_CONFIG_PATHS="+w.root, "VIRTUALENV_NO_PERIODIC_UPDATE=1", "npm_config_update_notifier=false")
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

// answeringWhere runs keygrant on this machine, or on one that cannot serve files, and approves what it asks.
func (w *world) answeringWhere(isServed bool, args ...string) *console {
	if isServed {
		return w.answering(args...)
	}
	c := w.atTerminal(w.lacking("namespaces", args...))
	c.answersUntil(func() bool { return false })
	return c
}

// refusal matches what direnv and xargs print for a file that they cannot read. Their commands still succeed.
var refusal = regexp.MustCompile(`direnv: error|xargs: unmatched`)

var madeUpToken = regexp.MustCompile(`m[0-9a-f]{8,}Z`)

// compare takes a new project with so many env files through import and undo. It reports whether the first of its
// loaders got a secret, and whether one of those had moved.
func (w *world) compare(random *rand.Rand, isServed bool, envFiles int, names ...string) (gotSecret, hadMoved bool) {
	originals := map[string]string{}
	for i, name := range []string{".env", ".env.local", ".env.production", ".env.development", ".env.production.local"}[:envFiles] {
		if i == 0 || random.IntN(3) > i/4 {
			originals[name] = envFile(random)
		}
	}
	for _, name := range slices.Backward(names) {
		maps.Copy(originals, loaders[name].files)
	}
	if slices.Contains(names, "dotenv") || slices.Contains(names, "code that parses the file") || slices.Contains(names, "Turborepo") {
		originals["package.json"] = `{"dependencies": {"dotenv": "*"}, ` + cmp.Or(originals["package.json"], `{"name": "shop"}`)[1:]
	}
	// keygrant goes by a manifest if there is one, so that must list each loader.
	if manifest := originals["package.json"]; manifest != "" && slices.Contains(names, "Next's loader") {
		originals["package.json"] = `{"optionalDependencies": {"@next/env": "*"}, ` + manifest[1:]
	}
	for name, text := range originals {
		w.write(name, text)
	}
	before := map[string]map[string]string{}
	for _, name := range names {
		command := loaders[name].command
		if p := w.spawn(w.command(command[0], command[1:]...)); p.wait() == 0 && !refusal.MatchString(p.stderr.String()) {
			before[name] = w.got()
		}
	}
	if isServed {
		w.answering("import", "--yes").exits(0)
	} else {
		w.importsDenying("dotenv.parse", "Read or Parse")
	}
	left := ""
	for _, name := range slices.Sorted(maps.Keys(originals)) {
		left += "\n== " + name + "\n" + w.read(name)
	}
	for name, want := range before {
		if !strings.Contains(left, "keygrant://") {
			break // nothing could move
		}
		run := func(flags ...string) *console {
			return w.answeringWhere(isServed, slices.Concat([]string{"exec", "--no-redact"}, flags, []string{"--"}, loaders[name].command)...)
		}
		c := run()
		if files, mayAsk := chosenInCode[name]; mayAsk && !isServed && strings.Contains(c.screen.String(), "cannot tell which") {
			var flags []string
			for _, file := range strings.Fields(files) {
				if _, exists := originals[file]; exists {
					flags = append(flags, "--env-file", file)
				}
			}
			c = run(flags...)
		}
		got := w.got()
		if name != "direnv" {
			delete(got, "VITE_OWN_KEY") // keygrant stands in for the hook in a person's shell
		}
		if !maps.Equal(got, want) {
			w.t.Errorf("%s got\n%q, and before\n%q\nfrom %s\n%s", name, got, want, left, &c.screen)
		}
	}
	w.answeringWhere(isServed, "import", "--undo").exits(0)
	for name, text := range originals {
		equal(w.t, w.read(name), text)
	}
	return anyMoved(before[names[0]], ""), anyMoved(before[names[0]], left)
}

// anyMoved reports whether the variables hold a made-up secret that is not left in the files.
func anyMoved(variables map[string]string, left string) bool {
	return slices.ContainsFunc(madeUpToken.FindAllString(fmt.Sprint(variables), -1), func(token string) bool { return !strings.Contains(left, token) })
}

func TestStressEveryLoaderGetsWhatItGotBeforeImport(t *testing.T) {
	t.Parallel()
	need(t, "wrangler", "tox", "php", "turbo", "direnv", "mise", "uv", "ruby", "terraform")
	names := slices.Sorted(maps.Keys(loaders))
	for seed, name := range names {
		for mode, isServed := range map[string]bool{"served": true, "not served": false} {
			t.Run(name+"/"+mode, func(t *testing.T) {
				w, random := withLoaders(t), rand.New(rand.NewPCG(13, uint64(seed)))
				compared := 0
				count := func(gotSecret, hadMoved bool) {
					mustStay := !isServed && slices.Contains(fileReaders, name)
					if gotSecret && hadMoved != mustStay {
						compared++
					}
				}
				for i := range scale(1, 10) {
					w.dir = fmt.Sprint(w.root, "/shared", i)
					count(w.compare(random, isServed, 5, name, names[random.IntN(len(names))]))
				}
				// A loader may refuse a project's files, or leave it nothing to move. Then it gets simpler ones.
				for i := 0; compared == 0 && i < 8; i++ {
					w.dir = fmt.Sprint(w.root, "/alone", i)
					count(w.compare(random, isServed, 1, name))
				}
				if t.Logf("%d comparisons had secrets", compared); compared == 0 {
					t.Fail()
				}
			})
		}
	}
}

func TestStressComposeSharesItsFileWithOtherReaders(t *testing.T) {
	t.Parallel()
	need(t, "direnv", "mise", "uv", "ruby")
	for _, name := range []string{"direnv", "mise", "uv", "Ruby's dotenv"} {
		t.Run(name, func(t *testing.T) {
			w := withLoaders(t)
			for i, isServed := range []bool{false, true} {
				w.dir = fmt.Sprint(w.root, "/project", i)
				w.write(".env", "VITE_A_KEY=made-up-7x\n")
				w.write("compose.yaml", loaders["Compose"].files["compose.yaml"])
				for file, text := range loaders[name].files {
					w.write(file, text)
				}
				w.answeringWhere(isServed, "import", "--yes", ".env").sees("moved 1 secret").exits(0)
				for _, each := range []string{name, "Compose"} {
					c := w.answeringWhere(isServed, append([]string{"exec", "--no-redact", "--"}, loaders[each].command...)...)
					c.exits(0)
					lacks(t, c.screen.String(), "Failed to parse", "invalid line")
					equal(t, w.got()["VITE_A_KEY"], "made-up-7x")
				}
			}
		})
	}
}

func TestMiseAndUvStillReadALineInTheirOwnWay(t *testing.T) {
	need(t, "mise", "uv")
	const text = `VITE_A_KEY={"k":"a-7x"}` + "\n" + `VITE_B_KEY="b-7x"#prod` + "\n" + `VITE_C_KEY='{"k":"c-7x"}' # note` + "\n"
	for isServed, moved := range map[bool]string{false: "moved 1 secret", true: "moved 3 secrets"} {
		t.Run(fmt.Sprint("served=", isServed), func(t *testing.T) {
			w := withLoaders(t)
			for _, name := range []string{"mise", "uv"} {
				w.dir = w.root + "/" + name
				w.write(".env", text)
				for file, text := range loaders[name].files {
					w.write(file, text)
				}
				w.answeringWhere(isServed, "import", "--yes").sees(moved).exits(0)
				w.answeringWhere(isServed, append([]string{"exec", "--no-redact", "--"}, loaders[name].command...)...).exits(0)
				equal(t, fmt.Sprint(w.got()), `map[VITE_A_KEY:{k:a-7x} VITE_B_KEY:b-7x#prod VITE_C_KEY:{"k":"c-7x"}]`)
				w.answeringWhere(isServed, "import", "--undo").exits(0)
				equal(t, w.read(".env"), text)
			}
		})
	}
}

func TestImportAsksWhereAMarkerLeavesADoubt(t *testing.T) {
	need(t, "tox")
	w := withLoaders(t)
	w.write(".env", "VITE_A_KEY=made-up-7x\n")
	w.write("tox.ini", loaders["tox"].files["tox.ini"]+"passenv = VITE_*\n")
	w.answeringWhere(false, "import", "--yes").sees("Assuming yes", "no reference would work for tox", "no secrets to move").exits(0)
	c := w.atTerminal(w.lacking("namespaces", "import")).sees("passenv does not list? [Y/n]").enters("n").sees("Move 1 secret?").enters("y")
	c.answersUntil(func() bool { return strings.Contains(c.screen.String(), "moved 1 secret") })
	c.sees("recovery key").enters("n").exits(0)
	w.answeringWhere(false, "exec", "--no-redact", "--", "tox", "-q", "-e", "py").sees("congratulations").exits(0)
	equal(t, w.got()["VITE_A_KEY"], "made-up-7x")
	w.write(".env", w.read(".env")+"VITE_B_KEY=made-up-8x\n")
	w.answeringWhere(false, "import", "--yes").sees("moved 1 secret").exits(0)
}

func TestEveryToolsFileIsNoticedAndPutBack(t *testing.T) {
	w, line := server(t), "api_key = \"made-up-7x\"\n"
	files := map[string]string{".dev.vars.staging": line, ".envrc": "export A_KEY=made-up-8x\n", "infra/prod/terraform.tfvars": line}
	for name, text := range files {
		w.write(name, text)
	}
	w.write("mise.local.toml", "[env]\n"+line)
	w.start("doctor").exits(1, ".dev.vars.staging:1", ".envrc:1", "terraform.tfvars:1", "mise.local.toml:2")
	w.answeringWhere(false, "import", "--dry-run").sees("stays", "its tool needs the file itself", "SECRET  A_KEY").exits(0)
	for _, undo := range [][]string{{"import", "--undo"}, {"uninstall", "--yes"}} {
		c := w.answering("import", "--yes")
		c.exits(0)
		has(t, c.screen.String(), "PRODUCTION", "of mise.local.toml", "moved 3 secrets", "direnv allow")
		w.answering(undo...).exits(0)
		for name, text := range files {
			equal(t, w.read(name), text)
		}
	}
}

func TestStressEveryLoaderGetsAReplacedValueAfterUndo(t *testing.T) {
	w, random := withLoaders(t), rand.New(rand.NewPCG(22, 1))
	values := []string{"a;b&c", "two words", "it's", `say "hi"`, "a`id`b", "a#b", " a #b ", "~/x", "x{a,b}", `a\b`, "one\ntwo", "it's\ntwo", "a$b"}
	sure, alphabet := len(values)-1, []rune("ane é;&|<>()'\"`#$\\{},=*~!\n\t")
	for range scale(5, 400) {
		var value strings.Builder
		for range 1 + random.IntN(5) {
			value.WriteRune(alphabet[random.IntN(len(alphabet))])
		}
		values = append(values, value.String()+"z")
	}
	var text strings.Builder
	for i := range values {
		fmt.Fprintf(&text, "%sVITE_%d_KEY=%[3]smade-up-7x%[3]s\n", []string{"", "export "}[i%2], i, []string{"", "", `"`, "'", ""}[i%5])
	}
	w.write(".env", text.String())
	w.answering("import", "--yes").exits(0)
	for i, value := range values {
		w.stores(value, fmt.Sprintf("VITE_%d_KEY", i))
	}
	c := w.answering("import", "--undo")
	c.sees(fmt.Sprintf("VITE_%d_KEY on line %d of .env stays a reference: some loaders expand its $", sure, sure+1)).exits(1)
	want := map[string]string{}
	for i, value := range values {
		if name := fmt.Sprintf("VITE_%d_KEY", i); i < sure || !strings.Contains(w.read(".env"), "keygrant://.env/"+name) {
			want[name] = value
		}
	}
	w.write(".env.production", "")
	// make takes no quotes, so its projects get none.
	for _, name := range []string{"source", "dotenv", "node --env-file", "vite build", "Next's loader", "python-dotenv", "godotenv", "Compose"} {
		for file, text := range loaders[name].files {
			w.write(file, text)
		}
		w.spawn(w.command(loaders[name].command[0], loaders[name].command[1:]...)).exits(0)
		got := w.got()
		equal(t, len(got), len(want))
		for variable, value := range want {
			if got[variable] != value {
				t.Errorf("%s reads %q as %q", name, value, got[variable])
			}
		}
	}
}

func TestABuildGetsItsOwnEnvironmentOrStops(t *testing.T) {
	w := withLoaders(t)
	w.write(".env", "VITE_MAPS_KEY=dev-7x\n")
	w.write(".env.production", "VITE_MAPS_KEY=production-7x\n")
	w.write("package.json", `{"scripts": {"build": "vite build --logLevel error"}}`)
	w.write("index.html", `<script type="module">console.log(import.meta.env.VITE_MAPS_KEY)</script>`)
	w.answering("import", "--yes").sees("moved 2 secrets out of .env, .env.production").exits(0)
	w.terminal("exec", "--", "npm", "run", "build").sees("PRODUCTION", "Environment:", "production", "Real values:", "VITE_MAPS_KEY").approves().exits(0)
	lacks(t, w.shell("cat dist/assets/*").exits(0, "production-7x"), "dev-7x")
	lacks(t, w.shell("npm run build && cat dist/assets/*").exits(0), "keygrant:", "-7x")

	either := []string{"exec", "--no-redact", "--", "sh", "-c", `NODE_ENV="$(echo)" node -p process.env.VITE_MAPS_KEY`}
	w.start(either...).exits(125, "differ on VITE_MAPS_KEY", "--env development", "--env production")
	w.terminal(either...).sees("2  --env production", "Enter stops").enters("2").approves().sees("production-7x").exits(0)
	equal(t, w.shown(append([]string{"--env-file", ".env.production", "--env-file", ".env"}, printing("VITE_MAPS_KEY")...)...), "dev-7x")
	w.terminalShell("-c", "$KG exec --no-redact --env-file <(cat .env.production) -- printenv VITE_MAPS_KEY").approves().sees("production-7x").exits(0)
}

func TestABundleNeverGetsAPlaceholderInSilence(t *testing.T) {
	const early, late = "hf_madeUp5gH7jK9mN1pQ3sT5vW7yZ9bC1dE3", "hf_madeUp9zY7xW5vU3tS1rQ9pO7nM5lK3jI1"
	w := withLoaders(t)
	w.write(".env", "EARLY_TOKEN="+early+"\nLATE_TOKEN="+late+"\n")
	w.write("index.html", `<script type="module" src="/main.js"></script>`)
	w.write("main.js", "console.log(TOKEN)")
	w.write("defs.mjs", "export const define = {TOKEN: JSON.stringify(process.env.EARLY_TOKEN)}")
	w.write("vite.config.mjs", "import {define} from './defs.mjs'; export default {define, logLevel: 'error'}")
	w.answering("import", "--yes").sees("moved 2").exits(0)
	w.answering("set", "LATE_TOKEN", "--keep", "--host", "huggingface.co", "--allow-raw").exits(0)
	w.answering("exec", "--", "vite", "build").exits(0)
	w.shell("cat dist/assets/*").exits(0, early)

	w.write("defs.mjs", "export const define = {TOKEN: JSON.stringify(process.env.LATE_TOKEN)}")
	w.answering("exec", "--", "vite", "build").sees("do not use this build: dist/assets/", "placeholder for LATE_TOKEN", "--raw LATE_TOKEN").exits(125)

	w.write("defs.mjs", "export const define = {TOKEN: JSON.stringify(btoa('user:' + process.env.LATE_TOKEN))}")
	w.answering("exec", "--", "vite", "build", "--outDir", "../out").sees("this build: ../out/assets/").exits(125)
	w.write("package.json", `{"devDependencies": {"vite": "*"}}`)
	w.write("build.cjs", "require('vite').build()")
	w.answering("exec", "--", "node", "build.cjs").sees("this build: dist/assets/").exits(125)
	w.answering("exec", "--", "sh", "-c", "vite --version; env > env.log").exits(0)
}

func TestALoaderThatWouldSpoilAValueStopsTheCommand(t *testing.T) {
	w := withLoaders(t)
	w.write(".env", "A_KEY=\nOLD=keygrant://K\n")
	w.write(".env.local", "A_KEY=made-up-7x\n")
	w.answering("import", ".env.local", "--yes").exits(0)
	w.start("exec", "--unconfined", "--", "sh", "-c", ". ./.env; . ./.env.local").exits(125, "line 1 would replace the secret A_KEY")
	w.start("exec", "--unconfined", "--", "sh", "-c", ". ./.env").exits(125, "text of the reference on line 2")
	w.write("compose.yml", "services: {app: {image: none, env_file: .env.local}}")
	w.start("exec", "--unconfined", "--", "docker-compose", "config").exits(125, "would not get A_KEY", "keygrant import")
	w.start("doctor").exits(0, "could get the text of a reference")
	w.start("import", "--yes").exits(0, "up to date")
	w.answering("exec", "--", "docker-compose", "config").sees("A_KEY: [A_KEY:REDACTED]").exits(0)
}

func TestNpmAndAWSGetTheirTokensAfterImport(t *testing.T) {
	need(t, "npm")
	w := server(t)
	if w.shell("/usr/bin/python3 -c 'import botocore'").wait() != 0 {
		missing(t, "python3-botocore")
	}
	registry := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		_, _ = out.Write([]byte(`{"username": "` + strings.ToUpper(r.Header.Get("Authorization")) + `"}`))
	}))
	defer registry.Close()
	npmrc := "registry=" + registry.URL + "/\n" + strings.TrimPrefix(registry.URL, "http:") + "/:_authToken=made-up-7x\n"
	aws, credentials := w.root+"/home/.aws/credentials", "[default]\naws_access_key_id = AKIDEV\naws_secret_access_key = dev-7x\n[prod]\naws_access_key_id = AKIPROD\naws_secret_access_key = "+value+"\n"
	w.write(".npmrc", npmrc)
	w.write("package.json", "{}")
	w.write(aws, credentials)
	w.start("doctor").exits(1, ".npmrc:2: NPMRC_", "credentials:3", "keygrant import .npmrc "+aws)
	w.answering("import", ".npmrc", aws, "--yes").exits(0)
	w.nowhereOnDisk(value)
	w.answering("exec", "--", "npm", "whoami").sees("BEARER MADE-UP-7X").exits(0)
	read := []string{"exec", "--", "/usr/bin/python3", "-c", "import botocore.session as s; print(s.Session().get_credentials().secret_key.upper())"}
	w.with("AWS_PROFILE=prod", "AWS_EC2_METADATA_DISABLED=true").terminal(read...).sees("PRODUCTION").approves().sees(strings.ToUpper(value)).exits(0)
	w.answering("import", "--undo", ".npmrc", aws).exits(0)
	equal(t, w.read(".npmrc")+w.read(aws), npmrc+credentials)
}
