// Package doctor checks how keygrant is set up, and says how to fix each problem. It changes nothing.
package doctor

import (
	"context"
	"fmt"
	"slices"

	"keygrant/internal/approval"
	"keygrant/internal/audit"
	"keygrant/internal/policy"
	"keygrant/internal/project/importer"
	"keygrant/internal/setup/agents"
)

// Facts are the results of the broker's checks of the store, the channels and the policy.
type Facts struct {
	Machine agents.Machine
	Secrets int
	// Blocked is set if StoreErr means that the keychain is locked or unreachable.
	InFiles, Passphrase, Blocked bool
	// Lost is set if StoreErr means that the keychain has lost its items.
	Lost, RecoveryKey bool
	// Phone describes the paired phone, if there is one.
	Phone      string
	PhoneTried bool
	Policy     policy.Policy
	// Unlocked describes the processes that hold the key.
	Unlocked []string
	// Bindable has a command to bind each unbound secret that could be bound.
	Bindable []string
	// Unproven has a command to unbind each bound secret that keygrant would not bind by default.
	Unproven []string
	// Files are the project's env files, and the files in the user's home directory that hold tokens.
	Files importer.Files
	// Search looks for copies of secrets, except on the lines that are reported already.
	Search func(isReported func(path string, line int) bool) Leftovers

	// WhyNotBest says why Machine.Level is not the strongest there is.
	WhyNotBest error
	// Exposure says how confined code could get round a prompt in this session, if it could.
	Exposure string

	FilesErr, StoreErr, DialogErr, PhoneErr, PolicyErr error
}

// A Level says how a check went.
type Level string

// The levels, as they are printed.
const (
	OK   Level = "ok"
	Warn Level = "warn"
	Fail Level = "FAIL"
)

// A Finding is the result of one check.
type Finding struct {
	Check  string   `json:"check"`
	Level  Level    `json:"level"`
	Text   string   `json:"text"`
	Places []string `json:"places,omitempty"`
	Fix    string   `json:"fix,omitempty"`
}

// Details returns the lines that follow Text: the first places, and the fix.
func (f Finding) Details() []string {
	const most = 10
	lines := slices.Clone(f.Places)
	if len(lines) > most {
		lines = append(lines[:most], fmt.Sprintf("and %d more (see `keygrant doctor --json`)", len(lines)-most))
	}
	if f.Fix != "" {
		lines = append(lines, "fix: "+f.Fix)
	}
	return lines
}

type checker struct {
	Facts
	findings []Finding
	// These count the agents with a confined and with an unconfined shell.
	confined, unconfined int
}

// Examine runs every check.
func Examine(ctx context.Context, facts Facts) []Finding {
	e := &checker{Facts: facts}
	e.checkStore()
	e.checkChannels()
	e.checkPolicy()
	e.checkAuditLog()
	e.checkConfinement()
	e.checkAgents(ctx)
	e.checkProject(ctx)
	if e.Bindable != nil {
		e.warn("binding", "these secrets could be bound, so that commands get only a placeholder:",
			"run each line", e.Bindable...)
	}
	if e.Unproven != nil {
		e.warn("binding", "these secrets are bound, though that is not proven to work here:",
			"if a program fails with one, run its line", e.Unproven...)
	}
	e.checkExposure()
	return e.findings
}

func (e *checker) ok(check, text string) {
	e.findings = append(e.findings, Finding{Check: check, Level: OK, Text: text})
}

func (e *checker) warn(check, text, fix string, places ...string) {
	e.findings = append(e.findings, Finding{check, Warn, text, places, fix})
}

func (e *checker) fail(check, text, fix string, places ...string) {
	e.findings = append(e.findings, Finding{check, Fail, text, places, fix})
}

func (e *checker) checkStore() {
	switch err := e.StoreErr; {
	case e.Blocked:
		e.fail("keychain", err.Error(), "run this in your desktop session, outside any sandbox, with the keychain unlocked")
	case err != nil:
		e.fail("keychain", err.Error(), "do as it says, or run `keygrant restore` with your recovery key or a backup")
	case e.InFiles:
		e.ok("keychain", "there is none, so keygrant keeps "+count(e.Secrets, "secret")+" in encrypted files under a passphrase")
	default:
		e.ok("keychain", "it answers, and holds "+count(e.Secrets, "secret"))
	}
	switch {
	case e.StoreErr != nil:
	case e.RecoveryKey:
		e.ok("recovery key", "it covers every secret; `keygrant backup --recovery-key` replaces it")
	case e.Secrets > 0:
		e.warn("recovery key", "there is none, so a reset keychain or a forgotten passphrase loses every secret",
			"run `keygrant backup --recovery-key`")
	}
}

func (e *checker) checkAuditLog() {
	last, checked, err := audit.Open(e.Machine.Home).VerifyRecent(10_000)
	switch records := count(int(last.Seq), "record"); {
	case err != nil:
		e.fail("audit log", err.Error(),
			"read what is left with `keygrant audit`; to begin a new chain, move every audit* file out of "+e.Machine.Home)
	case checked < last.Seq:
		e.ok("audit log", fmt.Sprintf("%s, the last %d intact; `keygrant audit verify` checks them all", records, checked))
	default:
		e.ok("audit log", records+", chain intact")
	}
}

func (e *checker) checkChannels() {
	fix := "run keygrant in a desktop session; on Linux, install zenity"
	switch err := e.DialogErr; {
	case err == nil:
		e.ok("dialog", "it can be shown")
	case e.Passphrase || e.Phone != "":
		e.warn("dialog", err.Error()+", so requests wait for the phone or `keygrant approve`", fix)
	default:
		if e.Secrets == 0 { // otherwise setting a passphrase needs the dialog too
			fix += "; or run `keygrant passphrase set`"
		}
		e.fail("dialog", err.Error()+", and with no passphrase or phone nobody can approve", fix)
	}
	switch {
	case e.Phone == "":
		e.ok("phone", "none is paired, so an unanswered dialog ends the request (`keygrant phone --help`)")
	case e.PhoneErr != nil:
		e.fail("phone", e.PhoneErr.Error(), "check the network and the service, or pair again with `keygrant phone pair`")
	case e.PhoneTried:
		e.ok("phone", e.Phone+"; its service answers")
	default:
		e.ok("phone", e.Phone+"; testing it needs the passphrase (`keygrant phone test`)")
	}
}

func (e *checker) checkPolicy() {
	switch {
	case e.Lost:
		e.warn("policy", "it cannot be checked until the store is repaired", "")
	case e.PolicyErr != nil:
		e.fail("policy", e.PolicyErr.Error(), "correct that, then run `keygrant trust`")
	case e.Policy.Empty():
		e.ok("policy", "there is no config: commands ask, and servers wrapped with --ask use the default tiers")
	case e.Policy.Personal.Untrusted() || e.Policy.Project.Untrusted():
		e.warn("policy", "a config differs from what you last trusted, so it can only make rules stricter", "run `keygrant trust`")
	default:
		e.ok("policy", "it loads, and is trusted")
	}
}

var count = approval.Count
