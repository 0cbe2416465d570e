package broker_test

import (
	"path/filepath"
	"slices"
	"testing"

	"keygrant/broker/admin"
)

func (p *process) hostsOf(name string) []string {
	listed, err := p.admin.Preview(p.locates(name, ""))
	must(p.T, err)
	return listed.Hosts
}

func TestAWellKnownKeyIsBoundByDefault(t *testing.T) {
	p := newHome(t)
	key := []byte("ghp_madeUp0123456789madeUp0123456789abcd")
	p.set(admin.Secret{Name: "PIPED", Value: key})
	p.set(admin.Secret{Name: "DECLINED", Value: key, HostBinding: admin.HostBinding{Unbind: true}})
	p.set(admin.Secret{Name: "ELSEWHERE", Value: key, HostBinding: admin.HostBinding{Hosts: []string{"git.example"}}})
	p.set(admin.Secret{Name: "AS_FILE", Value: key, File: new(true)})
	p.set(admin.Secret{Name: "VITE_KEY", Value: key})
	p.dialog.will(typing(string(key)), allow, allow)
	must(t, p.apply(admin.Request{Address: "TYPED", Where: admin.Where{Dir: p.dir}}))
	has(t, p.dialog.last(), "bound to its hosts")
	p.set(admin.Secret{Name: "K", Value: key})
	must(t, p.apply(admin.Rename{Dir: p.dir, From: "DECLINED", To: "RENAMED"}))
	for name, want := range map[string]bool{
		"PIPED": true, "TYPED": true, "RENAMED": false, "ELSEWHERE": false, "AS_FILE": false, "VITE_KEY": false, "K": false,
	} {
		if hosts := p.hostsOf(name); slices.Contains(hosts, "github.com") != want {
			t.Errorf("%s is bound to %q", name, hosts)
		}
	}
}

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
