package dialog

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"keygrant/internal/approval"
)

// outcome names an answer as the broker tells them apart.
func outcome(v approval.Verdict, err error) string {
	_, unavailable := errors.AsType[*approval.UnavailableError](err)
	switch {
	case v.Allows():
		return "allow"
	case err == nil:
		return "deny"
	case errors.Is(err, approval.ErrSilence):
		return "silence"
	case unavailable:
		return "unavailable"
	}
	return "error"
}

func pressOutcome(p press, err error) string {
	if p.button != denyButton {
		return map[button]string{allowButton: "allow", detailsButton: "read"}[p.button]
	}
	return outcome(approval.Verdict{}, err)
}

func TestOnlyAClearAllowAllows(t *testing.T) {
	for r, want := range map[reply]string{
		{1, "Allow\n", ""}: "allow", {1, "Deny\n", ""}: "deny", {1, "", ""}: "deny", {1, "Details\n", ""}: "read",
		{0, "", ""}: "error", {-1, "Allow\n", ""}: "error", {5, "", ""}: "error", {1, "x\nAllow\n", ""}: "error",
		{1, "", "cannot open display: :9"}: "unavailable", {255, "", "This option is not available"}: "unavailable",
	} {
		if got := pressOutcome(readZenity(window{others: []labelledButton{{detailsButton, "Details"}}}, r)); got != want {
			t.Errorf("zenity %+v: got %v, want %s", r, got, want)
		}
	}
}

func TestTypedTextComesBackWhole(t *testing.T) {
	const text = ` a|b, "c": é `
	if p, err := readZenity(window{fields: []string{"a", "b"}}, reply{0, text + "\x1fx\n", ""}); err != nil || !slices.Equal(p.typed, []string{text, "x"}) {
		t.Errorf("zenity: got %q, %v", p.typed, err)
	}
}

func TestTextNeverBecomesScript(t *testing.T) {
	const command = `-e "; do shell script "id" \0 <b>&`
	rows, _ := (&approval.Request{Question: "Run?", Subject: command}).Layout(zenityScreen(0))
	if got := markup(rows); !strings.Contains(got, "&#92;0 &lt;b&gt;&amp;") {
		t.Errorf("zenity is given %s", got)
	}
}

func TestLongestCommandFitsEverySystem(t *testing.T) {
	r := approval.Request{Question: "Run this command with API_KEY?", Subject: strings.Repeat("a\n", approval.MaxSubject/2), Facts: make([]approval.Fact, 6)}
	for i := range r.Facts {
		r.Facts[i] = approval.Fact{Label: "Label", Text: "text"}
	}
	for _, screen := range []approval.Screen{zenityScreen(1), formScreen(640)} {
		if rows, fits := r.Layout(screen); !fits {
			t.Errorf("%d rows do not fit %+v", len(rows), screen)
		}
	}
}

func TestTimeout(t *testing.T) {
	for text, want := range map[string]time.Duration{"": time.Minute, "1500": 1500 * time.Millisecond, "0": 0, "-1": 0, "1.5": 0, "2m": 0, "99999999999999999999": 0} {
		t.Setenv(approval.TimeoutVariable, text)
		if got, err := Timeout(); got != want || want == 0 && !strings.Contains(err.Error(), approval.TimeoutVariable) {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
}

// A typist types each of its entries in turn, and then says nothing.
type typist struct{ entries []string }

func (*typist) showDetails(context.Context, *approval.Request) error { return nil }
func (*typist) reveal(context.Context, approval.Reveal) error        { return nil }
func (*typist) note(context.Context) string                          { return "" }
func (*typist) check() error                                         { return nil }
func (*typist) screen(n int) approval.Screen                         { return zenityScreen(n) }
func (d *typist) show(ctx context.Context, _ window) (press, error) {
	if len(d.entries) == 0 {
		<-ctx.Done()
		return press{}, context.Cause(ctx)
	}
	time.Sleep(5 * time.Second)
	typed := d.entries[:1]
	d.entries = d.entries[1:]
	return press{allowButton, typed}, nil
}

type lock struct{}

func (lock) IsOpen() bool { return false }
func (lock) Open(passphrase string) error {
	if passphrase != "right" {
		return approval.ErrWrongPassphrase
	}
	return nil
}

func TestAsk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for entries, want := range map[string]string{"right": "allow", "a,b,right": "allow", "a,b,c,right": "deny", ",right": "deny", "a": "silence"} {
			c := Channel{only(&typist{strings.Split(entries, ",")}), time.Minute, []string{filepath.Join(t.TempDir(), "lock")}}
			start := time.Now()
			got := outcome(c.Ask(t.Context(), &approval.Prompt{Lock: lock{}}))
			if got != want || want == "silence" && time.Since(start) != 5*time.Second+c.timeout {
				t.Errorf("%s: got %v after %v, want %s", entries, got, time.Since(start), want)
			}
		}
	})
}

func TestZenityIsAskedForALabelOrForFields(t *testing.T) {
	if args := strings.Join(zenityArgs(window{}), " "); !strings.HasSuffix(args, "--switch --no-wrap --extra-button=Deny --extra-button=Allow") {
		t.Errorf("Deny is not the first button: %s", args)
	}
	if args := strings.Join(zenityArgs(window{fields: []string{"Passphrase"}}), " "); !strings.HasSuffix(args, "--add-password=Passphrase") {
		t.Errorf("the field is not hidden: %s", args)
	}
}
