package main

import (
	"cmp"
	"context"
	"strings"

	"keygrant/broker/admin"
	"keygrant/internal/approval"
	"keygrant/internal/command/shell"
	"keygrant/internal/deliver/usual"
)

// offerBinding lets a person who typed a new secret decline the binding that it would get by default.
func (a *app) offerBinding(ctx context.Context, secret *admin.Secret) error {
	b := usual.For(secret.Name, string(secret.Value))
	listed, err := a.admin.Preview(*secret)
	isByDefault := listed.IsNew && listed.Hosts != nil && secret.Hosts == nil
	if err != nil || !isByDefault {
		return err
	}
	heading := "It looks like " + cmp.Or(b.Kind, "a login's token") + ". If it is bound, commands can use it but never hold it."
	answer, err := askChoice(ctx, heading, nil, "Bind it to "+approval.Line(strings.Join(listed.Hosts, ", "))+"? [Y/n] ")
	secret.Unbind = answer != "" && !isYes(answer)
	return err
}

// suggestBinding is for a secret that the default left unbound.
func suggestBinding(listed admin.Listing, b usual.Binding) {
	if b.IsDefault() && listed.Hosts == nil && !listed.File {
		note("%s looks like %s; to keep it from commands altogether, run: %s",
			listed.Name, b.Kind, bindCommand(listed.Address, b.Hosts))
	}
}

func setCommand(address string, flags ...string) string {
	return shell.Join(append([]string{"keygrant", "set", address}, flags...))
}

func bindCommand(address string, hosts []string) string {
	return setCommand(address, "--keep", "--host", strings.Join(hosts, ","), "--allow-raw")
}
