package confine

import (
	"cmp"
	"crypto/rand"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// PassLimits are the extra limits on a command that runs under a pass. They are part of the Spec's JSON.
type PassLimits struct {
	// ID appears in the mount table of every process that the command starts, which is how Watch finds them.
	ID string
	// Project is the root of the checkout.
	Project string
	// Writable are the only directories that the command can write to, and ReadOnly are exceptions within them. For a
	// path inside both, the deeper directory decides. None of these paths contains a link.
	Writable, ReadOnly []string
	// StandIns maps some of Writable to the directory that is mounted there instead.
	StandIns map[string]string
	// Guarded paths cannot be changed, even inside Writable. A trailing slash marks a directory. For paths that do not
	// exist, see [PassLimits.Watch].
	Guarded []string
	// Passed are the directories and links on the way to those paths. They cannot be renamed or replaced.
	Passed []string
	// UserHome and GitConfigs, the user's and the system's, are used to find more git files to guard.
	UserHome   string
	GitConfigs []string
	// Defaults are variables to set unless they are set already. TempDir, if set, becomes TMPDIR.
	Defaults []string
	TempDir  string

	// Dirs are the directories among Guarded. resolve fills it in.
	Dirs []string `json:"-"`
}

// ForPass adds the limits for a command under a pass, in the checkout at root. If AllowsPass(root) is false, it
// clears the level, so that nothing runs under the Spec.
func (s *Spec) ForPass(root string) {
	if !AllowsPass(root) {
		s.Level = ""
		return
	}
	userHome, _ := os.UserHomeDir()
	root = followLinks(root)
	caches, private := makeCaches(userHome, root)
	p := &PassLimits{ID: rand.Text(), Project: root, UserHome: userHome, ReadOnly: resolved(userHome)}
	p.Defaults = cacheVariables(userHome, root)
	scratch := withoutUntrustedLinks(slices.Concat(tempDirs(), caches), userHome, root)
	p.Writable = union([]string{root}, sharedGitDir(root), resolved(s.Files...), scratch)
	p.Guarded = union(Settings(userHome, os.Getenv), projectSettings(root, s.dirs), programDirs(root, p.Writable))
	p.StandIns, p.TempDir = passCaches(userHome, scratch), passTempDir(root)
	p.Guarded = append(p.Guarded, p.bunxDirs()...)
	const gitConfigs = "~/.gitconfig $XDG_CONFIG_HOME/git/config $GIT_CONFIG_GLOBAL /etc/gitconfig $GIT_CONFIG_SYSTEM"
	p.GitConfigs = expand(userHome, gitConfigs, os.Getenv)
	s.Pass = p

	// Credentials inside the project, such as a file that KUBECONFIG names, stay readable.
	for _, path := range slices.Concat(credentials(userHome), private) {
		if to := followLinks(path); exists(path) && !within(to, root) && !containsAny(to, p.Writable) {
			s.Hidden = append(s.Hidden, path)
		}
	}
	sockets := resolved(daemonSockets(userHome)...)
	s.Sockets = append(s.Sockets, sockets...)
	s.Kept = slices.DeleteFunc(slices.Clone(s.Kept), func(path string) bool { return withinAny(path, sockets) })
}

func (p *PassLimits) isWritablePlace(place string) bool { return !slices.Contains(p.ReadOnly, place) }

func (p *PassLimits) canWrite(path string) bool {
	deepest := ""
	for _, place := range slices.Concat(p.Writable, p.ReadOnly) {
		if len(place) > len(deepest) && within(path, place) {
			deepest = place
		}
	}
	return deepest != "" && p.isWritablePlace(deepest)
}

// AllowsPass reports whether root is narrow enough for a pass. Limiting writes to root protects nothing if it
// contains the user's home, settings or programs, or is inside a directory of credentials.
func AllowsPass(root string) bool {
	userHome, err := os.UserHomeDir()
	if err != nil || !filepath.IsAbs(root) || !exists(root) {
		return false
	}
	root = followLinks(root)
	wide := slices.Concat(tempDirs(), joinAll(userHome, ".config .cache .local/share .local/bin Library"),
		joinAll("/", "etc usr/bin usr/local/bin"), []string{userHome, configHome(userHome, os.Getenv)})
	for _, dir := range wide {
		if within(followLinks(dir), root) {
			return false
		}
	}
	return !withinAny(root, resolved(credentials(userHome)...))
}

func tempDirs() []string {
	dirs := []string{"/tmp", "/var/tmp", "/dev/shm"}
	if own := filepath.Clean(os.TempDir()); filepath.IsAbs(own) {
		dirs = append(dirs, own)
		// macOS keeps each user's compiler caches beside it.
		if runtime.GOOS == "darwin" && filepath.Base(own) == "T" {
			dirs = append(dirs, filepath.Join(filepath.Dir(own), "C"))
		}
	}
	return dirs
}

// withoutUntrustedLinks resolves dirs. It drops any that is reached through a link that an earlier command could have
// made, as such a link could point anywhere.
func withoutUntrustedLinks(dirs []string, userHome, root string) []string {
	open := PassLimits{Writable: resolved(append(tempDirs(), root)...), ReadOnly: resolved(userHome)}
	isUntrusted := func(path string) bool { return isLink(path) && open.canWrite(filepath.Dir(path)) }
	dirs = slices.DeleteFunc(dirs, func(dir string) bool { return slices.ContainsFunc(ancestors([]string{dir}), isUntrusted) })
	// A variable that names the user's home, or a directory above it, must not make that writable.
	return slices.DeleteFunc(resolved(dirs...), func(dir string) bool {
		return within(followLinks(userHome), dir) && !slices.Contains(resolved("/tmp", "/var/tmp", "/dev/shm"), dir)
	})
}

// projectSettings returns keygrant's config files in a project, and the settings that make an agent or an editor
// start a program, whether or not they exist. Those programs look in their working directory and its parents, so the
// result covers root, dirs and all their parents.
func projectSettings(root string, dirs []string) (paths []string) {
	for _, dir := range resolved(append([]string{root}, dirs...)...) {
		for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			paths = slices.Concat(paths, ProjectFiles(dir), joinAll(dir, `.keygrant-project .claude/hooks .codex/hooks.json .codex/rules
				.cursor/hooks.json .opencode/package.json .vscode/settings.json .vscode/tasks.json`))
			for _, name := range joinAll(dir, "keygrant.config knotrust.config") {
				paths = append(paths, name+".yaml", name+".yml", name+".json", name+".ts")
			}
			for _, code := range joinAll(dir, ".opencode/plugin .opencode/plugins .opencode/tool .opencode/tools") {
				paths = append(paths, code+"/")
			}
		}
	}
	return paths
}

