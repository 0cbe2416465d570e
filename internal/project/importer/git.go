package importer

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

func gitCommand(ctx context.Context, dir string, args ...string) *exec.Cmd {
	// An agent can write the repository's config, and these would run a program that it names.
	safe := strings.Fields("-c core.fsmonitor=false -c log.showSignature=false -c protocol.allow=never")
	git := exec.CommandContext(ctx, "git", append(safe, args...)...)
	git.Dir, git.Env = dir, append(os.Environ(), "GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=", "LC_ALL=C")
	return git
}

// gitWarning returns "" if the file is in no repository, or git ignores it.
func (f *File) gitWarning(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	dir, name := filepath.Dir(f.target), "./"+filepath.Base(f.target)
	if f.IsAbsent {
		dir, name = f.Project.Root, "./"+f.Rel
	}
	// A file that is tracked does not count as ignored.
	out, err := gitCommand(ctx, dir, "check-ignore", "--quiet", "--", name).CombinedOutput()
	switch {
	case err == nil, errors.Is(err, exec.ErrNotFound), bytes.HasPrefix(out, []byte("fatal: not a git repository")):
		return ""
	case gitCommand(ctx, dir, "ls-files", "--error-unmatch", "--", ":(literal)"+name).Run() == nil:
		return "git tracks " + f.target + ", so a commit would publish the values."
	}
	return "git does not seem to ignore " + f.target + ", so a commit could publish the values."
}
