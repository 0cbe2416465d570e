//go:build linux

package integration

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
)

const (
	memoryCap  = "ulimit -d 400000; "
	madeUpLine = "SERVICE_TOKEN=made-up-9f8e7d6c5b4a39281706\n"
)

// A shape puts something hostile at a path.
type shape func(w *world, name string)

func holding(text string) shape { return func(w *world, name string) { w.write(name, text) } }

func repeating(head, unit string, size int) shape {
	return holding(head + strings.Repeat(unit, size/len(unit)))
}

// numbered repeats a format that takes a number.
func numbered(head, format string, size int) string {
	text := []byte(head)
	for i := 0; len(text) < size; i++ {
		text = fmt.Appendf(text, format, i)
	}
	return string(text)
}

// doubling has forty lines, each of which names the one before it twice.
func doubling(head, format, tail string) shape {
	for i := range 40 {
		head += fmt.Sprintf(format, i+1, i)
	}
	return holding(head + tail)
}

func inPlace(create func(path string) error) shape {
	return func(w *world, name string) {
		path := w.write(name, "")
		must(w.t, os.Remove(path))
		must(w.t, create(path))
	}
}

var (
	aPipe    = inPlace(func(path string) error { return syscall.Mkfifo(path, 0o600) })
	aDevice  = inPlace(func(path string) error { return os.Symlink("/dev/zero", path) })
	aLoop    = inPlace(func(path string) error { return os.Symlink(path, path) })
	aHugeOne = shape(func(w *world, name string) { must(w.t, os.Truncate(w.write(name, ""), 1<<40)) })
	brackets = repeating("services: ", "[", 100_000)
	aliases  = doubling("x0: &a0 [x]\n", "x%[1]d: &a%[1]d [*a%[2]d,*a%[2]d]\n", "services: {a: {env_file: *a40}}\npackages: *a40\n")
)

// capped runs a script under the cap until it ends or asks for an approval, and returns what it printed.
func (w *world) capped(script string) string {
	w.t.Helper()
	p := w.shell(memoryCap + script)
	w.until("the end of "+script, func() bool { return !p.running() || strings.Contains(p.stderr.String(), asks) })
	p.kill()
	lacks(w.t, p.stderr.String(), "out of memory", "cannot allocate", "goroutine ")
	return p.stdout.String() + p.stderr.String()
}

const asks = "waiting for approval"

