//go:build unix

package integration

import "testing"

func TestTheEvaluatorIsFoundOnlyBesideTheRealProgram(t *testing.T) {
	w := bare(t)
	w.write("keygrant.config.ts", `export default { deny: ["a.b"] }`)
	w.write("other/keygrant-ts", "#!/bin/sh\necho {}\n")
	w.shell(`chmod +x other/keygrant-ts && ln -s "$KG" other/keygrant && mkdir alone && cp "$KG" alone/keygrant`).exits(0)
	w.shell(`PATH=$PWD/other:$PATH keygrant policy explain a.b`).exits(0, "deny")
	w.shell(`PATH=$PWD/other:$PATH alone/keygrant policy explain a.b`).exits(1, "needs keygrant-ts in the same directory as keygrant")

	w.shell(`rm keygrant.config.ts && echo 'deny: [a.b]' > keygrant.config.yaml && alone/keygrant policy explain a.b`).exits(0, "deny")
}
