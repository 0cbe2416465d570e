package broker

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"keygrant/broker/internal/keeper"
	"keygrant/internal/audit"
	"keygrant/internal/run"
	"keygrant/internal/run/confine"
)

// askingAbout holds the files that a person is being asked about, as every running command's watch finds the same ones.
var askingAbout sync.Map

// watch ends the pass if a guarded file appears while its command runs. finish says so in the command's exit.
func (r *release) watch(ctx context.Context, pass *confine.Pass) (finish func(*run.Exit), err error) {
	if pass == nil {
		return func(*run.Exit) {}, nil
	}
	var mu sync.Mutex
	var notes []string
	end, err := pass.Watch(func(appeared []string) {
		r.gate.Grants.EndPasses(r.confinement.passRoot)
		mu.Lock()
		defer mu.Unlock()
		for _, path := range appeared {
			notes = append(notes, r.handleAppeared(context.WithoutCancel(ctx), firstLink(path)))
		}
	})
	return func(exit *run.Exit) {
		end()
		mu.Lock()
		defer mu.Unlock()
		if notes != nil {
			exit.Damaged = true
			exit.Notes = append(slices.Concat(exit.Notes, notes), "the command was stopped, and the pass has ended. Tell the user. "+
				`If the command must make such a file, check what it left half done, and call again with "unconfined": true`)
		}
	}, err
}

// handleAppeared records a guarded file, and has the person say whether it is theirs. It returns a note for the agent.
func (r *release) handleAppeared(ctx context.Context, path string) string {
	what, aside := path+" appeared, and can make other programs run code", path+".keygrant-"+rand.Text()[:6]
	// Neither a person nor git writes these where they are watched, and an editor's next `git status` would obey them.
	isCommands := slices.Contains([]string{"commondir", "HEAD"}, filepath.Base(path))
	isMoved := isCommands && os.Rename(path, aside) == nil
	question, outcome := "Move this file aside?", "keygrant cannot tell who made it, so it is still there, and the user is asked about it"
	advice := "If you or your editor made it, choose Deny, and it stays. Allow renames it to " + filepath.Base(aside) + "."
	if isMoved {
		outcome = "it was moved to " + aside
		question, advice = "A command made this file. Have you seen this notice?", "It was moved to "+aside+". Your answer changes nothing."
	}
	note := what + ": " + outcome
	_ = r.trail.Add(audit.Record{Event: audit.Revoke, Detail: "the pass has ended, as " + note}) // it ends either way
	if _, isAsked := askingAbout.LoadOrStore(path, true); isAsked {
		return note
	}
	c := r.gate.NewConfirmation("move aside "+path, keeper.Use{}, question)
	c.Words.Subject = path
	c.Words.Warnings = []string{"This file can make other programs run code. It appeared while a command ran under a pass. " +
		"The command was stopped, and the pass has ended.", advice}
	c.Words.AddFact("Command", r.trail.Summary())
	go func() {
		defer askingAbout.Delete(path)
		if r.gate.Confirm(ctx, c) != nil || isMoved {
			return
		}
		if err := os.Rename(path, aside); err != nil {
			c.Needs.Trail.Fail(fmt.Errorf("the file is still there: %w", err))
		}
	}()
	return note
}

// firstLink returns the first link on the way to path, or else path. That is what is new, and what it leads to may be anyone's.
func firstLink(path string) string {
	for i, c := range path {
		if _, err := os.Readlink(path[:i]); c == '/' && err == nil {
			return path[:i]
		}
	}
	return path
}
