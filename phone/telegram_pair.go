package phone

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// TelegramWarning is shown to a person before they pair through Telegram.
const TelegramWarning = "Telegram will see every command, and any device signed in to the account can approve."

// InviteTelegram begins a pairing with the bot that has this token.
func InviteTelegram(ctx context.Context, home, api, token string) (*Invitation, error) {
	apiURL, err := checkURL("the Bot API", api)
	if err != nil {
		return nil, err
	}
	if ok, _ := regexp.MatchString(`^\d+:[\w-]+$`, token); !ok {
		return nil, errors.New("a bot's token looks like 123456:ABC-DEF, as @BotFather gives it")
	}
	t := &telegram{bot: bot{API: strings.TrimSuffix(api, "/"), Token: token}, inbox: inboxOf(home)}
	var me botUser
	var webhook struct {
		URL string `json:"url"`
	}
	if err = t.send(ctx, "getMe", parameters{}, &me); err == nil {
		err = t.send(ctx, "getWebhookInfo", parameters{}, &webhook)
	}
	if err != nil {
		return nil, unreachable(ctx, api, err)
	}
	if webhook.URL != "" {
		return nil, errors.New("this bot has a webhook, so something else uses it: make a new bot for keygrant")
	}
	nonce := rand.Text()
	wait := func(ctx context.Context) (*Candidate, error) {
		user, err := t.awaitStart(ctx, nonce)
		if err != nil {
			return nil, err
		}
		t.Account = user.ID
		name := strings.TrimSuffix(user.FirstName+" @"+user.Username, " @")
		c := &Candidate{
			Summary:     fmt.Sprintf("Telegram account %d (%s), through @%s at %s", user.ID, name, me.Username, apiURL.Host),
			Fingerprint: fingerprint(sha256.Sum256(fmt.Append(nil, rand.Text(), user.ID))),
		}
		say := func(ctx context.Context, text string) error {
			return t.send(ctx, "sendMessage", parameters{"chat_id": t.Account, "text": text}, nil)
		}
		advice := "Allow the pairing on " + machineName() + " only if it shows this fingerprint:\n\n" + c.Fingerprint
		if err := say(ctx, advice+"\n\n"+TelegramWarning); err != nil {
			return nil, unreachable(ctx, api, err)
		}
		c.Finish = func(accepted bool) {
			ctx, cancel := cleanupContext(ctx)
			defer cancel()
			_ = say(ctx, map[bool]string{true: "Paired. Requests will come here.", false: "Not paired."}[accepted])
		}
		c.Pairing, err = json.Marshal(pairing{Telegram: t})
		return c, err
	}
	return &Invitation{Link: "https://t.me/" + me.Username + "?start=" + nonce, Wait: wait}, nil
}

func (t *telegram) awaitStart(ctx context.Context, nonce string) (user botUser, err error) {
	release, err := t.inbox.claim(ctx, nonce)
	if err != nil {
		return user, err
	}
	defer release()
	waiting, cancel := context.WithTimeout(ctx, invitationTimeout)
	defer cancel()
	confirm, err := t.follow(waiting, nonce, func(u botUpdate) bool {
		started := u.Message != nil && u.Message.Text == "/start "+nonce && u.Message.Chat.Type == "private"
		if started {
			user = u.Message.From
		}
		t.answer(ctx, u.Callback, notWaiting)
		return started
	})
	confirm()
	if errors.Is(err, context.DeadlineExceeded) {
		return user, errInvitationExpired
	}
	return user, unreachable(ctx, t.API, err)
}
