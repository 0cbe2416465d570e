package importer

import (
	"strings"
	"testing"
)

const openAIKey = "sk-proj-" + "Zq7Lm2Xv9Rt4Bn6Kc1Wd8Hs3Jf5Gy0PaZq7Lm2Xv9Rt4Bn6Kc1Wd8Hs3Jf5Gy0Pa"

func TestALargeSourceIsSearchedOrKeepsTheSecrets(t *testing.T) {
	for _, c := range []struct {
		name, head string
		size       int
		why        string
	}{
		{"package-lock.json", `{"dotenv": "1"}`, 1 << 20, ""},
		{"server", "\x7fELF\x00", maxSource, ""},
		{"app.js", "dotenv.parse(text)", 1 << 20, "no reference would work"},
		{"app.js", "", maxSource + 1, "app.js may need it, and cannot be read"},
		{"deploy", "#!/bin/sh", maxSource, "deploy may need it, and cannot be read"},
	} {
		files := read(t, t.TempDir(), ".env", "OPENAI_API_KEY="+openAIKey, c.name, c.head+strings.Repeat("\n", c.size))
		s := files[0].Settings[0]
		if s.Secret != (c.why == "") || !strings.Contains(s.Why, c.why) {
			t.Errorf("with %s of %d bytes, it moves: %v, as %s", c.name, c.size, s.Secret, s.Why)
		}
		must(t, s.Mark(true))
		files.ChooseBindings()
		if isUnread := strings.Contains(c.why, "cannot be read"); s.Binds() == isUnread {
			t.Errorf("with %s of %d bytes, it is bound: %v", c.name, c.size, s.Binds())
		}
	}
}

func TestABundlerThatImportsALargeModuleMayShipAnything(t *testing.T) {
	for size, binds := range map[int]bool{100: true, 300 << 10: false} {
		files := read(t, t.TempDir(), ".env", "OPENAI_API_KEY="+openAIKey,
			"vite.config.js", "import define from './define.js'", "define.js", strings.Repeat("\n", size))
		files.ChooseBindings()
		if s := files[0].Settings[0]; s.Binds() != binds {
			t.Errorf("with a module of %d bytes, it is bound: %v", size, s.Binds())
		}
	}
}
