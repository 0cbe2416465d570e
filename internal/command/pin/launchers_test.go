//go:build unix

package pin

import "testing"

func TestWhatALauncherCouldStartIsPinned(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.write("node_modules/.bin/tsx", "\x00")
	p.write("cmd/main.go", "package main")
	p.write("sql/Makefile", "SHELL := /bin/bash\nload: ../a.sh\n\tsh $<")
	p.write("c/Makefile", "test:\n\tsh ../a.sh\n%: %.c\n\t$(CC) $^")
	for command, want := range map[string]string{
		"yarn tsx app.js build":                  "app.js",
		"pnpm tsx app.js update":                 "app.js",
		"pnpm exec tsx app.js install":           "app.js",
		"pnpm --filter p-web exec tsx app.js":    "web/app.js",
		"npx -w web tsx app.js":                  "web/app.js",
		"pnpm build --dir web":                   "web/package.json: build?, web/a.sh?, package.json: build?, a.sh?",
		"yarn workspace p-lib with":              "lib/package.json: with",
		"npm run -s with":                        "package.json: with?",
		"bun run app.js build":                   "app.js",
		"node --run with":                        "package.json: with?",
		"dotenv -e .env -- npm run with":         "package.json: with",
		"dotenv -f .env run python3 job.py":      "job.py",
		"uv run --with x -m job":                 "job.py?",
		"find . -name run -exec sh a.sh {} +":    "a.sh?",
		"flock -w 1 lock sh a.sh":                "a.sh",
		"watch -n 1 'cd web; sh a.sh'":           "web/a.sh",
		"nodemon --exec 'sh a.sh'":               "a.sh?",
		"go run ./cmd --dir web":                 "cmd/*.go",
		"go -C cmd run .":                        "cmd/*.go",
		"make -C c":                              "c/Makefile, a.sh",
		"make -C sql":                            "sql/Makefile, a.sh",
		"f() { sh a.sh; }; cd web; f":            "web/a.sh?",
		"cd web; trap 'sh a.sh' EXIT; cd ../lib": "a.sh?, lib/a.sh?, web/a.sh?",
	} {
		if pinned := p.follow("bash", command); named(pinned) != want || pinned.Unpinned != "" {
			t.Errorf("%s: got %q, no grant as %q", command, named(pinned), pinned.Unpinned)
		}
	}
	p.write("lib/package.json", `{"name": "@a/own", "bin": "a.sh"}`)
	for _, command := range []string{"cd lib && npx own", "make deploy ENV=dev SHELL=bin/tool", "node --run=with", "npm run $(cat which)"} {
		if p.follow("bash", command).Unpinned == "" {
			t.Errorf("%s earns a grant", command)
		}
	}
}

func TestAScriptThatAppearsChangesThePin(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.write("only.sh", "true")
	for command, name := range map[string]string{
		"[ -d web ] && cd web; sh only.sh": "web/only.sh", "node app": "app.ts", "python3 -m pytest": "pytest.py", "make deploy ENV=dev": "GNUmakefile",
	} {
		before := p.follow("bash", command)
		if p.write(name, "deploy:"); before.Unpinned != "" || p.follow("bash", command).Pin() == before.Pin() {
			t.Errorf("%s: %s is not pinned, no grant as %q", command, name, before.Unpinned)
		}
	}
}
