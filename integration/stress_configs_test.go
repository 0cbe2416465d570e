//go:build linux

package integration

import (
	"strings"
	"testing"
)

func TestStressAProjectsConfigCannotExhaustInit(t *testing.T) {
	need(t, "bash")
	const refused, fits = "over the limit of 512 KiB", 500_000
	for _, c := range []struct{ name, text, want string }{
		{"long string", `{"a":"` + strings.Repeat("x", 60_000_000) + `"}`, refused},
		{"many keys", numbered("{", `"k%d":0,`, 5_800_000) + `"a":0}`, refused},
		{"keys that fit", numbered("{", `"k%d":0,`, fits) + `"a":0}`, "is set up"},
		{"values that fit", `{"a":[` + strings.Repeat("0,", fits/2) + "0]}", "is set up"},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := server(t)
			for _, file := range []string{".mcp.json", ".claude/settings.json"} {
				w.write(file, c.text)
			}
			w.write("../home/.claude.json", `{"history":"`+strings.Repeat("x", 2*fits)+`"}`)
			has(t, w.capped("exec $KG init claude --yes"), c.want)
		})
	}
}
