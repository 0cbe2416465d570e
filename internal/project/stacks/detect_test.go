package stacks

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestAMarkerIsAFileOrAPackage(t *testing.T) {
	for _, c := range []struct {
		file, text, stack string
		want              bool
	}{
		{"wrangler.toml", "", "a tool that starts a Worker", true},
		{"package.json", `{"devDependencies": {"vite": "^8"}}`, "Vite", true},
		{"package.json", `{"devDependencies": {"vite-node": "^8"}}`, "Vite", false},
		{"pnpm-lock.yaml", "packages:\n  vite@8.4.6:\n", "Vite", true},
		{"requirements-dev.txt", "\ufeffAiohttp[speedups]>=3\r\n", "aiohttp", true},
		{"requirements/base.txt", "aiohttp", "aiohttp", true},
		{"dev-requirements.in", "aiohttp", "aiohttp", true},
		{"environment.yaml", "dependencies: [aiohttp]", "aiohttp", true},
		{"requirements.txt", "Python_Dotenv", "python-dotenv", true},
		{"gems.rb", `gem "dotenv"`, "Ruby's dotenv", true},
		{"package.json", `{"name": "aiohttp"}`, "aiohttp", false},
		{"app.py", "import aiohttp", "aiohttp", false},
	} {
		path := filepath.Join(t.TempDir(), c.file)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(c.text), 0o600)); err != nil {
			t.Fatal(err)
		}
		found, err := Detect(path)
		if got := slices.ContainsFunc(found, func(f Match) bool { return f.Name == c.stack }); got != c.want || err != nil {
			t.Errorf("%s with %q marks %s: got %v, %v", c.file, c.text, c.stack, got, err)
		}
	}
}
