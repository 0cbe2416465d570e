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

// A Spec says what confined code is kept from. Paths that do not exist are passed over.
type Spec struct {
	Level       Level
	Home        string
	User, Group int
	// Hidden are other directories that it cannot read, and Files those of commands' file secrets.
	Hidden, Files []string
	// Sockets, and directories of them, cannot be connected to.
	Sockets []string
	// Kept are within those, and stay in reach.
	Kept []string
	// Fixed cannot be changed, nor can InProject, where the level allows that without harm.
	Fixed, InProject []string
	// KeepsDesktop leaves it the session bus. It is only for what keygrant runs for itself.
	KeepsDesktop bool `json:",omitempty"`
	// Pass is set for a command under a pass.
	Pass *PassLimits `json:",omitempty"`
	// OverlaysFD is the helper's descriptor for the overlays, if there are any.
	OverlaysFD int `json:",omitempty"`

	overlays *os.File
	dirs     []string
}

// AgentDirVariable tells a server that was started for a confined agent where that agent was started.
// The server's own directory is the choice of confined code. It can only add to what is guarded.
const AgentDirVariable = "KEYGRANT_AGENT_DIR"

// NewSpec returns the Spec for this user, going by this process's own environment. Code that runs in
// dirs cannot change the agents' configs there, nor in the directory that AgentDirVariable names.
func NewSpec(level Level, home string, dirs ...string) Spec {
	if dir := os.Getenv(AgentDirVariable); dir != "" {
		dirs = append(slices.Clip(dirs), dir)
	}
	user, _ := os.UserHomeDir()
	s := Spec{Level: level, Home: home, User: os.Geteuid(), Group: os.Getegid(), Files: FileDirs(), dirs: dirs}
	s.Hidden = append(Keyrings(user), ManagerStores(user, os.Getenv)...)
	// Looking for sockets and looking for files take about as long, and each command waits for both.
	var sockets sync.WaitGroup
	sockets.Go(func() { s.addSockets(user) })
	s.Fixed = slices.Concat(programs(user), Settings(user, os.Getenv), expand(user, managerConfigs, os.Getenv), SourceFiles(home))
	for _, dir := range dirs {
		for ; dir != user && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			s.InProject = append(s.InProject, ProjectFiles(dir)...)
		}
	}
	// What is absent cannot be covered, and these can appear while the code runs.
	made := append([]string{home, fmt.Sprint("/tmp/tmux-", os.Getuid())}, s.Files...)
	for _, dir := range made {
		if _, err := os.Stat(filepath.Dir(dir)); err == nil || dir == home {
			_ = os.MkdirAll(dir, 0o700)
		}
	}
	s.Hidden, s.Files, s.Fixed, s.InProject = present(s.Hidden), present(s.Files), present(s.Fixed), present(s.InProject)
	sockets.Wait()
	s.Sockets, s.Kept = present(s.Sockets), present(s.Kept)
	return s
}

// present returns the absolute paths that may exist, sorted and each once.
func present(paths []string) []string {
	return slices.DeleteFunc(union(paths), func(path string) bool {
		_, err := os.Lstat(path)
		return errors.Is(err, fs.ErrNotExist) || !filepath.IsAbs(path)
	})
}

func under(dir, names string) (paths []string) {
	for name := range strings.FieldsSeq(names) {
		paths = append(paths, filepath.Join(dir, name))
	}
	return paths
}

// Keyrings returns where Linux desktops keep the keychain.
func Keyrings(user string) []string {
	return under(dataHome(user), "keyrings kwalletd")
}

// FileDirs returns where commands' file secrets may go, the best first. Those in memory come first.
func FileDirs() []string {
	name := fmt.Sprint("keygrant-", os.Getuid())
	if runtime.GOOS == "linux" {
		return []string{fmt.Sprintf("/run/user/%d/%s", os.Getuid(), name), "/dev/shm/" + name, "/tmp/" + name}
	}
	return []string{filepath.Join(os.TempDir(), name)}
}

