package broker

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"keygrant/broker/internal/keeper"
	"keygrant/broker/internal/plan"
	"keygrant/internal/approval"
	"keygrant/internal/audit"
	"keygrant/internal/command/pin"
	"keygrant/internal/deliver/served"
	"keygrant/internal/redact"
	"keygrant/internal/run"
	"keygrant/internal/run/confine"
	"keygrant/secrets"
)

// newFiles tracks the guarded files that were created while a command ran under a pass.
type newFiles struct {
	// asking maps a list of files to the function that cancels its prompt. Every running command finds the same files, and
	// only one should ask.
	asking  sync.Map
	pending sync.WaitGroup
	// unanswered holds the paths whose prompt nobody answered.
	unanswered sync.Map
}

// close cancels the open prompts.
func (n *newFiles) close() {
	for _, cancel := range n.asking.Range {
		cancel.(context.CancelFunc)()
	}
	n.pending.Wait()
}

// warnings returns a warning for each unanswered file that still exists. Later prompts show them.
func (n *newFiles) warnings() (lines []string) {
	for key := range n.unanswered.Range {
		path := key.(string)
		if _, err := os.Lstat(path); err == nil {
			lines = append(lines, approval.Line(path)+" appeared under a pass, and can make other programs run code. Check it.")
		}
	}
	slices.Sort(lines)
	return lines
}

// watch watches the guarded files while a command runs. A new one ends the pass. finish marks the exit as damaged if that
// happened, or if git could not replace a guarded file.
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
				`If the command must make such a file, check for unfinished changes, and call again with "unconfined": true`)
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

// handleAppeared logs new guarded files, and asks the person whether to move them aside. It returns a note for the agent.
func (r *release) handleAppeared(ctx context.Context, paths []string) string {
	for i, path := range paths {
		paths[i] = firstLink(path)
	}
	paths = slices.Compact(paths)
	list, suffix := strings.Join(paths, ", "), ".keygrant-"+rand.Text()[:6]
	left := slices.DeleteFunc(paths, func(path string) bool { return r.madeByCommand(path) && moveAside(path, suffix) == nil })
	question := "Move this aside?"
	outcome := "keygrant cannot tell who made it, so it stays unless the user allows moving it aside"
	advice := "If you or your editor made it, choose Deny, and it stays. Allow adds " + suffix + " to its name."
	if len(left) == 0 {
		outcome = "It was moved aside, with " + suffix + " added to its name"
		question, advice = "A command created this. Continue?", outcome+". Either answer only closes this prompt."
	}
	note := "the command was stopped and the pass has ended, as " + list + " appeared, which can make other programs run code. " + outcome
	_ = r.trail.Add(audit.Record{Event: audit.Revoke, Detail: note}) // the pass ends either way
	ctx, cancel := context.WithCancel(ctx)
	if _, isAsked := r.newFiles.asking.LoadOrStore(list, cancel); isAsked {
		cancel()
		return note
	}
	c := r.gate.NewConfirmation("move aside "+list, keeper.Use{}, question)
	c.Words.Subject = approval.Line(list)
	c.Words.Warnings = []string{"It appeared while a command ran under a pass, and can make other programs run code. " +
		"The command was stopped, and the pass has ended.", advice}
	c.Words.AddFact("Command", r.trail.Summary())
	r.newFiles.pending.Go(func() {
		defer r.newFiles.asking.Delete(list)
		defer cancel()
		answer := r.gate.Store.WithRetry(func(now *secrets.Catalog) error {
			c.Needs.Use.Catalog = now
			return r.gate.Confirm(ctx, c)
		})
		if errors.Is(answer, approval.ErrDenied) {
			return
		}
		for _, path := range left {
			if path = firstLink(path); answer != nil {
				r.newFiles.unanswered.Store(path, true)
				continue
			}
			detail := "moved " + path + " to " + path + suffix
			if err := moveAside(path, suffix); err != nil {
				detail = "could not move a new guarded file aside: " + err.Error()
			}
			_ = r.trail.Add(audit.Record{Event: audit.Revoke, Detail: detail}) // there is no caller to report an error to
		}
	})
	return note
}

// madeByCommand reports whether the command clearly created a new file. The kernel does not say who created it.
func (r *release) madeByCommand(path string) bool {
	name := filepath.Base(path)
	// People and git do not create these in a watched directory, and an editor's next `git status` would use them.
	if name == "commondir" || name == "HEAD" {
		return true
	}
	name = strings.TrimPrefix(path, r.confinement.passRoot+"/")
	namesIt := func(script pin.Script) bool { return strings.Contains(script.Text, name) }
	return strings.Contains(r.plan.Text, name) || slices.ContainsFunc(r.plan.Analysis.Scripts, namesIt)
}

// moveAside renames a new file. It restores the owner's permissions on its directories, which the command may have removed.
func moveAside(path, suffix string) error {
	err := os.Rename(path, path+suffix)
	if !errors.Is(err, fs.ErrPermission) {
		return err
	}
	for i, c := range path {
		if c != '/' || i == 0 {
			continue
		}
		info, err := os.Lstat(path[:i])
		if err != nil || !info.IsDir() {
			break
		}
		_ = os.Chmod(path[:i], info.Mode()|0o700) // this fails for another user's directory
	}
	path = firstLink(path) // the old permissions may have hidden a symlink
	return os.Rename(path, path+suffix)
}

// firstLink returns the first symlink among the directories of path, or path itself if there is none. The symlink is the
// new file. Its target may belong to anyone, and must not be moved.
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

// watchServed warns the caller as soon as a served file is edited, by the command or from outside, until stop is called.
func watchServed(p *plan.Plan, mask *redact.Set) (_ *redact.Set, stop func()) {
	var files []served.File
	for _, file := range p.Served {
		files = append(files, file.File)
	}
	watch := served.StartWatch(files, p.Caller.Warn)
	if files != nil {
		mask = mask.Watched(watch.Output)
	}
	return mask, watch.Stop
}
