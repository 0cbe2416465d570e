//go:build unix

package layers_test

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"keygrant/internal/project/layers"
)

func servesAll(string) error { return nil }

// outcome returns the values that are set, then those that are only in served files, or else the choices.
func (p *imported) outcome(script string, q layers.Query) string {
	l, err := p.read(script, q)
	if err != nil {
		return err.Error()
	}
	var set, served, unsure []string
	for _, variable := range l.Variables() {
		reference, err := l.Find(variable, false, false)
		if _, isUnsure := errors.AsType[*layers.AmbiguousError](err); isUnsure {
			unsure = append(unsure, variable)
		} else if reference != nil {
			set = append(set, p.values[reference.Address])
		} else if err != nil && !errors.Is(err, layers.ErrLeftToFiles) {
			return err.Error()
		}
	}
	if unsure != nil {
		var flags []string
		wasChosen := q.Env != "" || q.Files != nil
		for _, choice := range l.Choices(unsure) {
			flags = append(flags, choice.Flags())
			q.Choice = choice
			if wasChosen {
				continue
			}
			if again := p.outcome(script, q); strings.HasPrefix(again, "ask") {
				p.t.Errorf("%s is no way out for %s", choice.Flags(), script)
			}
		}
		return "ask: " + strings.Join(flags, "; ")
	}
	for _, file := range l.Served() {
		for _, variable := range slices.Sorted(maps.Keys(file.References)) {
			if value := p.values[file.References[variable]]; !slices.Contains(set, value) {
				served = append(served, "file:"+value)
			}
		}
	}
	return strings.Join(append(set, served...), " ")
}

type row struct{ script, env, served, unserved string }

func check(t *testing.T, p *imported, rows []row) {
	t.Helper()
	for _, r := range rows {
		q := layers.Query{Choice: layers.Choice{Env: r.env}}
		if got := p.outcome(r.script, q); got != r.unserved && (r.unserved != "same" || got != r.served) {
			t.Errorf("%s, in %q, with no file served: got %q, want %q", r.script, r.env, got, r.unserved)
		}
		if q.CanServe = servesAll; p.outcome(r.script, q) != r.served {
			t.Errorf("%s, in %q: got %q, want %q", r.script, r.env, p.outcome(r.script, q), r.served)
		}
	}
}

func TestACommandThatNamesNoEnvironmentGetsTheDefault(t *testing.T) {
	p := newImported(t, map[string]string{
		".env.development": "DB=dev-7x", ".env.production": "DB=live-7x", ".env.staging": "DB=stage-7x",
		"package.json": `{"scripts": {"db:migrate": "node m.js", "deploy:prod": "node d.js", "ship": "APP_ENV=staging node d.js"}}`,
	})
	check(t, p, []row{
		{`psql "$DB"`, "", "dev", "same"},
		{`git commit -m "fix the production build"`, "", "dev", "same"},
		{"pnpm db:migrate", "", "dev", "same"},
		{"pnpm deploy:prod", "", "live", "same"},
		{"npm run ship", "", "stage", "same"},
		{"rails db:migrate -e production", "", "live", "same"},
		{"next build && node sitemap.js", "", "file:dev file:live", "ask: --env production; --env development"},
		{"next build", "development", "dev", "same"},
		{"git push origin production", "", "ask: --env development; --env production", "same"},
		{"node copy-from-staging.js", "", "ask: --env development; --env staging", "same"},
		{`APP_ENV="$(cat stage)" node d.js`, "", "ask: --env development; --env production; --env staging", "same"},
		{"next dev & next build", "", "file:dev file:live", "next takes DB from .env.development, and next takes it from .env.production; " +
			"one command can have only one, so start each under a `keygrant exec` of its own"},
	})
	for script, want := range map[string]string{"pnpm db:migrate": "stage", "next dev": "dev", "pnpm run dev": "dev", "next build": "live"} {
		if got := p.outcome(script, layers.Query{Default: "staging"}); got != want {
			t.Errorf("with staging as the default, %s gets %q", script, got)
		}
	}
	check(t, newImported(t, map[string]string{".env.production": "DB=live-7x"}), []row{
		{"node app.js", "", "ask: --env development; --env production", "same"},
	})
}

func TestTestsNeverGetTheDevelopmentDatabase(t *testing.T) {
	const either = "ask: --env development; --env test"
	check(t, newImported(t, map[string]string{".env": "DB=dev-7x\nK=k-7x", ".env.test": "DB=test-7x"}), []row{
		{"pytest", "", "k file:dev file:test", either + "; --env-file .env"},
		{"./check-all", "", "k file:dev file:test", either + "; --env-file .env"},
		{"NODE_ENV=development ./check-all", "", "k file:dev file:test", either + "; --env-file .env"},
		{"git commit -m x", "", "k file:dev file:test", either + "; --env-file .env"},
		{`psql "$DB"`, "", "dev k", "same"},
		{`pytest --db "$DB"`, "", either + "; --env-file .env", "same"},
		{"pytest", "test", "test k", "same"},
		{"vite", "", "dev k", "same"},
	})
	for _, files := range []map[string]string{
		{".env.testing": "DB=memory"}, {".env.test.local": "DB=memory"}, {"tests/.env": "DB=memory"},
		{"phpunit.xml": `<env name="DB" value="memory"/>`},
	} {
		files[".env"] = "DB=dev-7x"
		p := newImported(t, files)
		if got := p.outcome("./check-all", layers.Query{CanServe: servesAll}); got != "file:dev" {
			t.Errorf("with %q it gets %q", files, got)
		}
		if got := p.outcome("./check-all", layers.Query{}); !strings.HasPrefix(got, "ask") {
			t.Errorf("with %q and no file served, it gets %q", files, got)
		}
	}
	// Rails leaves .env.local out of its tests, which then go by database.yml.
	check(t, newImported(t, map[string]string{".env.local": "DB=dev-7x", "Gemfile": `gem "dotenv-rails"`}), []row{
		{"rails server", "", "dev", "same"},
		{"rails test", "", "file:dev", either + "; --env-file .env.local"},
	})
}

