package dialog

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"keygrant/internal/approval"
)

func TestOnlyAPrintedAllowAllowsInKDialog(t *testing.T) {
	for r, want := range map[reply]string{
		{0, "Allow\n", ""}: "allow", {0, "Deny\n", ""}: "deny", {1, "", ""}: "deny", {0, "Details\n", ""}: "read",
		{0, "", ""}: "error", {1, "Allow\n", ""}: "error", {-1, "Allow\n", ""}: "error", {2, "", ""}: "error",
		{-1, "", "no Qt platform plugin could be initialized"}: "unavailable", {127, "", "no libQt5Core"}: "unavailable",
	} {
		if got := pressOutcome(readMenu(window{others: []labelledButton{{detailsButton, "Details"}}}, r)); got != want {
			t.Errorf("%+v: got %v, want %s", r, got, want)
		}
	}
}

func TestLongestCommandFitsBesideAPanel(t *testing.T) {
	r := approval.Request{Question: "Run?", Subject: strings.Repeat("a\n", approval.MaxSubject/2), Facts: slices.Repeat([]approval.Fact{{Label: "Label", Text: "text"}}, 6)}
	if rows, fits := r.Layout(kdialog{}.screen(1)); !fits {
		t.Errorf("%d rows do not fit", len(rows))
	}
}

// A stepPerson allows after a delay, and types the name of each field that is not called "cancel".
type stepPerson struct{ delay time.Duration }

func (p stepPerson) choose(context.Context, window) (press, error) {
	time.Sleep(p.delay)
	return press{button: allowButton}, nil
}

func (stepPerson) enter(_ context.Context, w window) (press, error) {
	if w.fields[0] == "cancel" {
		return press{}, nil
	}
	return press{allowButton, w.fields}, nil
}

func TestFieldsFollowOnlyADeliberateAllow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ask := func(delay time.Duration, fields ...string) (press, error) {
			return inSteps(t.Context(), window{fields: fields, onShown: func(approval.Guard) {}}, stepPerson{delay})
		}
		if p, err := ask(time.Minute, "a", "b"); p.button != allowButton || !slices.Equal(p.typed, []string{"a", "b"}) {
			t.Errorf("got %v, %v", p, err)
		}
		if got := pressOutcome(ask(time.Minute, "a", "cancel")); got != "deny" {
			t.Errorf("a cancelled field gave %s", got)
		}
		p, err := ask(2*time.Second, "a")
		if retry, again := errors.AsType[*retryError](err); !again || !retry.stray || p.button != denyButton {
			t.Errorf("an early Allow gave %v, %v", p, err)
		}
	})
}
