package confine

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
)

// A Spec says what confined code cannot access. Paths that do not exist are ignored.
//
// It reaches the helper as JSON. After an upgrade the helper may be newer than a running keygrant, so renaming a
// field would silently drop a protection.
type Spec struct {
	Level       Level
	Home        string
	User, Group int
	// Hidden are more paths that cannot be read. Files are the directories of file secrets, which cannot be read either.
	Hidden, Files []string
	// Sockets, and directories of them, cannot be connected to.
	Sockets []string
	// Kept are paths inside the blocked ones that stay accessible.
	Kept []string
	// Fixed are read-only. So are InProject, the agents' config files in the project.
	Fixed, InProject []string
	// KeepsDesktop leaves the session bus accessible. It is only for commands that keygrant runs for itself.
	KeepsDesktop bool `json:",omitempty"`
	// Pass is set for a command under a pass.
	Pass *PassLimits `json:",omitempty"`
	// OverlaysFD is the helper's descriptor for the overlays, if there are any.
	OverlaysFD int `json:",omitempty"`

	overlays *os.File
	dirs     []string
}

// AgentDirVariable tells a relayed keygrant the directory in which the confined agent was started. Its own working
// directory cannot be trusted, as confined code chooses that. The variable can only add to what is guarded.
const AgentDirVariable = "KEYGRANT_AGENT_DIR"

// NewSpec returns the Spec for this user, based on this process's environment. It guards the agents' config files in
// dirs, in the directory that AgentDirVariable names, and in their parents.
func NewSpec(level Level, home string, dirs ...string) Spec {
	if dir := os.Getenv(AgentDirVariable); dir != "" {
		dirs = append(slices.Clip(dirs), dir)
	}
	userHome, _ := os.UserHomeDir()
	s := Spec{Level: level, Home: home, User: os.Geteuid(), Group: os.Getegid(), Files: FileDirs(), dirs: dirs}
	s.Hidden = append(Keyrings(userHome), ManagerStores(userHome, os.Getenv)...)
	// Look for sockets and files in parallel, since every command waits for both.
	var sockets sync.WaitGroup
	sockets.Go(func() { s.findSockets(userHome) })
	s.Fixed = slices.Concat(programs(userHome), Settings(userHome, os.Getenv),
		expand(userHome, managerConfigs, os.Getenv), SourceFiles(home))
	for _, dir := range dirs {
		for ; dir != userHome && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			s.InProject = append(s.InProject, ProjectFiles(dir)...)
		}
	}
	// Only an existing path can be hidden, so create those that could appear while the command runs.
	made := append([]string{home, fmt.Sprint("/tmp/tmux-", os.Getuid())}, s.Files...)
	for _, dir := range made {
		if _, err := os.Stat(filepath.Dir(dir)); err == nil || dir == home {
			_ = os.MkdirAll(dir, 0o700)
		}
	}
	s.Hidden, s.Files = existingPaths(s.Hidden), existingPaths(s.Files)
	s.Fixed, s.InProject = existingPaths(s.Fixed), existingPaths(s.InProject)
	sockets.Wait()
	s.Sockets, s.Kept = existingPaths(s.Sockets), existingPaths(s.Kept)
	return s
}

// existingPaths returns the absolute paths that may exist, sorted and each once.
func existingPaths(paths []string) []string {
	return slices.DeleteFunc(union(paths), func(path string) bool {
		_, err := os.Lstat(path)
		return errors.Is(err, fs.ErrNotExist) || !filepath.IsAbs(path)
	})
}

// joinAll joins dir with each of names, which are separated by white space.
func joinAll(dir, names string) (paths []string) {
	for name := range strings.FieldsSeq(names) {
		paths = append(paths, filepath.Join(dir, name))
	}
	return paths
}

// Keyrings returns where Linux desktops keep the keychain.
func Keyrings(userHome string) []string {
	return joinAll(dataHome(userHome), "keyrings kwalletd")
}

// FileDirs returns where commands' file secrets may go, the best first. Those in memory come first.
func FileDirs() []string {
	name := fmt.Sprint("keygrant-", os.Getuid())
	if runtime.GOOS == "linux" {
		return []string{fmt.Sprintf("/run/user/%d/%s", os.Getuid(), name), "/dev/shm/" + name, "/tmp/" + name}
	}
	return []string{filepath.Join(os.TempDir(), name)}
}