func TestAVariableIsSetOnlyToTheLoadersOwnValue(t *testing.T) {
	p := newImported(t, map[string]string{
		".env":       "A=a-7x\nSAME=${A}\nEARLY=${B}\nB=b-7x\n#V=keygrant://.env/V?verbatim\nL=base-7x",
		".env.local": "L=local-7x", "requirements.txt": "python-dotenv",
	})
	p.values[".env/V"] = "v"
	check(t, p, []row{
		{"python app.py", "", "a file:b file:base file:v file:local", "ask: --env-file .env --env-file .env.local; --env-file .env"},
		{"vite", "", "a local file:b file:v", "ask: --env-file .env --env-file .env.local"},
	})
}

func TestAToolsOwnFilesAreServed(t *testing.T) {
	p := newImported(t, map[string]string{
		".dev.vars": "W=worker-7x", ".dev.vars.staging": "W=staged-7x", ".envrc": "E=direnv-7x",
		"infra/terraform.tfvars": "password=tf-7x", "infra/prod.tfvars": "password=tfprod-7x",
	})
	const noFile = " takes %s only from %s, which cannot be served here"
	only := func(program, variable, file string) string {
		return program + strings.Replace(strings.Replace(noFile, "%s", variable, 1), "%s", file, 1)
	}
	check(t, p, []row{
		{"node app.js", "", "direnv", "same"},
		{"wrangler dev", "", "direnv file:worker", only("wrangler", "W", ".dev.vars")},
		{"terraform -chdir=infra plan", "", "direnv file:tf", only("terraform", "password", "infra/terraform.tfvars")},
		{"cd infra && terraform plan -var-file=prod.tfvars", "", "direnv file:tfprod file:tf", only("terraform", "password", "infra/prod.tfvars")},
	})
	if got := p.outcome("wrangler dev --env staging", layers.Query{CanServe: servesAll}); got != "direnv file:worker file:staged" {
		t.Errorf("it gets %q", got)
	}
}

func TestAChosenEnvironmentSaysWhatItOverrules(t *testing.T) {
	p := newImported(t, map[string]string{".env": "DB=dev-7x", ".env.production": "DB=live-7x", ".env.test": "DB=test-7x"})
	for script, want := range map[string]string{
		"next build": "next gets the secrets of development, in place of those of production",
		"pytest":     "pytest gets the secrets of development, in place of those of test",
		"next dev":   "", "node app.js": "",
	} {
		l, err := p.read(script, layers.Query{Choice: layers.Choice{Env: "development"}})
		if err != nil || l.Overruled() != want {
			t.Errorf("%s: got %q, %v", script, l.Overruled(), err)
		}
	}
	check(t, newImported(t, map[string]string{".env": "DB=dev-7x", ".env.production": "DB=live-7x\nP=only-7x"}), []row{
		{"next build", "development", "dev", "same"},
	})
}

func TestTheChoicesLeaveOutNpmrc(t *testing.T) {
	p := newImported(t, map[string]string{
		".env": "A=base-7x", ".env.local": "A=local-7x", ".npmrc": "NPMRC_TOKEN=npm-7x", "package.json": `{"scripts": {"seed": "node s.js"}}`,
	})
	if got := p.outcome("pnpm seed", layers.Query{Environ: map[string]string{"HOME": t.TempDir()}}); got != "ask: --env development; "+
		"--env-file .env --env-file .env.local; --env-file .env" {
		t.Errorf("it says %q", got)
	}
	if got := p.outcome("pnpm seed", layers.Query{Choice: layers.Choice{Files: []string{".env"}}}); got != "base npm" {
		t.Errorf("with that choice it gets %q", got)
	}
}

func TestAnEnvFileThatIsAPipeIsNamed(t *testing.T) {
	p := newImported(t, map[string]string{"app.js": ""})
	if err := errors.Join(syscall.Mkfifo(filepath.Join(p.dir, ".env"), 0o600), os.Mkdir(filepath.Join(p.dir, ".env.local"), 0o700)); err != nil {
		t.Fatal(err)
	}
	l, err := p.read("node app.js", layers.Query{})
	if err == nil {
		err = l.CheckDeleted()
	}
	if err == nil || !strings.Contains(err.Error(), "give --env-file .env,") {
		t.Errorf("got %v", err)
	}
}
