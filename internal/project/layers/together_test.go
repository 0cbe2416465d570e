//go:build unix

package layers_test

import (
	"path/filepath"
	"strings"
	"testing"

	"keygrant/internal/project/layers"
)

func TestABuildThatHasNoRowIsAskedAbout(t *testing.T) {
	p := newImported(t, map[string]string{
		"package.json": `{"scripts": {"build": "turbo run build", "dev": "tsc --build && node build/app.js"}}`,
		".env":         "R=root-7x", "web/package.json": "{}", "web/.env.development": "K=dev-7x", "web/.env.production": "K=live-7x",
	})
	for _, script := range []string{"npm run build", "nx build web", "cd web && astro build", "cd web && sh -c 'nuxt build'"} {
		if got := p.outcome(script, layers.Query{Default: "development", CanServe: servesAll}); !strings.Contains(got, "--env production") {
			t.Errorf("%s gets %q", script, got)
		}
	}
	check(t, p, []row{
		{"npm run build", "production", "live root", "same"},
		{"npm run build", "development", "dev root", "same"},
		{"npm run dev", "", "root", "same"},
	})
}

func TestAProgramBesideABuildKeepsItsOwnEnvironment(t *testing.T) {
	check(t, newImported(t, map[string]string{".env": "DB=dev-7x", ".env.production": "DB=live-7x"}), []row{
		{"prisma db push && next build", "", "file:dev file:live", "ask: --env development; --env production; --env-file .env"},
		{"next build && pytest", "", "file:dev file:live", "ask: --env production; --env development; --env test; --env-file .env"},
		{"prisma db push && next build", "production", "live", "same"},
	})
	p := newImported(t, map[string]string{".env.development": "VITE_K=dev-7x"})
	if got := p.outcome("vite build && node a.js", layers.Query{CanServe: servesAll}); got != "file:dev" {
		t.Errorf("the build gets %q", got)
	}
}

func TestTestsAreServedTheirFilesWhateverTheCommandLoads(t *testing.T) {
	p := newImported(t, map[string]string{
		".env": "DB=dev-7x", ".env.test": "DB=test-7x", ".env.staging": "DB=stage-7x", "Makefile": "include .env\nexport\ncheck:\n\tpytest\n",
	})
	const ask = "ask: --env development; --env test; --env-file .env"
	check(t, p, []row{
		{"make check", "", "file:dev file:test", ask},
		{"set -a; . ./.env; pytest", "", "file:dev file:test", ask},
		{"uv run --env-file .env pytest", "", "file:dev file:test", ask},
		{"dotenv -e .env -- vitest", "", "file:dev file:test", "ask: --env test"},
		{"node --env-file .env app.js", "", "dev", "same"},
		{"make check", "test", "test", "same"},
		{". ./.env; node app.js", "staging", "stage", "same"},
	})
	const either = "ask: --env development; --env test; --env-file .envrc"
	check(t, newImported(t, map[string]string{".envrc": "DB=dev-7x", ".env.test": "DB=test-7x"}), []row{
		{"pytest", "", "file:test file:dev", either},
		{"pytest", "test", "test", "same"},
		{"node app.js", "", either, "same"},
		{"node --env-file .env.other app.js", "", "dev", "same"},
	})
	check(t, newImported(t, map[string]string{".env": "DB=dev-7x", "pyproject.toml": `env = ["D:DB=memory"]`}), []row{
		{"pytest", "", "file:dev", ask},
	})
}

func TestASecretThatIsStoredForTestsAloneStopsNoOtherCommand(t *testing.T) {
	p := newImported(t, map[string]string{".env": "K=k-7x"})
	p.stored[filepath.Join(p.dir, ".env.test")], p.values[".env.test/T"] = map[string]bool{"T": false}, "t"
	check(t, p, []row{{"node app.js", "", "k", "same"}, {"pytest", "test", "k t", "same"}})
}

func TestEnvFilesInADirectoryOfTheirOwnAreFound(t *testing.T) {
	check(t, newImported(t, map[string]string{".env": "K=k-7x", "env/.env": "DB=dev-7x", "env/.env.production": "DB=live-7x"}), []row{
		{"vite", "", "dev k", "same"},
		{"vite build", "", "live k", "same"},
		{"node app.js", "", "dev k", "same"},
	})
}

func TestEveryTaskOfAMonorepoFindsItsOwnFile(t *testing.T) {
	p := newImported(t, map[string]string{
		"package.json": `{"workspaces": ["*"]}`, ".env": "DB=root-7x", "api/package.json": `{"name": "api"}`,
		"web/package.json": `{"name": "web"}`, "web/.env": "DB=web-7x",
	})
	for script, want := range map[string]string{
		"turbo run dev": "file:root file:web", "turbo run dev --filter=web": "web", "turbo run dev --filter=api": "root",
		"concurrently 'npm start -w web' 'npm start -w api'": "file:root file:web",
		"yarn workspaces foreach -A run dev":                 "file:root file:web",
	} {
		if got := p.outcome(script, layers.Query{CanServe: servesAll}); got != want {
			t.Errorf("%s gets %q", script, got)
		}
	}
}