// programDirs returns the directories on PATH outside the project. They must be guarded, as one may be in a writable cache.
func programDirs(root string, writable []string) []string {
	return slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool {
		to := followLinks(dir)
		return !filepath.IsAbs(dir) || within(to, root) || containsAny(to, writable)
	})
}

// expand returns the absolute paths in a list that is separated by white space. Each entry starts with /, ~ or a
// $VARIABLE. The rest may contain * as a wildcard, and %20 for a space.
func expand(userHome, list string, getenv func(string) string) (paths []string) {
	defaults := map[string]string{
		"XDG_CONFIG_HOME": ".config", "XDG_DATA_HOME": ".local/share", "XDG_STATE_HOME": ".local/state", "XDG_CACHE_HOME": ".cache",
		"CARGO_HOME": ".cargo", "GRADLE_USER_HOME": ".gradle", "GOPATH": "go", "BUN_INSTALL": ".bun",
		"CLAUDE_CONFIG_DIR": ".claude", "CODEX_HOME": ".codex",
	}
	for word := range strings.FieldsSeq(list) {
		first, rest, _ := strings.Cut(strings.ReplaceAll(word, "%20", " "), "/")
		starts := []string{cmp.Or(strings.Replace(first, "~", userHome, 1), "/")}
		if name, ok := strings.CutPrefix(first, "$"); ok {
			starts = filepath.SplitList(getenv(name))
			if len(starts) == 0 && defaults[name] != "" {
				starts = joinAll(userHome, defaults[name])
			}
		}
		for _, start := range starts {
			switch {
			case !filepath.IsAbs(start):
			case strings.Contains(rest, "*"):
				paths = append(paths, globIn(start, rest)...)
			default:
				paths = append(paths, filepath.Join(start, rest))
			}
		}
	}
	return paths
}
