//go:build unix

package pin

import "testing"

func TestAScriptThatTheCommandWritesEarnsNoGrant(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.write("cmd/main.go", "package main")
	for _, command := range []string{
		"cp a.sh b.sh && sh b.sh", "mv a.sh b.sh; ./b.sh", "install a.sh b.sh -m 755; . ./b.sh", "ln -sf a.sh b.sh; sh b.sh", "ln -sf lib/b.sh; sh b.sh", "tee b.sh log < a.sh; sh b.sh",
		"cat a.sh > b.sh; sh b.sh", "cat a.sh >> b.sh; sh < b.sh", "dd if=a.sh of=b.sh; sh b.sh", "curl -so b.sh x; sh b.sh", "cp lib/a.sh web; sh web/a.sh", "cp -t web a.sh; sh web/a.sh",
		"rsync -a lib/ web/; cd web; make", "cp lib/package.json .; npm run build", "cp x cmd/main.go; go run ./cmd", "while true; do sh b.sh; env cp a.sh b.sh; done",
		`cp a.sh "$(cat which)"; sh b.sh`, `cat a.sh > "$(cat which)/b.sh"; sh b.sh`, "cp a.sh b.s?; sh b.sh", "cp a.sh bin/new; PATH=bin:$PATH new", "cp x bin/tool; PATH=bin:$PATH tool",
	} {
		if p.follow("bash", command).Unpinned == "" {
			t.Errorf("%s earns a grant", command)
		}
	}
	for _, command := range []string{
		"cp a.sh lib && sh a.sh", "sh a.sh > which 2>&1", "sh a.sh | tee log", `sh a.sh > "log-$(date).txt"`, `sh a.sh; date > "$(mktemp)"; ls`,
		"rsync -a --exclude .git . host:/srv; sh a.sh", "exec > >(tee log); sh a.sh",
	} {
		if why := p.follow("bash", command).Unpinned; why != "" {
			t.Errorf("%s earns no grant, as %s", command, why)
		}
	}
}
