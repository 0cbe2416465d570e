//go:build linux

package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func (w *world) writeLargeProject() {
	kinds := []string{"a.ts", "b.ts", "c.tsx", "d.js", "e.py", "f.go", "g.json", "h.md", "i.yaml", "j.sh"}
	text := strings.Repeat("export function handle(req, res) { return res.json({ok: process.env.NAME}) }\n", 25)
	for i := range 100_000 {
		w.write(fmt.Sprintf("p%d/d%d/%s", i/1000, i/10, kinds[i%10]), text)
	}
	w.write("package.json", `{"dependencies": {"vite": "8"}}`)
}

func BenchmarkImportOfALargeProject(b *testing.B) {
	w := server(b)
	w.writeLargeProject()
	w.write(".env", "HF_TOKEN=hf_madeUp5gH7jK9mN1pQ3sT5vW7yZ9bC1dE3\n")
	began := time.Now()
	w.answering("import", "--yes").sees("moved 1 secret").exits(0)
	target(b, "import of 100,000 files", time.Since(began).Seconds(), 3, "s")
	target(b, "doctor among 100,000 files", w.wall(binary, "doctor").Seconds(), 3, "s")
}
