package admin

import (
	"context"
	"errors"

	"keygrant/broker/internal/prompt"
	"keygrant/internal/command/shell"
	"keygrant/internal/deliver/usual"
	"keygrant/internal/redact/keyshape"
	"keygrant/internal/sys/trusted"
	"keygrant/secrets"
	"keygrant/secrets/external"
)

// FromCommand returns the Secret.From for a command that a person typed. It refuses a command that contains a key.
func (a *Admin) FromCommand(text string) (string, error) {
	if keyshape.Find(text) != nil || a.store.Fingerprints().Find([]byte(text)) != nil {
		return "", errors.New("the command holds a key, and a command is stored and shown in plain text")
	}
	return external.ForCommand(text, a.gate.Environ)
}

// checkCommand makes the change need an approval, and shows the command, if entry's source is a command.
func (a *Admin) checkCommand(c *secrets.Catalog, e *effect, entry secrets.Entry) error {
	if !external.IsCommand(entry.From) {
		return nil
	}
	reference, err := external.Parse(entry.From)
	if err != nil {
		return err
	}
	e.needsApproval, e.hasCommand = true, true
	args := external.CommandOf(entry.From)
	if isAlone := e.source == "" && len(e.puts) == 1; isAlone {
		e.Subject = shell.Join(args)
	} else {
		e.AddFact(entry.Label()+" runs", shell.Join(args))
	}
	m, err := reference.Manager(a.gate.Home, a.gate.Environ)
	if err != nil {
		// A backup from another machine must still be restored.
		e.AddFact("Not installed", args[0]+"; if it appears, its first use will warn")
		return nil
	}
	e.commands = append(e.commands, m)
	return a.seen(c).AddCommand(&e.Request, entry.Label(), m)
}

func (a *Admin) seen(c *secrets.Catalog) prompt.Seen {
	return prompt.Seen{Home: a.gate.Home, Catalog: c, Keeper: a.keeper}
}

// GHLogins returns a secret for each gh login whose variable is not stored yet, so that init can offer it.
func (a *Admin) GHLogins() (offers []Secret, err error) {
	gh, err := trusted.Find(trusted.Needs{Name: "gh"}, a.gate.Environ)
	if err != nil {
		return nil, nil
	}
	c, err := a.store.Catalog()
	if err != nil {
		return nil, err
	}
	offered := map[string]bool{}
	for _, login := range usual.GHLogins(usual.GHDir()) {
		name := login.Variable()
		if _, stored := c.Entry(name); stored || offered[name] {
			continue
		}
		from, err := a.FromCommand(login.Command(gh.Path))
		if err != nil {
			return nil, err
		}
		offered[name] = true
		description := "the user's gh login at " + login.Host + ", for running gh"
		offers = append(offers, Secret{Name: name, From: from, Description: &description})
	}
	return offers, nil
}

// MaskGHTokens adds fingerprints for the tokens that gh keeps in plain text, so that they are masked like stored
// values. It does nothing without the key.
func (a *Admin) MaskGHTokens(ctx context.Context) {
	for _, login := range usual.GHLogins(usual.GHDir()) {
		if login.PlainToken != "" {
			// doctor reports fingerprints that are incomplete.
			_ = a.keeper.UpdateFingerprints(ctx, secrets.PlainTextValue(login.File, login.Variable(), []byte(login.PlainToken)))
		}
	}
}
