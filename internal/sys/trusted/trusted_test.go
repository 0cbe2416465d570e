//go:build unix

package trusted

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// scratchHome returns a home whose bin is first on PATH, and a way to write programs into it.
func scratchHome(t *testing.T) (home string, write func(name, text string) string) {
	if !isSystem("/bin/sh") {
		t.Skip("needs a /bin/sh that is root's")
	}
	home = t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("PATH", home+"/bin:/usr/bin:/bin")
	return home, func(name, text string) string {
		path := filepath.Join(home, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil || os.WriteFile(path, []byte(text), 0o700) != nil {
			t.Fatal("cannot write", path)
		}
		return path
	}
}

func find(t *testing.T, needs Needs) *Program {
	p, err := Find(needs, os.Environ())
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func output(t *testing.T, p *Program, args ...string) (text string, err error) {
	err = p.Run(t.Context(), t.TempDir(), args, func(cmd *exec.Cmd) error {
		out, err := cmd.Output()
		text = string(out)
		return err
	})
	return text, err
}

func TestASystemProgramRunsNothingOfTheUsers(t *testing.T) {
	home, write := scratchHome(t)
	write("bin/sh", "#!/bin/sh\necho planted")
	write("bin/uname", "#!/bin/sh\necho planted")
	write("bin/gpg2", "#!/bin/sh\necho planted")
	t.Setenv("NODE_OPTIONS", "planted")
	t.Setenv("OWN_TOKEN", "kept")
	p := find(t, Needs{Name: "sh", Variables: []string{"OWN_*"}})
	got, err := output(t, p, "-c", "uname; gpg2; echo $NODE_OPTIONS $OWN_TOKEN $PWD")
	if err != nil || p.Files != nil {
		t.Fatal(err, p.Files)
	}
	if strings.Contains(got, "planted") || !strings.HasSuffix(got, "kept /\n") {
		t.Errorf("it printed %q", got)
	}
	if err := os.Symlink("/bin/sh", home+"/bin/linked"); err != nil {
		t.Fatal(err)
	}
	if _, err := System(t.Context(), Needs{Name: "linked"}); err == nil {
		t.Error("the user's link passes for a system program")
	}
}

func TestTheHashCoversAllThatDecidesWhatAProgramDoes(t *testing.T) {
	home, write := scratchHome(t)
	script := write("lib/node_modules/@own/cli/build/cli.js", "#!/usr/bin/env -S own-node --flag\n")
	parts := []string{
		script, write("lib/node_modules/@own/cli/node_modules/dependency/index.js", ""),
		write("bin/own-node", "#!/bin/sh\nown-helper; stranger; true\n"), write("bin/own-helper", "#!/bin/sh\necho helped\n"),
		write("own.conf", "token_helper = \""+home+"/token helper\"\npinentry-program ~/pinentry\n"),
		write("token helper", ""), write("pinentry", ""),
	}
	write("bin/stranger", "#!/bin/sh\necho planted")
	if err := os.Symlink(script, home+"/bin/cli"); err != nil {
		t.Fatal(err)
	}
	needs := Needs{Name: "cli", Helpers: []string{"own-helper"}, Configs: []string{home + "/own.conf", home + "/absent.conf"}}
	var hashes []string
	for _, part := range parts {
		p := find(t, needs)
		if got, err := output(t, p); got != "helped\n" {
			t.Fatalf("it printed %q, %v", got, err)
		}
		sum, _ := p.Hash()
		if slices.Contains(hashes, sum) {
			t.Errorf("the hash misses the change before that to %s", part)
		}
		hashes = append(hashes, sum)
		text, _ := os.ReadFile(part)
		write(strings.TrimPrefix(part, home), string(text)+"\n")
		if _, err := output(t, p); err == nil || !strings.Contains(err.Error(), "changed while") {
			t.Errorf("it ran after a change to %s: %v", part, err)
		}
	}
	p := find(t, needs)
	write("absent.conf", "")
	if _, err := output(t, p); err == nil {
		t.Error("it ran with a config that nobody was shown")
	}
}
