package redact

import (
	"os/exec"
	"strings"
	"testing"
)

func dumped(t *testing.T, command, data string) string {
	t.Helper()
	words := strings.Fields(command)
	if _, err := exec.LookPath(words[0]); err != nil {
		t.Skipf("%s is not installed", words[0])
	}
	cmd := exec.CommandContext(t.Context(), words[0], words[1:]...)
	cmd.Stdin, cmd.Env = strings.NewReader(data), []string{"LC_ALL=C"}
	out, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	return string(out)
}

// Two values of one length must give the same output, wherever in a line they begin.
func TestNothingOfADumpedValueShows(t *testing.T) {
	pairs := [][2]string{
		{key, "Zq_81bn_Xw_0pLm5TtR2vvKe9aUu3YhGd6s"},
		{"9f8a7b6c5d4e4f2a9b0c9d8e7f6a5b4c", "0123abcd4567ef8977e1c0d93b5a2f46"},
		{"k7 Qz\\9é!", "Zé\\ 1x?8w"},
		{"k7Qz9", "Xw3Lm"},
	}
	for _, command := range []string{
		"xxd", "xxd -u", "xxd -g1", "xxd -c 8", "xxd -c 32 -g 4", "hexdump", "hexdump -C", "hexdump -c",
		"od", "od -c", "od -b", "od -x", "od -An -c", "od -An -tx1", "od -Ax -tx1", "od -c -tx1",
	} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			const plain = "Nothing in these lines is a secret,\tand all of them must stay.\n"
			if text := dumped(t, command, plain); setOf(key).String(text) != text {
				t.Errorf("another dump became\n%s", setOf(key).String(text))
			}
			for _, pair := range pairs {
				for _, shift := range []int{0, 1, 9, 15} {
					var shown []string
					for _, value := range pair {
						text := dumped(t, command, plain+strings.Repeat(" ", shift)+value+"\n"+plain)
						shown = append(shown, inPieces(setOf(value), text, 7), setOf(value).String(text))
						if len(value) >= minWhole {
							shown = append(shown, othersOf(value).String(text))
						}
					}
					for _, text := range shown {
						if text != shown[0] || !strings.Contains(text, marker) {
							t.Fatalf("%q after %d spaces:\n%s\ndiffers from\n%s", pair, shift, text, shown[0])
						}
					}
				}
			}
		})
	}
}
