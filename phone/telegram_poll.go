package phone

import (
	"cmp"
	"context"
	"errors"
	"os"
	"strings"
	"time"

	"keygrant/internal/sys/disk"
	"keygrant/internal/sys/proc"
)

const (
	// longPoll is short, as a turn that outlasts it is how a stalled process is recognised.
	longPoll = 3 * time.Second
	// pollGap is how long a poller stands back, so that the owner of an update can fetch it.
	pollGap = 300 * time.Millisecond
)

// nonceOf returns the request or invitation that an update claims to answer.
func nonceOf(u botUpdate) (nonce string) {
	switch to := u.repliesTo(); {
	case u.Callback != nil:
		_, nonce = splitData(u.Callback.Data)
	case to != nil && len(to.Buttons.Rows) > 0 && len(to.Buttons.Rows[0]) > 0:
		_, nonce = splitData(to.Buttons.Rows[0][0].Data)
	case u.Message != nil:
		_, nonce = splitData(u.Message.Text)
	}
	return nonce
}

// splitData reads a button's data or a /start message. The nonce is "" if it has none.
func splitData(text string) (word, nonce string) {
	word, nonce, _ = strings.Cut(text, " ")
	if !isNonce(nonce) {
		return word, ""
	}
	return word, nonce
}

// follow calls take with each update that no other waiting request has claimed,
// until take returns true. It ends as ntfy.follow does, and the caller then calls confirm.
//
// A bot allows one poller, so processes take turns. An update is never passed
// between them, where a file could forge it: each is left with Telegram until its
// owner has fetched it.
func (t *telegram) follow(ctx context.Context, nonce string, take func(botUpdate) bool) (confirm func(), err error) {
	confirm = func() {}
	var offset int64
	var trouble error
	seen := map[int64]bool{}
	for failures := 0; ; {
		updates, err := t.poll(ctx, offset)
		if ctx.Err() != nil {
			return confirm, cmp.Or(trouble, ctx.Err())
		}
		trouble = err
		if isPermanent(err) {
			return confirm, err
		} else if err != nil {
			backOff(ctx, failures, err)
			failures++
			continue
		}
		failures = 0
		held := false
		for _, u := range updates {
			if other := nonceOf(u); other != nonce && t.inbox.claimed(ctx, other) {
				held = true
				continue
			}
			if !seen[u.ID] && take(u) {
				if !held {
					confirm = func() { t.confirm(ctx, nonce, u.ID+1) }
				}
				return confirm, nil
			}
			seen[u.ID] = true
			if !held {
				offset = u.ID + 1
				delete(seen, u.ID)
			}
		}
		if held {
			proc.Sleep(ctx, pollGap)
		}
	}
}

func (t *telegram) poll(ctx context.Context, offset int64) ([]botUpdate, error) {
	done, err := t.takeTurn(ctx)
	if err != nil {
		return nil, err
	}
	defer done()
	updates, err := t.updates(ctx, offset, longPoll)
	if err != nil || len(updates) != 1 {
		return updates, err
	}
	// Telegram returns only the first update when any poller used the same offset in
	// the last half second. Both 0 and that update's ID start at it, so one of them differs.
	if offset == updates[0].ID {
		return t.updates(ctx, 0, 0)
	}
	return t.updates(ctx, updates[0].ID, 0)
}

func (t *telegram) updates(ctx context.Context, offset int64, wait time.Duration) (updates []botUpdate, err error) {
	params := parameters{"offset": offset, "timeout": int(wait.Seconds()), "allowed_updates": []string{"message", "callback_query"}}
	err = t.call(ctx, "getUpdates", params, &updates)
	return updates, err
}

// takeTurn waits until no other process polls. The lock's time says when its turn
// began, and one that has outlasted a poll is passed over.
func (t *telegram) takeTurn(ctx context.Context) (done func(), err error) {
	for {
		unlock, err := disk.Lock(ctx, t.turnPath(), pollGap)
		if err == nil {
			_ = os.Chtimes(t.turnPath(), time.Time{}, time.Now()) // at worst, two polls conflict and are tried again
		}
		if !errors.Is(err, disk.ErrBusy) {
			return unlock, err
		}
		if turn, err := os.Stat(t.turnPath()); err != nil || time.Since(turn.ModTime()).Abs() > longPoll+closingTimeout {
			return func() {}, nil
		}
	}
}

// confirm spares the next request an update that has been dealt with, and answers
// a second tap. If another process is polling, that one does both.
func (t *telegram) confirm(ctx context.Context, nonce string, offset int64) {
	ctx, cancel := closingContext(ctx)
	defer cancel()
	unlock, err := disk.Lock(ctx, t.turnPath(), 0)
	if err != nil {
		return
	}
	updates, _ := t.updates(ctx, offset, 0)
	unlock()
	for _, u := range updates {
		if nonceOf(u) == nonce {
			t.answer(ctx, u.Callback, notWaiting)
		}
	}
}

func (t *telegram) turnPath() string { return t.inbox.path("telegram.lock") }
