//go:build unix

package layers_test

import (
	"errors"
	"path/filepath"
	"testing"

	"keygrant/internal/project/layers"
)

func TestTestsDoWithoutADevelopmentSecretThatHasNoLine(t *testing.T) {
	p := newImported(t, map[string]string{".env": "A_KEY=base-7x\n", ".env.development": "PORT=1\n", ".env.test": "PORT=2\n", "app.js": ""})
	p.stored[filepath.Join(p.dir, ".env.development")] = map[string]bool{"NEW_KEY": false}
	find := func(script string) (*layers.SecretSource, error) {
		l, err := p.read(script, layers.Query{})
		if err != nil {
			t.Fatal(err)
		}
		return l.Find("NEW_KEY", false, false)
	}
	if reference, err := find("node --test"); reference != nil || !errors.Is(err, layers.ErrLeftToFiles) {
		t.Errorf("the tests get %v, %v", reference, err)
	}
	if reference, err := find("node app.js"); reference == nil {
		t.Errorf("the app does not get it: %v", err)
	}
	if _, err := find(`node --test "$NEW_KEY"`); errors.Is(err, layers.ErrLeftToFiles) {
		t.Error("tests that name it silently lack it")
	}
}

func TestOnlyAProgramThatMayReadEnvFilesIsInDoubt(t *testing.T) {
	p := newImported(t, map[string]string{
		".env": "A_KEY=base-7x\n", ".env.production": "A_KEY=production-7x\n",
		"package.json": `{"scripts": {"build": "tsc && cp a b", "build:site": "astro build"}}`,
	})
	for script, isSure := range map[string]bool{"npm run build": true, "npm run build | sort | cksum": true, "npm run build:site": false} {
		if got := p.given("export PATH=/usr/bin; "+script, ""); (got == "base") != isSure {
			t.Errorf("%s: got %q", script, got)
		}
	}
}
