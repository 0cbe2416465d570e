//go:build unix

package dialog

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"keygrant/internal/approval"
)

// An act is what a person does, so many milliseconds after an alert appears.
type act struct {
	At       int
	Click    string   `json:",omitempty"`
	Key      string   `json:",omitempty"`
	Type     []string `json:",omitempty"`
	ScrollTo int      `json:",omitempty"`
}

// A mac runs alert.js under testdata/appkit.cjs.
type mac struct {
	Width, Height int
	NoSession     bool
	Acts          []act
	// saw is the last alert.
	saw struct {
		Shown           bool
		AskedAboutKeys  bool
		Size            struct{ Width, Height float64 }
		Hint            string
		Buttons, Fields []string
		Runs            []struct {
			Text, Paper string
			Size        int
		}
	}
}

// smallMac has a screen of 1280x800, less the menu bar and the Dock.
func smallMac(acts ...act) *mac { return &mac{Width: 1280, Height: 700, Acts: acts} }

func (m *mac) text() string {
	var text strings.Builder
	for _, run := range m.saw.Runs {
		text.WriteString(run.Text)
	}
	return text.String()
}

// desktop plays the next of scenes at each window, and after those m.Acts again.
func (m *mac) desktop(t *testing.T, scenes ...[]act) *osascript {
	t.Helper()
	if _, err := exec.LookPath("node"); err != nil && os.Getenv("CI") == "" {
		t.Skip("node is not installed")
	}
	record := filepath.Join(t.TempDir(), "record")
	return &osascript{run: func(ctx context.Context, script string, input []byte) (reply, error) {
		if len(scenes) > 0 {
			m.Acts, scenes = scenes[0], scenes[1:]
		}
		scene, _ := json.Marshal(m)
		cmd := exec.CommandContext(ctx, "node", "testdata/appkit.cjs", script, string(scene), record)
		cmd.Stdin, cmd.Stderr = bytes.NewReader(input), os.Stderr
		out, err := cmd.Output()
		if err != nil {
			t.Fatalf("the script failed: %v", err)
		}
		data, _ := os.ReadFile(record)
		m.saw = mac{}.saw
		return reply{stdout: string(out)}, json.Unmarshal(data, &m.saw)
	}}
}

func (m *mac) ask(t *testing.T, p *approval.Prompt, scenes ...[]act) (approval.Verdict, error) {
	t.Helper()
	t.Setenv("SSH_CONNECTION", "")
	d := m.desktop(t, scenes...)
	d.works.Store(true)
	return (&Channel{desktop: only(d), timeout: time.Hour, locks: []string{filepath.Join(t.TempDir(), "lock")}}).Ask(t.Context(), p)
}

func fullRequest(command string) approval.Request {
	return approval.Request{
		Question: "Allow it to use K?", Subject: command, SubjectFirst: true, Danger: "PRODUCTION", Warnings: []string{"For production: K."}, TakesNote: true,
		Facts: []approval.Fact{{Label: "Directory", Text: "/shop"}}, Claims: []approval.Fact{{Label: "reason", Text: "why"}},
		Excerpts:  []approval.Document{{Title: "x.sh", Text: "-old\n+new\n", Diff: true}},
		Documents: []approval.Document{{Title: "x.sh", Text: strings.Repeat("line\n", 999) + "the end"}},
		Pass:      &approval.PassOffer{Button: "Allow for an hour…", Request: approval.Request{Question: "Give a pass?"}},
	}
}