func (s *Spec) addSockets(user string) {
	uid := os.Getuid()
	s.Sockets = slices.Concat(
		under("/tmp", fmt.Sprintf(".X11-unix .ICE-unix tmux-%d zellij-%[1]d emacs%[1]d screens", uid)),
		under(user, ".screen .cache/at-spi"),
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
		if slices.Contains([]string{"/tmp", os.TempDir()}, dir) || within(user, dir) {
			s.Sockets = append(s.Sockets, under(dir, "bus at-spi wayland-0 wayland-1")...)
			continue
		}
		s.Sockets = append(s.Sockets, dir)
		// fnm keeps each shell's Node there.
		s.Keep(under(dir, "docker.sock docker podman gnupg fnm_multishells")...)
	}
	for _, name := range []string{"SSH_AUTH_SOCK", "DOCKER_HOST"} {
		// Confined code could have put a link to the session bus there.
		path, _ := filepath.EvalSymlinks(strings.TrimPrefix(os.Getenv(name), "unix://"))
		isNamedSo := slices.ContainsFunc(strings.Fields("ssh agent docker podman"), func(word string) bool {
			return strings.Contains(filepath.Base(path), word)
		})
		if info, err := os.Lstat(path); err == nil && info.Mode().Type() == os.ModeSocket && isNamedSo {
			s.Kept = append(s.Kept, path)
		}
	}
}

// Keep leaves paths within reach. Where they lead is settled now.
func (s *Spec) Keep(paths ...string) { s.Kept = append(s.Kept, resolved(paths...)...) }

// desktopVariables lead to what can run a command outside, or type into a window. Confined code does not get them.
const desktopVariables = `DISPLAY WAYLAND_DISPLAY DBUS_SESSION_BUS_ADDRESS AT_SPI_BUS_ADDRESS TMUX STY SCREENDIR ZELLIJ ZELLIJ_SOCKET_DIR
	KITTY_LISTEN_ON WEZTERM_UNIX_SOCKET ALACRITTY_SOCKET SWAYSOCK I3SOCK NVIM VSCODE_IPC_HOOK_CLI`

// programs returns keygrant's own files and the password managers that it runs. If one of its own is missing,
// its directory must not take a new file.
func programs(user string) []string {
	self, _ := os.Executable()
	dir := filepath.Dir(self)
	paths := append(under(dir, "keygrant keygrant-ts "+helperName), self)
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		paths = append(paths, under(dir, "keygrant op bw pass vault")...)
	}
	isForWork := dir == user || dir == os.TempDir() || exists(filepath.Join(dir, ".git"))
	if !isForWork && (!exists(paths[1]) || !exists(paths[2])) {
		paths = append(paths, dir)
	}
	return paths
}

// SourcesFile is in the home. It lists the programs and configs of the commands that print secrets, with a NUL between paths.
// Confined code cannot change those. The list is apart from the store so that an agent's shell starts quickly.
const SourcesFile = "sources"

// SourceFiles returns the paths that SourcesFile lists.
func SourceFiles(home string) []string {
	return strings.Split(readSmall(filepath.Join(home, SourcesFile)), "\x00")
}

// ForSource returns the Spec for a command that prints a secret. It is kept from the home, from commands' file secrets
// and from other processes. It keeps the session bus, as its login may be in the keyring.
func ForSource(level Level, home string) Spec {
	return Spec{Level: level, Home: home, User: os.Geteuid(), Group: os.Getegid(), Files: FileDirs(), KeepsDesktop: true}
}

// An Overlay is content that confined code reads in place of a file. It is read-only, and is kept in memory.
type Overlay struct {
	// Path must exist, and have no link among its directories. If it is a link itself, only the link is covered.
	Path    string
	Content []byte
}

// Overlay has the code see other content in some files. The caller calls release once the code has started.
// The content may be secret, so it reaches the helper through a descriptor and is no part of the Spec's text.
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
