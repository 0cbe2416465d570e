package browser

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"keygrant/internal/approval"
)

type fakeLock struct{}

func (fakeLock) IsOpen() bool { return true }

func (fakeLock) Open(passphrase string) error {
	if passphrase != "right" {
		return approval.ErrWrongPassphrase
	}
	return nil
}

func TestOnlyTheSecondPromptGivesAPass(t *testing.T) {
	plain, offering := approval.Request{}, approval.Request{Pass: &approval.PassOffer{}, TakesNote: true}
	const pass = "verdict=pass&passphrase=right"
	for name, c := range map[string]struct {
		request    approval.Request
		page, post string
		after      time.Duration
		want       *approval.Verdict
	}{
		"a pass":                 {offering, "/?pass", pass, time.Hour, &approval.Verdict{Outcome: approval.Allow, Pass: true}},
		"a double click":         {offering, "/?pass", pass, 0, nil},
		"a prompt never shown":   {offering, "/", pass, time.Hour, nil},
		"a pass never offered":   {plain, "/?pass", pass, time.Hour, nil},
		"a wrong passphrase":     {offering, "/?pass", "verdict=pass&passphrase=guess", time.Hour, nil},
		"Allow after going back": {offering, "/?pass", "verdict=allow&passphrase=right&note=no", time.Hour, &approval.Verdict{Outcome: approval.Allow}},
		"a note":                 {offering, "/", "verdict=deny&note=not+now", 0, &approval.Verdict{Note: "not now"}},
		"a note for nobody":      {plain, "/", "verdict=deny&note=not+now", 0, &approval.Verdict{}},
	} {
		v := &requestPage{prompt: &approval.Prompt{Request: c.request, Lock: fakeLock{}}, result: make(chan result, 1)}
		start := time.Now()
		v.show(httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), http.MethodGet, c.page, nil))
		fields, _ := url.ParseQuery(c.post)
		v.answer(fields, start.Add(c.after))
		close(v.result)
		if got, answered := <-v.result; answered != (c.want != nil) || answered && got.verdict != *c.want {
			t.Errorf("%s: answered %v, with %+v", name, answered, got)
		}
	}
}

func TestThePageKeepsItsOrderAndTextStaysText(t *testing.T) {
	r := approval.Request{
		SubjectFirst: true, Subject: "<i>subject", Danger: "<i>danger", Question: "<i>question", Warnings: []string{"<i>warning"},
		Excerpts: []approval.Document{{Title: "<i>script", Text: " <i>kept\n-old\n+new", Diff: true}},
		Details:  []approval.Fact{{Label: "Shell", Text: "<i>detail"}}, Pass: &approval.PassOffer{Button: "<i>button…"},
	}
	w := httptest.NewRecorder()
	writeRequest(w, r.View(), form{})
	rest := w.Body.String()
	if strings.Contains(rest, "<i>") {
		t.Errorf("text became markup: %s", rest)
	}
	for _, want := range []string{";danger", ";subject", ";question", ";warning", ";script", ";kept", `"removed">-old`, `"added">+new`, "<details>", ";detail", ";button…<"} {
		_, after, found := strings.Cut(rest, want)
		if !found {
			t.Fatalf("no %s in %s", want, rest)
		}
		rest = after
	}
}
