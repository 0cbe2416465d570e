package leftovers

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"keygrant/internal/redact"
	"keygrant/internal/sys/disk"
)

func TestNothingThatIsAppendedIsLost(t *testing.T) {
	x := newFixture(t)
	x.write(session, value+"\n")
	edits := x.Plan(x.Context(), x.Search.Run(x.Context()))
	// This is how Claude Code writes: it has the file open only for a moment.
	const lines = 500
	done := make(chan bool)
	go func() {
		defer close(done)
		for written := 0; written < lines; {
			if f, err := os.OpenFile(x.path(session), os.O_WRONLY|os.O_APPEND, 0); err == nil {
				fmt.Fprintln(f, "line", value)
				f.Close()
				written++
			}
		}
	}()
	for range 100 {
		_ = edits[0].Apply(x.Context(), x.Prints)
	}
	<-done
	x.must(edits[0].Apply(x.Context(), x.Prints))
	if got := x.read(session); strings.Count(got, "line [K:REDACTED]") != lines || strings.Contains(got, value) {
		t.Errorf("of %d lines, %d are left and masked", lines, strings.Count(got, "line [K:REDACTED]"))
	}
}

func TestTheEndOfALargeUTF16FileIsSearched(t *testing.T) {
	x := newFixture(t)
	text, err := disk.EncodedLike([]byte("\xff\xfe"), strings.Repeat("a line\n", pieceSize/7)+value)
	x.must(err)
	x.write("app/big.log", string(text))
	x.finds(fmt.Sprintf("big.log:%d K", pieceSize/7+1))
}

func TestHISTFILEIsSearchedIfItIsAFile(t *testing.T) {
	x := newFixture(t)
	x.write("my history/zsh", value)
	x.env["HISTFILE"] = x.path("my history/zsh")
	x.finds("~/my history/zsh:1 K")
	x.env["HISTFILE"] = x.path("my history")
	x.finds()
}

func TestAnyServersTokenInAConfigsBackupIsNamedOnce(t *testing.T) {
	x := newFixture(t)
	const backup = ".claude/backups/.claude.json.backup.1"
	x.write(backup, `{"userID": "Xk3Vb8Nq1Zr6Tw9Ym2Lc5Hd7Pf4Gs0Ju",
		"mcpServers": {"a": {"url": "https://a.test", "headers": {"Authorization": "Bearer `+value+`"}}},
		"projects": {"/other": {"mcpServers": {"b": {"command": "b", "env": {"B_TOKEN": "made-up-1234"}}}}}}`)
	other := "~/" + backup + ":0 B_TOKEN of the server b"
	x.finds("~/"+backup+":2 K", other)
	x.must(x.fix(func() {}))
	x.finds(other)
}

func TestAPrivateKeyIsRemovedAsFileToolsShowIt(t *testing.T) {
	random := make([]byte, 48*6)
	_, _ = rand.NewChaCha8([32]byte{}).Read(random)
	lines := []string{"-----BEGIN PRIVATE KEY-----"}
	for at := 0; at < len(random); at += 48 {
		lines = append(lines, base64.StdEncoding.EncodeToString(random[at:at+48]))
	}
	lines = append(lines, "-----END PRIVATE KEY-----")
	for _, between := range []string{"\n", "\r\n", "\n     2\t", "\n+"} {
		x := newFixture(t)
		x.Prints.Add([]redact.Secret{{Name: "PEM", Value: []byte(strings.Join(lines, "\n") + "\n")}})
		record, err := json.Marshal(map[string]string{"text": strings.Join(lines, between)})
		x.must(err)
		x.write(session, string(record)+"\r\n")
		x.must(x.fix(func() {}))
		if got := x.read(session); strings.Contains(got, lines[3]) || !json.Valid([]byte(got)) {
			t.Errorf("with %q between lines, it left %s", between, got)
		}
	}
}

func TestAValueThatAToolWrappedOrEscapedIsRemovedFromATranscript(t *testing.T) {
	const slashed = `/Xy7/kQ2+vB9zLm4Rt8Wc3HdNb7kQ2vB9`
	encoded := base64.StdEncoding.EncodeToString([]byte(strings.Repeat("x", 40) + value))
	for _, printed := range []string{
		encoded[:76] + "\n" + encoded[76:], value[:16] + "\r\n" + value[16:], strings.ReplaceAll(slashed, "/", `\/`),
		slashed[:9] + "\n" + slashed[9:], awkward[:20] + "\n" + awkward[20:],
	} {
		x := newFixture(t)
		x.Prints.Add([]redact.Secret{{Name: "S", Value: []byte(slashed)}})
		record, err := json.Marshal(`before \ ` + printed + "\nafter")
		x.must(err)
		// Some encoders escape every slash, and only Go's escapes <.
		x.write(session, strings.NewReplacer("/", `\/`, `\u003c`, "<").Replace(string(record)))
		x.must(x.fix(func() {}))
		var got string
		x.must(json.Unmarshal([]byte(x.read(session)), &got))
		middle := strings.TrimSuffix(strings.TrimPrefix(got, `before \ `), "\nafter")
		if len(middle) != len(got)-len(`before \ `+"\nafter") || !strings.Contains(middle, "REDACTED") {
			t.Errorf("%q became %q", printed, got)
		}
		x.finds()
	}
}
