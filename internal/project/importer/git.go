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

const gitTimeout = 10 * time.Second

// gitCommand returns a git command that is safe to run in an untrusted repository. It fails unless git is a system program.
func gitCommand(ctx context.Context, dir string, args ...string) (*exec.Cmd, error) {
	// An agent can edit git's config. These options turn off the settings that would run a program or write to a file.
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

// CheckIgnored returns nil only if a file cannot be committed: it is outside any repository, or git ignores it.
// The error is worded to follow "as". The directories in path need not exist, but must not be links.
func CheckIgnored(ctx context.Context, path string) error {
	dir := filepath.Dir(path)
	if !inRepository(dir) {
		return nil
	}
	for !disk.Exists(dir) {
		dir = filepath.Dir(dir)
	}
	name := "." + filepath.ToSlash(strings.TrimPrefix(path, dir))
	ctx, cancel := context.WithTimeout(ctx, gitTimeout)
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

// checkGit finds out whether the file can be served.
// It keeps committed values in the file, because other checkouts and CI rely on them.
func (f *File) checkGit(ctx context.Context, canServe bool) {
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
	if _, err := searchGitOutput(ctx, dir, gather, "cat-file", "-e", name); err == nil {
		_, _ = searchGitOutput(ctx, dir, gather, "cat-file", "blob", "HEAD"+name)
	}
	committed := dotenv.Effective(dotenv.Parse(text.String()))
	for _, s := range f.Secrets() {
		switch {
		case committed[s.Name].Value != s.Value || s.Why == whyUserChose:
		case s.Managed, s.Why == keyshape.ByName && !keyshape.Scrambled(s.Value):
			s.Secret, s.Why = false, "it is committed"
		default:
			s.KeepInFile("it is committed: if it is real, replace the key, as git's history keeps it; --secret %s moves it anyway",
				s.Name)
		}
	}
}
