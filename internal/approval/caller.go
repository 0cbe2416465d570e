package approval

import (
	"context"
	"fmt"
	"slices"
	"unicode/utf8"
)

// These limit the length of an agent's claims, in characters.
const (
	MaxReason = 500
	MaxClient = 100
)

// A Caller is the agent or command that is waiting for an answer.
type Caller struct {
	// Client and Reason are the agent's own claims.
	Client, Reason string
	// Asking, if set, is called when the request turns out to need a person.
	Asking func()
	// Progress, if set, is told where the request is waiting.
	Progress func(text string)
	// Warning, if set, gets warnings for the person or the agent while the command is running.
	Warning func(text string)
	// OpenURL, if set, asks the caller's MCP client to offer a page to the person. It returns when the client has
	// answered, or ctx has ended.
	OpenURL func(ctx context.Context, url string) error
}

// Tell calls Progress, if it is set.
func (c Caller) Tell(text string) {
	if c.Progress != nil {
		c.Progress(text)
	}
}

// Warn calls Warning, if it is set.
func (c Caller) Warn(text string) {
	if c.Warning != nil {
		c.Warning(text)
	}
}

// Check returns an error if a claim is too long to show whole.
func (c Caller) Check() error {
	if utf8.RuneCountInString(c.Reason) > MaxReason {
		return fmt.Errorf("the reason is over the limit of %d characters", MaxReason)
	}
	if utf8.RuneCountInString(c.Client) > MaxClient {
		return fmt.Errorf("the client's name is over the limit of %d characters", MaxClient)
	}
	return nil
}

// AddFact adds a labelled line, unless it is empty.
func (r *Request) AddFact(label, text string) {
	if text != "" {
		r.Facts = append(slices.Clip(r.Facts), Fact{Label: label, Text: text})
	}
}

// AddDetail adds a labelled line under Details.
func (r *Request) AddDetail(label, text string) {
	r.Details = append(slices.Clip(r.Details), Fact{Label: label, Text: text})
}

// AddClaims adds the name and the reason that the agent gave, which nothing has verified.
func (r *Request) AddClaims(c Caller) {
	for _, claim := range []Fact{{Label: "name", Text: c.Client}, {Label: "reason", Text: c.Reason}} {
		if claim.Text != "" {
			r.Claims = append(slices.Clip(r.Claims), claim)
		}
	}
}

// Count returns a number with its noun, as in "2 secrets".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
