package phone

import (
	"encoding/json"
	"path/filepath"
	"testing"
	"time"

	"keygrant/internal/approval"
)

// FuzzReplies gives the fuzzer the mailbox key, which must approve and pair nothing.
func FuzzReplies(f *testing.F) {
	f.Add(`{"id":"r","verdict":"allow","proof":{"id":"AA","rawId":"AA","type":"public-key","response":{"clientDataJSON":"e30","authenticatorData":"AA","signature":"AA","attestationObject":"oA"}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		k := &passkey{Page: "https://page.example/", Mailbox: make(mailbox, 32)}
		for _, message := range []string{text, k.Mailbox.seal(forComputer, json.RawMessage(text))} {
			if _, err := k.verifyAnswer(message, sentRequest{"r", []byte("request"), &approval.Request{}, time.Now().Add(time.Hour)}); err == nil {
				t.Errorf("%q is taken as a verdict", text)
			}
			if _, err := k.register(message); err == nil {
				t.Errorf("%q is taken as a passkey", text)
			}
		}
	})
}

func FuzzTelegramUpdates(f *testing.F) {
	const nonce = "AAAAAAAAAAAAAAAAAAAAAAAAAA"
	f.Add(`{"callback_query":{"from":{"id":7},"data":"allow ` + nonce + `","message":{"message_id":1,"chat":{"id":7},"text":"shown"}}}`)
	f.Add(`{"message":{"text":"/start ../../x"}}`)
	f.Add(`{"message":{"text":"no","from":{"id":7},"reply_to_message":{"reply_markup":{"inline_keyboard":[[]]}}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		var u botUpdate
		if json.Unmarshal([]byte(text), &u) != nil {
			return
		}
		if found := nonceOf(u); found != "" && filepath.Base(found) != found {
			t.Errorf("the nonce %q is a path", found)
		}
		shown := &chatPrompt{sent: botMessage{ID: 1, Text: "shown"}}
		d := &chatRequest{account: 7, request: &approval.Request{}, nonce: nonce, deadline: time.Now().Add(time.Hour), first: shown, showing: shown}
		if _, verdict, err := d.verifyAnswer(u, time.Now()); err == nil {
			if tap := u.Callback; tap == nil || tap.From.ID != 7 || tap.Message.Text != "shown" || tap.Message.Buttons.Rows != nil || nonceOf(u) != nonce || verdict.Pass {
				t.Errorf("%s counts", text)
			}
		}
	})
}
