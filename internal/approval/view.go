package approval

import "strings"

// ClaimsHeading goes above a View's claims.
const ClaimsHeading = "The agent claims:"

// A View is a request prepared for a web page, which wraps the text itself.
type View struct {
	Question     []Span     `json:"question"`
	Warnings     [][]Span   `json:"warnings"`
	Notes        []FactView `json:"notes"`
	Subject      []Span     `json:"subject"`
	SubjectFirst bool       `json:"leads,omitempty"`
	Danger       string     `json:"danger,omitempty"`
	Excerpts     []FactView `json:"excerpts"`
	Facts        []FactView `json:"facts"`
	Claims       []FactView `json:"claims"`
	// Documents is all that is behind Details, the details included.
	Documents []FactView `json:"documents"`
	Pass      *PassView  `json:"pass,omitempty"`
	// MaxNote is 0 if a Deny can carry no note.
	MaxNote int `json:"maxNote,omitempty"`
}

// A FactView is a Fact or a Document in a View. Each line of a Document begins a span.
type FactView struct {
	Label string `json:"label"`
	Text  []Span `json:"text"`
	Diff  bool   `json:"diff,omitempty"`
}

// A PassView is a Pass in a View.
type PassView struct {
	Button  string `json:"button"`
	Request View   `json:"request"`
}

// View returns the request with every hidden character made visible.
func (r *Request) View() View {
	v := View{
		Question: Visible(r.Question), Warnings: [][]Span{}, Notes: viewOf(r.Notes),
		Subject: Block(r.Subject), SubjectFirst: r.SubjectFirst, Danger: Line(r.Danger),
		Excerpts: viewOfDocuments(r.Excerpts), Facts: viewOf(r.Facts), Claims: []FactView{}, Documents: viewOfDocuments(r.AllDocuments()),
	}
	for _, warning := range r.Warnings {
		v.Warnings = append(v.Warnings, Visible(warning))
	}
	for _, claim := range r.Claims {
		v.Claims = append(v.Claims, FactView{Label: Line(claim.Label), Text: append([]Span{}, mergeSpans(proseGlyphs(claim.Text))...)})
	}
	if r.Pass != nil {
		v.Pass = &PassView{Text(proseGlyphs(r.Pass.Button)), r.Pass.Request.View()}
	}
	if r.TakesNote {
		v.MaxNote = MaxNote
	}
	return v
}

// Denial returns the verdict for a Deny with a note. A note never invalidates a Deny: it is cut if too long, and
// dropped if the request takes none.
func (r *Request) Denial(note string) Verdict {
	if !r.TakesNote {
		return Verdict{}
	}
	return Verdict{Note: Shorten(strings.TrimSpace(note), MaxNote, "")}
}

func viewOfDocuments(documents []Document) []FactView {
	views := make([]FactView, len(documents))
	for i, d := range documents {
		views[i] = FactView{Label: Line(d.Title), Text: d.spans(), Diff: d.Diff}
	}
	return views
}

func viewOf(facts []Fact) []FactView {
	views := make([]FactView, len(facts))
	for i, fact := range facts {
		views[i] = FactView{Label: Line(fact.Label), Text: Visible(fact.Text)}
	}
	return views
}

// Block is Visible with a real line break after each line break's sign. Blank lines
// share a row, so that they cannot push the rest of a command out of sight.
func Block(text string) []Span {
	spans := glyphs(text)
	blank := true
	for i, span := range spans {
		switch {
		case span == Span{lineEndSign, true} && !blank:
			spans[i].Text, blank = lineEndSign+"\n", true
		case !span.Sign && span.Text != " ":
			blank = false
		}
	}
	return append([]Span{}, mergeSpans(spans)...)
}
