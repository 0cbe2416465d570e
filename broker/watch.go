package broker

import (
	"context"
	"crypto/rand"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"keygrant/broker/internal/keeper"
	"keygrant/internal/approval"
	"keygrant/internal/audit"
	"keygrant/internal/run"
	"keygrant/internal/run/confine"
	"keygrant/secrets"
)

// askingAbout holds the files that a person is being asked about, as every running command's watch finds the same ones.
var askingAbout sync.Map

// watch looks after the guarded files while a command runs. One that appears ends the pass.
// finish makes the exit an error if that happened, or if git could not replace one.
func (r *release) watch(ctx context.Context, spec confine.Spec) (finish func(*run.Exit), err error) {
	var mu sync.Mutex
	var notes []string
	stale, end := spec.TrackStale(), func() {}
	if spec.Pass != nil {
		end, err = spec.Pass.Watch(func(appeared []string) {
			r.gate.Grants.EndPasses(r.confinement.passRoot)
			mu.Lock()
			defer mu.Unlock()
			notes = append(notes, r.handleAppeared(context.WithoutCancel(ctx), appeared)+". Tell the user. "+
				`If the command must make such a file, see what it left half done, and call again with "unconfined": true`)
		})
	}
	return func(exit *run.Exit) {
		end()
		mu.Lock()
		defer mu.Unlock()
		if note := stale(); note != "" {
			notes = append(notes, note)
		}
		exit.Notes, exit.Damaged = append(exit.Notes, notes...), exit.Damaged || notes != nil
	}, err
}

// handleAppeared records guarded files that have appeared, and has the person say whether they are theirs. It returns what it did.
func (r *release) handleAppeared(ctx context.Context, paths []string) string {
	for i, path := range paths {
		paths[i] = firstLink(path)
	}
	paths = slices.Compact(paths)
	list, suffix := strings.Join(paths, ", "), ".keygrant-"+rand.Text()[:6]
	left := slices.DeleteFunc(paths, func(path string) bool {
		// Neither a person nor git writes these where they are watched, and an editor's next `git status` would obey them.
		isCommands := slices.Contains([]string{"commondir", "HEAD"}, filepath.Base(path))
		return isCommands && os.Rename(path, path+suffix) == nil
	})
	question, outcome := "Move this aside?", "keygrant cannot tell who made it, so it stays unless the user has it moved aside"
	advice := "If you or your editor made it, choose Deny, and it stays. Allow adds " + suffix + " to its name."
	if len(left) == 0 {
		outcome = "It was moved aside, with " + suffix + " added to its name"
		question, advice = "A command made this. Carry on?", outcome+". Either answer only closes this prompt."
	}
	note := "the command was stopped and the pass has ended, as " + list + " appeared, which can make other programs run code. " + outcome
	_ = r.trail.Add(audit.Record{Event: audit.Revoke, Detail: note}) // the pass ends either way
	if _, isAsked := askingAbout.LoadOrStore(list, true); isAsked {
		return note
	}
	c := r.gate.NewConfirmation("move aside "+list, keeper.Use{}, question)
	c.Words.Subject = approval.Line(list)
	c.Words.Warnings = []string{"It appeared while a command ran under a pass, and can make other programs run code. " +
		"The command was stopped, and the pass has ended.", advice}
	c.Words.AddFact("Command", r.trail.Summary())
	go func() {
		defer askingAbout.Delete(list)
		err := r.gate.Store.Settled(func(now *secrets.Catalog) error {
			c.Needs.Use.Catalog = now
			return r.gate.Confirm(ctx, c)
		})
		if err != nil {
			return
		}
		for _, path := range left {
			if err := os.Rename(firstLink(path), firstLink(path)+suffix); err != nil {
				c.Needs.Trail.Fail(err)
			}
		}
	}()
	return note
}

// firstLink returns the first link on the way to path, or else path. That is what is new, and what it leads to may be anyone's.
func firstLink(path string) string {
	for i, c := range path {
		if c != '/' {
			continue
		}
		if _, err := os.Readlink(path[:i]); err == nil {
			return path[:i]
		}
	}
	return path
}
