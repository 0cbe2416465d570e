package phone

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"time"
)

// A bot is a client of Telegram's Bot API.
type bot struct {
	API   string `json:"api"`
	Token string `json:"token"`
}

type parameters = map[string]any

type botUser struct {
	ID        int64  `json:"id"`
	FirstName string `json:"first_name"`
	Username  string `json:"username"`
}

type botMessage struct {
	ID   int64   `json:"message_id"`
	From botUser `json:"from"`
	Chat struct {
		ID   int64  `json:"id"`
		Type string `json:"type"`
	} `json:"chat"`
	Text string `json:"text"`
	// Entities are only ever compared.
	Entities any         `json:"entities"`
	Buttons  keyboard    `json:"reply_markup"`
	ReplyTo  *botMessage `json:"reply_to_message"`
	// These two are set if the sender did not write the text.
	Forwarded any `json:"forward_origin"`
	ViaBot    any `json:"via_bot"`
}

type keyboard struct {
	Rows [][]button `json:"inline_keyboard"`
}

type button struct {
	Text string `json:"text"`
	Data string `json:"callback_data"`
}

type botCallback struct {
	ID      string     `json:"id"`
	From    botUser    `json:"from"`
	Message botMessage `json:"message"`
	Data    string     `json:"data"`
}

type botUpdate struct {
	ID       int64        `json:"update_id"`
	Message  *botMessage  `json:"message"`
	Callback *botCallback `json:"callback_query"`
}

// repliesTo returns the message that the update replies to, if its sender wrote the reply. Otherwise it returns nil.
func (u botUpdate) repliesTo() *botMessage {
	if m := u.Message; m != nil && m.Text != "" && m.isSendersOwn() {
		return m.ReplyTo
	}
	return nil
}

func (m *botMessage) isSendersOwn() bool {
	return m.Forwarded == nil && m.ViaBot == nil
}

func (b bot) call(ctx context.Context, method string, params parameters, result any) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	body, _ := json.Marshal(params) // it is plain data
	response, err := do(ctx, http.MethodPost, b.API+"/bot"+b.Token+"/"+method, string(body),
		http.Header{"Content-Type": {"application/json"}})
	if err != nil {
		return err
	}
	defer response.Body.Close()
	reply := struct {
		OK          bool   `json:"ok"`
		Result      any    `json:"result"`
		Description string `json:"description"`
		Parameters  struct {
			RetryAfter int `json:"retry_after"`
		} `json:"parameters"`
	}{Result: result}
	err = json.NewDecoder(io.LimitReader(response.Body, 8<<20)).Decode(&reply)
	if response.StatusCode != http.StatusOK {
		wait := time.Duration(reply.Parameters.RetryAfter) * time.Second
		return &serviceError{status: response.StatusCode, text: reply.Description, wait: wait}
	}
	if err != nil || !reply.OK {
		return errors.New("its reply is not from the Bot API: check the address")
	}
	return nil
}

// send is call with retries, for a rate limit or a short outage.
func (b bot) send(ctx context.Context, method string, params parameters, result any) error {
	return retry(ctx, func() error { return b.call(ctx, method, params, result) })
}
