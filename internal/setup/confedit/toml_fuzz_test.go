package confedit

import "testing"

// FuzzTOMLStatements checks that splitting a valid file loses no byte.
func FuzzTOMLStatements(f *testing.F) {
	f.Add("x = 1 # c\r\n\n [ a . 'b' ] # d\nc = '''\n[q]\n'''\n[[d]]\n\"e=\".f = {g = [\n1, # h\n]}")
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := DecodeTOML(text); err != nil {
			return
		}
		if got := join(statements(text)); got != text {
			t.Errorf("%q became %q", text, got)
		}
		if start, end := SpanTOML(text, []string{"d", "e=", "f", "g"}); start > end {
			t.Errorf("%q has a value from %d to %d", text, start, end)
		}
	})
}
