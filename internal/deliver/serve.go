package deliver

import (
	"fmt"

	"keygrant/internal/deliver/served"
	"keygrant/internal/project/importer"
	"keygrant/internal/run/confine"
)

// Serve has the command see a file with what it is given for some secrets, which lines names for each variable.
// A value that its line cannot take is an error only if the command has no other way to get it.
func (d *Delivery) Serve(file served.File, lines map[string]Secret) error {
	values, isNeeded := map[string]string{}, false
	for variable, s := range lines {
		values[variable], isNeeded = d.texts[s.Name], isNeeded || s.FileOnly
	}
	content, err := importer.Fill(file.Path, file.Raw, values)
	if err != nil && isNeeded {
		return fmt.Errorf("nothing ran, as the command needs a file that cannot be filled in: %w", err)
	} else if err != nil {
		d.notes = append(d.notes, err.Error())
	}
	d.Overlays = append(d.Overlays, confine.Overlay{Path: file.Path, Content: content})
	return nil
}
