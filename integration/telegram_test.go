//go:build linux

package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
	"unicode/utf8"
)

const (
	botToken = "123456:made-up-bot-token"
	owner    = 4242
)

// A botAPI stands in for Telegram's server, as the Bot API reference describes it.
type botAPI struct {
	w *world
	*httptest.Server

	mu                 sync.Mutex
	messages, updates  []object
	lastUpdate, poller int
	conflicts, limited int
	// answers holds what each tap was told, by its ID.
	answers    map[string]string
	taps       int
	lastOffset int
	lastPoll   time.Time
}

type botCall struct {
	Chat     int64 `json:"chat_id"`
	Message  int   `json:"message_id"`
	Text     string
	Tap      string `json:"callback_query_id"`
	Entities any
	Markup   any `json:"reply_markup"`
	Offset   int
	Timeout  int
}

func (b *botAPI) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var call botCall
	_ = json.NewDecoder(r.Body).Decode(&call)
	b.mu.Lock()
	defer b.mu.Unlock()
	status, result := b.handle(r, call)
	reply := object{"ok": true, "result": result}
	if status != http.StatusOK {
		reply = object{"ok": false, "error_code": status, "description": result, "parameters": object{"retry_after": 1}}
	}
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(reply)
}

func (b *botAPI) handle(r *http.Request, call botCall) (int, any) {
	method, known := strings.CutPrefix(r.URL.Path, "/bot"+botToken+"/")
	switch {
	case !known:
		return 401, "Unauthorized"
	case method == "getMe":
		return 200, object{"id": 1, "is_bot": true, "username": "made_up_bot"}
	case method == "getWebhookInfo":
		return 200, object{"url": ""}
	case method == "sendMessage" && b.limited > 0:
		b.limited--
		return 429, "Too Many Requests: retry after 1"
	case utf8.RuneCountInString(call.Text) > 4096:
		return 400, "Bad Request: message is too long"
	case method == "sendMessage":
		b.messages = append(b.messages, object{"message_id": len(b.messages) + 1, "chat": object{"id": call.Chat}, "text": strings.TrimSpace(call.Text), "entities": call.Entities, "reply_markup": call.Markup})
		return 200, b.messages[len(b.messages)-1]
	case method == "editMessageText":
		m := b.messages[call.Message-1]
		m["text"], m["entities"], m["reply_markup"], m["edit_date"] = call.Text, call.Entities, call.Markup, time.Now().Unix()
		return 200, m
	case method == "answerCallbackQuery":
		b.answers[call.Tap] = call.Text
		return 200, true
	case method == "getUpdates":
		return b.getUpdates(r, call)
	}
	return 404, "Not Found"
}

// getUpdates forgets what the offset confirms, and ends an earlier poll with a conflict.
// As Telegram's server does, it slows a poll that soon repeats the last offset, and gives it one update.
func (b *botAPI) getUpdates(r *http.Request, call botCall) (int, any) {
	b.updates = slices.DeleteFunc(b.updates, func(u object) bool { return u["update_id"].(int) < call.Offset })
	limit := 100
	if since := time.Since(b.lastPoll); call.Offset == b.lastOffset && since < 3*time.Second {
		call.Timeout = max(call.Timeout, 3)
		if since < 500*time.Millisecond {
			limit = 1
		}
	}
	b.lastOffset, b.lastPoll = call.Offset, time.Now()
	b.poller++
	for me, start := b.poller, time.Now(); len(b.updates) == 0 && time.Since(start).Seconds() < float64(call.Timeout); {
		b.mu.Unlock()
		time.Sleep(5 * time.Millisecond)
		if b.mu.Lock(); r.Context().Err() != nil {
			break
		}
		if b.poller != me {
			b.conflicts++
			return 409, "Conflict: terminated by other getUpdates request"
		}
	}
	return 200, append([]object{}, b.updates[:min(limit, len(b.updates))]...)
}

func (b *botAPI) update(kind string, content object) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.lastUpdate++
	b.updates = append(b.updates, object{"update_id": b.lastUpdate, kind: content})
}

func (b *botAPI) count() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.messages)
}

// message waits for a message with this text, and returns a copy.
func (b *botAPI) message(text string) (found object) {
	b.w.t.Helper()
	b.w.until("a message with "+text, func() bool {
		b.mu.Lock()
		defer b.mu.Unlock()
		for _, m := range b.messages {
			if strings.Contains(m["text"].(string), text) {
				data, _ := json.Marshal(m)
				found = nil
				_ = json.Unmarshal(data, &found)
			}
		}
		return found != nil
	})
	return found
}

// tap returns the tap's ID.
func (b *botAPI) tap(account int, m object, label string) string {
	b.taps++
	id := fmt.Sprint("tap", b.taps)
	for _, row := range m["reply_markup"].(object)["inline_keyboard"].([]any) {
		for _, button := range row.([]any) {
			if button := button.(object); button["text"] == label {
				b.update("callback_query", object{"id": id, "from": object{"id": account}, "message": m, "data": button["callback_data"]})
			}
		}
	}
	return id
}

func (b *botAPI) reply(account int, m object, text string) {
	b.update("message", object{"text": text, "from": object{"id": account}, "chat": object{"id": account, "type": "private"}, "reply_to_message": m})
}

// answer waits for what a tap is told.
func (b *botAPI) answer(tap string) (text string) {
	b.w.t.Helper()
	b.w.until("an answer to "+tap, func() bool {
		b.mu.Lock()
		defer b.mu.Unlock()
		text = b.answers[tap]
		return text != ""
	})
	return text
}

