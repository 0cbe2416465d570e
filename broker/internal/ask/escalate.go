package ask

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"keygrant/internal/approval"
	"keygrant/internal/policy"
)

// errNextChannel means that a stage ended with no answer.
var errNextChannel = errors.New("move on")

// An escalation takes one question from channel to channel.
type escalation struct {
	*Asker
	waiter *waiter
	q      *Question

	// acceptsApprove is set while `keygrant approve` may answer.
	acceptsApprove bool
	// shown is set once a channel has shown the question and got no answer.
	shown       bool
	reasons     []string
	unreachable string
}

// run asks until a person answers. It goes to the next channel only if there is no answer, or a channel cannot be used.
func (e *escalation) run(ctx context.Context) (Answer, error) {
	answer, err := e.tryChannels(ctx)
	reasons := strings.Join(e.reasons, "; ")
	switch {
	case !errors.Is(err, errNextChannel):
		return answer, err
	case e.q.Route.PhoneOnly && !e.shown:
		err = errors.New(reasons)
	case e.unreachable != "":
		err = fmt.Errorf("%w, as %s", approval.ErrDenied, e.unreachable)
	case e.shown && reasons != "":
		err = fmt.Errorf("%w (%s)", approval.ErrSilence, reasons)
	case e.shown:
		err = approval.ErrSilence
	default:
		err = &NoChannelError{Reasons: e.reasons, advice: e.q.advice()}
	}
	return Answer{}, err
}

func (e *escalation) tryChannels(ctx context.Context) (Answer, error) {
	if e.q.Route.PhoneOnly {
		return e.stage(ctx, phoneChannel)
	}
	e.acceptsApprove = slices.Contains(e.q.Route.Order, terminalChannel)
	for _, channel := range e.q.Route.Order {
		if answer, err := e.stage(ctx, channel); !errors.Is(err, errNextChannel) {
			return answer, err
		}
	}
	if e.shown || e.unreachable != "" {
		return Answer{}, errNextChannel
	}
	e.acceptsApprove = true
	if answer, err := e.stage(ctx, dialogChannel); !errors.Is(err, errNextChannel) {
		return answer, err
	}
	if e.shown {
		return e.stage(ctx, phoneChannel)
	}
	return e.stage(ctx, phoneChannel, terminalChannel)
}

// A stage is a set of channels that ask at the same time. The first answer wins.
type stage struct {
	*escalation
	open        []string
	places      map[string]string
	replies     chan reply
	fromApprove chan reply
	asking      sync.WaitGroup
	// locked is set while the phone is skipped because the home is locked.
	locked bool
	// withdraw closes the prompts. covered is set if that was because a pass now covers the request.
	withdraw func()
	covered  bool
}

func (e *escalation) stage(ctx context.Context, channels ...string) (Answer, error) {
	s := &stage{escalation: e, places: map[string]string{}, replies: make(chan reply, len(channels)+1)}
	// A command must not start while a prompt still has the terminal.
	defer s.asking.Wait()
	asking, cancel := context.WithCancel(ctx)
	defer cancel()
	if channels[0] != dialogChannel { // the dialog has its own timeout, which starts when it is shown
		asking, cancel = context.WithTimeout(asking, cmp.Or(e.q.Route.Timeout, policy.DefaultWait))
		defer cancel()
	}
	s.withdraw = cancel
	if e.acceptsApprove && e.q.answerableElsewhere() {
		s.fromApprove = make(chan reply)
	}
	s.start(asking, channels...)
	return s.wait(ctx, asking)
}

