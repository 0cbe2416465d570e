package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"keygrant/internal/approval"
	"keygrant/internal/audit"
	"keygrant/internal/audit/otlp"
)

type auditCmd struct {
	Show   auditShowCmd   `cmd:"" default:"withargs" help:"Print the log, oldest first (the default)."`
	Export auditExportCmd `cmd:"" help:"Send new records to an OpenTelemetry collector."`
	Verify auditVerifyCmd `cmd:"" help:"Check the hash chain, and name the first broken record."`
}

func (auditCmd) Help() string {
	return `Examples:

	keygrant audit --since 2h
	keygrant audit --secret STRIPE_KEY --verdict denied
	keygrant audit --grep curl --last 20 --json
	keygrant audit --follow --last 10
	keygrant audit export https://otel.example.com:4318 --follow
	keygrant audit verify`
}

type auditShowCmd struct {
	Since   string `placeholder:"D" help:"Only the last D (90m, 2h, 7d), or since a date (2026-12-31)."`
	Secret  string `placeholder:"NAME" help:"Only records about this secret."`
	Verdict string `enum:",allowed,denied,unanswered,unavailable,cancelled,failed,refused,ignored" default:"" placeholder:"V" help:"Only requests with this verdict, such as denied."`
	Grep    string `placeholder:"TEXT" help:"Only requests whose command, directory or reason contains TEXT."`
	Last    int    `short:"n" placeholder:"N" help:"Only the last N records."`
	Follow  bool   `short:"f" help:"Keep running, and print new records as they are written."`
	JSON    bool   `help:"Print JSON, one record per line."`
}

func (c auditShowCmd) Run(ctx context.Context, a *app) error {
	filter := audit.Filter{Secret: c.Secret, Verdict: c.Verdict, Text: c.Grep, Last: c.Last}
	if c.Since != "" {
		var err error
		if filter.Since, err = parseSince(c.Since); err != nil {
			return err
		}
	}
	out := bufio.NewWriter(os.Stdout)
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	if c.Follow {
		var stop func()
		ctx, stop = context.WithCancel(ctx)
		defer stop()
		filter.CaughtUp = func() {
			if out.Flush() != nil {
				stop()
			}
		}
	}
	shown := 0
	broken := audit.Open(a.broker.Home).Select(ctx, filter, func(r audit.Record) {
		shown++
		if c.JSON {
			_ = encoder.Encode(r) // Flush reports a failed write
		} else {
			_, _ = out.WriteString(formatRecord(r))
		}
	})
	isStream := c.JSON || c.Follow
	if shown == 0 && broken == nil && !isStream {
		note("no records")
	}
	return errors.Join(out.Flush(), broken)
}

func parseSince(text string) (time.Time, error) {
	if d, err := parseDuration(text); err == nil {
		return time.Now().Add(-d), nil
	}
	for _, layout := range []string{time.DateOnly, time.DateTime, time.RFC3339} {
		if t, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("--since %q is neither a length of time, such as 2h or 7d, nor a date, such as 2026-12-31", text)
}

// parseDuration is time.ParseDuration with days.
func parseDuration(text string) (time.Duration, error) {
	if days, err := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16); err == nil && strings.HasSuffix(text, "d") {
		text = fmt.Sprint(24*days, "h")
	}
	d, err := time.ParseDuration(text)
	if err != nil || d <= 0 {
		return 0, fmt.Errorf("%q is not a length of time, such as 90m, 8h or 7d", text)
	}
	return d, nil
}

func formatRecord(r audit.Record) string {
	indent := strings.Repeat(" ", 40)
	word := cmp.Or(r.Verdict, string(r.Event))
	var parts []string
	add := func(prefix, text string) {
		if text != "" {
			parts = append(parts, prefix+approval.Line(text))
		}
	}
	add("", strings.Join(r.Secrets, ","))
	add("", r.Tool)
	add("", r.Command)
	add("at ", r.Channel)
	if r.Status != nil {
		add("status ", strconv.Itoa(*r.Status))
	}
	if r.Event == audit.Grant && r.Detail == "" {
		add("", "approved earlier")
	}
	if r.Event == audit.Sent {
		lines := strings.Split(r.Detail, "\n")
		for i := range lines {
			lines[i] = approval.Line(lines[i])
		}
		parts = append(parts, strings.Join(lines, "\n"+indent))
	} else {
		add("", r.Detail)
	}
	line := fmt.Sprintf("%s  %-4.4s  %-11s  %s\n",
		r.Time.Local().Format(time.DateTime), approval.Line(r.Request), approval.Line(word), strings.Join(parts, "  "))
	if r.Event != audit.Request {
		return line
	}
	parts = nil
	add("in ", r.Dir)
	add("by ", r.Asker)
	add("client: ", r.Client)
	if r.Reason != "" {
		parts = append(parts, "reason: "+approval.Prose(r.Reason))
	}
	return line + indent + strings.Join(parts, "; ") + "\n"
}

type auditVerifyCmd struct{}

func (auditVerifyCmd) Run(a *app) error {
	last, err := audit.Open(a.broker.Home).Verify()
	if err != nil {
		return err
	}
	fmt.Printf("The audit log is intact: %s.\n", count(int(last.Seq), "record"))
	if last.Seq > 0 {
		fmt.Printf("To detect a later rewrite, keep the last hash in another place: %s\n", last.Hash)
	}
	return nil
}

type auditExportCmd struct {
	URL       string `arg:"" name:"URL" help:"The collector's address for OTLP over HTTP, such as https://otel.example.com:4318."`
	Follow    bool   `short:"f" help:"Keep sending new records, and wait for a collector that is down."`
	FromStart bool   `help:"Send the whole log again."`
}

func (auditExportCmd) Help() string {
	return "It sends the records that this collector has not received yet. " +
		"Headers, such as a token, come from " + otlp.HeadersVariable + "."
}

func (c auditExportCmd) Run(ctx context.Context, a *app) error {
	collector, err := otlp.NewCollector(c.URL, os.Getenv(otlp.HeadersVariable))
	if err != nil {
		return err
	}
	export := otlp.Export{Home: a.broker.Home, Version: a.version, To: collector, Follow: c.Follow, FromStart: c.FromStart}
	export.Warn = func(err error) { noteLine(err.Error()) }
	sent, err := export.Run(ctx)
	if err == nil || sent > 0 {
		note("sent %s", count(sent, "record"))
	}
	return err
}
