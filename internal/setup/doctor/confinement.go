package doctor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"keygrant/internal/run/confine"
	"keygrant/internal/setup/apparmor"
)

func (e *checker) checkConfinement() {
	level, text := e.Machine.Level, e.Machine.Level.Describe()
	if err := confine.CheckDowngrade(e.Machine.Home, level); err != nil && confine.ForCommands {
		e.fail("confinement", err.Error(), "fix the cause below, or accept the weaker level with `keygrant init`")
	}
	switch {
	case level == confine.Namespaces:
		e.ok("confinement", text)
	case level == confine.NamespacesOnly:
		e.warn("confinement", text, "keep terminals and editors off X11 and XWayland, or use Linux 6.12 or later with Landlock")
	case e.Machine.OS == "darwin":
		e.warn("confinement", "an approved command is not confined here",
			"run `keygrant passphrase set`, and see the result for each agent's shell below")
	case apparmor.IsNeeded(level):
		e.warn("confinement", "none, as AppArmor gives namespaces only to programs with a profile",
			"install the .deb, or run `keygrant init`, which offers the command that installs one")
	case e.Machine.OS == "linux":
		e.warn("confinement", fmt.Sprintf("%s (%v)", text, e.WhyNotBest),
			"allow user namespaces; until then, run `keygrant passphrase set`")
	default:
		e.warn("confinement", text, "run `keygrant passphrase set`")
	}
	if sockets := dockerSockets(e.Machine.Getenv); level != "" && sockets != nil {
		e.warn("docker", "confined code can use this socket, and a container can read keygrant's home:",
			"stop the daemon or leave its group, if you can; under a pass the socket is blocked", sockets...)
	}
}

// dockerSockets returns those of Docker and Podman that this user may connect to.
func dockerSockets(getenv func(string) string) (open []string) {
	runtimeDir := getenv("XDG_RUNTIME_DIR")
	for _, path := range []string{
		strings.TrimPrefix(getenv("DOCKER_HOST"), "unix://"), "/var/run/docker.sock", getenv("HOME") + "/.docker/desktop/docker.sock",
		runtimeDir + "/docker.sock", runtimeDir + "/podman/podman.sock",
	} {
		if info, err := os.Stat(path); err != nil || info.Mode().Type() != fs.ModeSocket || slices.Contains(open, path) {
			continue
		}
		// A socket never opens as a file, but its permissions are checked first. Connecting would start the daemon.
		if _, err := os.OpenFile(path, os.O_WRONLY, 0); !errors.Is(err, fs.ErrPermission) {
			open = append(open, path)
		}
	}
	return open
}

func (e *checker) checkExposure() {
	switch {
	case e.Exposure != "":
		e.warn("exposure", e.Exposure+" So no pass is offered.",
			"use a local Wayland session whose bus is a file, or Linux 6.12 or later; until then, run `keygrant passphrase set`")
	case e.Machine.Level != "" && e.confined > 0 && e.unconfined == 0:
		e.ok("exposure", "agents' commands, and the shells of the agents above, are confined. That does not cover "+confine.NotCovered)
	case !e.Passphrase:
		e.warn("exposure", "with no passphrase, an agent's unconfined shell could read the key and the keychain together, or fake a click",
			"confine it as above, or run `keygrant passphrase set`")
	case len(e.Unlocked) > 0:
		e.warn("exposure", "the store needs the passphrase, but an agent's unconfined shell could fake a click for these:",
			"`keygrant revoke --all` locks them", e.Unlocked...)
	default:
		e.ok("exposure", "the store and each approval need the passphrase; "+
			"an agent's unconfined shell could still read your keystrokes, or a running command's environment")
	}
}
