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
	// maxFinished is how many finished jobs are kept for wait_for_job.
	maxFinished = 32
	// rejoinWindow is how long an uncollected result is kept for a repeat of its call.
	rejoinWindow = 2 * time.Minute
)

// A state is how far an unfinished job has got.
type state int

const (
	starting state = iota
	awaitingApproval
	running
)

// A status is a state, with the broker's text for it.
type status struct {
	state state
	text  string
}

// A job is a request that can outlive the call that made it.
type job struct {
	id, identity   string
	stop           context.CancelFunc
	stdout, stderr outputBuffer
	links          chan *elicit.Link
	link           atomic.Pointer[elicit.Link] // the latest
	retired        atomic.Bool                 // a repeated call may not join it

	done chan struct{}
	// These are set before done is closed.
	outcome outcome
	err     error
	ended   time.Time
	reading broker.Snapshot

	mu         sync.Mutex
	status     status
	changed    chan struct{} // closed when status changes
	waiters    int
	idReported bool // the agent has been given the job's ID
	// idleSince is when a call last waited for the job, or when its command started.
	idleSince time.Time
	// limit tells the agent what will end the command.
	limit string
	// warnings holds those that have not been reported yet.
	warnings []string
}

func (j *job) setProgress(text string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.status = status{awaitingApproval, text}
	if text == broker.Running {
		j.status.state, j.idleSince = running, time.Now()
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

// takeWarnings returns the warnings as lines for a result. A finished job keeps them, as it keeps its output.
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

func (j *job) matches(identity string) bool { return j.identity == identity && !j.retired.Load() }

// isReusable reports whether a repeated call may get this job's result. The job must have finished.
func (j *job) isReusable() bool {
	return time.Since(j.ended) < rejoinWindow && (j.err == nil || errors.Is(j.err, approval.ErrDenied))
}

// commandFailed reports whether the command ran and failed. The job must have finished.
func (j *job) commandFailed() bool { return j.err == nil && j.outcome.failed }

// rejoin adds a waiter and returns true, if a call with this identity is a repeat that may share the job.
func (j *job) rejoin(identity string) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	if !j.matches(identity) || j.finished() && !j.isReusable() {
		return false
	}
	j.waiters++
	return true
}

// leave removes a waiter.
// If the last waiter was cancelled, it stops the job, unless the command is running and the agent has the job's ID.
func (j *job) leave(cancelled bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.waiters--
	j.idleSince = time.Now()
	keepsRunning := j.idReported && j.status.state == running
	if !cancelled {
		j.idReported = true
	} else if j.waiters == 0 && !j.finished() && !keepsRunning {
		j.stop()
		j.retired.Store(true)
	}
}

type jobTable struct {
	lifetime context.Context
	running  sync.WaitGroup

	mu   sync.Mutex
	jobs []*job
}

// retireOutdated stops new calls from joining a finished job, if running it again could give another result.
func (t *jobTable) retireOutdated(ctx context.Context, identity string) {
	t.mu.Lock()
	jobs := slices.Clone(t.jobs)
	t.mu.Unlock()
	for _, j := range jobs {
		if !j.matches(identity) || !j.finished() || j.reading.Unchanged == nil {
			continue
		}
		// If some scripts are unknown, the agent may have fixed one without keygrant noticing.
		mayBeFixed := j.commandFailed() && !j.reading.Complete
		if mayBeFixed || !j.reading.Unchanged(ctx) && ctx.Err() == nil {
			j.retired.Store(true)
		}
	}
}

// join returns the job that an identical call started, or starts a new job. The caller must call leave.
func (t *jobTable) join(identity string, do jobFunc) (*job, error) {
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

	ctx, stop := context.WithCancel(t.lifetime)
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
		j.outcome, j.err = do(ctx, j)
	})
	return j, nil
}

// find returns the job with this ID, and adds a waiter. The caller must call leave.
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

// drain gives stopped jobs a moment to write to the audit log. Their processes end when this one does.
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
