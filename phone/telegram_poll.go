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
	// longPoll is short, because a process that holds the poll lock much longer than this is treated as stalled.
	longPoll = 3 * time.Second
	// pollGap is how long a poller pauses, so that the process that an update belongs to can fetch it.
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

// splitData parses a button's data or a /start message. nonce is "" if there is no valid one.
func splitData(text string) (word, nonce string) {
	word, nonce, _ = strings.Cut(text, " ")
	if !isNonce(nonce) {
		return word, ""
	}
	return word, nonce
}

// follow calls handle with each update that no other waiting request has claimed, until handle returns true.
// It returns the same errors as ntfy.follow. The caller must then call confirm.
//
// A bot allows only one poller, so processes take turns.
// They never pass an update to each other, because a file could be forged.
// Each update stays at Telegram until the process that it belongs to has fetched it.
func (t *telegram) follow(ctx context.Context, nonce string, handle func(botUpdate) bool) (confirm func(), err error) {
	confirm = func() {}
	var offset int64
	var lastErr error
	seen := map[int64]bool{}
	for failures := 0; ; {
		updates, err := t.poll(ctx, offset)
		if ctx.Err() != nil {
			return confirm, cmp.Or(lastErr, ctx.Err())
		}
		lastErr = err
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
			if !seen[u.ID] && handle(u) {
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

// takeTurn waits until no other process is polling. The lock file's time is when the current turn began.
// If that is longer ago than a poll can take, takeTurn goes ahead without the lock.
func (t *telegram) takeTurn(ctx context.Context) (done func(), err error) {
	for {
		unlock, err := disk.Lock(ctx, t.turnPath(), pollGap)
		if err == nil {
			_ = os.Chtimes(t.turnPath(), time.Time{}, time.Now()) // at worst, two polls conflict and are tried again
		}
		if !errors.Is(err, disk.ErrBusy) {
			return unlock, err
		}
		if turn, err := os.Stat(t.turnPath()); err != nil || time.Since(turn.ModTime()).Abs() > longPoll+cleanupTimeout {
			return func() {}, nil
		}
	}
}

// confirm acknowledges a handled update, so that the next request does not get it, and answers a second tap.
// If another process is polling, that process does both.
func (t *telegram) confirm(ctx context.Context, nonce string, offset int64) {
	ctx, cancel := cleanupContext(ctx)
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
