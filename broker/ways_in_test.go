package broker_test

import (
	"path/filepath"
	"testing"

	"keygrant/broker/admin"
)

func TestABareReferenceIsDisplacedOnlyWithAnApproval(t *testing.T) {
	const shown = "API_TOKEN: Commands may get the new secret in place of API_TOKEN (shop)."
	for name, arrive := range map[string]func(*process) error{
		"init": func(p *process) error {
			token := admin.Secret{Server: "server", Name: "API_TOKEN", Value: []byte("other-7x")}
			return p.apply(admin.Batch{Source: "a config", Secrets: []admin.Secret{token}})
		},
		"restore": func(p *process) error {
			file := filepath.Join(p.TempDir(), "backup")
			p.dialog.answers = []answer{allow, typing("backup phrase"), allow, typing("backup phrase"), deny}
			p.set(p.locates("shared:API_TOKEN", "other-7x"))
			_, _, err := p.admin.Backup(p.Context(), file, admin.Selection{})
			must(p.T, err)
			must(p.T, p.remove("shared:API_TOKEN"))
			return p.apply(admin.Restore{File: file, Dir: p.dir})
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := newHome(t)
			p.imports("shop", map[string]string{".env": "API_TOKEN=own-made-up-7x"})
			p.write(filepath.Join(p.dir, ".env"), "API_TOKEN=keygrant://API_TOKEN\n")
			p.dialog.will(deny)
			fails(t, arrive(p), "denied")
			has(t, p.dialog.last(), shown)
			has(t, p.given("true", naming("X_KEY=API_TOKEN")), "own-made-up")
		})
	}
}
