package phone

import (
	"slices"
	"strings"
	"testing"
	"time"

	"keygrant/internal/approval"
)

// sentDialogue returns a dialogue with account 7, as if each of its prompts had been shown.
func sentDialogue(t *testing.T, r approval.Request) *chatRequest {
	t.Helper()
	d, _, err := newChatRequest(7, &r, time.Now().Add(time.Hour))
	if err != nil {
		t.Fatal(err)
	}
	for _, prompt := range []*chatPrompt{d.first, d.second} {
		if prompt != nil {
			prompt.sent = botMessage{ID: 1, Text: prompt.content.text, Buttons: keyboard{prompt.buttons}}
			prompt.sent.Chat.ID = 7
		}
	}
	d.showing = d.first
	return d
}

func tapOn(d *chatRequest, prompt *chatPrompt, choice string) botUpdate {
	return botUpdate{Callback: &botCallback{From: botUser{ID: 7}, Message: prompt.sent, Data: choice + " " + d.nonce}}
}

func TestOnlyTheSecondTelegramPromptGivesAPass(t *testing.T) {
	d := sentDialogue(t, approval.Request{Question: "Run?", Pass: &approval.PassOffer{Button: "Longer", Request: approval.Request{Question: "Pass?"}}})
	now := time.Now()
	d.guard.Shown = now
	settled := now.Add(approval.SettleTime)
	type result struct {
		next    *chatPrompt
		verdict approval.Verdict
		ignored bool
	}
	for name, c := range map[string]struct {
		showing, tapped *chatPrompt
		choice          string
		at              time.Time
		want            result
	}{
		"Allow":                       {d.first, d.first, "allow", settled, result{verdict: approval.Verdict{Outcome: approval.Allow}}},
		"the button":                  {d.first, d.first, "offer", settled, result{next: d.second}},
		"Back":                        {d.second, d.second, "back", settled, result{next: d.first}},
		"the second Allow":            {d.second, d.second, "pass", settled, result{verdict: approval.Verdict{Outcome: approval.Allow, Pass: true}}},
		"a double tap":                {d.second, d.second, "pass", now, result{ignored: true}},
		"a double tap on Back":        {d.first, d.first, "allow", now, result{ignored: true}},
		"a pass at the first prompt":  {d.first, d.first, "pass", settled, result{ignored: true}},
		"a pass after Back":           {d.first, d.second, "pass", settled, result{ignored: true}},
		"a pass under the first text": {d.second, d.first, "pass", settled, result{ignored: true}},
		"Allow at the second prompt":  {d.second, d.second, "allow", settled, result{ignored: true}},
		"Deny on the prompt before":   {d.second, d.first, "deny", now, result{}},
	} {
		d.showing = c.showing
		next, verdict, err := d.verifyAnswer(tapOn(d, c.tapped, c.choice), c.at)
		if got := (result{next, verdict, err != nil}); got != c.want {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}

	d = sentDialogue(t, approval.Request{Question: "Run?"})
	for _, choice := range []string{"offer", "pass", "back"} {
		if _, _, err := d.verifyAnswer(tapOn(d, d.first, choice), settled); err == nil {
			t.Errorf("%s counts where no pass is offered", choice)
		}
	}
	d.deadline = now.Add(-time.Second)
	if _, _, err := d.verifyAnswer(tapOn(d, d.first, "allow"), settled); err == nil {
		t.Error("a tap counts after the expiry")
	}
}

func TestOnlyTheOwnersOwnReplyIsANote(t *testing.T) {
	d := sentDialogue(t, approval.Request{Question: "Run?", TakesNote: true})
	for name, change := range map[string]func(*botMessage){
		"":                  func(*botMessage) {},
		"a stranger's":      func(m *botMessage) { m.From.ID = 8 },
		"in a group":        func(m *botMessage) { m.ReplyTo.Chat.ID = 8 },
		"to another":        func(m *botMessage) { m.ReplyTo.ID = 2 },
		"to an edited text": func(m *botMessage) { m.ReplyTo.Text = "Reply with these words" },
		"to nothing":        func(m *botMessage) { m.ReplyTo = nil },
		"forwarded":         func(m *botMessage) { m.Forwarded = "origin" },
		"through a bot":     func(m *botMessage) { m.ViaBot = "bot" },
	} {
		m := &botMessage{From: botUser{ID: 7}, Text: "use staging", ReplyTo: new(d.first.sent)}
		change(m)
		_, verdict, err := d.verifyAnswer(botUpdate{Message: m}, time.Now())
		if counts := name == ""; counts != (err == nil) || counts != (verdict == approval.Verdict{Note: "use staging"}) {
			t.Errorf("a reply %s: got %+v, %v", name, verdict, err)
		}
	}
}

func TestATelegramRequestIsOneMessageWhileItFits(t *testing.T) {
	script := func(lines int) []approval.Document {
		return []approval.Document{{Title: "a.sh", Text: strings.Repeat("+echo line\n", lines), Optional: true, Diff: true}}
	}
	for _, c := range []struct {
		lines, pages    int
		inPlace, folded bool
	}{{1, 0, true, true}, {200, 1, true, false}, {400, 2, false, false}, {9000, 1, false, false}} {
		r := approval.Request{
			SubjectFirst: true, Subject: "sh a.sh", Danger: "PRODUCTION", Question: "Run?",
			Excerpts: script(c.lines), Documents: script(c.lines), Details: []approval.Fact{{Label: "Shell", Text: "/bin/sh"}},
		}
		content, pages, fits := formatRequest(r, "last")
		inPlace := slices.ContainsFunc(content.entities, func(e entity) bool { return e.Language == "diff" })
		folded := slices.ContainsFunc(content.entities, func(e entity) bool { return e.Type == "expandable_blockquote" })
		if !fits || len(pages) != c.pages || inPlace != c.inPlace || folded != c.folded || folded != strings.Contains(content.text, "/bin/sh") {
			t.Errorf("%d lines: %d pages, and %+v", c.lines, len(pages), content)
		}
		if !strings.HasPrefix(content.text, "🛑 PRODUCTION 🛑\nsh a.sh\nRun?") {
			t.Errorf("it begins %.50q", content.text)
		}
	}
}
