package main

import (
	"testing"

	"github.com/alecthomas/kong"
)

func TestEachCommandHasTheSameGrammarAlone(t *testing.T) {
	commands := func(role string) []*kong.Node {
		return (&app{role: role}).parser(t.Context(), &commandLine{}).Model.Children
	}
	all := commands("")
	for _, want := range all {
		got := commands(want.Name)
		if len(got) != 1 || got[0].Summary() != want.Summary() || got[0].Detail != want.Detail {
			t.Errorf("%s: the grammar has %d commands, or differs", want.Name, len(got))
		}
	}
	if len(all) < 2 || len(commands("lis")) != len(all) {
		t.Error("a mistyped command is not compared with all the others")
	}
}
