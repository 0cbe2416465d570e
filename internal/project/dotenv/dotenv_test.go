package dotenv

import (
	"maps"
	"strings"
	"testing"
)

func values(text string) map[string]string {
	got := map[string]string{}
	for name, e := range Effective(Parse(text)) {
		got[name] = e.Value
	}
	return got
}

func TestParse(t *testing.T) {
	for text, want := range map[string]map[string]string{
		`P='x$$y$HOME#z'`:                          {"P": "x$$y$HOME#z"},
		"export A = 1 # one\r\n\r\n#c\r\nB=\r\n":   {"A": "1", "B": ""},
		"A=a#b\nB= # nothing\nexport=1":            {"A": "a#b", "B": "", "export": "1"},
		"A=\"1\r\n2\r\n3\" # c\rB=$(id)":           {"A": "1\n2\n3", "B": "$(id)"},
		`A="a\nb\"c\\n\d"`:                         {"A": "a\nb\"c\\n\\d"},
		`A='a\n'`:                                  {"A": `a\n`},
		`A="abc"#prod`:                             {"A": "abc"},
		"DEBUG\n[section]\n; note\nA: value\nB=1":  {"A": "value", "B": "1"},
		"A='it\\'s'\nJ=\"{\"a\":\"b\"}\"\nB=1":     {"A": `'it\'s'`, "J": `"{"a":"b"}"`, "B": "1"},
		"A=\"x\n#B=keygrant://.env/B\n\"\n#C=1":    {"A": "x\n#B=keygrant://.env/B\n"},
		"export A\n# A=keygrant://.env/A\nB=${B}":  {"A": "keygrant://.env/A"},
		"#A=keygrant://A\n##B=keygrant://.env/B":   {},
		"A=new\n#A=keygrant://.env/A":              {"A": "new"},
		"A=\n#A=keygrant://shared:A\nB=keygrant:x": {"A": "keygrant://shared:A", "B": "keygrant:x"},
	} {
		if got := values(text); !maps.Equal(got, want) {
			t.Errorf("%q: got %q", text, got)
		}
	}
}

func TestValuesThatLoadersDisagreeOn(t *testing.T) {
	for line, isUnsure := range map[string]bool{
		`A=pa$$word9`: true, `A=abc\$def99`: true, `A=${HOME}/x9`: true, `A='back\\slash9'`: true, "A=`x`": true, `A='a$b'`: true, `A=a#b`: true, `A="a\tb"`: true, `A: b`: true, `A='it\'s'`: true,
		`A="a\nb"`: false, `A='a\nb'`: false, `A="a#b"`: false, `A={"a":"b"}`: false, `A=a b # c`: false,
	} {
		if e := Parse(line)[0]; isUnsure != (e.Unsure != "") {
			t.Errorf("%s: %q", line, e.Unsure)
		}
	}
	if e := Parse("A='1\n2'\nB=\"x\nC=1")[1]; !e.Unclosed || e.Line != 3 {
		t.Errorf("%+v", e)
	}
}

func TestAReferenceSurvivesAnyFileName(t *testing.T) {
	want := Reference{Address: "a b/#$'\"?+%/.env/K", Escaped: `n"$`}
	if got, ok := Parse("#K=" + want.String())[0].Reference(); !ok || got != want || strings.ContainsAny(want.String(), " #$'\"") {
		t.Errorf("%s gives %+v", want, got)
	}
}

func FuzzParse(f *testing.F) {
	f.Add("export A = 'x' # c\r\nB=\"a\\\"\nb\"\nC= c \n# D=\"\nE")
	f.Fuzz(func(t *testing.T, text string) {
		end := 0
		for _, e := range Parse(text) {
			if end > e.From || e.From > e.Head || e.Head > e.Start || e.Start > e.End || e.End > e.To || e.To > len(text) {
				t.Fatalf("the bounds are out of order: %+v", e)
			}
			if e.Quote == "" && text[e.Start:e.End] != e.Value {
				t.Fatalf("the bounds of %q give %q", e.Value, text[e.Start:e.End])
			}
			end = e.To
		}
	})
}
