package admin

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"keygrant/broker/internal/keeper"
	"keygrant/internal/approval"
	"keygrant/secrets"
	"keygrant/secrets/external"
)

// Show shows a secret's value in the dialog or terminal where the person approved that. The caller never gets it.
func (a *Admin) Show(ctx context.Context, address string, where Where) error {
	place, err := a.placeAt(where.Dir)
	if err != nil {
		return err
	}
	place.Env = where.Env
	entry, err := place.FindOwn(address)
	if err != nil {
		return err
	}
	use := keeper.Use{Catalog: place.Catalog, Entries: []secrets.Entry{entry}, IsApproved: a.seen(place.Catalog).HasApproved}
	r := a.gate.NewConfirmation("keygrant show "+entry.Address(), use, "Show this secret's real value on the screen?")
	r.Words.SetSubjectList("secrets", labelsOf(r))
	r.Words.Warnings = []string{"Anyone who can see or record your screen can read it."}
	if entry.From != "" {
		reference, err := external.Parse(entry.From)
		if err != nil {
			return err
		}
		manager, err := reference.Manager(a.gate.Home, a.gate.Environ)
		if err != nil {
			return err
		}
		r.Needs.Use.Managers = map[string]*external.Manager{entry.ID(): manager}
		r.Words.AddFact("From", entry.From)
		r.Words.AddFindings(a.seen(place.Catalog).Unapproved(manager))
	}
	values, channel, err := a.export(ctx, r, "shown on screen")
	if err != nil {
		return err
	}
	value := string(values[entry.ID()])
	if !approval.IsCopyable(value) {
		return fmt.Errorf("%s is binary or has control or invisible characters, so it cannot be shown exactly; "+
			"`keygrant backup FILE` exports it, and `age -d FILE` opens that", entry.Label())
	}
	reveal := approval.Reveal{Title: labelOf(entry), Secret: value, Advice: copyAdvice(value), Done: "Done"}
	err = a.gate.Asker.Reveal(ctx, channel, reveal)
	if errors.Is(err, approval.ErrNotConfirmed) || errors.Is(err, approval.ErrSilence) {
		return nil // it was shown, however the window closed
	}
	return err
}

// copyAdvice says how to copy the value, and mentions white space that is hard to see. On X11, copied text is lost when
// its window closes.
func copyAdvice(value string) string {
	advice := "Select it to copy it, and paste it before you close this.\n" +
		"It has " + approval.Count(utf8.RuneCountInString(value), "character") + ". A triple click selects a whole line."
	text, endsLine := strings.CutSuffix(value, "\n")
	if endsLine {
		advice += "\nIt ends with a line break."
	}
	if strings.TrimSpace(text) != text {
		advice += "\nIt begins or ends with blank space, which is part of it."
	}
	return advice
}
