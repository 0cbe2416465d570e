package grant

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestTwoDenialsRefuseForAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, subject := &New("", nil).Denials, Subject{Text: "k"}
		if d.Add(subject); d.TooMany(subject) {
			t.Error("refused after one denial")
		}
		d.Add(subject)
		time.Sleep(59 * time.Second)
		if !d.TooMany(subject) || d.TooMany(Subject{Text: "other"}) {
			t.Error("the wrong request is refused")
		}
		if time.Sleep(time.Second); d.TooMany(subject) {
			t.Error("still refused after a minute")
		}
	})
}
