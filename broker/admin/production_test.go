package admin_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"keygrant/broker/admin"
)

// marked checks which secrets have the production mark, by address.
func (p *process) marked(want ...string) {
	p.Helper()
	list, _, err := p.admin.List(p.dir, true)
	must(p.T, err)
	var got []string
	for _, listed := range list {
		if listed.Production {
			got = append(got, listed.Address)
		}
	}
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		p.Fatalf("the mark is on %q, want %q", got, want)
	}
}

func (p *process) unmarks(address string, afterCommit answer) error {
	s := p.locates(address, "")
	s.Production, p.dialog.answers = new(false), []answer{afterCommit}
	return second(p.admin.Apply(p.Context(), s))
}

const madeUpURL = "mysql://app:made-up-7x@db.internal/shop"

func TestImportMarksProduction(t *testing.T) {
	const key = "A_KEY=made-up-7x\n"
	for name, c := range map[string]struct {
		files map[string]string
		want  string
	}{
		"the same URL in two files": {
			map[string]string{".env": key + "DB_URL=" + madeUpURL, ".env.production": "OTHER_URL=" + madeUpURL},
			".env/DB_URL .env.production/OTHER_URL",
		},
		"NODE_ENV in the file":       {map[string]string{".env.local": "NODE_ENV=production\n" + key}, ".env.local/A_KEY"},
		"NODE_ENV in its companion":  {map[string]string{".env.local": "export NODE_ENV='production'\n", ".env": key}, ".env/A_KEY"},
		"a companion that overrides": {map[string]string{".env": "APP_ENV=prod\n", ".env.local": "APP_ENV=local\n" + key}, ""},
		"NODE_ENV in a comment":      {map[string]string{".env": "#NODE_ENV=production\n" + key}, ""},
		"NODE_ENV in staging":        {map[string]string{".env.staging": "NODE_ENV=production\n" + key}, ""},
		"another package's":          {map[string]string{"web/.env": "NODE_ENV=production\n", ".env": key}, ""},
		"a URL's host":               {map[string]string{".env": key + "DB_URL=postgres://app:made-up-7x@db.prod.example/shop"}, ".env/DB_URL"},
		"a host beside its password": {map[string]string{".env": key + "DB_HOST=db.prod.example\nDB_PASSWORD=made-up-8y"}, ".env/DB_PASSWORD"},
		"a reference":                {map[string]string{".env.production": "#X=keygrant://shared:K\n"}, "K"},
		"a shared secret's value":    {map[string]string{".env.production": "X_KEY=" + value}, "K .env.production/X_KEY"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newHome(t)
			p.imports("shop", c.files)
			p.marked(strings.Fields(c.want)...)
			for file := range c.files {
				must(t, os.Remove(filepath.Join(p.dir, file)))
			}
			p.marked(strings.Fields(c.want)...)
		})
	}
}

func TestEqualValuesShareTheMarkOnEveryWayIn(t *testing.T) {
	p := newHome(t)
	p.set(admin.Secret{Name: "SAID", Value: []byte(value), Production: new(true)})
	p.marked("K", "SAID")
	p.set(admin.Secret{Name: "LATER", Value: []byte(value), Production: new(false)})
	p.dialog.will(typing(value))
	must(t, p.apply(admin.SecretRequest{Address: "TYPED", Where: admin.Where{Dir: p.dir}}))
	token := admin.Secret{Server: "server", Name: "MOVED", Value: []byte(value)}
	must(t, p.apply(admin.Batch{Source: "a config", Secrets: []admin.Secret{token}}))
	p.set(admin.Secret{Name: "OTHER", Value: []byte(value + "2")})
	p.marked("K", "SAID", "LATER", "TYPED", "MOVED")
}

func TestTheMarkComesOffOnlyWithAnApproval(t *testing.T) {
	p := newHome(t)
	backup := filepath.Join(t.TempDir(), "backup")
	p.imports("shop", map[string]string{".env": "A_KEY=first-7x\n"})
	p.dialog.will(typing("backup phrase"))
	_, _, err := p.admin.Backup(t.Context(), backup, admin.Selection{})
	must(t, err)

	p.dialog.will(allow, allow, allow, allow, allow)
	p.set(p.locates("A_KEY", "sk_live_"+value))
	p.set(p.locates("A_KEY", "second-7x"))
	p.marked(".env/A_KEY")
	must(t, p.apply(admin.Rename{Dir: p.dir, From: "A_KEY", To: "shared:PROD_KEY"}))
	must(t, p.apply(admin.Rename{Dir: p.dir, From: "PROD_KEY", To: ".env/A_KEY"}))
	p.marked(".env/A_KEY")
	p.dialog.answers = []answer{typing("backup phrase"), allow}
	must(t, p.apply(admin.Restore{File: backup, Dir: p.dir}))
	p.marked(".env/A_KEY")

	fails(t, p.unmarks("A_KEY", deny), "denied")
	has(t, p.dialog.last(), "no longer say that it is for production")
	p.marked(".env/A_KEY")
	must(t, p.unmarks("A_KEY", allow))
	p.marked()
}
