package dialog

import (
	"slices"
	"strings"

	"keygrant/internal/approval"
)

// zenity and kdialog decode backslash escapes, and then Pango's markup or Qt's subset of HTML.
var escapeMarkup = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", `\`, "&#92;").Replace

func isDangerous(rows []approval.Row) bool {
	return slices.ContainsFunc(rows, func(row approval.Row) bool { return row.Kind == approval.DangerRow })
}

// startsPart reports whether a gap comes before row i.
func startsPart(rows []approval.Row, i int) bool { return i > 0 && rows[i-1].Kind != rows[i].Kind }
