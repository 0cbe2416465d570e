package redact

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"keygrant/internal/sys/disk"
)

// FingerprintFile is the name of the file in the home.
const FingerprintFile = "fingerprints"

const (
	// Change fileFormat whenever fingerprints are computed differently, so that old files are rebuilt.
	fileFormat  = "keygrant fingerprints 2"
	maxFileSize = 256 << 20
	// The sizes of a layout, a fingerprint and the signature in the file.
	layoutSize, fingerprintSize, signatureSize = 16, 24, 64
)

// A fileState is the state of the file as it was last read.
type fileState struct {
	path, identity string
	err            error
	seal           Seal
}

// A Seal lets the store verify that the file is the one that it wrote, and is up to date.
type Seal struct {
	// Stamp identifies the state of the store that the file was written for.
	Stamp string
	// Hash covers the stamp and all the fingerprints. Signature is the store's signature of Hash.
	Hash, Signature []byte
}

// OpenFingerprints returns the fingerprints in a home. It needs no key, and they are reloaded whenever the file changes. A
// missing file means no fingerprints. If the file cannot be read, it returns an error and fingerprints that match nothing
// until the file can be read.
func OpenFingerprints(home string) (*Fingerprints, error) {
	f := HomeFingerprints(home)
	_, err := f.Seal()
	return f, err
}

// HomeFingerprints is like OpenFingerprints, but reads nothing until the first use.
func HomeFingerprints(home string) *Fingerprints {
	return &Fingerprints{built: &fingerprintTable{}, file: &fileState{path: filepath.Join(home, FingerprintFile)}}
}

// Seal returns the file's Seal, which is zero if there is no file. It returns an error if the file is unreadable or damaged.
func (f *Fingerprints) Seal() (Seal, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	err := f.reload()
	return f.file.seal, err
}

// reload reads the file if it has changed. If it is gone or damaged, what was read before stays in use.
func (f *Fingerprints) reload() error {
	if f.file == nil {
		return nil
	}
	identity := "file " + disk.Identity(f.file.path)
	if identity == f.file.identity && f.file.err == nil {
		return nil
	}
	*f.file = fileState{path: f.file.path, identity: identity}
	data, err := disk.ReadPrivate(f.file.path, maxFileSize)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		f.file.err = fmt.Errorf("cannot read the fingerprints of stored values: %w", err)
	} else if table, seal := decodeFile(data); table != nil {
		f.built, f.file.seal = table, seal
	} else {
		f.file.err = fmt.Errorf("%s is damaged: run `keygrant doctor`, or approve any command, to rebuild it", f.file.path)
	}
	return f.file.err
}

// Values lists the values that have fingerprints, oldest first. The caller must not change the result.
func (f *Fingerprints) Values() []KnownValue { return f.table().values }

// Lacks reports whether Rewrite would add a fingerprint for v. Stored and unstored values are counted separately.
func (f *Fingerprints) Lacks(v KnownValue) bool {
	return slices.ContainsFunc(allPartsOf(string(v.Value)), func(p part) bool {
		isWhole := func(m Match) bool {
			return m.End-m.Start >= len(strings.Trim(p.text, "\r\n")) && m.Stored != v.Unstored
		}
		return isUnguessable(p) && !slices.ContainsFunc(f.Find([]byte(p.text)), isWhole)
	})
}

// Rewrite replaces a home's file. It keeps Values()[i] where keep[i] is true, and adds the values in added. Only parts
// that are too random to guess are added, because anybody who can read the file can test guesses.
//
// The caller must lock out other writers. sign returns the 64 bytes of Seal.Signature.
func (f *Fingerprints) Rewrite(keep []bool, added []KnownValue, stamp string, sign func(hash []byte) []byte) error {
	t := f.table()
	if !slices.Contains(keep, true) {
		t = newFingerprintTable()
	}
	data := t.update(keep, added, isUnguessable).encode(stamp)
	hash := sha256.Sum256(data)
	if data = slices.Concat(data, hash[:], sign(hash[:])); len(data) > maxFileSize {
		return fmt.Errorf("%s would pass its limit of %d MiB", f.file.path, maxFileSize>>20)
	}
	return disk.Write(f.file.path, data)
}