func (s *stage) start(ctx context.Context, names ...string) {
	channels := map[string]approval.Channel{}
	for _, name := range names {
		channel, place, err := s.channel(ctx, name, s.q)
		s.locked = s.locked || errors.Is(err, ErrPhoneLocked)
		if err == nil {
			channels[name] = channel
			s.open, s.places[name] = append(s.open, name), place
		} else if !errors.Is(err, ErrNoPhone) || slices.Contains(s.q.Route.Order, name) {
			_ = s.handleReply(reply{answer: Answer{Verdict: approval.Verdict{By: name}}, err: approval.Unavailable("%v", err)})
		}
	}
	if len(channels) == 0 {
		return
	}
	s.updateWaiter(s.waiter, slices.Clone(s.open), s.fromApprove)
	s.reportPlaces()
	progress := "waiting for approval " + strings.Join(s.openPlaces(), " or ")
	if s.locked {
		progress += " (" + ErrPhoneLocked.Error() + ")"
	}
	s.q.Caller.Tell(progress)
	for name, channel := range channels {
		s.asking.Go(func() {
			verdict, err := channel.Ask(ctx, &s.q.Prompt)
			verdict.By = name
			s.replies <- reply{answer: Answer{Verdict: verdict}, err: err}
		})
	}
}

func (s *stage) openPlaces() (places []string) {
	for _, name := range s.open {
		places = append(places, s.places[name])
	}
	return places
}

// reportPlaces tells the channels that have timed out where the request can still be answered.
func (s *stage) reportPlaces() {
	places := s.openPlaces()
	if s.fromApprove != nil && !slices.Contains(places, approvePlace) {
		places = append(places, approvePlace)
	}
	s.q.Prompt.Tracker.WaitsAt(cmp.Or(strings.Join(places, " or "), "for its next channel"))
}

func (s *stage) wait(ctx, asking context.Context) (Answer, error) {
	recheck := time.Tick(100 * time.Millisecond)
	for len(s.open) > 0 {
		var r reply
		select {
		case r = <-s.replies:
		case r = <-s.fromApprove:
		case <-recheck:
			if s.locked && s.Keeper.HasKey(s.q.Use.Catalog) { // `keygrant unlock` has been run
				s.locked = false
				s.start(asking, phoneChannel)
			}
			if !s.covered && s.Grants.CheckPasses(s.q.Grant.Command) == nil {
				s.covered = true
				s.withdraw() // a Deny that was already sent still counts
			}
			continue
		}
		s.open = slices.DeleteFunc(s.open, func(name string) bool { return name == r.answer.Verdict.By })
		switch {
		case ctx.Err() != nil:
			r.err = ctx.Err() // the request was cancelled, so even an Allow is too late
		case s.covered && r.err != nil:
			continue
		case r.answer.Verdict.Pass && s.q.Pass == nil:
			r.err = errors.New("a pass was chosen, but none was offered")
		case errors.Is(r.err, context.DeadlineExceeded):
			r.err = approval.ErrSilence
		}
		if err := s.handleReply(r); !errors.Is(err, errNextChannel) {
			return r.answer, err
		}
		s.reportPlaces()
	}
	if s.covered {
		s.q.Prompt.Tracker.Answered("by a pass that was given for another request")
		return Answer{}, ErrCovered
	}
	return Answer{}, errNextChannel
}

// handleReply logs one channel's reply. It returns nil if the reply is the person's answer.
func (e *escalation) handleReply(r reply) error {
	logErr := e.q.Trail.Add(r.record())
	passed, unavailable := errors.AsType[*approval.UnavailableError](r.err)
	switch {
	case errors.Is(r.err, approval.ErrSilence):
		e.shown = true
		return errNextChannel
	case unavailable:
		if passed.Unreachable {
			e.unreachable = passed.Why
		}
		if !slices.Contains(e.reasons, passed.Why) {
			e.reasons = append(e.reasons, passed.Why)
		}
		return errNextChannel
	case r.err != nil:
		return r.err
	}
	e.q.Prompt.Tracker.PassOffered = e.q.Prompt.Pass != nil
	e.q.Prompt.Tracker.Answered(placeOf(r.answer.Verdict.By))
	if r.answer.Verdict.Allows() {
		return logErr
	}
	return nil
}
