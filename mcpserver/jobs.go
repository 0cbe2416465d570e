package mcpserver

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"keygrant/broker"
	"keygrant/internal/approval"
	"keygrant/mcpserver/elicit"
)

const (
	maxJobs = 32
	// maxFinished is how many ended jobs stay for wait_for_job.
	maxFinished = 32
	// rejoinWindow is how long a repeated call is given a result that nobody collected.
	rejoinWindow = 2 * time.Minute
)

// A state is how far an unfinished job has got.
type state int

const (
	starting state = iota
	awaitingApproval
	running
)

// A status is a state, and how the broker words it.
type status struct {
	state state
	text  string
}

// A job is a request that can outlast the call that made it.
type job struct {
	id, identity   string
	stop           context.CancelFunc
	stdout, stderr excerpt
	links          chan *elicit.Link
	link           atomic.Pointer[elicit.Link] // the latest
	retired        atomic.Bool                 // it answers no repeated call

	done chan struct{}
	// These are set before done is closed.
	outcome outcome
	err     error
	ended   time.Time
	reading broker.Snapshot

	mu        sync.Mutex
	status    status
	changed   chan struct{} // closed when status changes
	waiters   int
	announced bool // the agent has been given its ID
	// attended is when a call last waited for it, or its command started.
	attended time.Time
	// limit words what will end its command.
	limit string
	// warnings are those that no result has had yet.
	warnings []string
}

func (j *job) setProgress(text string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.status = status{awaitingApproval, text}
	if text == broker.Running {
		j.status.state, j.attended = running, time.Now()
	}
	close(j.changed)
	j.changed = make(chan struct{})
}

func (j *job) warn(text string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.warnings = append(j.warnings, text)
	close(j.changed)
	j.changed = make(chan struct{})
}

// takeWarnings returns them as lines to add to a result. A finished job keeps them, as it does its output.
func (j *job) takeWarnings(finished bool) (lines string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, text := range j.warnings {
		lines += "\nkeygrant: " + approval.Line(text)
	}
	if !finished {
		j.warnings = nil
	}
	return lines
}

// watch returns the job's status, whether it has new warnings, and a channel that is closed when either changes.
func (j *job) watch() (now status, hasWarnings bool, changed <-chan struct{}) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.status, len(j.warnings) > 0, j.changed
}

func (j *job) finished() bool {
	select {
	case <-j.done:
		return true
	default:
		return false
	}
}

func (j *job) answers(identity string) bool { return j.identity == identity && !j.retired.Load() }

// resultStands and commandFailed are for a job that has finished.
func (j *job) resultStands() bool {
	return time.Since(j.ended) < rejoinWindow && (j.err == nil || errors.Is(j.err, approval.ErrDenied))
}

func (j *job) commandFailed() bool { return j.err == nil && j.outcome.failed }

// rejoin adds a waiter if a call of this identity is a repeat of the job's.
func (j *job) rejoin(identity string) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	if !j.answers(identity) || j.finished() && !j.resultStands() {
		return false
	}
	j.waiters++
	return true
}

// leave ends one call's wait. The last to leave by being cancelled stops the job,
// unless its command is running and the agent has its ID.
func (j *job) leave(cancelled bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.waiters--
	j.attended = time.Now()
	runsOn := j.announced && j.status.state == running
	if !cancelled {
		j.announced = true
	} else if j.waiters == 0 && !j.finished() && !runsOn {
		j.stop()
		j.retired.Store(true)
	}
}

type jobTable struct {
	life    context.Context
	running sync.WaitGroup

	mu   sync.Mutex
	jobs []*job
}

// retireOutdated keeps an ended job from answering a new call, if its result may no longer be that call's.
func (t *jobTable) retireOutdated(ctx context.Context, identity string) {
	t.mu.Lock()
	jobs := slices.Clone(t.jobs)
	t.mu.Unlock()
	for _, j := range jobs {
		if !j.answers(identity) || !j.finished() || j.reading.Unchanged == nil {
			continue
		}
		// Where not every script is known, a failure may have been fixed unseen.
		mayBeFixed := j.commandFailed() && !j.reading.Complete
		if mayBeFixed || !j.reading.Unchanged(ctx) && ctx.Err() == nil {
			j.retired.Store(true)
		}
	}
}

// join returns the job that an identical call started, or starts work as a new
// one. The caller must leave it.
func (t *jobTable) join(identity string, work jobFunc) (*job, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	unfinished := 0
	for _, j := range t.jobs {
		if j.rejoin(identity) {
			return j, nil
		}
		if !j.finished() {
			unfinished++
		}
	}
	if unfinished >= maxJobs {
		return nil, fmt.Errorf("%d jobs are unfinished, which is the limit: use wait_for_job or stop_job", maxJobs)
	}
	if len(t.jobs)-unfinished >= maxFinished {
		oldest := slices.IndexFunc(t.jobs, func(j *job) bool { return j.finished() && j.retired.Load() })
		if oldest < 0 {
			oldest = slices.IndexFunc(t.jobs, (*job).finished)
		}
		t.jobs = slices.Delete(t.jobs, oldest, oldest+1)
	}

	ctx, stop := context.WithCancel(t.life)
	j := &job{
		id: "job-" + strings.ToLower(rand.Text()[:8]), identity: identity, stop: stop, waiters: 1,
		status: status{starting, "starting"}, changed: make(chan struct{}), done: make(chan struct{}), links: make(chan *elicit.Link),
	}
	t.jobs = append(t.jobs, j)
	t.running.Go(func() {
		defer func() {
			if recover() != nil {
				j.err = errInternal
			}
			stop()
			j.ended = time.Now()
			close(j.done)
		}()
		j.outcome, j.err = work(ctx, j)
	})
	return j, nil
}

// find returns a job, which the caller must leave.
func (t *jobTable) find(id string) (*job, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, j := range t.jobs {
		if j.id == id {
			j.mu.Lock()
			defer j.mu.Unlock()
			j.waiters++
			return j, nil
		}
	}
	return nil, fmt.Errorf("this session has no job %.40q", id)
}

// drain gives stopped jobs a moment to reach the audit log. Their processes end with this one.
func (t *jobTable) drain() {
	done := make(chan struct{})
	go func() {
		t.running.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(3 * time.Second):
	}
}
