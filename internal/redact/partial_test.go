package redact

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestMaskedJSONStaysJSON(t *testing.T) {
	const pass = "q8Zr5T0vXw3LmN6p"
	const login = `{"user":"app","pass":"` + pass + `"}`
	for _, c := range []struct{ name, value, text, want string }{
		{"jq .", login, "{\n  \"user\": \"app\",\n  \"pass\": \"" + pass + "\"\n}\n", "{\n  \"user\": \"app\",\n  \"pass\": \"«»\"\n}\n"},
		{"jq .pass", login, `"` + pass + "\"\n", "\"«»\"\n"},
		{"jq -cS", login, `{"pass":"` + pass + `","user":"app"}`, `{"pass":"«»","user":"app"}`},
		{"a field more", login, login[:len(login)-1] + `,"n":1}`, `{"user":"«»","pass":"«»","n":1}`},
		{"a field less", login, `[{"pass":"` + pass + `"}]`, `[{"pass":"«»"}]`},
		{"a key as a name", `{"` + key + `":true,"b":1}`, `{"` + key + `":false}`, `{"«»":false}`},
		{"after an escape", "xn" + pass, `["a\n` + pass + `"]`, `["a\n«»"]`},
		{"after a code point", "xe9" + pass, `["\u00e9` + pass + `"]`, `["\u00e9«»"]`},
		{"before an escape", pass + `\x`, `["` + pass + `\"a"]`, `["«»\"a"]`},
		{"between quotes", `a"` + pass + `"b`, `["` + pass + `"]`, `["«»"]`},
	} {
		want := strings.ReplaceAll(c.want, "«»", marker)
		for _, size := range []int{1, 7, len(c.text)} {
			if got := inPieces(setOf(c.value), c.text, size); got != want || !json.Valid([]byte(got)) {
				t.Errorf("%s, in pieces of %d: got %s, want %s", c.name, size, got, want)
			}
		}
	}
}
