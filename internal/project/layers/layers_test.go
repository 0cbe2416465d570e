//go:build unix

package layers_test

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"

	"keygrant/internal/command/pin"
	"keygrant/internal/command/shell"
	"keygrant/internal/project/layers"
)

var monorepo = map[string]string{
	".env":                "A_KEY=base-7x\nB_KEY=base-7x\n",
	".env.local":          "B_KEY=local-7x\n",
	".env.production":     "A_KEY=production-7x\nB_KEY=production-7x\nP_KEY=only-7x\n",
	".env.staging":        "A_KEY=staging-7x\n",
	".env.bak":            "A_KEY=stale-7x\n",
	"web/.env":            "W_KEY=web-7x\n",
	"web/.env.production": "W_KEY=webproduction-7x\n",
	"web/package.json":    `{"name": "web", "scripts": {"build": "tsc && vite build"}}`,
	"api/.env":            "A_KEY\nA_KEY=api-7x\n", // import adds the bare name, for Compose
	"api/app.py":          "",
	"api/app.js":          "",
	"docs/index.md":       "",
	"package.json":        `{"workspaces": ["web"], "scripts": {"dev": "next dev"}, "dependencies": {"dotenv": "*"}}`,
	"app.js":              "",
	"api/package.json":    `{"name": "api"}`,
	"plain/package.json":  `{"name": "plain"}`,
	"plain/.env":          "W_KEY=test",
	"both.yml":            "include: [api/compose.yaml]",
	"api/compose.yaml":    "services: {api: {env_file: .env}}",
	"lab/.env":            "L_KEY=lab-7x",
	"lab/.env.test":       "L_KEY=labtest-7x",
}

// An imported is a project whose secrets, the values that end in -7x, have become references.
type imported struct {
	t      *testing.T
	dir    string
	values map[string]string
	stored map[string]map[string]bool
}

func newImported(t *testing.T, texts map[string]string) *imported {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	p := &imported{t: t, dir: dir, values: map[string]string{}, stored: map[string]map[string]bool{}}
	tree := fstest.MapFS{".git": {Mode: fs.ModeDir}}
	secret := regexp.MustCompile(`(\w+)=(\w+)-7x`)
	for name, text := range texts {
		stored := map[string]bool{}
		for _, match := range secret.FindAllStringSubmatch(text, -1) {
			address := name + "/" + match[1]
			p.values[address], stored[match[1]] = match[2], true
			p.stored[filepath.Join(dir, name)] = stored
			text = strings.Replace(text, match[0], "#"+match[1]+"=keygrant://"+address, 1)
		}
		tree[name] = &fstest.MapFile{Data: []byte(text)}
	}
	if err := os.CopyFS(dir, tree); err != nil {
		t.Fatal(err)
	}
	return p
}

// read returns the layers of a script.
func (p *imported) read(script string, q layers.Query) (*layers.Layers, error) {
	basis, err := pin.Follow(p.t.Context(), pin.Invocation{Shell: "sh", Script: script, Dir: p.dir, Env: shell.NewEnv(nil)})
	if err != nil {
		p.t.Fatal(err)
	}
	q.Dir, q.Text, q.Command, q.Stored = p.dir, script, basis, p.stored
	q.Identify = func(r layers.SecretSource) string { return p.values[r.Address] }
	return layers.Read(q)
}

// given returns the values of a script's variables where no file is served, or why there is no answer.
func (p *imported) given(script, env string) string {
	l, err := p.read(script, layers.Query{Choice: layers.Choice{Env: env}})
	if err != nil {
		return err.Error()
	}
	var values, problems []string
	for _, variable := range l.Variables() {
		if reference, err := l.Find(variable, false, false); err != nil {
			problems = append(problems, err.Error())
		} else if reference != nil {
			values = append(values, p.values[reference.Address])
		}
	}
	return cmp.Or(strings.Join(problems, "\n"), strings.Join(values, " "))
}

