package leftovers

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"keygrant/internal/sys/disk"
)

// A Kind says what a file is for.
type Kind int

// The kinds. Only those from Transcript on are ever edited.
const (
	// Source is a project's own file.
	Source Kind = iota
	// Generated is a project's build output, or a repository inside it.
	Generated
	// Config is an agent's live settings.
	Config
	// Transcript holds what a model was sent.
	Transcript
	// History is a log, or a list of earlier commands.
	History
	// Backup is an earlier version of a file, which a program may restore over the real one.
	Backup
)

// A location is a file or a directory to search.
type location struct {
	path string
	kind Kind
}

// locations returns the locations outside the project. It follows links to a program's own directory, but none inside it.
func (r *searcher) locations() (found []location) {
	m := r.Machine
	xdg := func(variable, usual string) string { return cmp.Or(m.Getenv(variable), filepath.Join(m.User, usual)) }
	data, state := xdg("XDG_DATA_HOME", ".local/share"), xdg("XDG_STATE_HOME", ".local/state")
	cache := xdg("XDG_CACHE_HOME", ".cache")
	claude, codex, gemini := m.Dir("claude"), m.Dir("codex"), m.Dir("gemini")
	for _, row := range []struct {
		kind          Kind
		dir, patterns string
	}{
		{Transcript, claude, "projects history.jsonl paste-cache plans todos tasks"},
		{History, claude, "shell-snapshots session-env debug"},
		{Backup, claude, "file-history backups .claude.json.backup*"},
		{Backup, m.User, ".claude.json.backup*"},
		{Config, claude, "settings.json"},
		{History, cache, "claude-cli-nodejs"},
		{History, m.User, "Library/Caches/claude-cli-nodejs AppData/Local/claude-cli-nodejs"},

		{Transcript, codex, "sessions archived_sessions history.jsonl session_index.jsonl"},
		{Transcript, cmp.Or(m.Getenv("CODEX_SQLITE_HOME"), codex), "*.sqlite *.sqlite-wal"},
		{History, codex, "shell_snapshots log"},

		{Transcript, gemini, "tmp/*/chats tmp/*/tool-outputs tmp/*/checkpoint* tmp/*/logs.json"},
		{History, gemini, "tmp/*/shell_history"},
		{Backup, gemini, "history"},

		{Transcript, data, "opencode/*.db opencode/*.db-wal opencode/storage opencode/tool-output"},
		{Transcript, state, "opencode/prompt-history.jsonl"},
		{History, data, "opencode/log"},
		{Backup, data, "opencode/snapshot"},

		{Transcript, m.User, ".cursor/chats .cursor/projects/*/agent-transcripts"},
		{Transcript, m.AppData(), "Code*/User/workspaceStorage/*/chatSessions Cursor/User/globalStorage/state.vscdb*"},
		{Backup, m.AppData(), "Code*/User/History VSCodium/User/History Cursor/User/History"},
		{Backup, m.User, ".vscode-server/data/User/History .cursor-server/data/User/History"},

		{History, m.User, ".bash_history .bash_sessions .sh_history .python_history .node_repl_history .psql_history .mysql_history"},
		{History, cmp.Or(m.Getenv("ZDOTDIR"), m.User), ".zsh_history .zhistory .histfile .zsh_sessions"},
		{History, state, "bash/history zsh/history"},
		{History, data, "fish/fish_history powershell/PSReadLine"},
		{History, m.AppData(), "Microsoft/Windows/PowerShell/PSReadLine"},
	} {
		dir := disk.Target(row.dir)
		for pattern := range strings.FieldsSeq(row.patterns) {
			names, _ := fs.Glob(reportingDir{os.DirFS(dir), dir, r}, pattern) // only a bad pattern is an error
			for _, name := range names {
				found = append(found, location{filepath.Join(dir, name), row.kind})
			}
		}
	}
	for _, path := range m.ConfigFiles() {
		found = append(found, location{disk.Target(path), Config})
	}
	if path := m.Getenv("HISTFILE"); filepath.IsAbs(path) {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			found = append(found, location{filepath.Join(disk.Target(filepath.Dir(path)), filepath.Base(path)), History})
		}
	}
	return found
}

// A reportingDir reports the paths that it has no permission to read, which fs.Glob would skip silently.
type reportingDir struct {
	fs.FS
	path     string
	searcher *searcher
}

func (d reportingDir) note(name string, err error) error {
	if errors.Is(err, fs.ErrPermission) {
		d.searcher.skip(Unreadable, filepath.Join(d.path, name))
	}
	return err
}

// Stat does not open the file, which may be a pipe.
func (d reportingDir) Stat(name string) (fs.FileInfo, error) {
	info, err := fs.Stat(d.FS, name)
	return info, d.note(name, err)
}

func (d reportingDir) ReadDir(name string) ([]fs.DirEntry, error) {
	entries, err := fs.ReadDir(d.FS, name)
	return entries, d.note(name, err)
}
