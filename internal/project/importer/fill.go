package importer

import (
	"errors"

	"keygrant/internal/sys/disk"
)

// Fill returns the bytes of an env file with the reference of each variable in values turned back into its line,
// as an undo would write it. It reads no file. With an error for some lines, it still returns the rest filled in.
func Fill(path string, raw []byte, values map[string]string) (filled []byte, problems error) {
	text, err := disk.Text(raw)
	if err != nil {
		return raw, err
	}
	f := &File{Path: path, Name: path, raw: raw, text: text, format: envFormat{}}
	if err := f.checkEncoding(); err != nil {
		return raw, err
	}
	f.Settings = f.format.settings(f, noneStored)
	var edits []edit
	for _, s := range f.References() {
		value, isGiven := values[s.Name]
		if !isGiven {
			continue
		}
		own, err := f.format.reveal(f, s, value)
		if err != nil {
			problems = errors.Join(problems, f.skipped(s, err))
		}
		edits = append(edits, own...)
	}
	filled, err = disk.EncodedLike(raw, f.edited(edits))
	return filled, errors.Join(problems, err)
}
