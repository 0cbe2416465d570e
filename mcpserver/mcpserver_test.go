package mcpserver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"keygrant/broker"
	"keygrant/internal/approval"
	"keygrant/mcpserver/elicit"
)

type task = func(context.Context, *job) (outcome, error)

// withService runs a test on a clock that moves only when all is waiting.
func withService(t *testing.T, name string, test func(*testing.T, *service)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) { test(t, &service{jobs: &jobTable{lifetime: t.Context()}}) })
	})
}

// ask makes a call that waits a minute, and returns its text.
func (s *service) ask(ctx context.Context, identity string, do task) string {
	result, err := s.runJob(ctx, &call{began: time.Now()}, identity, time.Minute, do)
	if err != nil {
		return err.Error()
	}
	return result.Content[0].(mcp.TextContent).Text
}

func stayAt(progress string) task {
	return func(ctx context.Context, j *job) (outcome, error) {
		j.setProgress(progress)
		<-ctx.Done()
		return outcome{}, ctx.Err()
	}
}

func begins(t *testing.T, text, want string) {
	t.Helper()
	if !strings.HasPrefix(text, want) {
		t.Errorf("got %q, want it to begin with %q", text, want)
	}
}

func TestARepeatedCallRunsAgainOnlyIfTheResultCannotStand(t *testing.T) {
	reading := func(unchanged, complete bool) broker.Snapshot {
		return broker.Snapshot{Unchanged: func(context.Context) bool { return unchanged }, Complete: complete}
	}
	for name, c := range map[string]struct {
		pause   time.Duration
		reading broker.Snapshot
		failed  bool
		err     error
		runs    int
	}{
		"still running":               {runs: 1},
		"ended unseen":                {pause: time.Minute, reading: reading(true, false), runs: 1},
		"denied unseen":               {pause: time.Minute, err: approval.ErrDenied, runs: 1},
		"failed, all scripts known":   {pause: time.Minute, reading: reading(true, true), failed: true, runs: 1},
		"failed, some script unknown": {pause: time.Minute, reading: reading(true, false), failed: true, runs: 2},
		"a script changed":            {pause: time.Minute, reading: reading(false, true), runs: 2},
		"unanswered":                  {pause: time.Minute, err: approval.ErrSilence, runs: 2},
		"ended long ago":              {pause: time.Minute + rejoinWindow, runs: 2},
	} {
		withService(t, name, func(t *testing.T, s *service) {
			runs := 0
			do := func(_ context.Context, j *job) (outcome, error) {
				runs++
				j.reading = c.reading
				if runs == 1 {
					time.Sleep(90 * time.Second)
				}
				return outcome{failed: c.failed}, c.err
			}
			begins(t, s.ask(t.Context(), "same", do), "not finished: starting. Call wait_for_job")
			time.Sleep(c.pause)
			s.ask(t.Context(), "same", do)
			if runs != c.runs {
				t.Errorf("it ran %d times, want %d", runs, c.runs)
			}
			s.ask(t.Context(), "same", do)
			if runs != c.runs+1 {
				t.Error("a result was given twice")
			}
		})
	}
}

func TestCancellingStopsAJobUnlessItIsStillWanted(t *testing.T) {
	for name, c := range map[string]struct {
		progress                       string
		idReported, otherWaiter, stops bool
	}{
		"running":            {progress: broker.Running, stops: true},
		"running, announced": {progress: broker.Running, idReported: true},
		"asking, announced":  {progress: broker.AtDialog, idReported: true, stops: true},
		"asking, awaited":    {progress: broker.AtDialog, otherWaiter: true},
	} {
		withService(t, name, func(t *testing.T, s *service) {
			do := stayAt(c.progress)
			if c.idReported {
				begins(t, s.ask(t.Context(), "same", do), "not finished: "+c.progress)
			}
			if c.otherWaiter {
				go s.ask(t.Context(), "same", do)
			}
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			s.ask(ctx, "same", do)
			synctest.Wait()
			if len(s.jobs.jobs) != 1 || s.jobs.jobs[0].finished() != c.stops {
				t.Errorf("want one job, stopped: %v", c.stops)
			}
		})
	}
}

func TestAcceptingALinkOnlyOpensIt(t *testing.T) {
	for action, want := range map[string]string{"accept": "opened", "decline": "denied", "cancel": "the client did not open", "": "the client did not open"} {
		withService(t, action, func(t *testing.T, s *service) {
			do := func(ctx context.Context, j *job) (outcome, error) {
				return outcome{text: "opened"}, elicit.Opener(j.offerLink)(ctx, "http://localhost/page")
			}
			c := &call{modern: true}
			offer, _ := s.runJob(t.Context(), c, "same", time.Minute, do)
			if data, _ := json.Marshal(offer); !strings.Contains(string(data), "localhost/page") || len(offer.Content) > 0 {
				t.Fatalf("the link must be offered, and not as content: %s", data)
			}
			repeat := fmt.Sprintf(`{"requestState":%q,"inputResponses":{"keygrant":{"action":%q}}}`, offer.RequestState, action)
			if err := json.Unmarshal([]byte(repeat), &c.request.Params); err != nil {
				t.Fatal(err)
			}
			result, _ := s.runJob(t.Context(), c, "same", time.Minute, do)
			if !strings.Contains(fmt.Sprint(result.Content), want) || result.IsError != (action != "accept") {
				t.Errorf("got %+v, want %q", result, want)
			}
		})
	}
}

func TestJobs(t *testing.T) {
	withService(t, "are bounded", func(t *testing.T, s *service) {
		for range 3 * maxFinished {
			s.ask(t.Context(), "ends", func(context.Context, *job) (outcome, error) { return outcome{}, errors.New("no") })
		}
		if len(s.jobs.jobs) != maxFinished {
			t.Errorf("%d ended jobs are kept", len(s.jobs.jobs))
		}
		for i := range maxJobs {
			begins(t, s.ask(t.Context(), fmt.Sprint(i), stayAt(broker.Running)), "not finished: running")
		}
		begins(t, s.ask(t.Context(), "one more", nil), "32 jobs are unfinished")
	})
	withService(t, "keep a panic's value to themselves", func(t *testing.T, s *service) {
		text := s.ask(t.Context(), "panics", func(context.Context, *job) (outcome, error) { panic("a value") })
		if text != "error: "+errInternal.Error() {
			t.Errorf("got %q", text)
		}
	})
}

func TestAnExcerptIsBoundedAndKeepsBothEnds(t *testing.T) {
	var e outputBuffer
	for i := range 100_000 {
		fmt.Fprintf(&e, "é%d\n", i)
	}
	for room := maxOutput - 8; room <= maxOutput; room++ {
		text := e.take(false).truncate(room)
		if !strings.HasPrefix(text, "é0\n") || !strings.HasSuffix(text, "é99999\n") || strings.Contains(text, "\uFFFD") || len(text) > room+50 {
			t.Fatalf("in %d bytes: %q", room, text)
		}
	}
	if held := cap(e.kept.head) + cap(e.kept.tail); held > 5*maxOutput {
		t.Errorf("it holds %d bytes", held)
	}
	if e.take(true).size == 0 || e.take(true).size != 0 {
		t.Error("a running job's output must be reported once")
	}
}

func TestTheWaitFitsTheClient(t *testing.T) {
	for client, want := range map[string]time.Duration{"": 50, "opencode": 50, "codex-mcp-client": 50, "claude-code": 110, "gemini-cli-mcp-client": 240} {
		if got, _ := (&call{client: client}).waitTime(nil); got != want*time.Second {
			t.Errorf("%q waits %v", client, got)
		}
	}
}
