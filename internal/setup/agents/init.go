package agents

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"keygrant/internal/run/confine"
	"keygrant/internal/sys/disk"
)

// ThisMachine describes the machine that keygrant is running on.
func ThisMachine(home, project string) (Machine, error) {
	program, programErr := os.Executable()
	user, userErr := os.UserHomeDir()
	// Prefer the link on PATH, which stays valid when an upgrade moves the file behind it.
	if link, err := exec.LookPath("keygrant"); err == nil && filepath.IsAbs(link) {
		if target, _ := disk.Resolve(link); target == program {
			program = link
		}
	}
	m := Machine{Program: program, Home: home, User: user, Project: project, OS: runtime.GOOS, Getenv: os.Getenv}
	return m, errors.Join(programErr, userErr)
}

// ConfirmLevel checks that confinement is no weaker than the level recorded in the home. If it is weaker, ConfirmLevel calls
// accept, and records the new level if the person agrees. init must stop unless proceed is true.
func (m Machine) ConfirmLevel(accept func(question string) (bool, error)) (proceed bool, err error) {
	if !confine.ForCommands || confine.CheckDowngrade(m.Home, m.Level) == nil {
		return true, nil
	}
	if accepted, err := accept("Confinement is weaker than it was: " + m.Level.Describe() + ". Accept that?"); !accepted {
		return false, err
	}
	err = confine.RecordLevel(m.Home, m.Level)
	return err == nil, err
}

// Survey returns the servers that init can wrap for agents, and those that it cannot. It returns an error if init cannot continue.
func (m Machine) Survey(agents []Agent) (servers []*Server, exceptions []Exception, err error) {
	if len(agents) == 0 {
		return nil, nil, errors.New("no agent was found: name yours, as in `keygrant init claude` (see `keygrant init --help`)")
	}
	if strings.Contains(m.Program, "go-build") {
		return nil, nil, errors.New("this keygrant is a temporary build, which an agent could not find later: " +
			"run `make install`, then `keygrant init`")
	}
	p := NewPlan(m)
	for _, a := range agents {
		found, left := p.Servers(a)
		servers = append(servers, found...)
		exceptions = append(exceptions, left...)
	}
	if p.err != nil {
		return nil, exceptions, fmt.Errorf("%w; nothing was changed", p.err)
	}
	return servers, exceptions, nil
}

// Init plans to register keygrant with agents and to wrap servers. known returns the name of the built-in pack for a server's command.
func (m Machine) Init(agents []Agent, servers []*Server, known func(command []string) string) *Plan {
	p := NewPlan(m)
	p.replan = func() *Plan { return m.Init(agents, servers, known) }
	for _, a := range agents {
		p.Register(a)
		p.updateWrapped(a)
		p.AddHooks(a)
		p.ConfineShell(a)
	}
	for _, s := range servers {
		p.wrap(s)
	}
	p.suggestTiers(servers, known)
	return p
}

// Commit carries out a plan from Init. It first calls store, which must save the servers' tokens and set the Name of each.
// No token is removed from its file before then. If Commit is interrupted, running init again finishes the work.
func (p *Plan) Commit(store func() error) error {
	if p.err != nil {
		return p.err
	}
	if err := store(); err != nil {
		return err
	}
	// Where Codex can write to the user's home, its sandbox does not start if two denied paths lack the same parent.
	if p.OS == "linux" && slices.Contains(p.Confined, "codex") {
		if err := os.MkdirAll(filepath.Dir(confine.Keyrings(p.User)[0]), 0o700); err != nil {
			return err
		}
	}
	// The files are read again, since an agent that is running rewrites its own.
	return p.replan().Apply()
}

// NextSteps says what is left for a person to do after init.
func (p *Plan) NextSteps(wrapped, needsPassphrase bool) []string {
	steps := []string{"Restart the agent."}
	if wrapped {
		steps = append(steps, "Run `keygrant trust` to accept the suggested tiers. Until then every call to a wrapped server asks.")
	}
	if needsPassphrase && len(p.Confined) < len(p.shells) {
		steps = append(steps, "Run `keygrant passphrase set`. "+
			"Without one, an agent's unconfined shell could read the store if it set out to.")
	}
	return slices.Concat(steps, p.Advice, []string{"`keygrant doctor` checks the result."})
}

// ErrNotRegistered means that an agent's config has no entry for keygrant.
var ErrNotRegistered = errors.New("keygrant is not registered")

// Registration returns an error if the agent's entry for keygrant is missing or would not work.
func (p *Plan) Registration(a Agent) error {
	command := p.entryAt(p.ownEntry(a)).command
	if len(command) == 0 {
		return ErrNotRegistered
	}
	if _, err := exec.LookPath(command[0]); err != nil {
		return fmt.Errorf("its entry for keygrant runs %s, which is not there", command[0])
	}
	if at := slices.Index(command, "--home"); at >= 0 && at+1 < len(command) && command[at+1] != p.Home {
		return fmt.Errorf("its entry for keygrant uses another home, %s", command[at+1])
	}
	return nil
}
