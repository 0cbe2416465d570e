package grant

import (
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"keygrant/broker/internal/keeper"
	"keygrant/broker/internal/pass"
	"keygrant/broker/internal/plan"
	"keygrant/internal/audit"
	"keygrant/internal/command/findings"
	"keygrant/internal/sys/control"
	"keygrant/secrets"
)

// withGrant runs on a simulated clock. Adding to skew moves uptime apart from the wall clock.
func withGrant(t *testing.T, test func(grants *Table, skew *atomic.Int64, live func() bool)) {
	t.Helper()
	home := t.TempDir()
	synctest.Test(t, func(*testing.T) {
		boot, skew := time.Now(), new(atomic.Int64)
		grants := New(home, nil)
		grants.uptime = func() time.Duration { return time.Since(boot) + time.Duration(skew.Load()) }
		grants.AddGrant(Scope{Names: []string{"K"}, Repeatable: true}, audit.Open(t.TempDir()).Begin(audit.Record{}), nil)
		test(grants, skew, func() bool { return len(grants.List()) == 1 })
	})
}

func TestAGrantLastsFifteenMinutesHoweverOftenItIsUsed(t *testing.T) {
	withGrant(t, func(_ *Table, _ *atomic.Int64, live func() bool) {
		for second := range 15 * 60 {
			if !live() {
				t.Errorf("it ended after %d s", second)
				return
			}
			time.Sleep(time.Second)
		}
		if live() {
			t.Error("it outlived 15 minutes")
		}
	})
}

func TestNoClockExtendsAGrant(t *testing.T) {
	for name, c := range map[string]struct{ wall, skew time.Duration }{
		"the wall clock is set back":      {time.Minute, 14 * time.Minute},
		"it is set back a little":         {time.Minute, 2 * time.Minute},
		"uptime stood still during sleep": {16 * time.Minute, -16 * time.Minute},
	} {
		withGrant(t, func(_ *Table, skew *atomic.Int64, live func() bool) {
			skew.Store(int64(c.skew))
			time.Sleep(c.wall)
			if live() {
				t.Errorf("%s: the grant lives", name)
			}
		})
	}
}

func TestUnreadableRevocationsVoidAGrant(t *testing.T) {
	withGrant(t, func(grants *Table, _ *atomic.Int64, live func() bool) {
		if err := os.WriteFile(filepath.Join(grants.home, revocationsFile), []byte("{"), 0o600); err != nil || live() {
			t.Errorf("the grant lives (%v)", err)
		}
	})
}

func TestRevokingOneNameLeavesTheOthers(t *testing.T) {
	withGrant(t, func(grants *Table, _ *atomic.Int64, live func() bool) {
		if grants.Revoke(control.Revocation{Secrets: []string{"OTHER"}}).Voided != 0 || !live() {
			t.Error("another name voided it")
		}
		if grants.Revoke(control.Revocation{Secrets: []string{"K"}}).Voided != 1 || live() {
			t.Error("its own name did not void it")
		}
	})
}

type passLife time.Duration

func (l passLife) PassLife() time.Duration        { return time.Duration(l) }
func (passLife) LetsPassCover(secrets.Entry) bool { return true }

func TestAPassLastsAnHourOrAsLongAsThePolicyNowAllows(t *testing.T) {
	home := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		boot, grants := time.Now(), New(home, nil)
		grants.uptime = func() time.Duration { return time.Since(boot) }
		command := &pass.Command{
			Plan:   &plan.Plan{Dir: home, Confinement: plan.WherePossible},
			Report: func() findings.Report { return findings.Report{} },
		}
		covers := func(limit time.Duration) bool {
			command.Policy = passLife(limit)
			return grants.CheckPasses(command) == nil
		}
		_, err := grants.GivePass(&pass.Pass{Root: home, Life: time.Hour}, Scope{Command: command}, audit.Open(home).Begin(audit.Record{}), &keeper.Sealed{})
		time.Sleep(time.Hour - time.Second)
		if err != nil || !covers(time.Hour) || covers(59*time.Minute) {
			t.Errorf("just short of an hour, it does not go by the limit (%v)", err)
		}
		time.Sleep(time.Second)
		if covers(2 * time.Hour) {
			t.Error("it outlived an hour")
		}
	})
}
