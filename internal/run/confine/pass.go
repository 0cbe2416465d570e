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

// A PassLimits holds the further limits on a command that runs unasked.
type PassLimits struct {
	// ID is in the mount table of every process that the command starts.
	ID string
	// Project is the root of the checkout.
	Project string
	// Writable are the only directories that it can write to, and ReadOnly are taken out
	// of them. Of two that hold a path, the deeper one decides. They have no links in them.
	Writable, ReadOnly []string
	// StandIns holds, for some of Writable, the directory that it gets in that one's place.
	StandIns map[string]string
	// Guarded cannot be changed, wherever they are. For those that do not exist, see [PassLimits.Watch].
	// One that ends in a slash is a directory.
	Guarded []string
	// Passed are the directories and links on the way to those. Nothing else can be put in their place.
	Passed []string
	// UserHome and GitConfigs, which are the user's and the system's, lead to more that is guarded.
	UserHome   string
	GitConfigs []string
	// Defaults are variables that it gets unless it has them, and TempDir, if set, is its TMPDIR.
	Defaults []string
	TempDir  string

	// Dirs are the directories among Guarded. Each process works them out.
	Dirs []string `json:"-"`
}

// ForPass tightens a Spec for a command under a pass, in the project whose checkout is at root.
// If root cannot hold a pass, nothing runs under the Spec.
func (s *Spec) ForPass(root string) {
	if !AllowsPass(root) {
		s.Level = ""
		return
	}
	user, _ := os.UserHomeDir()
	root = destination(root)
	caches, private := makeCaches(user, root)
	p := &PassLimits{ID: rand.Text(), Project: root, UserHome: user, ReadOnly: resolved(user), Defaults: cacheVariables(user, root)}
	scratch := withoutUntrustedLinks(slices.Concat(tempDirs(), caches), user, root)
	p.Writable = union([]string{root}, sharedGitDir(root), resolved(s.Files...), scratch)
	p.Guarded = union(Settings(user, os.Getenv), projectSettings(root, s.dirs), programDirs(root, p.Writable))
	p.StandIns, p.TempDir = standIns(user, scratch), ownTempDir(root)
	p.Guarded = append(p.Guarded, p.bunxDirs()...)
	p.GitConfigs = expand(user, "~/.gitconfig $XDG_CONFIG_HOME/git/config $GIT_CONFIG_GLOBAL /etc/gitconfig $GIT_CONFIG_SYSTEM", os.Getenv)
	s.Pass = p

	// A project's own file, such as one that KUBECONFIG names, is the project's to read.
	for _, path := range slices.Concat(credentials(user), private) {
		if to := destination(path); exists(path) && !within(to, root) && !holdsAny(to, p.Writable) {
			s.Hidden = append(s.Hidden, path)
		}
	}
	sockets := resolved(daemonSockets(user)...)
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

// AllowsPass reports whether keeping a command's writes to root would protect anything.
func AllowsPass(root string) bool {
	user, err := os.UserHomeDir()
	if err != nil || !filepath.IsAbs(root) || !exists(root) {
		return false
	}
	root = destination(root)
	wide := slices.Concat(tempDirs(), under(user, ".config .cache .local/share .local/bin Library"),
		under("/", "etc usr/bin usr/local/bin"), []string{user, configHome(user, os.Getenv)})
	for _, dir := range wide {
		if within(destination(dir), root) {
			return false
		}
	}
	return !withinAny(root, resolved(credentials(user)...))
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

// withoutUntrustedLinks resolves dirs. It leaves out one that is reached through a link which
// an earlier command could have made, as that could lead anywhere.
func withoutUntrustedLinks(dirs []string, user, root string) []string {
	open := PassLimits{Writable: resolved(append(tempDirs(), root)...), ReadOnly: resolved(user)}
	isPlanted := func(path string) bool { return isLink(path) && open.canWrite(filepath.Dir(path)) }
	dirs = slices.DeleteFunc(dirs, func(dir string) bool { return slices.ContainsFunc(ancestors([]string{dir}), isPlanted) })
	// A variable that names the home, or all above it, does not make that a cache.
	return slices.DeleteFunc(resolved(dirs...), func(dir string) bool {
		return within(destination(user), dir) && !slices.Contains(resolved("/tmp", "/var/tmp", "/dev/shm"), dir)
	})
}

// projectSettings returns what keygrant obeys in a project, and what has an agent or an editor start a program,
// whether or not it exists. They look in the directory that they start in, which is among dirs, and in those above it.
func projectSettings(root string, dirs []string) (paths []string) {
	for _, dir := range resolved(append([]string{root}, dirs...)...) {
		for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			paths = slices.Concat(paths, ProjectFiles(dir), under(dir, `.keygrant-project .claude/hooks .codex/hooks.json .codex/rules
				.cursor/hooks.json .opencode/package.json .vscode/settings.json .vscode/tasks.json`))
			for _, name := range under(dir, "keygrant.config knotrust.config") {
				paths = append(paths, name+".yaml", name+".yml", name+".json", name+".ts")
			}
			for _, code := range under(dir, ".opencode/plugin .opencode/plugins .opencode/tool .opencode/tools") {
				paths = append(paths, code+"/")
			}
		}
	}
	return paths
}

// programDirs returns the directories on PATH that are not the project's own, as a cache may hold one.
func programDirs(root string, writable []string) []string {
	return slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool {
		to := destination(dir)
		return !filepath.IsAbs(dir) || within(to, root) || holdsAny(to, writable)
	})
}

// expand returns the paths in a list. Each starts at /, at ~ or at a variable, and may be a pattern after that.
func expand(user, list string, getenv func(string) string) (paths []string) {
	defaults := map[string]string{
		"XDG_CONFIG_HOME": ".config", "XDG_DATA_HOME": ".local/share", "XDG_STATE_HOME": ".local/state", "XDG_CACHE_HOME": ".cache",
		"CARGO_HOME": ".cargo", "GRADLE_USER_HOME": ".gradle", "GOPATH": "go", "BUN_INSTALL": ".bun",
		"CLAUDE_CONFIG_DIR": ".claude", "CODEX_HOME": ".codex",
	}
	for word := range strings.FieldsSeq(list) {
		first, rest, _ := strings.Cut(strings.ReplaceAll(word, "%20", " "), "/")
		starts := []string{cmp.Or(strings.Replace(first, "~", user, 1), "/")}
		if name, ok := strings.CutPrefix(first, "$"); ok {
			starts = filepath.SplitList(getenv(name))
			if len(starts) == 0 && defaults[name] != "" {
				starts = under(user, defaults[name])
			}
		}
		for _, start := range starts {
			switch {
			case !filepath.IsAbs(start):
			case strings.Contains(rest, "*"):
				paths = append(paths, matches(start, rest)...)
			default:
				paths = append(paths, filepath.Join(start, rest))
			}
		}
	}
	return paths
}
