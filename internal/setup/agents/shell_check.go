package agents

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"

	"keygrant/internal/agentshell"
	"keygrant/internal/run/confine"
	"keygrant/internal/sys/disk"
)

// These errors mean that an agent's shell was never set up to be confined.
var (
	ErrNeedsLauncher = errors.New("it has no setting for that here")
	ErrNotConfined   = errors.New("init has not done that")
)

// CheckShell returns how an agent's shell is confined in this project, or why it is not. It runs the shim to test it.
func (p *Plan) CheckShell(ctx context.Context, a Agent) (how string, err error) {
	if !p.canConfine(a) && !p.supportsShim(a) {
		return "", ErrNeedsLauncher
	}
	setting := p.confinementSetting(a)
	switch {
	case setting == "" && !p.canConfine(a):
		return "", ErrNeedsLauncher
	case setting == "":
		return "", ErrNotConfined
	}
	if why := p.shellProblem(a, setting); why != "" {
		return "", errors.New(why)
	}
	if a.Name == "codex" {
		return "by its own sandbox, with the profile " + setting, nil
	}
	if err := agentshell.Test(ctx, []string{setting}, cmp.Or(p.Level, confine.Namespaces), p.Home); err != nil {
		return "", fmt.Errorf("a test of %s failed: %w", setting, err)
	}
	return "(tested)", nil
}

// CheckMasking runs the agent's shim, and reports whether it masks in this project. It returns false and no error if the
// agent does not support a shim.
func (p *Plan) CheckMasking(ctx context.Context, a Agent) (masks bool, err error) {
	if !p.supportsShim(a) {
		return false, nil
	}
	shim := p.shellOf(a)
	if !p.isShim(shim) {
		return false, ErrNotConfined
	}
	if why := p.shellProblem(a, shim); why != "" {
		return false, errors.New(why)
	}
	err = agentshell.Test(ctx, []string{shim}, "", p.Home)
	return err == nil, err
}

// ShellWarnings has a line for each agent whose shell init confined, if that no longer holds in this project.
// It only reads files, and so is quick enough for a prompt.
func (m Machine) ShellWarnings() (warnings []string) {
	for _, a := range m.Agents() {
		if a.confine == nil {
			continue
		}
		p := NewPlan(m)
		setting := p.confinementSetting(a)
		if setting == "" {
			continue
		}
		// X11 is a known limit of Codex, which init and doctor already report.
		if why := p.shellProblem(a, setting); why != "" && why != codexReachesX11 {
			warnings = append(warnings, "The shell of "+a.Name+" may not be confined, as "+why+". Run `keygrant doctor`.")
		}
	}
	return warnings
}

// confinementSetting returns the confining shim, or Codex's confining profile, that the user's own config names. It
// returns "" if there is none.
func (p *Plan) confinementSetting(a Agent) string {
	if a.Name == "codex" {
		f := p.open(a.user.file)
		if profile, _ := p.get(f, "default_permissions").(string); p.get(f, "permissions", profile, "filesystem", p.Home) == "deny" {
			return profile
		}
		return ""
	}
	if shim := p.shellOf(a); filepath.Dir(shim) == confine.ShellDir(p.User) {
		return shim
	}
	return ""
}

// shellProblem returns the reason that the shim or profile would not take effect, or "".
func (p *Plan) shellProblem(a Agent, setting string) string {
	why := a.overridden(p, a)
	switch {
	case p.err != nil: // the agent may be able to read a file that keygrant cannot
		return "a config cannot be read: " + p.err.Error()
	case why != "", a.Name == "codex":
		return why
	case a.Name == "opencode" && p.confinementSetting(a) != "" && !disk.Exists(a.plugin()):
		return "the plugin that guards its file tools is gone"
	}
	// If the shim is missing, the agent silently uses the system's shell.
	if _, err := exec.LookPath(setting); err != nil {
		return setting + " is missing or cannot be run"
	}
	if !p.wroteShim(setting) {
		return setting + " is not as init wrote it"
	}
	return ""
}

// wroteShim reports whether a shim's text is in the journal, or is what init would write now.
func (p *Plan) wroteShim(shim string) bool {
	f := p.open(shim)
	inJournal := slices.ContainsFunc(p.journal.Steps, func(s *step) bool { return s.File == f.path && s.Text == f.text })
	return inJournal || slices.ContainsFunc([]confine.Level{p.Level, ""}, func(level confine.Level) bool {
		path, text := p.shim(shim, level)
		return path == shim && text == f.text
	})
}
