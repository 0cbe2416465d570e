package importer

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"keygrant/internal/command/shell"
	"keygrant/internal/project/dotenv"
	"keygrant/internal/redact/keyshape"
	"keygrant/internal/sys/disk"
	"keygrant/internal/sys/trusted"
)

const gitLimit = 10 * time.Second

// gitCommand fails unless git is a system program.
func gitCommand(ctx context.Context, dir string, args ...string) (*exec.Cmd, error) {
	// An agent can write the repository's config and the user's. These would run a program, or write to a file, that it names.
	safe := strings.Fields("--no-pager -c core.fsmonitor=false -c log.showSignature=false -c protocol.allow=never")
	safeEnv := strings.Fields("GIT_NO_LAZY_FETCH=1 GIT_ALLOW_PROTOCOL= GIT_TRACE2=0 GIT_TRACE2_EVENT=0 GIT_TRACE2_PERF=0 LC_ALL=C")
	needs := trusted.Needs{Name: "git", Variables: strings.Fields("GIT_DIR GIT_WORK_TREE GIT_CEILING_DIRECTORIES GIT_CONFIG_*")}
	git, err := trusted.System(ctx, needs, append(safe, args...)...)
	if err == nil {
		git.Dir, git.Env = dir, append(git.Env, safeEnv...)
	}
	return git, err
}

func inRepository(dir string) bool {
	return slices.ContainsFunc(shell.Upwards(dir), func(dir string) bool { return disk.Exists(filepath.Join(dir, ".git")) })
}

// CheckIgnored returns nil only if a file is sure to stay out of a commit: it is in no repository, or git ignores it.
// The error follows "as". None of the path's directories may be a link, and they need not exist.
func CheckIgnored(ctx context.Context, path string) error {
	dir := filepath.Dir(path)
	if !inRepository(dir) {
		return nil
	}
	for !disk.Exists(dir) {
		dir = filepath.Dir(dir)
	}
	name := "." + filepath.ToSlash(strings.TrimPrefix(path, dir))
	ctx, cancel := context.WithTimeout(ctx, gitLimit)
	defer cancel()
	// A file that is tracked does not count as ignored.
	git, err := gitCommand(ctx, dir, "check-ignore", "--quiet", "--", name)
	if err == nil {
		err = git.Run()
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 1 {
		return errors.New("git tracks it or does not ignore it")
	} else if err != nil {
		return fmt.Errorf("git could not say whether it ignores it (%w)", err)
	}
	return nil
}

// askGit finds whether the file may be served, and leaves the values that are committed: other checkouts and CI rely on them.
func (f *File) askGit(ctx context.Context, canServe bool) {
	f.canServe, f.errIgnored = canServe, CheckIgnored(ctx, f.target)
	if f.errIgnored == nil || len(f.Secrets()) == 0 {
		return
	}
	var text strings.Builder
	gather := func(line string) bool {
		text.WriteString(line + "\n")
		return text.Len() > dotenv.MaxSize
	}
	// These fail for a file that is no longer tracked, or has never been committed.
	dir, name := filepath.Dir(f.target), ":./"+filepath.Base(f.target)
	if _, err := gitPrints(ctx, dir, gather, "cat-file", "-e", name); err == nil {
		_, _ = gitPrints(ctx, dir, gather, "cat-file", "blob", "HEAD"+name)
	}
	committed := dotenv.Effective(dotenv.Parse(text.String()))
	for _, s := range f.Secrets() {
		switch {
		case committed[s.Name].Value != s.Value || s.Why == asSaid:
		case s.Managed, s.Why == keyshape.ByName && !keyshape.Scrambled(s.Value):
			s.Secret, s.Why = false, "it is committed"
		default:
			s.KeepInFile("it is committed: if it is real, replace the key, as git's history keeps it; --secret %s moves it all the same",
				s.Name)
		}
	}
}
