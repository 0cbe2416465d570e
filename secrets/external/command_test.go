package external

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"keygrant/internal/command/shell"
)

func TestACommandIsSplitOnceAndHasNoShell(t *testing.T) {
	for text, want := range map[string]string{
		" gh  auth token ":           "gh|auth|token",
		`az --query 'a[0].b' -o=tsv`: "az|--query|a[0].b|-o=tsv",
		`p "it's" '' a'$ b'c é`:      "p|it's||a$ bc|é",
		`'C:\Program Files\p.exe' x`: `C:\Program Files\p.exe|x`,
	} {
		if words, err := split(text); err != nil || strings.Join(words, "|") != want {
			t.Errorf("%s gives %q, %v", text, words, err)
		}
	}
	for _, text := range []string{
		"", "  ", "''", "a | b", "a $B", `a "$B"`, "a `b`", "a > b", "a < b", "a; b", "a && b", "a &", "a *", "~/a", "a 'b", `a\ b`,
		"a\nb", "a\tb", "a # b", "a \xff", "(a)", strings.Repeat("a", 501),
	} {
		if words, err := split(text); err == nil {
			t.Errorf("%q gives %q", text, words)
		}
	}
}

func TestTheCommandThatIsShownIsTheOneThatRuns(t *testing.T) {
	random, letters := rand.New(rand.NewPCG(1, 2)), []rune("a= '\"\\$`!|~é")
	for range 2000 {
		args := []string{"/p", "", ""}
		for range random.IntN(12) {
			args[random.IntN(3)] += string(letters[random.IntN(len(letters))])
		}
		if got := CommandOf(commandPrefix + shell.Join(args)); !slices.Equal(got, args) {
			t.Fatalf("%q became %q", args, got)
		}
	}
}