func (w *world) pairTelegram() *botAPI {
	w.t.Helper()
	b := &botAPI{w: w, answers: map[string]string{}}
	b.Server = httptest.NewServer(b)
	w.t.Cleanup(b.Close)
	args := []string{"phone", "pair", "--telegram", "--telegram-api", b.URL}
	wrong := w.pipe("1:wrong-made-up", args...)
	lacks(w.t, wrong.exits(1, "401")+wrong.stderr.String(), "wrong-made-up")

	pairing, code := w.pipe(botToken+"\n", args...), ""
	w.until("the link", func() bool {
		code = regexp.MustCompile(`start=\w+\n`).FindString(pairing.stdout.String())
		return code != ""
	})
	private := object{"id": owner, "type": "private"}
	b.update("message", object{"text": "/start guess", "from": object{"id": 666}, "chat": private})
	b.update("message", object{"text": "/start " + strings.TrimSpace(code[len("start="):]), "from": object{"id": owner, "first_name": "Owner"}, "chat": private})
	d := w.dialog("Telegram will see every command", "account 4242")
	b.message(d.subject())
	d.allow()
	pairing.exits(0, "Paired")
	return b
}

func TestTelegramAcceptsOnlyTheOwnerOnTheUneditedMessage(t *testing.T) {
	w := desk(t)
	b := w.pairTelegram()
	b.mu.Lock()
	b.limited = 1
	b.mu.Unlock()
	const command = "echo '<b>*bold*</b>' $K"
	call := w.away().agent().run(command)
	m := b.message(command)
	has(t, b.answer(b.tap(666, m, "Allow")), "not the paired one")
	hidden := []object{{"type": "spoiler", "offset": 0, "length": 99}}
	for field, edit := range map[string]any{"entities": hidden, "text": "ls", "message_id": 1} {
		altered := b.message(command)
		altered[field] = edit
		lacks(t, b.answer(b.tap(owner, altered, "Allow")), "allowed")
	}
	w.until("four ignored taps", func() bool { return strings.Count(w.story(), "ignored@phone") == 4 })
	has(t, b.answer(b.tap(owner, m, "Allow")), "was allowed")
	call.succeeds("[K:REDACTED]")
	equal(t, b.message("This request was allowed")["reply_markup"], nil)

	exec := w.away().start("exec", "K", "--", "touch", "ran")
	second := b.message("touch ran")
	has(t, b.answer(b.tap(owner, m, "Allow")), "no longer waiting")
	b.tap(owner, second, "Deny")
	exec.exits(77, "denied")
	has(t, w.story(), "unanswered@dialog ignored@phone denied@phone")
	w.absent("ran")
	w.nowhereOnDisk(botToken)

	w.with("DISPLAY=").start("exec", "K", "--", "echo", strings.Repeat("\u200b", 1000)).exits(77, "too large")
}

func TestTelegramPollersTakeTurns(t *testing.T) {
	w := desk(t)
	b := w.pairTelegram()
	var execs []*process
	for i := range 4 {
		execs = append(execs, w.with("DISPLAY=").start("exec", "K", "--", "echo", fmt.Sprint("number", i)))
		b.message(fmt.Sprint("number", i))
	}
	for _, i := range []int{3, 1, 2, 0} {
		b.tap(owner, b.message(fmt.Sprint("number", i)), []string{"Allow", "Deny"}[i%2])
		execs[i].exits([]int{0, 77}[i%2])
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	equal(t, b.conflicts, 0)
}

func TestNoTelegramTapIsLost(t *testing.T) {
	w := desk(t)
	b := w.pairTelegram()
	ask := func(args ...string) (*process, object) {
		exec := w.with("DISPLAY=").start(append([]string{"exec", "K", "--"}, args...)...)
		return exec, b.message(strings.Join(args, " "))
	}
	w.step("a reaction", func(t *testing.T) {
		exec, m := ask("echo", "liked")
		m["edit_date"] = time.Now().Unix()
		has(t, b.answer(b.tap(owner, m, "Allow")), "was allowed")
		exec.exits(0)
	})
	w.step("a double tap", func(t *testing.T) {
		exec, m := ask("echo", "twice")
		first, second := b.tap(owner, m, "Deny"), b.tap(owner, m, "Allow")
		exec.exits(77)
		has(t, b.answer(first), "was denied")
		next, m := ask("echo", "next")
		has(t, b.answer(second), "changed nothing")
		b.tap(owner, m, "Deny")
		next.exits(77)
	})
	w.step("Allow after the script changed", func(t *testing.T) {
		w.write("a.sh", "true")
		exec, m := ask("sh", "a.sh")
		w.write("a.sh", "touch ran")
		has(t, b.answer(b.tap(owner, m, "Allow")), "not carried out")
		exec.exits(125)
		b.message("changed while the prompt was open")
	})
	polls := func() int {
		b.mu.Lock()
		defer b.mu.Unlock()
		return b.poller
	}
	// The first of two processes has the turn to poll.
	for i, name := range []string{"in its turn", "out of turn"} {
		w.step("behind a process that stalled "+name, func(*testing.T) {
			before := polls()
			first, firstMessage := ask("echo", "first", fmt.Sprint(i))
			w.until("a poll", func() bool { return polls() > before })
			second, secondMessage := ask("echo", "second", fmt.Sprint(i))
			execs, messages := []*process{first, second}, []object{firstMessage, secondMessage}
			execs[i].signal(syscall.SIGSTOP)
			before = polls()
			b.tap(owner, messages[i], "Allow")
			w.until("polls that meet its tap", func() bool { return polls() > before+1 })
			b.tap(owner, messages[1-i], "Deny")
			execs[1-i].exits(77)
			execs[i].signal(syscall.SIGCONT)
			execs[i].exits(0)
		})
	}
}
