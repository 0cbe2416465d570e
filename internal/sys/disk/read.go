package disk

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Read returns the content of a regular file of at most limit bytes. Anything
// else could be a pipe or a device that never ends.
//
// It refuses the files that confined code may not read. An agent can name any path or leave a link, and an error could
// quote the content.
func Read(path string, limit int64) ([]byte, error) { return read(path, limit, true) }

// ReadPrivate is like Read, but also reads the store's files and those that keygrant gave to a command.
func ReadPrivate(path string, limit int64) ([]byte, error) {
	return read(path, limit, false)
}

// isPrivate goes by the file that was opened where it can, as a link may have changed since.
func isPrivate(f *os.File) bool {
	path, err := os.Readlink(fmt.Sprint("/proc/self/fd/", f.Fd()))
	if err != nil {
		path, _ = Resolve(f.Name())
	}
	dir, name := filepath.Split(path)
	if strings.HasPrefix(name, "store.json") || strings.HasPrefix(name, "fingerprints") {
		_, err := os.Lstat(dir + "store.id")
		return err == nil
	}
	isKeyring := filepath.Base(dir) == "keyrings" && filepath.Ext(name) == ".keyring"
	// Among a command's files, those named *.pem are keygrant's own CA bundles. A file with a value is named after its variable.
	isDelivered := strings.HasPrefix(filepath.Base(dir), "keygrant-files-") && filepath.Ext(name) != ".pem"
	return isKeyring || isDelivered || strings.HasPrefix(path, "/proc/")
}

func read(path string, limit int64, refusePrivate bool) ([]byte, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	if info.Size() > limit {
		return nil, tooLarge(path, limit)
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if refusePrivate && isPrivate(f) {
		return nil, fmt.Errorf("%s leads to a file that holds secrets, so keygrant does not read it", path)
	}
	data := bytes.NewBuffer(make([]byte, 0, info.Size()+bytes.MinRead))
	size, err := data.ReadFrom(io.LimitReader(f, limit+1))
	if size > limit {
		return nil, tooLarge(path, limit)
	}
	return data.Bytes(), err
}

func tooLarge(path string, limit int64) error {
	if limit >= 1<<20 {
		return fmt.Errorf("%s is over the limit of %d MiB", path, limit>>20)
	}
	return fmt.Errorf("%s is over the limit of %d KiB", path, limit>>10)
}

// ReadText is Read for a file that a person may have saved with a byte-order mark.
func ReadText(path string, limit int64) (string, error) {
	data, err := Read(path, limit)
	if err != nil {
		return "", err
	}
	return Text(data)
}

// Text decodes data as its byte-order mark says, and leaves it alone if it has none.
func Text(data []byte) (string, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return string(text), err
}

// EncodedLike returns text with the byte-order mark and the encoding that Text found in original.
func EncodedLike(original []byte, text string) ([]byte, error) {
	for _, marked := range []encoding.Encoding{
		unicode.UTF8BOM, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	} {
		if sample, _ := marked.NewEncoder().Bytes([]byte("\n")); bytes.HasPrefix(original, bytes.TrimRight(sample, "\n\x00")) {
			return marked.NewEncoder().Bytes([]byte(text))
		}
	}
	return []byte(text), nil
}
