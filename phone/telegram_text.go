package phone

import (
	"fmt"
	"strings"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"keygrant/internal/approval"
)

// An entity styles part of a text. Unlike markup, it gives no character a meaning.
type entity struct {
	Type   string `json:"type"`
	Offset int    `json:"offset"`
	Length int    `json:"length"`
	// Language makes the app colour a pre block.
	Language string `json:"language,omitempty"`
}

type styledText struct {
	text     string
	entities []entity
}

func (s *styledText) add(style, text, after string) {
	if style != "" {
		s.mark(entity{Type: style}, text)
	}
	s.text += text + after
}

// mark styles the text that is added next.
func (s *styledText) mark(e entity, text string) {
	e.Offset, e.Length = len(utf16.Encode([]rune(s.text))), len(utf16.Encode([]rune(text)))
	if e.Length > 0 {
		s.entities = append(s.entities, e)
	}
}

// formatRequest returns a request's message and the pages to send before it, in the fullest form that fits.
func formatRequest(whole approval.Request, last string) (content styledText, pages []styledText, fits bool) {
	for _, r := range []approval.Request{whole, whole.WithoutOptional()} {
		if pages, fits = documentPages(&r); !fits {
			continue
		}
		r.Documents, r.Details, r.Pass = nil, nil, nil
		v := r.View()
		if len(pages) == 1 {
			if content = telegramText(v, pages[0].text, last); content.fits() {
				return content, nil, true
			}
		}
		if content = telegramText(v, "", last); content.fits() {
			return content, pages, true
		}
		v.Excerpts = nil // the documents hold them too
		if content = telegramText(v, "", last); content.fits() {
			return content, pages, true
		}
	}
	return styledText{}, nil, false
}

func (s *styledText) fits() bool { return utf8.RuneCountInString(s.text) <= maxTelegramText }

// documentPages returns the messages that hold a request's Details.
func documentPages(r *approval.Request) (pages []styledText, fits bool) {
	const maxPages, pageBytes = 8, 4000
	var texts []string
	for row := range r.DocumentRows(200) {
		if len(texts) == 0 || len(texts[len(texts)-1])+len(row.String()) > pageBytes {
			texts = append(texts, "")
			if len(texts) > maxPages {
				return nil, false
			}
		}
		texts[len(texts)-1] += row.String() + "\n"
	}
	pages = make([]styledText, len(texts))
	for i, text := range texts {
		pages[i].add("pre", strings.TrimSuffix(text, "\n"), "")
	}
	return pages, true
}

// telegramText formats a request. folded goes in a quote that opens on a tap, and last is the last line.
func telegramText(v approval.View, folded, last string) styledText {
	var s styledText
	subject := approval.Text(v.Subject)
	if v.Danger != "" {
		s.add("bold", "🛑 "+v.Danger+" 🛑", "\n")
	}
	if v.SubjectFirst && subject != "" {
		s.add("pre", subject, "\n")
	}
	s.add("bold", approval.Text(v.Question), "\n\n")
	for _, warning := range v.Warnings {
		s.add("", "⚠", " ")
		s.add("code", approval.Text(warning), "\n")
	}
	// Format facts as code, so that an agent's text cannot become a link or a bot command.
	list := func(facts []approval.FactView) {
		for _, fact := range facts {
			s.add("", fact.Label+":", " ")
			s.add("code", approval.Text(fact.Text), "\n")
		}
	}
	list(v.Notes)
	if !v.SubjectFirst && subject != "" {
		s.add("pre", subject, "\n\n")
	}
	for _, d := range v.Excerpts {
		s.add("code", d.Label, "\n")
		text, block := strings.TrimSuffix(approval.Text(d.Text), "\n"), entity{Type: "pre"}
		if d.Diff {
			block.Language = "diff"
		}
		s.mark(block, text)
		s.add("", text, "\n")
	}
	list(v.Facts)
	// A block has a border all round, so the claims stay apart however the text wraps.
	if len(v.Claims) > 0 {
		var lines []string
		for _, claim := range v.Claims {
			lines = append(lines, "> "+claim.Label+": "+approval.Text(claim.Text))
		}
		s.add("", approval.ClaimsHeading, "\n")
		s.add("pre", strings.Join(lines, "\n"), "\n")
	}
	if folded != "" {
		s.mark(entity{Type: "expandable_blockquote"}, folded)
		s.add("code", folded, "\n")
	}
	s.add("", last, "")
	return s
}

// lastLine returns the line with the machine and the expiry, which withdraw replaces with the result.
func lastLine(takesNote bool, deadline time.Time) string {
	line := fmt.Sprintf("%s, until %s.", machineName(), deadline.Format("15:04 MST"))
	if takesNote {
		line += " To deny with a note, reply."
	}
	return line
}
