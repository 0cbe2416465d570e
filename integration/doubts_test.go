//go:build linux

package integration

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

var importQuestion = regexp.MustCompile(`[^\n]*\? \[(?:Y/n|y/N)[^\]]*\]`)

// importsDenying imports where no file is served. It answers no to each doubt that has one of the texts, and yes to the rest.
func (w *world) importsDenying(texts ...string) string {
	c := w.atTerminal(w.lacking("namespaces", "import"))
	c.answersUntil(func() bool {
		if question := importQuestion.FindString(c.screen.String()[c.seen:]); question != "" {
			answer := "y"
			if slices.ContainsFunc(append(texts, "recovery key"), func(text string) bool { return strings.Contains(question, text) }) {
				answer = "n"
			}
			c.sees(question).enters(answer)
		}
		return false
	})
	c.exits(0)
	return c.screen.String()
}

func TestCodeThatTakesTheFileAloneKeepsItsSecret(t *testing.T) {
	need(t, "ruby")
	const dumpInRuby = `require "dotenv"; require "json"; File.write("got.json", Dotenv.overload.to_json)`
	const parse = `const fs = require("fs"); fs.writeFileSync("got.json", JSON.stringify(require("dotenv").parse(fs.readFileSync(".env"))))`
	for name, c := range map[string]struct {
		manifest, text string
		command        []string
		moves          bool
	}{
		"dotenv.parse":    {"package.json", `{"dependencies": {"dotenv": "*"}}`, []string{"node", "-e", parse}, false},
		"Dotenv.overload": {"Gemfile", `gem "dotenv"`, []string{"ruby", "-e", dumpInRuby}, true},
		"dotenv_values, from a lock file": {"poetry.lock", `name = "python-dotenv"`,
			[]string{"/usr/bin/python3", "-c", `import dotenv, json; json.dump(dotenv.dotenv_values(".env"), open("got.json", "w"))`}, true},
	} {
		t.Run(name, func(t *testing.T) {
			w := withLoaders(t)
			w.write(".env", "VITE_A_KEY=made-up-7x\n")
			w.write(c.manifest, c.text)
			has(t, w.answeringWhere(false, "import", "--yes").screen.String(), "Assuming yes")
			equal(t, strings.Contains(w.read(".env"), "keygrant://"), c.moves)
			if c.moves {
				w.answeringWhere(false, append([]string{"exec", "--no-redact", "--"}, c.command...)...).exits(0)
			} else {
				w.spawn(w.command(c.command[0], c.command[1:]...)).exits(0)
			}
			equal(t, w.got()["VITE_A_KEY"], "made-up-7x")
		})
	}
}

// The only line that suits both godotenv and Compose is NAME=${NAME}, which Overload takes for an empty value.
func TestGodotenvsOverloadKeepsASecretThatComposeShares(t *testing.T) {
	w := withLoaders(t)
	w.write(".env", "VITE_A_KEY=made-up-7x\n")
	w.write("go.mod", loaders["godotenv"].files["go.mod"])
	w.write("compose.yaml", loaders["Compose"].files["compose.yaml"])
	has(t, w.importsDenying("Read or Parse"), "call Overload?", "no secrets to move")
	has(t, w.importsDenying("Read or Parse", "Overload"), "moved 1 secret")
	for flag, want := range map[string]string{"-o=false": "made-up-7x", "-o": ""} {
		w.with("VITE_A_KEY=made-up-7x").shell("godotenv " + flag + " sh -c '" + dumpInShell + "'").exits(0)
		equal(t, w.got()["VITE_A_KEY"], want)
	}
}
