//go:build linux

package integration

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"filippo.io/age"

	"keygrant/internal/approval"
	"keygrant/internal/audit"
)

// fillHome imports projects of ten secrets each, the last of which is w's own, and adds records to the log.
func (w *world) fillHome(projects, records int) {
	for p := range projects {
		project := w
		if p < projects-1 {
			project = w.in(fmt.Sprint("../other", p))
		}
		text := ""
		for i, name := range secretNames(10) {
			text += name + "=" + madeUpValue(p*10+i) + "\n"
		}
		project.write(".env", text)
		project.start("import", ".env", "--yes", "--no-bind").exits(0)
	}
	var batch []audit.Record
	for i := range records / 4 {
		id, status := fmt.Sprintf("%012x", i), 0
		command := fmt.Sprintf("curl https://api.example.com/v1/items/%d", i)
		batch = append(batch,
			audit.Record{Event: audit.Request, Request: id, Secrets: []string{fmt.Sprint("S", i%10)}, Command: command, Dir: w.dir},
			audit.Record{Event: audit.Verdict, Request: id, Channel: "dialog", Verdict: audit.Allowed},
			audit.Record{Event: audit.Sent, Request: id, Detail: "GET api.example.com /v1/items"},
			audit.Record{Event: audit.Exit, Request: id, Status: &status})
		if len(batch) == 2000 || i == records/4-1 {
			must(w.t, audit.Open(w.home).Note(batch...))
			batch = nil
		}
	}
}

// A timing is how long something took on one home.
type timing struct {
	what string
	took time.Duration
}

// timeCommands runs every command. The time that a dialog is open does not count.
func (w *world) timeCommands() (timings []timing) {
	repeat := func(what string, measure func() time.Duration) {
		timings = append(timings, timing{what, sideBySide(3, measure)[0]})
	}
	once := func(what string, start func() (running func() bool)) {
		began, waited := time.Now(), time.Duration(0)
		for running := start(); running(); time.Sleep(2 * time.Millisecond) {
			if time.Since(began) < 150*time.Millisecond { // no dialog is up so soon, and looking for one takes CPU
				continue
			}
			for _, d := range w.windows() {
				shown := time.Now()
				if d.ready(); len(d.fields) > 0 {
					d.allow(value)
				} else if _, asks := d.buttons["Allow"]; asks {
					d.allow()
				} else {
					time.Sleep(approval.TypingTime)
					d.press("Done")
				}
				waited += time.Since(shown)
			}
			time.Sleep(20 * time.Millisecond)
		}
		timings = append(timings, timing{what, time.Since(began) - waited})
	}
	run := func(input, command string) {
		var p *process
		once(command, func() func() bool {
			p = w.pipe(input, strings.Fields(command)...)
			return p.running
		})
		p.exits(0)
	}

	w.write("../home/.claude/settings.json", "{}")
	for _, command := range []string{
		"list", "status", "revoke --all", "completion bash", "doctor", "import --dry-run", "audit --last 20", "audit --since 1s",
		"audit --verdict denied", "audit --grep items/777", "audit --secret S3 --last 20", "audit verify",
	} {
		repeat(command, func() time.Duration { return w.wall(append([]string{binary}, strings.Fields(command)...)...) })
	}
	repeat("mcp, to its first reply", func() time.Duration { return w.firstReply(initializeLine, "run_with_secrets", "mcp") })
	repeat("wrap, to its first reply", func() time.Duration {
		return w.firstReply(callLine(1, "get_forecast", "{}"), "sunny", append([]string{"wrap", "--"}, role("echo")...)...)
	})

	l := w.line(binary, "mcp")
	call := func(tool, arguments, want string) {
		var reply string
		once(tool, func() func() bool {
			l.say(callLine(1, tool, arguments))
			replies := make(chan string, 1)
			go func() {
				text, _ := l.out.ReadString('\n')
				replies <- text
			}()
			return func() bool {
				select {
				case reply = <-replies:
					return false
				default:
					return true
				}
			}
		})
		has(w.t, reply, want)
	}
	call("list_secrets", "{}", "S9")
	call("request_secret", `{"name":"ASKED","description":"A key."}`, "ASKED")
	call("run_with_secrets", `{"command":"test -e ran && sleep 60; touch ran","secrets":["S0"]}`, "exit status 0")
	l.say(callLine(1, "run_with_secrets", `{"command":"test -e ran && sleep 60; touch ran","secrets":["S0"],"wait_seconds":1}`))
	started, _ := l.out.ReadString('\n')
	job := regexp.MustCompile(`job-\w+`).FindString(started)
	call("wait_for_job", `{"job":"`+job+`","wait_seconds":0}`, job)
	call("stop_job", `{"job":"`+job+`"}`, "stopped")
	repeat("a granted call", w.grantedCall(1, false))

	identity, err := age.GenerateX25519Identity()
	must(w.t, err)
	w.write("../identity", identity.String())
	w.write("../recipient", identity.Recipient().String())
	var show *console
	once("show S0", func() func() bool {
		show = w.terminal("show", "S0")
		return show.running
	})
	show.exits(0)
	run(value, "set NEW")
	for _, command := range []string{
		"exec S0 -- true", "rename NEW NEWER", "backup ../backup --to ../recipient", "rm NEWER",
		"restore ../backup --identity ../identity", "import --undo --yes", "import .env --yes --no-bind",
		"init claude --yes", "uninstall --yes",
	} {
		run("", command)
	}
	return timings
}

// firstReply returns how long a server takes to start and answer.
func (w *world) firstReply(request, want string, args ...string) time.Duration {
	began := time.Now()
	l := w.line(append([]string{binary}, args...)...)
	defer l.kill()
	l.roundTrip(request, want)()
	return time.Since(began)
}

// BenchmarkEveryCommand gives each home a keychain of its own.
func BenchmarkEveryCommand(b *testing.B) {
	small, largeHome, largeProject := emptyDesk(b), emptyDesk(b), emptyDesk(b)
	small.fillHome(1, 100)
	largeHome.fillHome(100, 1_000_000)
	largeProject.fillHome(1, 100)
	largeProject.writeLargeProject()
	onSmall, onHome, onProject := small.timeCommands(), largeHome.timeCommands(), largeProject.timeCommands()
	// The log of a benchmark is cut to ten lines.
	fmt.Printf("%-40s %13s %13s %13s\n", "ms", "small", "large home", "large project")
	for i, row := range onSmall {
		fmt.Printf("%-40s %13.0f %13.0f %13.0f\n", row.what, ms(row.took), ms(onHome[i].took), ms(onProject[i].took))
	}
	b.ReportMetric(0, "ns/op")
}

func BenchmarkLongLog(b *testing.B) {
	w := emptyDesk(b)
	w.fillHome(1, 1_000_000)
	times := sideBySide(5,
		func() time.Duration { return w.wall(binary, "audit", "--last", "20") },
		func() time.Duration { return w.wall(binary, "doctor") })
	target(b, "audit --last 20 with a million records", times[0].Seconds(), 0.2, "s")
	target(b, "doctor with a million records", times[1].Seconds(), 0.2, "s")
}
