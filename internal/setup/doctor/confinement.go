package doctor

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"keygrant/internal/run/confine"
	"keygrant/internal/setup/agents"
)

func (e *examination) checkConfinement() {
	level, text := e.Machine.Level, e.Machine.Level.Describe()
	if e.WhyNotBest != nil {
		text += fmt.Sprintf(" (full confinement failed: %v)", e.WhyNotBest)
	}
	if err := confine.CheckPromise(e.Machine.Home, level); err != nil && confine.ForCommands {
		e.fail("confinement", err.Error(), "mend the cause below, or accept the weaker level with `keygrant init`")
	}
	switch {
	case level == confine.Namespaces:
		e.ok("confinement", text)
	case e.Machine.OS == "darwin":
		e.warn("confinement", "an approved command is not confined here",
			"run `keygrant passphrase set`, and see what is said of each agent's shell")
	case confine.NeedsAppArmorProfile() && level != confine.NamespacesOnly:
		e.warn("confinement", text+". AppArmor gives namespaces only to programs with a profile, such as this:",
			"install the .deb; or save that as /etc/apparmor.d/keygrant "+
				"and run `sudo apparmor_parser -r /etc/apparmor.d/keygrant`. Then run `keygrant init`",
			"abi <abi/4.0>,",
			fmt.Sprintf("profile keygrant %q flags=(unconfined) { userns, }",
				strings.TrimSuffix(confine.Helper(), "-confine")+"{,-confine}"))
	case e.Machine.OS == "linux":
		e.warn("confinement", text, "allow user namespaces, on Linux 6.12 or later; until then, run `keygrant passphrase set`")
	default:
		e.warn("confinement", text, "run `keygrant passphrase set`")
	}
}

func (e *examination) checkShell(ctx context.Context, agent agents.Agent) {
	if !agent.HasShell() {
		return
	}
	how, err := agents.NewPlan(e.Machine).CheckShell(ctx, agent)
	if err == nil {
		e.ok(agent.Name, "its shell is confined "+how)
		e.confined++
		return
	}
	e.unconfined++
	const exposed = "its own shell can reach keygrant's home and the keychain"
	switch {
	case errors.Is(err, agents.ErrNeedsLauncher):
		e.warn(agent.Name, exposed, agent.LauncherAdvice())
	case errors.Is(err, agents.ErrNotConfined):
		e.warn(agent.Name, exposed, "run `keygrant init "+agent.Name+"`")
	default:
		e.fail(agent.Name, "its shell is meant to be confined, but "+err.Error(),
			"run `keygrant init "+agent.Name+"` and change any setting named here, or "+agent.LauncherAdvice())
	}
}

func (e *examination) checkExposure() {
	isFull := e.Machine.Level != "" && e.Machine.Level != confine.NamespacesOnly
	switch {
	case isFull && e.confined > 0 && e.unconfined == 0:
		e.ok("exposure", "agents' commands, and the shells of the agents above, cannot read the store or approve")
	case !e.Passphrase:
		e.warn("exposure", "with no passphrase, an agent's unconfined shell could read the key and the keychain together, or fake a click",
			"confine it as above, or run `keygrant passphrase set`")
	case len(e.Unlocked) > 0:
		e.warn("exposure", "an agent's unconfined shell cannot read the store, but could fake a click for these:",
			"`keygrant revoke --all` locks them", e.Unlocked...)
	default:
		e.ok("exposure", "an agent's shell cannot read the store or approve; "+
			"unconfined, it could still read a running command's environment")
	}
}
