package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	qrcode "github.com/skip2/go-qrcode"

	"keygrant/broker"
	"keygrant/broker/admin"
	"keygrant/internal/approval"
	"keygrant/phone"
	"keygrant/phone/page"
)

type phoneCmd struct {
	Page   phonePageCmd   `cmd:"" help:"Write the static page that a passkey pairing needs."`
	Pair   phonePairCmd   `cmd:"" help:"Pair a phone, with a passkey or through Telegram."`
	Test   phoneTestCmd   `cmd:"" help:"Send the phone a harmless request."`
	Unpair phoneUnpairCmd `cmd:"" help:"Forget the phone."`
}

func (phoneCmd) Help() string {
	return `A request that gets no answer in the dialog moves to the paired phone.

Examples:

	keygrant phone page site    # then put site/ on any HTTPS host
	keygrant phone pair --page https://approve.example.com/
	keygrant phone pair --telegram`
}

type phonePageCmd struct {
	Dir string `arg:"" name:"DIR" help:"Where to write it."`
}

func (c phonePageCmd) Run() error {
	return noteSuccess(page.Write(c.Dir),
		"wrote the page to %s: put it on an HTTPS host that serves nothing else, then run `keygrant phone pair --page URL`", c.Dir)
}

type phonePairCmd struct {
	Page        string `xor:"way" placeholder:"URL" help:"Pair with a passkey, on the page at this address (recommended)."`
	Ntfy        string `default:"https://ntfy.sh" placeholder:"URL" help:"The ntfy server (default: ${default})."`
	NtfyToken   bool   `help:"Ask for the ntfy server's access token, or read it from standard input."`
	Telegram    bool   `xor:"way" help:"Pair through your own bot. Type its token or pipe it in. Telegram sees every command."`
	TelegramAPI string `name:"telegram-api" default:"https://api.telegram.org" placeholder:"URL" help:"Your own Bot API server."`
}

func (c phonePairCmd) Run(ctx context.Context, a *app) error {
	if c.Page == "" && !c.Telegram {
		return errors.New("give --page URL to pair with a passkey (see `keygrant phone --help`), or --telegram")
	}
	if err := a.admin.SetUp(ctx); err != nil {
		return err
	}
	invitation, err := c.invite(ctx, a)
	if err != nil {
		return err
	}
	printQR(invitation.Link)
	fmt.Printf("Scan the code with your phone, or open this link there:\n%s\n", approval.Line(invitation.Link))
	candidate, err := invitation.Wait(ctx)
	if err != nil {
		return err
	}
	pairing := admin.PairPhone{Summary: candidate.Summary, Fingerprint: candidate.Fingerprint, Private: candidate.Pairing}
	if c.Telegram {
		pairing.Warning = phone.TelegramWarning
	}
	err = a.apply(ctx, pairing)
	candidate.Finish(err == nil)
	if err != nil {
		return err
	}
	fmt.Println("\nPaired.")
	if invitation.Topic != "" {
		fmt.Printf("In the ntfy app, subscribe to the topic %s on %s.\n", invitation.Topic, c.Ntfy)
	}
	fmt.Println("Try it with `keygrant phone test`.")
	return nil
}

func (c phonePairCmd) invite(ctx context.Context, a *app) (*phone.Invitation, error) {
	var token []byte
	var err error
	if c.Telegram {
		noteLine(phone.TelegramWarning)
		token, err = a.readValue(ctx, "the bot's token, from @BotFather")
	} else if c.NtfyToken {
		token, err = a.readValue(ctx, "the ntfy token")
	}
	if err != nil {
		return nil, err
	}
	text := strings.TrimSpace(string(token))
	if c.Telegram {
		return phone.InviteTelegram(ctx, a.broker.Home, c.TelegramAPI, text)
	}
	return phone.InvitePasskey(ctx, a.broker.Home, c.Page, c.Ntfy, text)
}

// printQR sets both colours at a terminal, as a scanner may not read an inverted code.
func printQR(link string) {
	code, err := qrcode.New(link, qrcode.Low)
	if err != nil {
		return // the link is printed too
	}
	for line := range strings.Lines(code.ToSmallString(false)) {
		line = strings.TrimSuffix(line, "\n")
		if isTerminal(os.Stdout) {
			line = "\x1b[97;40m" + line + "\x1b[0m"
		}
		fmt.Println(line)
	}
}

type phoneTestCmd struct{}

func (phoneTestCmd) Run(ctx context.Context, a *app) error {
	err := a.supervisor.TestPhone(ctx, broker.Caller{Progress: noteProgress})
	if errors.Is(err, approval.ErrDenied) {
		note("the phone works, and answered Deny")
		return exitStatus(exitNotApproved)
	}
	return noteSuccess(err, "the phone works, and answered Allow")
}

type phoneUnpairCmd struct{}

func (phoneUnpairCmd) Run(ctx context.Context, a *app) error {
	return noteSuccess(a.apply(ctx, admin.UnpairPhone{}), "the phone is unpaired")
}