// encode returns a header line of NUL-separated texts, followed by fixed-size records for the layouts and the fingerprints.
func (t *fingerprintTable) encode(stamp string) []byte {
	texts := []string{fileFormat, stamp, t.key, strconv.Itoa(len(t.layouts))}
	for _, v := range t.values {
		texts = append(texts, strings.Map(sanitizeNameRune, v.Name), v.Source, strconv.FormatBool(v.Unstored))
	}
	data := []byte(strings.Join(texts, "\x00") + "\n")
	put := func(numbers ...uint32) {
		for _, n := range numbers {
			data = binary.LittleEndian.AppendUint32(data, n)
		}
	}
	for _, l := range t.layouts {
		put(uint32(l.before), uint32(l.word), uint32(l.after), uint32(l.traits))
	}
	for _, p := range t.prints {
		put(p.hint, p.layout, p.value)
		data = append(data, p.digest[:]...)
	}
	return data
}

// decodeFile parses the file. It returns nil for anything that Rewrite could not have written.
func decodeFile(data []byte) (*fingerprintTable, Seal) {
	end := len(data) - sha256.Size - signatureSize
	if end < 0 {
		return nil, Seal{}
	}
	hash := sha256.Sum256(data[:end])
	head, body, _ := bytes.Cut(data[:end], []byte("\n"))
	texts := strings.Split(string(head), "\x00")
	if !bytes.HasPrefix(data[end:], hash[:]) || len(texts) < 4 || texts[0] != fileFormat {
		return nil, Seal{}
	}
	t := &fingerprintTable{key: texts[2], values: make([]KnownValue, 0, len(texts)/3)}
	for rest := texts[4:]; len(rest) >= 3; rest = rest[3:] {
		t.values = append(t.values, KnownValue{Name: strings.Map(sanitizeNameRune, rest[0]), Source: rest[1], Unstored: rest[2] == "true"})
	}
	layouts, err := strconv.ParseUint(texts[3], 10, 24)
	if err != nil || len(body) < int(layouts)*layoutSize {
		return nil, Seal{}
	}
	if !t.decodeLayouts(body[:layouts*layoutSize]) || !t.decodeFingerprints(body[layouts*layoutSize:]) {
		return nil, Seal{}
	}
	return t, Seal{Stamp: texts[1], Hash: hash[:], Signature: bytes.Clone(data[end+sha256.Size:])}
}

// sanitizeNameRune replaces a character that is special in JSON or on a terminal. Names come from a file that may have been edited.
func sanitizeNameRune(r rune) rune {
	if r > '~' || !continuesWord(byte(r)) || r == '\\' {
		return '_'
	}
	return r
}

func numberAt(record []byte, i int) uint32 { return binary.LittleEndian.Uint32(record[4*i:]) }

func (t *fingerprintTable) decodeLayouts(data []byte) (ok bool) {
	const maxForm = 1 << 20
	for r := range slices.Chunk(data, layoutSize) {
		l := layout{int(numberAt(r, 0)), int(numberAt(r, 1)), int(numberAt(r, 2)), traits(numberAt(r, 3))}
		if l.length() < minWhole || l.length() > maxForm {
			return false
		}
		t.layouts = append(t.layouts, l)
	}
	return slices.IsSortedFunc(t.layouts, func(a, b layout) int { return cmp.Compare(a.word, b.word) })
}

func (t *fingerprintTable) decodeFingerprints(data []byte) (ok bool) {
	t.prints = make([]fingerprint, 0, len(data)/fingerprintSize)
	for ; len(data) >= fingerprintSize; data = data[fingerprintSize:] {
		p := fingerprint{numberAt(data, 0), numberAt(data, 1), numberAt(data, 2), digest(data[12:])}
		if p.hint >= 1<<hintBits || int(p.layout) >= len(t.layouts) || int(p.value) >= len(t.values) {
			return false
		}
		t.prints = append(t.prints, p)
	}
	return len(data) == 0
}
