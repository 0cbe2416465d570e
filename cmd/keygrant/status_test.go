package main

import (
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"keygrant/broker/admin"
	"keygrant/broker/supervise"
	"keygrant/internal/audit"
	"keygrant/internal/sys/control"
)

func statusText(status supervise.Status) string {
	var out strings.Builder
	printStatus(&out, status)
	return out.String()
}

func TestStatusFitsEightyColumns(t *testing.T) {
	for _, piece := range []string{"x", "word ", "漢", "a漢", "🔑", "\x1b[2J\r\n\t", "\xff", "\u202e", " ", "e\u0301"} {
		for _, n := range []int{1, 13, 32, 33, 64, 65, 66, 130, 600} {
			text := strings.Repeat(piece, n)
			labels := []string{text, text + " (" + text + ")"}
			out := statusText(supervise.Status{
				Home: text, Phone: text, PhoneTopic: text,
				Standing: []admin.StandingGrant{{ID: text, Server: text}},
				Unanswered: []audit.UnansweredRequest{{
					Command: text, Dir: text, Secrets: labels, Times: 2, Unshown: true, Time: time.Now(),
				}},
				Processes: []control.Process{{
					Server: true, Started: time.Now(), Role: text, Parent: text, Dir: text,
					Waiting: []control.Waiting{{ID: text, Command: text, Dir: text, Secrets: labels, Channels: labels, Since: time.Now()}},
					Grants:  []control.Grant{{Command: text, Dir: text, Secrets: labels}, {Pass: text, Dir: text, Secrets: labels}},
					Running: []control.Running{{Command: text, Server: text, Dir: text, Since: time.Now(), Secrets: []control.Held{{Label: text}}}},
				}},
			})
			for line := range strings.SplitSeq(out, "\n") {
				wide := strings.Count(line, "漢") + strings.Count(line, "🔑")
				if utf8.RuneCountInString(line)+wide > 80 || !utf8.ValidString(line) || strings.ContainsFunc(line, func(r rune) bool { return !unicode.IsPrint(r) }) {
					t.Fatalf("%d of %q gave the line %q", n, piece, line)
				}
			}
		}
	}
}

func TestStatusSaysWhatWaitsRunsAndHolds(t *testing.T) {
	const shop = " (shop, development)"
	before, later := time.Now().Add(-3*time.Hour), time.Now().Add(5*time.Hour)
	got := statusText(supervise.Status{
		Unanswered: []audit.UnansweredRequest{{Command: "npm publish", Dir: "/shop", Secrets: []string{"NPM"}, Times: 2, Time: before}},
		Processes: []control.Process{{
			Server: true, Role: "mcp", PID: 7, Parent: "claude", Dir: strings.Repeat("/deep", 20) + "/shop", Started: before,
			Waiting: []control.Waiting{{ID: "abc", Command: "psql", Dir: "/shop", Secrets: []string{"DB" + shop}, Channels: []string{"dialog"}, Since: before}},
			Grants:  []control.Grant{{Pass: "shop, development", Dir: "/shop", Secrets: []string{"DB" + shop, "API", "MAIL" + shop}, Expires: later}},
			Running: []control.Running{{Command: "npm run dev", Dir: "/shop", Since: before, Secrets: []control.Held{
				{Label: "DB" + shop}, {Label: "API", Placeholder: true}, {Label: "OLD", Revoked: true},
			}}},
		}},
	})
	want := `
Waiting for your answer
  for 3 h      psql
                 wants DB (shop, development)
                 in /shop, from claude
                 waiting at dialog, as request abc

Went unanswered
  3 h ago      npm publish
                 wanted NPM
                 in /shop
                 asked 2 times

Running with secrets
  for 3 h      npm run dev
                 Real values, revoked: OLD
                 Real values: DB (shop, development)
                 Placeholder only: API
                 in /shop, from claude

Passes
  5 h left     any command in shop, development
                 may use DB, MAIL (shop, development); API
                 in /shop, from claude

Servers
  for 3 h      keygrant mcp (process 7)
                 in …p/deep/deep/deep/deep/deep/deep/deep/deep/shop, from claude
`
	if !strings.HasSuffix(got, want) {
		t.Errorf("got:\n%s\nwant it to end:\n%s", got, want)
	}
}
