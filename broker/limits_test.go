package broker_test

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"keygrant/broker/admin"
	"keygrant/internal/approval"
)

func TestLimitsStayUntilAnApprovalThatSaysSo(t *testing.T) {
	p := newHome(t)
	change := func(h admin.HostBinding) error {
		return second(p.admin.Apply(t.Context(), admin.Secret{Name: "K", Keep: true, HostBinding: h}))
	}
	fails(t, change(admin.HostBinding{ReadOnly: new(true)}), "bound with --host")
	p.dialog.will(allow, allow)
	must(t, change(admin.HostBinding{Hosts: []string{"a.example"}, Allow: []string{"get /v1/*"}, ReadOnly: new(true)}))
	p.set(admin.Secret{Name: "K", Value: []byte("another-made-up-value")})
	has(t, p.dialog.last(), "read-only, and only for GET /v1/*")
	fails(t, change(admin.HostBinding{Allow: []string{"POST /v1/a"}}), "could never use")

	for warning, h := range map[string]admin.HostBinding{
		"no longer be read-only":            {ReadOnly: new(false)},
		"no longer be limited to GET /v1/*": {AllowAny: true},
		"also be used for GET /v2/*.":       {Allow: []string{"GET /v1/a", "GET /v2/*"}},
		"request bodies":                    {Body: new(true)},
		"":                                  {Allow: []string{"GET /v1/a/*"}},
	} {
		p = p.another(false) // one that was just denied would not ask again
		p.dialog.will(deny)
		if err := change(h); !errors.Is(err, approval.ErrDenied) || strings.Contains(p.dialog.last(), "loosens") != (warning != "") {
			t.Errorf("%+v: %v after %s", h, err, p.dialog.last())
		}
		has(t, p.dialog.last(), warning)
	}
}

func TestLimitsSurviveRenamingAndABackup(t *testing.T) {
	p := newHome(t)
	p.dialog.will(allow, allow, typing("backup phrase"), allow)
	p.set(admin.Secret{Name: "K", Keep: true, HostBinding: admin.HostBinding{Hosts: []string{"a.example"}, Allow: []string{"GET /v1/*"}, ReadOnly: new(true), Body: new(true)}})
	must(t, p.apply(admin.Rename{Dir: p.dir, From: "K", To: "RENAMED"}))
	file := filepath.Join(p.dir, "backup")
	_, _, err := p.admin.Backup(t.Context(), file, admin.Selection{})
	must(t, err)

	t.Run("on a new machine", func(t *testing.T) {
		n := newHome(t)
		n.dialog.will(typing("backup phrase"))
		must(t, n.apply(admin.Restore{File: file, Dir: n.dir}))
		listed, err := n.admin.Preview(admin.Secret{Name: "RENAMED", Keep: true})
		must(t, err)
		has(t, listed.Limits(), "read-only, and only for GET /v1/*; in bodies too")
	})
}
