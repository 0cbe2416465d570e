package secrets

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sync/errgroup"

	"keygrant/internal/sys/disk"
)

// partSize is how many bytes go in one keychain entry. In base64 they make 2,400
// characters: Windows takes 2,560, and macOS about 3,000. Every system uses the
// same size, so that a test on one exercises them all.
const partSize = 1800

// An item is some bytes kept in a backend, in one or more parts.
type item struct {
	ID    string `json:"id"`
	Parts int    `json:"parts"`
}

func newItem(size int) item { return item{ID: newID(), Parts: (size + partSize - 1) / partSize} }

func (it item) wellFormed() bool { return isID(it.ID) && it.Parts > 0 && it.Parts <= 200 }

func (it item) part(n int) string { return fmt.Sprintf("%s.%d", it.ID, n+1) }

// errAbsent means that the backend works, but has no such part.
var errAbsent = errors.New("no such part")

// A backend stores short texts, by a home's ID and a name.
type backend interface {
	// ready returns an error that names the cause if the backend cannot be used.
	ready(ctx context.Context) error
	get(ctx context.Context, home, name string) (string, error)
	put(ctx context.Context, home, name, text string) error
	remove(ctx context.Context, home, name string) error
}

// A prefetcher is a backend that can read many parts more quickly than one by one. It returns them by name.
type prefetcher interface {
	prefetch(ctx context.Context, home string, wanted int) map[string]string
}

// homeItems reads and writes one home's items in a backend.
type homeItems struct {
	backend backend
	home    string
}

func (s *Store) itemsOf(doc *document) homeItems {
	if doc.Storage == InFiles {
		return homeItems{fileBackend(s.path("values")), doc.ID}
	}
	return homeItems{s.keychain, doc.ID}
}

// read returns the content of each item, or nil for one that lacks a part or is damaged.
func (h homeItems) read(ctx context.Context, items []item) ([][]byte, error) {
	if len(items) == 0 {
		return nil, nil
	}
	if err := h.backend.ready(ctx); err != nil {
		return nil, err
	}
	var prefetched map[string]string
	if backend, ok := h.backend.(prefetcher); ok {
		prefetched = backend.prefetch(ctx, h.home, len(items))
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	parts := make([][]string, len(items))
	for i, it := range items {
		parts[i] = make([]string, it.Parts)
		for n := range it.Parts {
			if parts[i][n] = prefetched[it.part(n)]; parts[i][n] != "" {
				continue
			}
			group.Go(func() (err error) {
				if ctx.Err() != nil {
					return ctx.Err()
				}
				if parts[i][n], err = h.backend.get(ctx, h.home, it.part(n)); errors.Is(err, errAbsent) {
					return nil
				}
				return err
			})
		}
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	data := make([][]byte, len(items))
	for i := range items {
		decoded, err := base64.StdEncoding.DecodeString(strings.Join(parts[i], ""))
		if err == nil && !slices.Contains(parts[i], "") {
			data[i] = decoded
		}
	}
	return data, nil
}

func isGone(content []byte) bool { return content == nil }

func (h homeItems) write(ctx context.Context, items map[item][]byte) error {
	if err := h.backend.ready(ctx); err != nil {
		return err
	}
	for it, data := range items {
		for n, part := range slices.Collect(slices.Chunk(data, partSize)) {
			err := h.backend.put(ctx, h.home, it.part(n), base64.StdEncoding.EncodeToString(part))
			// Windows reports a full Credential Manager as ERROR_NOT_ENOUGH_MEMORY.
			if runtime.GOOS == "windows" && errors.Is(err, syscall.Errno(8)) {
				return errFull
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (h homeItems) remove(ctx context.Context, items []item) error {
	for _, it := range items {
		for n := range it.Parts {
			if err := h.backend.remove(ctx, h.home, it.part(n)); err != nil && !errors.Is(err, errAbsent) {
				return err
			}
		}
	}
	return nil
}

// A fileBackend is a directory in the home, for machines with no keychain.
type fileBackend string

func (fileBackend) ready(context.Context) error { return nil }

func (dir fileBackend) get(_ context.Context, _, name string) (string, error) {
	data, err := os.ReadFile(filepath.Join(string(dir), name))
	if errors.Is(err, fs.ErrNotExist) {
		return "", errAbsent
	}
	return string(data), err
}

func (dir fileBackend) put(_ context.Context, _, name, text string) error {
	return disk.Write(filepath.Join(string(dir), name), []byte(text))
}

func (dir fileBackend) remove(_ context.Context, _, name string) error {
	path := filepath.Join(string(dir), name)
	return errors.Join(os.RemoveAll(path), os.RemoveAll(path+".new"))
}

var errFull = errors.New("the Credential Manager is full, so nothing was changed: " +
	"remove entries that you no longer need under Windows Credentials in the Control Panel, but not keygrant's, then try again")
