package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"keygrant/broker/internal/keeper"
	"keygrant/broker/internal/peer"
	"keygrant/broker/internal/plan"
	"keygrant/internal/approval"
	"keygrant/internal/audit"
	"keygrant/secrets"
	"keygrant/secrets/external"
)

// An effect is an edit, with the results of comparing it to the store.
type effect struct {
	edit
	// needsApproval is set if the edit replaces, removes, opens or loosens anything.
	needsApproval bool
	// dropsTrust is set if the store was edited outside keygrant. Its trust records are then dropped.
	dropsTrust bool
	// opens are the stored values that the edit decrypts in order to store them again.
	opens []secrets.Entry
	// revokes has the IDs of the stored secrets that the edit changes or removes. changed has their labels.
	revokes, changed []string
	// peers are the processes that were verified with the key that is being replaced.
	peers []peer.Peer
	// hasCommand is set if the edit stores a command as a source. commands are those that are installed.
	hasCommand bool
	commands   []*external.Manager
}

// covers reports whether an approval of e also allows now. Values are not compared, because the person may have typed
// one in the prompt.
func (e effect) covers(now effect) bool {
	if !now.needsApproval {
		return true
	}
	isSame := e.dropsTrust == now.dropsTrust && slices.Equal(e.revokes, now.revokes) && reflect.DeepEqual(e.opens, now.opens)
	return e.needsApproval && isSame && reflect.DeepEqual(e.Request, now.Request)
}

func (e edit) written() []Secret {
	return slices.DeleteFunc(slices.Clone(e.puts), func(s Secret) bool { return s.unchanged })
}

// effectOf plans a change to c, and decides whether to ask, what to warn of, what to revoke and what to log.
func (a *Admin) effectOf(ctx context.Context, c *secrets.Catalog, ch change) (e effect, err error) {
	if e.edit, err = ch.plan(c); err != nil {
		return e, err
	}
	e.needsApproval = ch.input != nil || e.passphrase != nil || e.other != nil
	for name, r := range e.records {
		// Removing a trusted config can loosen the policy too. So only unpairing the phone needs no approval.
		e.needsApproval = e.needsApproval || r != nil || name != keeper.PhoneRecord
	}
	if err := a.checkPuts(c, &e); err != nil {
		return e, err
	}
	for _, entry := range e.attaches {
		if err := a.checkCommand(c, &e, entry); err != nil {
			return e, err
		}
	}
	e.checkRemovals(c)
	e.needsApproval = e.needsApproval || e.revokes != nil || e.opens != nil
	// The change would sign whatever was edited, so the person must accept that.
	if err = a.store.Verify(ctx, c); errors.Is(err, secrets.ErrTampered) {
		e.needsApproval, e.dropsTrust = true, true
		e.Warnings = append(e.Warnings,
			approval.Sentence(err)+" Allow keeps its secrets, "+
				"and forgets any paired phone, trusted policy, standing grant and recovery key.")
		return e, nil
	}
	return e, err
}

func (e *effect) revoke(old secrets.Entry) {
	e.revokes, e.changed = append(e.revokes, old.ID()), append(e.changed, old.Label())
}

func (e *effect) checkRemovals(c *secrets.Catalog) {
	if e.removes == nil {
		return
	}
	c = c.WithRemoved()
	removal := audit.Record{Event: audit.Remove}
	for _, id := range e.removes {
		old, _ := c.Entry(id)
		e.revoke(old)
		removal.Secrets = append(removal.Secrets, old.Label())
	}
	if e.purge {
		removal.Detail = "purged"
		e.Warnings = slices.Insert(e.Warnings, 0, "This erases the value and every earlier one. None can be brought back.")
	} else {
		e.addUndoFacts(c, e.removes)
	}
	e.log = append(e.log, removal)
}

// addUndoFacts tells the person how to bring back these secrets' current values.
func (e *effect) addUndoFacts(c *secrets.Catalog, ids []string) {
	e.AddFact("To undo", fmt.Sprintf("`keygrant set NAME --previous`, within %d days", secrets.KeptDays))
	if slices.ContainsFunc(ids, func(id string) bool { return len(c.Kept(id)) >= secrets.MaxKept }) {
		e.AddFact("Limit", fmt.Sprintf("only the last %d values of a secret are kept", secrets.MaxKept))
	}
}

func (a *Admin) checkPuts(c *secrets.Catalog, e *effect) error {
	if len(e.written()) > 0 {
		a.scanFiles(plan.At(c, "."), e.puts)
	}
	var warnings, labels []string
	var findings []approval.Finding
	var replaced []secrets.Entry
	for _, s := range e.written() {
		entry, err := s.entry(c)
		if err == nil {
			err = a.checkCommand(c, e, entry)
		}
		if err != nil {
			return err
		}
		for _, how := range s.loosenings(c, entry) {
			warnings = append(warnings, how)
			findings = append(findings, approval.Warning(approval.ProtectionOff, "%s: %s", entry.Name, how))
		}
		if from, opens := s.valueFrom(c); opens {
			e.opens = append(e.opens, from)
		}
		old, isStored := c.Entry(s.id())
		action := s.origin
		switch {
		case s.renames != "":
			old, _ = c.Entry(s.renames)
			action, isStored = "renamed from "+old.Label(), true
		case s.Keep:
			action = "changed"
		case isStored:
			action, replaced = cmp.Or(action, "replaced"), append(replaced, old)
		}
		if isStored {
			e.revoke(old)
		}
		labels = append(labels, entry.Label())
		if e.source == "" {
			e.addLog(audit.Set, strings.Trim(action+"; "+describe(entry.Restrictions), "; "), entry.Label())
		}
	}
	e.needsApproval = e.needsApproval || !slices.Equal(warnings, e.accepted)
	if e.source == "" {
		a.warnOfReplacing(c, e, replaced)
		e.Warnings = append(e.Warnings, warnings...)
		return nil
	}
	e.AddFindings(findings)
	a.warnOfReplacing(c, e, replaced) // it comes last, as it introduces the list below it
	e.addLog(audit.Set, fmt.Sprintf("from %s; %d replaced", e.source, len(replaced)), labels...)
	return nil
}

func (a *Admin) warnOfReplacing(c *secrets.Catalog, e *effect, replaced []secrets.Entry) {
	if replaced == nil {
		return
	}

	switch {
	case e.source == "":
		e.AddFact("Current value", "stored "+formatTime(replaced[0].Updated))
	case a.keeper.HasKey(c):
		e.Warnings = append(e.Warnings, "These are replaced:")
	default:
		e.Warnings = append(e.Warnings, "These are stored already. If one differs, you are asked again:")
	}
	if e.source != "" {
		e.SetSubjectList("secrets", mapped(replaced, func(old secrets.Entry) string {
			return labelOf(old) + " (stored " + formatTime(old.Updated) + ")"
		}))
	}
	if checkouts := a.checkoutsUsing(c, replaced); checkouts != nil {
		e.AddList("Used in", checkouts)
	}
	e.addUndoFacts(c, mapped(replaced, secrets.Entry.ID))
}

func currentSecond() time.Time { return time.Now().UTC().Truncate(time.Second) }

func formatTime(t time.Time) string { return t.Local().Format("2006-01-02 15:04") }

// mapped returns the result of f for each item.
func mapped[T, U any](items []T, f func(T) U) (results []U) {
	for _, item := range items {
		results = append(results, f(item))
	}
	return results
}

// labelOf returns a secret's label for a prompt, with its production mark.
func labelOf(e secrets.Entry) string {
	if e.IsProduction() {
		return e.Label() + " [PRODUCTION]"
	}
	return e.Label()
}
