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
	// fileFormat must change with anything that changes a fingerprint, so that the file is made again.
	fileFormat   = "keygrant fingerprints 2"
	maxPrintFile = 256 << 20
	// The sizes of a layout, a fingerprint and the signature in the file.
	layoutSize, printSize, signatureSize = 16, 24, 64
)

// A printFile is the state of the file as it was last read.
type printFile struct {
	path, identity string
	err            error
	seal           Seal
}

// A Seal lets the keeper of the file tell whether it is the one that it wrote.
type Seal struct {
	// Stamp names the state of the store that the file is complete for.
	Stamp string
	// Hash covers the stamp and all the fingerprints, and Signature is the keeper's for it.
	Hash, Signature []byte
}

// OpenFingerprints returns the fingerprints in a home. It takes no key. They follow the file as it changes.
// No file means none. If the file cannot be read, they come with an error, and recognise nothing until it can.
func OpenFingerprints(home string) (*Fingerprints, error) {
	f := HomeFingerprints(home)
	_, err := f.Seal()
	return f, err
}

// HomeFingerprints is OpenFingerprints, but reads nothing until their first use.
func HomeFingerprints(home string) *Fingerprints {
	return &Fingerprints{built: &printTable{}, file: &printFile{path: filepath.Join(home, FingerprintFile)}}
}

// Seal returns that of the file, which is zero if there is none.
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
	*f.file = printFile{path: f.file.path, identity: identity}
	data, err := disk.ReadStore(f.file.path, maxPrintFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		f.file.err = fmt.Errorf("cannot read the fingerprints of stored values: %w", err)
	} else if table, seal := decodePrints(data); table != nil {
		f.built, f.file.seal = table, seal
	} else {
		f.file.err = fmt.Errorf("%s is damaged: run `keygrant doctor`, or approve any command, to make it again", f.file.path)
	}
	return f.file.err
}

// Values lists what has fingerprints, the earliest first. The caller must not change them.
func (f *Fingerprints) Values() []Printed { return f.table().values }

// Lacks reports whether Rewrite would add anything for v. A stored value and a left one do not stand for each other.
func (f *Fingerprints) Lacks(v Printed) bool {
	return slices.ContainsFunc(allPartsOf(string(v.Value)), func(p part) bool {
		isWhole := func(m Match) bool { return m.End-m.Start >= len(strings.Trim(p.text, "\r\n")) && m.Stored != v.IsLeft }
		return isUnguessable(p) && !slices.ContainsFunc(f.Find([]byte(p.text)), isWhole)
	})
}

// Rewrite replaces a home's file with one for those of its Values that stay, and those that are added.
// Of those it takes only the parts that are too random to guess, as anybody who reads the file can try guesses.
// The caller must keep other writers away. sign makes the 64 bytes of Seal.Signature.
func (f *Fingerprints) Rewrite(stays []bool, added []Printed, stamp string, sign func(hash []byte) []byte) error {
	t := f.table()
	if !slices.Contains(stays, true) {
		t = newPrintTable()
	}
	data := t.edited(stays, added, isUnguessable).encode(stamp)
	hash := sha256.Sum256(data)
	if data = slices.Concat(data, hash[:], sign(hash[:])); len(data) > maxPrintFile {
		return fmt.Errorf("%s would pass its limit of %d MiB", f.file.path, maxPrintFile>>20)
	}
	return disk.Write(f.file.path, data)
}

// encode returns a line of texts that NULs divide, and then the layouts and the fingerprints, whose sizes are fixed.
func (t *printTable) encode(stamp string) []byte {
	texts := []string{fileFormat, stamp, t.key, strconv.Itoa(len(t.layouts))}
	for _, v := range t.values {
		texts = append(texts, strings.Map(inMarker, v.Name), v.Source, strconv.FormatBool(v.IsLeft))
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

// decodePrints returns nil for anything that Rewrite could not have written.
func decodePrints(data []byte) (*printTable, Seal) {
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
	t := &printTable{key: texts[2], values: make([]Printed, 0, len(texts)/3)}
	for rest := texts[4:]; len(rest) >= 3; rest = rest[3:] {
		t.values = append(t.values, Printed{Name: strings.Map(inMarker, rest[0]), Source: rest[1], IsLeft: rest[2] == "true"})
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

// inMarker keeps a name from an edited file from being more than text in JSON or on a terminal.
func inMarker(r rune) rune {
	if r > '~' || !continuesWord(byte(r)) || r == '\\' {
		return '_'
	}
	return r
}

func numberAt(record []byte, i int) uint32 { return binary.LittleEndian.Uint32(record[4*i:]) }

func (t *printTable) decodeLayouts(data []byte) (ok bool) {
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

func (t *printTable) decodeFingerprints(data []byte) (ok bool) {
	t.prints = make([]fingerprint, 0, len(data)/printSize)
	for ; len(data) >= printSize; data = data[printSize:] {
		p := fingerprint{numberAt(data, 0), numberAt(data, 1), numberAt(data, 2), digest(data[12:])}
		if p.hint >= 1<<hintBits || int(p.layout) >= len(t.layouts) || int(p.value) >= len(t.values) {
			return false
		}
		t.prints = append(t.prints, p)
	}
	return len(data) == 0
}