func TestStressAHostileFileCannotExhaustACommand(t *testing.T) {
	need(t, "bash")
	const up, turbo, pnpm, size = "docker compose up", "turbo run a", "pnpm -r run a", 250_000
	for i, c := range []struct {
		file          string
		shape         shape
		command, want string
	}{
		{"compose.yaml", brackets, up, "compose.yaml: line 1: this is over the limit of 200 levels"},
		{"compose.yaml", aliases, up, "over the limit of 100000 values"},
		{"compose.yaml", holding("a: &a {<<: *a}"), up, "over the limit of 200 levels"},
		{"compose.yaml", repeating("a: &a "+strings.Repeat("x", 100_000)+"\ninclude:\n", "- *a\n", 5000), up, "over the limit of 4 MiB"},
		{"compose.yaml", repeating("? "+strings.Repeat("k", 100_000)+"\n:\n", "- a\n", 100_000), up, asks},
		{"compose.yaml", holding("{" + strings.Repeat("a,", size/2) + "}"), up, "over the limit of 100000 values"},
		{"compose.yaml", holding(numbered("services:\n", " s%d:\n", size)), up, "over the limit of 2000 services"},
		{"compose.yaml", holding(numbered("include:\n", "- f%d\n", 2000)), up, "over the limit of 100 files"},
		{"compose.yaml", holding(numbered("include:\n- path:\n", "  - f%d\n", 150_000) + numbered("  env_file:\n", "  - e%d\n", 150_000)), up, "over the limit of 2000 services"},
		{".env", repeating("A="+strings.Repeat("a", 500_000)+"\nCOMPOSE_FILE=", "$A", 400_000), up, "whose variables are not known"},
		{"compose.yaml", holding("include: [compose.yaml, ./compose.yaml]"), up, asks},
		{"compose.yaml", holding("include: [/dev/zero]"), up, "/dev/zero is not a regular file"},
		{"compose.yaml", aHugeOne, up, "compose.yaml is over the limit of 1 MiB"},
		{"compose.yaml", repeating("a:\n", "- "+strings.Repeat("x", 20)+"\n", 1_000_000), up, asks},
		{"compose.yaml", holding("{" + strings.Repeat("a,", 500_000) + "}"), up, "over the limit of 130000 of"},
		{"compose.yaml", holding("[" + strings.Repeat("[[[[a]]]],", 100_000) + "]"), up, "over the limit of 130000 of"},
		{"compose.yaml", holding(numbered("", "%%TAG !a%d! b\n", 1_000_000)), up, "over the limit of 100 %TAG"},
		{"compose.yaml", holding(""), "sh -c 'docker compose -f /dev/stdin up <<E\nservices: {a: {environment: [K=$K]}}\nE'", asks},
		{"compose.yaml", aPipe, up, "compose.yaml is not a regular file"},
		{"web/package.json", repeating("", `{"a":`, 1_000_000), turbo, asks},
		{"package.json", holding("{\"a\":[" + strings.Repeat("0,", 2_000_000) + "0]}"), pnpm, asks},
		{"package.json", doubling(`{"scripts":{`, `"a%[1]d":"npm run a%[2]d; npm run a%[2]d",`, `"a":"npm run a40"}}`), "npm run a", asks},
		{"pnpm-workspace.yaml", repeating("packages: ", "[", 16_000), pnpm, asks},
		{"pnpm-workspace.yaml", aliases, pnpm, asks},
		{"Makefile", doubling("A0 := x\n", "A%[1]d := $(A%[2]d)$(A%[2]d)\n", "all:\n\t$(A40)\n"), "make", asks},
		{"Makefile", doubling("A0 = x\n", "A%[1]d = $(A%[2]d)$(A%[2]d)\n", "all:\n\t$(A40)\n"), "make", asks},
		{"Makefile", holding("all:\n\t" + strings.Repeat("$(", size/4) + strings.Repeat(")", size/4)), "make", asks},
		{"Makefile", repeating("", "include Makefile\n", size), "make", asks},
		{"Makefile", repeating("", "ifdef A\n", size), "make", asks},
		{"Makefile", holding(numbered("", "t%d ", size/2) + ":" + numbered("", " t%d", size/2)), "make", asks},
		{"a.sh", doubling("a0=x\n", "a%[1]d=$a%[2]d$a%[2]d\n", "echo $a40"), "sh a.sh", asks},
		{"a.sh", doubling("f0() { :; }\n", "f%[1]d() { f%[2]d; f%[2]d; }\n", "f40"), "sh a.sh", asks},
		{"a.sh", repeating("echo ", "{a,b}", 500), "bash a.sh", asks},
		{"a.sh", repeating("", ". ./a.sh\n", size), "sh a.sh", asks},
		{"a.sql", repeating("", "\\i a.sql\n", size), "psql -f a.sql", asks},
		{"a.sql", repeating("select ", "(/*", size), "psql -f a.sql", asks},
		{"a.ps1", repeating("", "$(", size), "pwsh a.ps1", asks},
		{"a.ps1", repeating("", "& {", size), "pwsh a.ps1", asks},
		{"a.ps1", doubling("$a0='x'\n", "$a%[1]d=\"$a%[2]d$a%[2]d\"\n", "echo $a40"), "pwsh a.ps1", asks},
		{"a.js", holding(numbered("require('dotenv');", "require('./a.js'); '.env.%d'\n", size)), "node a.js", asks},
		{".env", repeating("K=keygrant://K\n", "a\n", 1_000_000), "true", "over the limit of 20000 lines"},
		{".env", repeating("K=keygrant://K\n", "a='\n", 70_000), "true", asks},
		{".env", doubling("K=keygrant://K\n", "a%[1]d=${a%[2]d}${a%[2]d}\n", ""), "true", asks},
		{".env", aHugeOne, "true", ".env is over the limit of 1 MiB"},
		{".env", func(w *world, name string) {
			for i := range 5 {
				repeating("K=keygrant://K\n", strings.Repeat("#", 99)+"\n", 1_000_000)(w, fmt.Sprint(name, ".e", i))
			}
		}, "sh -c 'NODE_ENV=$(cat x) node a.js'", "over the limit of 4 MiB in all"},
		{".npmrc", aPipe, "npm install", "not a regular file"},
	} {
		t.Run(fmt.Sprint(i, c.file), func(t *testing.T) {
			w := server(t)
			for _, program := range strings.Fields("docker turbo pnpm npm make psql pwsh node") {
				must(t, os.Chmod(w.write("../bin/"+program, "\x00"), 0o700))
			}
			w.write(".env", "K=keygrant://K\n")
			w.write("web/.env", "A=1\n")
			for _, name := range []string{"package.json", "web/package.json"} {
				w.write(name, `{"scripts": {"a": "true"}}`)
			}
			c.shape(w, c.file)
			has(t, w.capped(`PATH=$PWD/../bin:$PATH exec $KG exec -- `+c.command), c.want)
		})
	}
}