func (s *Spec) findSockets(userHome string) {
	uid := os.Getuid()
	s.Sockets = slices.Concat(
		joinAll("/tmp", fmt.Sprintf(".X11-unix .ICE-unix tmux-%d zellij-%[1]d emacs%[1]d screens", uid)),
		joinAll(userHome, ".screen .cache/at-spi"),
		[]string{"/mnt/wslg", filepath.Join(os.Getenv("TMUX_TMPDIR"), fmt.Sprint("tmux-", uid))},
	)
	found := append(withPrefix("/run/screen", "S-"), withPrefix("/tmp", "dbus-", "vscode-ipc-")...)
	s.Sockets = append(s.Sockets, slices.DeleteFunc(found, isLink)...)
	for name := range strings.FieldsSeq(desktopVariables) {
		parts := strings.FieldsFunc(os.Getenv(name), func(r rune) bool { return strings.ContainsRune(",;=:", r) })
		s.Sockets = append(s.Sockets, parts...)
	}
	for _, dir := range []string{fmt.Sprint("/run/user/", uid), filepath.Clean(os.Getenv("XDG_RUNTIME_DIR"))} {
		// Some containers make /tmp the runtime directory.
		if slices.Contains([]string{"/tmp", os.TempDir()}, dir) || within(userHome, dir) {
			s.Sockets = append(s.Sockets, joinAll(dir, "bus at-spi wayland-0 wayland-1")...)
			continue
		}
		s.Sockets = append(s.Sockets, dir)
		// fnm keeps each shell's Node there.
		s.Keep(joinAll(dir, "docker.sock docker podman gnupg fnm_multishells")...)
	}
	for _, name := range []string{"SSH_AUTH_SOCK", "DOCKER_HOST"} {
		// Confined code could have put a link to the session bus there.
		path, _ := filepath.EvalSymlinks(strings.TrimPrefix(os.Getenv(name), "unix://"))
		hasExpectedName := slices.ContainsFunc(strings.Fields("ssh agent docker podman"), func(word string) bool {
			return strings.Contains(filepath.Base(path), word)
		})
		if info, err := os.Lstat(path); err == nil && info.Mode().Type() == os.ModeSocket && hasExpectedName {
			s.Kept = append(s.Kept, path)
		}
	}
}

// Keep leaves paths accessible. Their links are resolved now, so changing a link later has no effect.
func (s *Spec) Keep(paths ...string) { s.Kept = append(s.Kept, resolved(paths...)...) }

// desktopVariables hold the addresses of services that can run a command unconfined or type into a window. They are
// removed from confined code's environment.
const desktopVariables = `DISPLAY WAYLAND_DISPLAY DBUS_SESSION_BUS_ADDRESS AT_SPI_BUS_ADDRESS TMUX STY SCREENDIR ZELLIJ
	ZELLIJ_SOCKET_DIR KITTY_LISTEN_ON WEZTERM_UNIX_SOCKET ALACRITTY_SOCKET SWAYSOCK I3SOCK NVIM VSCODE_IPC_HOOK_CLI`

// programs returns keygrant's own programs and the password managers that it runs. If keygrant-ts or keygrant-confine
// is missing, it also returns keygrant's directory, so that confined code cannot add one.
func programs(userHome string) []string {
	self, _ := os.Executable()
	dir := filepath.Dir(self)
	paths := append(joinAll(dir, "keygrant keygrant-ts "+helperName), self)
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		paths = append(paths, joinAll(dir, "keygrant op bw pass vault")...)
	}
	isWorkDir := dir == userHome || dir == os.TempDir() || exists(filepath.Join(dir, ".git"))
	if !isWorkDir && (!exists(paths[1]) || !exists(paths[2])) {
		paths = append(paths, dir)
	}
	return paths
}

// SourcesFile is in the home. It lists the programs and configs used by `set --from-command`, separated by NUL. Confined
// code cannot change those files. The list is outside the store so that an agent's shell starts quickly.
const SourcesFile = "sources"

// SourceFiles returns the paths that SourcesFile lists.
func SourceFiles(home string) []string {
	return strings.Split(readText(filepath.Join(home, SourcesFile)), "\x00")
}

// ForSource returns the Spec for a command that prints a secret. It blocks the home, other commands' file secrets and
// other processes. It keeps the session bus, as the command's login may be in the keyring.
func ForSource(level Level, home string) Spec {
	return Spec{Level: level, Home: home, User: os.Geteuid(), Group: os.Getegid(), Files: FileDirs(), KeepsDesktop: true}
}

// An Overlay is content that confined code reads in place of a file. It is read-only, and is kept in memory.
type Overlay struct {
	// Path must exist, and no directory in it may be a link. If Path itself is a link, only the link is replaced.
	Path    string
	Content []byte
}

// Overlay makes confined code see other content in some files. The caller must call release once the command has
// started. The content may be secret, so it reaches the helper through a descriptor, not in the arguments.
func (s *Spec) Overlay(overlays []Overlay) (release func(), err error) {
	if len(overlays) == 0 {
		return func() {}, nil
	}
	file, err := memoryFile()
	if err != nil {
		return nil, err
	}
	s.overlays = file
	release = func() { _ = file.Close() }
	if err := json.NewEncoder(file).Encode(overlays); err != nil {
		release()
		return nil, err
	}
	return release, nil
}
