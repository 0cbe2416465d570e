package phone

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"keygrant/internal/sys/disk"
)

var isNonce = regexp.MustCompile(`^[A-Z2-7]{26}$`).MatchString

// An inbox is the directory in which a home's processes record which of them handles each message from the phone.
// It holds no verdict, so editing it approves nothing.
type inbox string

func inboxOf(home string) inbox { return inbox(filepath.Join(home, "run")) }

func (in inbox) path(name string) string { return filepath.Join(string(in), "phone-"+name) }

// claim tells other processes that this one handles the answers to a request.
func (in inbox) claim(ctx context.Context, nonce string) (release func(), err error) {
	unlock, err := disk.Lock(ctx, in.path(nonce), 0)
	return func() {
		unlock()
		_ = os.Remove(in.path(nonce))
	}, err
}

// claimed reports whether a running process has claimed the request.
func (in inbox) claimed(ctx context.Context, nonce string) bool {
	if !isNonce(nonce) {
		return false
	}
	if _, err := os.Stat(in.path(nonce)); err != nil {
		return false
	}
	release, err := in.claim(ctx, nonce)
	if err == nil {
		release() // its process has died
	}
	return errors.Is(err, disk.ErrBusy)
}

// markRead marks a message as read, and reports whether it was unread.
// If it cannot record that, the worst result is a duplicate audit record.
func (in inbox) markRead(ctx context.Context, id string) bool {
	const kept = 200
	unlock, err := disk.Lock(ctx, in.path("read.lock"), time.Second)
	if err != nil {
		return true
	}
	defer unlock()
	data, _ := disk.Read(in.path("read"), 64<<10)
	ids := strings.Fields(string(data))
	if slices.Contains(ids, id) {
		return false
	}
	ids = append(ids[max(0, len(ids)-kept):], id)
	_ = disk.Write(in.path("read"), []byte(strings.Join(ids, "\n")))
	return true
}
