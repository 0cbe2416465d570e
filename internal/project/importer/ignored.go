package importer

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"time"
)

// CheckIgnored returns nil only if a file is sure to stay out of a commit: it is in no repository, or git ignores it.
// The error follows "as". None of the path's directories may be a link.
func CheckIgnored(ctx context.Context, path string) error {
	if !inRepository(filepath.Dir(path)) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	// A file that is tracked does not count as ignored.
	git, err := gitCommand(ctx, filepath.Dir(path), "check-ignore", "--quiet", "--", "./"+filepath.Base(path))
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