// These commands search the whole project, so each shape is put in every file at once.
func TestStressHostileFilesCannotExhaustASearch(t *testing.T) {
	need(t, "bash")
	const size = 250_000
	const files = `compose.yaml pnpm-workspace.yaml package.json turbo.json tsconfig.json Makefile Dockerfile a.sh a.sql a.ps1 a.bat a.js
		vite.config.ts .env.local .npmrc .gitmodules .mcp.json .cursor/mcp.json .vscode/mcp.json .codex/config.toml .claude/settings.json
		../home/.npmrc ../home/.aws/credentials ../home/.claude.json ../home/.codex/config.toml ../home/.gemini/settings.json`
	const listSecrets = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"list_secrets","arguments":{}}}`
	for name, put := range map[string]shape{
		"pipe": aPipe, "device": aDevice, "loop": aLoop, "huge": aHugeOne, "brackets": brackets, "aliases": aliases,
		"arrays":       repeating("a = ", "[", size),
		"objects":      repeating("", `{"a":`, size),
		"dotted keys":  holding(strings.Repeat("a.", size/2) + "a = 1"),
		"many keys":    holding(numbered("", "k%d=1\n", size)),
		"many tables":  holding(numbered("", "[t%d]\n", size)),
		"long array":   holding("a = [\n" + strings.Repeat("1,\n", size/3) + "]\n"),
		"long string":  holding(`a = "` + strings.Repeat("#", size) + "\"\n"),
		"many servers": holding(numbered("", "[mcp_servers.s%d]\ncommand='x'\nenv={A_TOKEN='made-up-9f8e7d6c5b4a'}\n", size/2)),
		"many lines":   repeating("", "a\n", 1_000_000),
		"many tokens":  holding(numbered("", "//r%d/:_authToken=x\n", size)),
		"many uses":    holding(numbered("", "A%[1]d_TOKEN=${A%[1]d_KEY}\n", size)),
		"many secrets": holding(numbered("", "A%d_TOKEN=made-up-9f8e7d6c5b4a\n", size)),
	} {
		t.Run(name, func(t *testing.T) {
			w := server(t)
			w.write(".env", madeUpLine)
			for _, file := range strings.Fields(files) {
				put(w, file)
			}
			client := w.shell(memoryCap + "exec $KG mcp < <(echo '" + listSecrets + "'; sleep 60)")
			w.until("a reply", func() bool { return !client.running() || strings.Contains(client.stdout.String(), `"id":1`) })
			has(t, client.stdout.String(), `"id":1`)
			has(t, w.capped("exec $KG doctor"), "exposure")
			has(t, w.capped("exec $KG import --yes"), "SERVICE_TOKEN")
			has(t, w.capped("exec $KG init --yes"), "nothing was changed")
		})
	}
}

func TestImportLeavesWhatARefusedComposeFileMayNeed(t *testing.T) {
	need(t, "bash")
	for name, put := range map[string]shape{"brackets": brackets, "aliases": aliases, "huge": aHugeOne, "pipe": aPipe} {
		t.Run(name, func(t *testing.T) {
			w := server(t)
			w.write(".env", madeUpLine)
			put(w, "compose.yaml")
			has(t, w.capped("exec $KG import --yes"), "cannot tell what reads it", "compose.yaml")
			equal(t, w.read(".env"), madeUpLine)
		})
	}
}

func TestStressAKilledSplitIsFinishedByTheNext(t *testing.T) {
	need(t, "strace")
	t.Parallel()
	var original *world
	prepare := func(w *world) fileChange {
		w.write(".env", "PORT=1\nA_KEY=original-7x\n")
		w.screenOf("import", "--yes")
		w.shell("cd .. && mv project moved; cp -r moved project").exits(0)
		original = w.in("../moved")
		w.write(".env", plainFiles[".env"])
		return fileChange{[]string{"import", "--yes"}, w.projectFiles(), movedFiles}
	}
	n := 1
	for ; survives(t, prepare, killedAt(n)); n += scale(13, 1) {
		equal(t, original.keys(), "original-7x")
		equal(t, strings.Count(original.start("list", "--all").exits(0), "A_KEY"), 2)
	}
	if t.Logf("killed up to step %d", n); n == 1 {
		t.Error("no kill came in time")
	}
}
