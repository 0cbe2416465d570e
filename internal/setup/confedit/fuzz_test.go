package confedit

import (
	"encoding/json"
	"testing"
)

// FuzzEdits checks that an edit that is made sets its value and changes nothing else.
func FuzzEdits(f *testing.F) {
	f.Add("{\"a\": {\"c\": [1], /* x */}, // y\n\"d\": null}")
	f.Add("x = 1 # c\n[a]\nc = '''\n[q]\n'''\n[[d]]\ne = 2\n")
	f.Fuzz(func(t *testing.T, text string) {
		path := []string{"a", "b"}
		check := func(edited string, before, after any) {
			want, _ := json.Marshal(withoutEmptyTables(With(before, path, "v")))
			if got, _ := json.Marshal(withoutEmptyTables(after)); string(got) != string(want) {
				t.Errorf("%q became %q", text, edited)
			}
		}
		var before, after any
		if edited, err := SetJSON(text, path, "v"); err == nil && DecodeJSON(text, &before) == nil {
			_ = DecodeJSON(edited, &after)
			check(edited, before, after)
			if back, err := new(Cursor).Remove(edited, path); err != nil || DecodeJSON(back, &after) != nil {
				t.Errorf("%q came back as %q (%v)", edited, back, err)
			}
		}
		if edited, err := SetTOML(text, path, "v"); err == nil {
			before, _ = DecodeTOML(text)
			after, _ = DecodeTOML(edited)
			check(edited, before, after)
		}
		_, _ = SetYAML(text, path, "v")
	})
}
