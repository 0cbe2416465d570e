package mcpserver

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"keygrant/broker"
	"keygrant/internal/run"
)

// serving is a command that is approved after a while, and then prints until it is stopped.
func serving(approval, timeout time.Duration) task {
	return func(ctx context.Context, j *job) (outcome, error) {
		ctx = j.limitTo(ctx, timeout)
		j.setProgress(broker.AtDialog)
		time.Sleep(approval)
		j.setProgress(broker.Running)
		for {
			select {
			case <-time.After(10 * time.Second):
				fmt.Fprint(&j.stdout, strings.Repeat("GET /\n", 1000))
			case <-ctx.Done():
				return exitOutcome(run.Exit{TimedOut: errors.Is(context.Cause(ctx), context.DeadlineExceeded)}, timeout), nil
			}
		}
	}
}

func (s *service) poll(ctx context.Context, wait time.Duration) string {
	result, err := s.waitForJob(ctx, &call{began: time.Now()}, jobArguments{Job: s.jobs.jobs[0].id, Wait: new(wait.Seconds())})
	return fmt.Sprint(result.Content, err)
}

func (s *service) endsAfter(t *testing.T, left time.Duration) {
	t.Helper()
	time.Sleep(left - time.Second)
	if s.jobs.jobs[0].finished() {
		t.Fatal("the job ended early")
	}
	time.Sleep(time.Second)
	synctest.Wait()
	if !s.jobs.jobs[0].finished() {
		t.Fatal("the job is still running")
	}
}

func TestAJobRunsForAsLongAsItIsPolled(t *testing.T) {
	says := func(t *testing.T, text, want string) {
		t.Helper()
		if !strings.Contains(text, want) {
			t.Fatalf("%q is missing from %.300q", want, text)
		}
	}
	withService(t, "for hours, in bounded memory", func(t *testing.T, s *service) {
		says(t, s.ask(t.Context(), "dev", serving(0, 0)), "at least every 10 minutes")
		for range 40 {
			time.Sleep(idleLimit - time.Second)
			says(t, s.poll(t.Context(), 0), "not finished: running")
		}
		says(t, s.poll(t.Context(), maxWait), "not finished: running")
		s.endsAfter(t, idleLimit)
		if kept := s.jobs.jobs[0].stdout.kept; cap(kept.head)+cap(kept.tail) > 5*maxOutput {
			t.Errorf("it holds %d bytes", cap(kept.head)+cap(kept.tail))
		}
		says(t, s.poll(t.Context(), 0), "no call had waited for it for 10 minutes")
	})
	withService(t, "counting from its start, however long the approval took", func(t *testing.T, s *service) {
		s.ask(t.Context(), "dev", serving(16*time.Minute, 0))
		s.endsAfter(t, 15*time.Minute+idleLimit)
	})
	withService(t, "unless it has a timeout, which is then its only limit", func(t *testing.T, s *service) {
		says(t, s.ask(t.Context(), "dev", serving(0, 2*time.Hour)), "7200 s after it started")
		time.Sleep(time.Hour)
		says(t, s.poll(t.Context(), 0), "not finished: running")
	})
}