func TestTheCommandSaysWhichLayersItReads(t *testing.T) {
	p := newImported(t, monorepo)
	const unsure = "keygrant cannot tell"
	for _, c := range []struct{ script, env, want string }{
		{"vite", "", "base local"},
		{"vite build", "", "production production only"},
		{"vite build --mode=staging", "", "staging local"},
		{"vitest run", "", unsure},
		{"vite build --mode $(cat mode)", "", unsure},
		{"npm run dev", "", "base local"},
		{"next build", "", "production local only"},
		{"NODE_ENV=test next build", "", "base base"},
		{"npm run build -w web", "", "webproduction"},
		{"cd web && npm run build", "", "webproduction"},
		{"vite build web", "", "webproduction"},
		{"cd docs && vite", "", "base local"},
		{"node app.js", "", unsure},
		{"node app.js", "staging", "staging local"},
		{"node app.js", "production", unsure}, // .env.local or .env.production, as the loader has it
		{"node app.js", "prodution", "no environment prodution: it has development, production, staging"},
		{"NODE_ENV=development node app.js", "", unsure},
		{"NODE_ENV=production node app.js", "staging", "staging local"},
		{"vite build", "development", "base local"},
		{"node --env-file .env --env-file .env.local app.js", "", "base local"},
		{"node --env-file .env.production app.js", "", "production production only"},
		{"node --env-file .env.production app.js", "staging", "staging base"},
		{"cd api && node app.js", "development", "api local"},
		{"python api/app.py", "", unsure},
		{"dotenv -e .env.staging -- next build", "", "staging local only"},
		{". ./.env; . ./.env.staging; node app.js", "", "staging base"},
		{"if test -e x; then . ./.env.staging; else . ./.env.production; fi; node app.js", "", unsure},
		{"if test -e x; then . ./.env.staging; else . ./.env.production; fi; node app.js", "staging", "staging"},
		{". ./.env.staging; node app.js; . ./.env.production; node app.js", "", unsure},
		{"vite & cd api && node app.js", "development", "vite takes A_KEY from .env, and node takes it from api/.env"},
		{"NODE_ENV=production node app.js", "", unsure},
		{"DOTENV_CONFIG_PATH=.env.staging node -r dotenv/config app.js", "", "staging"},
		{"dotenv -o -e .env -e .env.local -- node app.js", "", "base local"},
		{"dotenv -c production -- node app.js", "", "production local only"},
		{"godotenv -f .env.local,.env app", "", "base local"},
		{"dotenv -e .env.staging -- node app.js; node app.js", "", unsure},
		{"cp .env.production .env && node app.js", "", unsure},
		{"cat .env.staging > .env && node app.js", "staging", "staging local"},
		{". ./.env.staging; vite build", "", "staging production only"},
		{"next typegen", "", "production local only"},
		{"docker compose -f both.yml up", "", "api base"},
		{`cd "$(cat where)" && vite build`, "", unsure},
		{`cd "$(cat where)" && npm run build`, "production", unsure},
		{"export NODE_ENV=test; next build", "", "base base"},
		{"test -e x && export NODE_ENV=test; next build", "", unsure},
		{"NODE_ENV=$(cat mode) next build", "", unsure},
		{"for m in staging; do vite build --mode $m; done", "", unsure},
		{"vite build $(cat options)", "", unsure},
		{`vite build --mode staging && vite build --mode "$(cat mode)"`, "", unsure},
		{`for d in web; do (cd "$d" && vite build); done`, "", unsure},
		{`run() { "$@"; }; run vite build`, "", unsure},
		{`. "./.env.${1:-staging}"; node app.js`, "", unsure},
		{`. "./.env.${1:-staging}"; vite build`, "", unsure},
		{`. "./.env.${1:-staging}"; node app.js`, "staging", "staging"},
		{`. "$NVM_DIR/nvm.sh"; vite`, "", "base local"},
		{`cp ".env.$STAGE" .env && node app.js`, "", unsure},
		{`dotenv -e ".env.$STAGE" -- node app.js`, "", unsure},
		{`node --env-file ".env.$STAGE" app.js`, "", unsure},
		{"dotenv -e .env.staging -- npm run dev", "", "staging local"},
		{"pnpm --filter web exec vite build", "", "webproduction"},
		{"(cd web && npm run build)", "", "webproduction"},
		{"cd lab && vitest", "", unsure},
		{"turbo lint --filter=web", "staging", "staging local web"},
		{"turbo lint --env-mode=loose", "staging", "one command can have only one"},
	} {
		if got := p.given(c.script, c.env); got != c.want && (!strings.Contains(got, c.want) || len(got) < 40) {
			t.Errorf("%s, in %q: got %q, want %q", c.script, c.env, got, c.want)
		}
	}
}
