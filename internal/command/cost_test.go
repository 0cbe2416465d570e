//go:build unix

package command

import (
	"fmt"
	"strings"
	"testing"
)

// BenchmarkHostileScript reads a file of the largest size that is one piece of text over and over. A %d in it counts up.
func BenchmarkHostileScript(b *testing.B) {
	const size = 250 << 10
	for i, c := range []struct{ file, start, unit string }{
		{"a.sh", "", "a%d=1\n"}, {"a.sh", "if a; then ", "a%d=1\n"}, {"a.sh", "", "cd web; cd ..\n"}, {"a.sh", "", "a && pushd .; popd\n"},
		{"a.sh", "", "f%d() { a=1; }\n"}, {"a.sh", "", "echo > f%d; ./x%[1]d\n"}, {"a.sh", "", "t%d > $(a)\n"}, {"a.sh", "", "a%d=1 "},
		{"a.sh", "npm ", "-a b "}, {"a.sh", "node ", "-a b%d "}, {"a.sh", "env ", "a%d=1 "}, {"a.sh", "x ", "'sh a.sh' "},
		{"a.sh", "find ", "-exec a + "}, {"a.sh", "make ", "t%d "}, {"a.sh", "make ", "-C . "}, {"a.sh", "read ", "a%d "},
		{"a.sh", "export ", "a%d=1 "}, {"a.sh", "git ", "-c a.b=!c "}, {"a.sh", "", "npm -r test\n"}, {"a.sh", "", "psql -f $a x.sql\n"},
		{"a.sh", "", "a=%d; x $a\n"}, {"a.sh", "a=1; a=2\n", "a=$a$a\n"}, {"a.sh", "a=1; a=2; x ", "$a"},
		{"a.sh", `f() { x "$@" "$@"; }; f `, "a%d "}, {"Makefile", "a:\n\tx $(A)\n", "A += $(A)%d\n"},
		{"Makefile", "export\n", "A%d = 1\n"}, {"Makefile", "", "t%d: t%[1]d1\n"}, {"Makefile", "a: b\n", "%%%d: %%\n"},
		{"Makefile", "a:\n\t", "$(a"}, {"Makefile", "", "include x%d\n"}, {"Makefile", "", "t%d "},
		{"a.ps1", "", "<# "}, {"a.ps1", "", "@'\n"}, {"a.ps1", "", "$a%d = "}, {"a.ps1", "", "$env:a%d = 1\n"}, {"a.ps1", "", "'a';"},
		{"a.cmd", "", "if a "}, {"a.cmd", "", "call "}, {"a.cmd", "setlocal\n", "set a%d=%%b%%\n"}, {"a.cmd", "", "("},
	} {
		b.Run(fmt.Sprint(i, c.file), func(b *testing.B) {
			var text strings.Builder
			text.WriteString(c.start)
			for n := 0; text.Len() < size; n++ {
				unit, _, _ := strings.Cut(fmt.Sprintf(c.unit, n), "%!(EXTRA")
				text.WriteString(unit)
			}
			if strings.HasPrefix(c.start, "if") {
				text.WriteString("fi")
			}
			s := newShop(b)
			s.write(c.file, text.String())
			command := map[string]string{"a.sh": "bash a.sh", "Makefile": "make", "a.ps1": "pwsh a.ps1", "a.cmd": "./a.cmd"}[c.file]
			for b.Loop() {
				s.report(command)
			}
		})
	}
}
