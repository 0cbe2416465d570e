//go:build unix

package integration

import (
	"fmt"
	"strings"
	"testing"
)

const leftoverValue = "Zq8vN2xKp4Lm7Rt9Wb3Yc6Hd1Fg5Js0A"

func TestImportAndDoctorNameEveryLeftoverCopy(t *testing.T) {
	const remoteToken = "ghp_" + "madeUp5gH7jK9mN1pQ3sT5vW7yZ9bC1dE3fG"
	w := server(t)
	user := w.root + "/home/"
	editor := ".vscode-server/data/User/History/1a/Xy.env"
	for _, name := range []string{
		user + ".claude/projects/p/s.jsonl", user + ".claude/file-history/s/f@v1", user + ".codex/sessions/r.jsonl", user + editor,
		".next/server/a.js", "config/old.json",
	} {
		w.write(name, `{"key":"`+leftoverValue+`"}`)
	}
	w.write(".git/config", "[remote \"origin\"]\n\turl = https://me:"+remoteToken+"@git.test/a.git\n")
	w.write(".env", "API_KEY="+leftoverValue+"\nDB_PASSWORD=hunter22\n")
	named := []string{
		"~/.claude/projects/p/s.jsonl:1: API_KEY", "file-history/s/f@v1:1", "~/.codex/sessions/r.jsonl:1", editor, ".next/server/a.js:1",
		"config/old.json:1: API_KEY", ".git/config:2: a GitHub token", "sent to the model's provider", "keygrant set NAME",
		"did not search", "DB_PASSWORD",
	}
	imported := w.answering("import", "--yes")
	imported.exits(0)
	has(t, imported.screen.String(), named...)
	lacks(t, imported.screen.String(), "copy is kept", leftoverValue, remoteToken)
	lacks(t, w.start("doctor").exits(1, named...), leftoverValue, remoteToken)

	for i := range 300 {
		w.write(fmt.Sprintf("%s.claude/projects/p/\x1b[2J%d.jsonl", user, i), leftoverValue)
	}
	lacks(t, w.start("doctor").exits(1, "~/.claude/projects (301 files): API_KEY"), "\x1b", "299.jsonl")
	w.start("doctor", "--json").exits(1, "299.jsonl")
	w.allowed("doctor", "--fix").exits(1, "removed stored values from 304 files", "config/old.json:1: API_KEY")
}

func TestDoctorFixTakesAnApproval(t *testing.T) {
	w := server(t)
	session, database := w.root+"/home/.claude/projects/p/s.jsonl", w.root+"/home/.codex/state_5.sqlite"
	w.write(".env", "API_KEY="+leftoverValue+"\n")
	w.answering("import", "--yes").exits(0)
	w.write(session, `{"text":"`+leftoverValue+`"}`)
	w.write(database, "SQLite format 3\x00"+leftoverValue)

	p := w.attended("", "doctor", "--fix")
	p.asks("~/.claude/projects/p/s.jsonl", "API_KEY").deny()
	p.exits(77, "state_5.sqlite: API_KEY", "searched")
	has(t, w.read(session), leftoverValue)

	w.allowed("doctor", "--fix").exits(0, "removed stored values from 1 file", "a database", "state_5.sqlite", "sent to a model's provider")
	has(t, w.read(session), `{"text":"[API_KEY:REDACTED]`)
	has(t, w.read(database), leftoverValue)
	equal(t, strings.Count(w.read(w.home+"/audit.jsonl"), `"event":"fix"`), 1)
}

func TestARestoredSnapshotStopsACommand(t *testing.T) {
	w := server(t)
	snapshot := w.root + "/home/.claude/file-history/s/f@v1"
	w.write(".env", "API_KEY="+leftoverValue+"\n")
	w.write(snapshot, w.read(".env"))
	w.answering("import", "--yes").exits(0)
	w.allowed("doctor", "--fix").exits(0)
	w.write(".env", w.read(snapshot))
	p := w.start("exec", "--", "touch", "ran")
	p.wait()
	has(t, p.stderr.String(), "REMOVED")
	w.absent("ran")
	w.start("import", "--yes").exits(0, "no secrets to move")
}

func TestWithoutFingerprintsDoctorSaysSoAndRemovesNothing(t *testing.T) {
	w := server(t)
	w.write(w.home+"/fingerprints", "edited")
	w.start("doctor").exits(0, "warn  leftovers", "for every stored value")
	w.start("doctor", "--fix").exits(1, "nothing was removed")
}

func TestInitNamesTheBackupsThatHoldAMovedToken(t *testing.T) {
	w := server(t)
	config := `{"mcpServers":{"a":{"command":"true","env":{"A_TOKEN":"` + leftoverValue + `"}}}}`
	w.write(w.root+"/home/.claude.json", config)
	w.write(w.root+"/home/.claude/backups/.claude.json.backup.1", config)
	w.answering("init", "claude", "--yes", "--no-confine").sees(".claude.json.backup.1:1: A_TOKEN").exits(0)
}
