package secrets

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/godbus/dbus/v5"
)

func TestAnItemRemovedInMidReadIsAbsent(t *testing.T) {
	replies := []error{dbus.Error{Name: "org.freedesktop.DBus.Error.UnknownMethod"}, errAbsent}
	err := retryIfRemoved(func() (reply error) {
		reply, replies = replies[0], replies[1:]
		return reply
	})
	if !errors.Is(err, errAbsent) {
		t.Errorf("got %v", err)
	}
}

func TestAPromptThatIsNotAcceptedBringsQuiet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dirs, shown := []string{"/dev/null/unwritable", t.TempDir()}, 0
		ask := func(answer error) error {
			lock := must(lockPrompt(t.Context(), dirs))
			defer lock.release()
			return lock.ask(func() error {
				shown++
				time.Sleep(promptTimeout)
				return answer
			})
		}
		for _, answer := range []error{nil, errRefused, errUnanswered, context.Canceled} {
			shown = 0
			if err := ask(answer); !errors.Is(err, answer) || shown != 1 {
				t.Fatalf("%v: got %v after %d prompts", answer, err, shown)
			}
			if answer == nil {
				continue
			}
			time.Sleep(retryDelay - 1500*time.Millisecond)
			if err := ask(nil); shown != 1 || !strings.Contains(err.Error(), "try again in 2s") {
				t.Fatalf("after %v: got %v after %d prompts", answer, err, shown)
			}
			time.Sleep(2 * time.Second)
		}
	})
}

func TestOnlyAPersonIsWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		t.Setenv("WAYLAND_DISPLAY", "")
		attended := WithPerson(t.Context(), func(string) {})
		wait := func(ctx context.Context, display string) time.Duration {
			t.Setenv("DISPLAY", display)
			ctx, cancel := waitForPerson(ctx)
			defer cancel()
			due, _ := ctx.Deadline()
			return time.Until(due)
		}
		if a, b, c := wait(attended, ":9"), wait(attended, ""), wait(t.Context(), ":9"); a != promptTimeout || b != callTimeout || c != callTimeout {
			t.Errorf("got %v, %v with no display and %v with no person", a, b, c)
		}
	})
}