func TestAnAlertIgnoresWhatWasNotMeantForIt(t *testing.T) {
	allow, deny := act{At: 60_000, Click: "Allow"}, act{At: 60_000, Click: "Deny"}
	for name, c := range map[string]struct {
		acts []act
		want string
	}{
		"an early click on Allow": {[]act{{At: 690, Click: "Allow"}, deny}, "deny"},
		"an early click on Deny":  {[]act{{At: 690, Click: "Deny"}, {At: 720, Click: "Allow"}}, "allow"},
		"typing that goes on":     {[]act{{Key: "\r"}, {At: 800, Key: "\r"}, {At: 2900, Key: escapeKey}, {At: 3800, Key: escapeKey}, allow}, "allow"},
		"typing on Allow":         {[]act{{At: 2900, Key: " "}, {At: 3800, Key: " "}, {At: 9000, Key: "\r"}, {At: 9100, Key: "y"}, deny}, "deny"},
		"Escape after a pause":    {[]act{{At: 2900, Key: "a"}, {At: 4000, Key: escapeKey}, allow}, "deny"},
		"Tab to Allow":            {[]act{{At: 3100, Key: " "}, deny}, "allow"},
		"no button":               {nil, "error"},
	} {
		if got := outcome(smallMac(c.acts...).ask(t, &approval.Prompt{Request: fullRequest("true")})); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestAnAlertShowsTextAsText(t *testing.T) {
	const command = `"); $.system("id"); \0 ${x} é 😀`
	m := smallMac(act{At: 800, Click: "Deny"})
	if got := outcome(m.ask(t, &approval.Prompt{Request: fullRequest(command)})); got != "deny" {
		t.Fatalf("got %s", got)
	}
	inOrder := strings.HasPrefix(m.text(), " !! PRODUCTION") && strings.Contains(m.text(), "\n\n│ "+command+"\n\nAllow it")
	if !inOrder || m.saw.Runs[4].Size != 18 || m.saw.Hint != "" {
		t.Errorf("it shows %+v", m.saw)
	}
	for _, run := range m.saw.Runs {
		if strings.Contains(run.Text, "PRODUCTION") != (run.Paper == "systemRed@1") {
			t.Errorf("the banner is not the one red row: %+v", run)
		}
	}
	if want := []string{"Deny", "Deny with a note…", "Details", "Allow for an hour…", "Allow"}; !slices.Equal(m.saw.Buttons, want) {
		t.Errorf("its buttons are %q", m.saw.Buttons)
	}
}

func TestAnAlertAllowsOnlyWhatItHasShown(t *testing.T) {
	const end = 1 << 20
	long := &approval.Prompt{Request: fullRequest(strings.Repeat("W", approval.MaxSubject)), Lock: lock{}}
	answer := []act{{At: 5000, Type: []string{"right"}, Click: "Allow"}, {At: 6000, Click: "Deny"}}
	for name, c := range map[string]struct {
		scrolls []act
		want    string
	}{
		"not scrolled":       {nil, "deny"},
		"the middle skipped": {[]act{{At: 100, ScrollTo: end}}, "deny"},
		"scrolled through":   {[]act{{At: 100, ScrollTo: 250}, {At: 200, ScrollTo: 500}, {At: 300, ScrollTo: end}}, "allow"},
	} {
		m := smallMac(append(c.scrolls, answer...)...)
		if got := outcome(m.ask(t, long)); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
		if size := m.saw.Size; size.Width > 1280 || size.Height > 700 || m.saw.Hint == "" || strings.Count(m.text(), "W") != approval.MaxSubject {
			t.Errorf("%s: it shows %+v", name, m.saw)
		}
	}
	tiny := &mac{Width: 640, Height: 400}
	if got := outcome(tiny.ask(t, long)); got != "unavailable" || tiny.saw.Shown {
		t.Errorf("on a tiny screen: got %s", got)
	}
}

func TestAnAlertsOtherWindows(t *testing.T) {
	click := func(label string, typed ...string) []act { return []act{{At: 4000, Click: label, Type: typed}} }
	p := &approval.Prompt{Request: fullRequest("true")}
	m := smallMac()
	hour := click("Allow for an hour…")
	if v, err := m.ask(t, p, hour, click("Back"), click("Details"), click("Back"), hour, click("Allow")); !v.Allows() || !v.Pass || m.text() != "Give a pass?" {
		t.Errorf("a pass: got %+v, %v", v, err)
	}
	m.Acts = click("Back")
	if err := m.desktop(t).showDetails(t.Context(), &p.Request); err != nil || strings.Count(m.text(), "line") != 999 || !strings.Contains(m.text(), "the end") {
		t.Errorf("Details shows %q, %v", m.text(), err)
	}
	send := []act{{At: 900, Key: "x"}, {At: 1000, Type: []string{"use staging"}, Key: "\r"}}
	if v, err := m.ask(t, p, click("Deny with a note…"), send); v.Allows() || v.Note != "use staging" || m.saw.Fields[0] != "NSTextField Note" {
		t.Errorf("a note: got %+v, %v", v, err)
	}

	const entry = ` a|b, "c": é\ `
	var got string
	p.Lock = lock{}
	p.Input = &approval.Input{Label: "Value", Accept: func(text string) error {
		got = text
		return nil
	}}
	if v, err := m.ask(t, p, click("Allow", "right", entry)); !v.Allows() || got != entry {
		t.Errorf("fields: got %q, %v", got, err)
	}
	if want := []string{"NSSecureTextField Passphrase", "NSSecureTextField Value"}; !slices.Equal(m.saw.Fields, want) {
		t.Errorf("the fields are %q", m.saw.Fields)
	}
}

func TestAnAlertIsTriedWithoutBeingShown(t *testing.T) {
	t.Setenv("SSH_CONNECTION", "")
	m := smallMac()
	d := m.desktop(t)
	m.NoSession = true
	if err := d.check(); outcome(approval.Verdict{}, err) != "unavailable" || !strings.Contains(err.Error(), "no desktop") {
		t.Errorf("with no session: got %v", err)
	}
	m.NoSession = false
	if err := d.check(); err != nil || m.saw.Shown || !m.saw.AskedAboutKeys {
		t.Errorf("at a desktop: got %v, and it showed %+v", err, m.saw)
	}
	t.Setenv("SSH_CONNECTION", "made up")
	if err := d.check(); outcome(approval.Verdict{}, err) != "unavailable" {
		t.Errorf("over SSH: got %v", err)
	}
}

func TestOnlyAClearAllowFromOsascriptAllows(t *testing.T) {
	const allow = `{"button":"Allow","typed":[],"shownMs":900}`
	for r, want := range map[reply]string{
		{0, allow + "\n", ""}: "allow", {1, allow, ""}: "error", {-1, allow, ""}: "error", {0, "", ""}: "error", {0, "{}", ""}: "error",
		{0, "x\n" + allow, ""}: "error", {0, `{"button":"Allow","typed":["x"]}`, ""}: "error", {0, `{"button":"Deny","typed":[]}`, ""}: "deny",
	} {
		d := &osascript{run: func(context.Context, string, []byte) (reply, error) { return r, nil }}
		if got := pressOutcome(d.show(t.Context(), window{onShown: func(approval.Guard) {}})); got != want {
			t.Errorf("%+v: got %s, want %s", r, got, want)
		}
	}
}
