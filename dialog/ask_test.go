package dialog

import (
	"context"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"keygrant/internal/approval"
)

// An answer is what one window returns, so long after it was asked for.
type answer struct {
	after  time.Duration
	typed  []string
	button button
}

// A person answers each window in turn, and then says nothing.
type person struct {
	typist
	answers []answer
	// unfocused is set for a desktop that sees its window appear, and keeps keys from it.
	unfocused bool
}

func (p *person) show(ctx context.Context, w window) (press, error) {
	if len(p.answers) == 0 {
		return p.typist.show(ctx, w)
	}
	if p.unfocused {
		w.onShown(approval.Guard{Shown: time.Now()})
	}
	next := p.answers[0]
	p.answers = p.answers[1:]
	time.Sleep(next.after)
	return press{next.button, next.typed}, nil
}

func TestOnlyADeliberateAnswerCounts(t *testing.T) {
	const ms = time.Millisecond
	allow := func(after time.Duration, typed ...string) answer { return answer{after, typed, allowButton} }
	deny := func(after time.Duration) answer { return answer{after, nil, denyButton} }
	read := func(after time.Duration) answer { return answer{after, nil, detailsButton} }
	locked := approval.Prompt{Lock: lock{}}
	value := approval.Prompt{Input: &approval.Input{Label: "Value", Accept: func(string) error { return nil }}}
	for name, c := range map[string]struct {
		prompt    approval.Prompt
		unfocused bool
		answers   []answer
		want      string
	}{
		"a click at once":           {unfocused: true, answers: []answer{allow(699 * ms)}, want: "silence"},
		"a click in time":           {unfocused: true, answers: []answer{allow(700 * ms)}, want: "allow"},
		"a click on Deny at once":   {unfocused: true, answers: []answer{deny(100 * ms), allow(time.Second)}, want: "allow"},
		"typing":                    {answers: []answer{allow(3999 * ms), deny(3999 * ms), read(time.Second), allow(3 * time.Second)}, want: "silence"},
		"typing, then Allow":        {answers: []answer{deny(time.Second), allow(4 * time.Second)}, want: "allow"},
		"typing, then Deny":         {answers: []answer{allow(time.Second), deny(4 * time.Second)}, want: "deny"},
		"Allow soon after reading":  {answers: []answer{read(4 * time.Second), allow(2 * time.Second)}, want: "allow"},
		"a double click on Back":    {answers: []answer{read(4 * time.Second), allow(100 * ms)}, want: "silence"},
		"a quick passphrase":        {prompt: locked, answers: []answer{allow(2*time.Second, "right")}, want: "allow"},
		"typing costs no try":       {prompt: locked, answers: []answer{allow(2*time.Second, "a"), allow(2*time.Second, "b"), allow(2*time.Second, "c"), allow(2*time.Second, "")}, want: "silence"},
		"typing is not a new value": {prompt: value, answers: []answer{allow(2*time.Second, "hello")}, want: "silence"},
	} {
		synctest.Test(t, func(t *testing.T) {
			channel := Channel{only(&person{answers: c.answers, unfocused: c.unfocused}), time.Minute, []string{filepath.Join(t.TempDir(), "lock")}}
			if got := outcome(channel.Ask(t.Context(), &c.prompt)); got != c.want {
				t.Errorf("%s: got %v, want %s", name, got, c.want)
			}
		})
	}
}

func TestALiveDialogKeepsItsTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		locks := []string{filepath.Join(t.TempDir(), "lock")}
		slow := Channel{only(&person{answers: []answer{{after: 5 * abandonedAfter, button: allowButton}}}), time.Minute, locks}
		first := make(chan string, 1)
		go func() { first <- outcome(slow.Ask(t.Context(), &approval.Prompt{})) }()
		synctest.Wait()
		start := time.Now()
		second, err := acquireLock(t.Context(), locks)
		if err != nil {
			t.Fatal(err)
		}
		second.unlock()
		if waited, got := time.Since(start), <-first; got != "allow" || waited < 5*abandonedAfter {
			t.Errorf("the second had its turn after %v, and the first got %v", waited, got)
		}
	})
}

func only(d desktop) func() desktop { return func() desktop { return d } }
