package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"

	"keygrant/broker"
	"keygrant/broker/supervise"
	"keygrant/broker/trial"
	"keygrant/internal/approval"
	"keygrant/internal/run/confine"
	"keygrant/internal/setup/doctor"
	"keygrant/internal/setup/leftovers"
	"keygrant/internal/sys/desktop"
)

type doctorCmd struct {
	JSON bool `help:"Print JSON."`
	Fix  bool `xor:"mode" help:"Remove copies of stored values from transcripts, histories and backups, after an approval."`
	Try  bool `xor:"mode" help:"Test a real prompt with a made-up secret in a temporary home, and print a report that is safe to share."`
}

func (doctorCmd) Help() string {
	return "Run it in your project. It prints no value. Only --fix changes your files. Only --fix and --try show a prompt. " +
		"It exits with 1 if any check fails."
}

func (c doctorCmd) Run(ctx context.Context, a *app) error {
	m, err := a.machine()
	if err != nil {
		return err
	}
	if c.Fix {
		return c.fix(ctx, a, m)
	}
	status, _ := a.supervisor.Status(ctx) // CheckStore reports the same error
	place, err := a.supervisor.CheckStore(ctx)
	facts := doctor.Facts{
		Machine: m, Secrets: status.Secrets, Passphrase: status.Passphrase, Phone: status.Phone, Exposure: desktop.Exposure(),
		InFiles: place == "files", StoreErr: err, Blocked: broker.Blocked(err), DialogErr: a.broker.Channels.Dialog.Check(),
		Lost: errors.Is(err, broker.ErrLost), RecoveryKey: a.supervisor.HasRecoveryKey(),
	}
	if status.Phone != "" {
		facts.PhoneTried, facts.PhoneErr = a.supervisor.CheckPhone(ctx)
	}
	// The tests of shells and hooks need up-to-date fingerprints. The search reports any error.
	_ = a.supervisor.CheckFingerprints(ctx)
	// This and ReadFiles each walk the project, so they run in parallel.
	var misfits []supervise.BindingMismatch
	var walk sync.WaitGroup
	walk.Go(func() { misfits = a.supervisor.BindingMismatches(ctx, ".") })
	facts.Machine.Confine = true
	facts.Machine.Level, facts.WhyNotBest = confine.DetectForCommands(ctx, m.Home)
	facts.Files, facts.FilesErr = a.admin.ReadFiles(".", nil)
	facts.Files = append(facts.Files, a.admin.UsersFiles()...)
	facts.Search = func(isReported func(string, int) bool) doctor.Leftovers {
		found := a.search(ctx, &leftovers.Search{Machine: m, Limit: leftovers.Quick, IsReported: isReported})
		found.ListsAll = c.JSON
		return found
	}
	walk.Wait()
	for _, b := range misfits {
		if b.IsBound {
			facts.Unproven = append(facts.Unproven, setCommand(b.Address, "--keep", "--unbind")+"  # "+approval.Line(b.WhyNot))
		} else {
			facts.Bindable = append(facts.Bindable, bindCommand(b.Address, b.Hosts))
		}
	}
	facts.Policy, facts.PolicyErr = a.supervisor.Policy(ctx, ".")
	for _, p := range status.Processes {
		if p.Unlocked {
			facts.Unlocked = append(facts.Unlocked, describeProcess(p))
		}
	}
	return c.print(doctor.Examine(ctx, facts))
}

// print prints the findings, and returns the exit status for them.
func (c doctorCmd) print(findings []doctor.Finding) error {
	failed := exitStatus(0)
	for _, f := range findings {
		if f.Level == doctor.Fail {
			failed = exitFailure
		}
		if !c.JSON {
			printFinding(f)
		}
	}
	if c.JSON {
		if err := printJSON(findings); err != nil {
			return err
		}
	}
	return failed
}

func printFinding(f doctor.Finding) {
	fmt.Printf("%-4s  %-14s  %s\n", f.Level, f.Check, approval.Line(f.Text))
	for _, line := range f.Details() {
		fmt.Printf("%22s%s\n", "", approval.Line(line))
	}
}

// try runs doctor --try. It prints the report after the trial has cleaned up, so that a closed pipe cannot interrupt
// the clean-up.
func (c doctorCmd) try(ctx context.Context, a *app) error {
	if err := a.findDesktop(false); err != nil {
		return err
	}
	note("trying a made-up secret in a scratch home; your own secrets are not used")
	note("allow the prompt for `keygrant doctor-probe`. If it wants a new passphrase, make one up: it is for this trial only")
	findings, err := trial.Run(ctx, trial.Config{
		Channels: a.channels, Environ: a.environ, Progress: noteProgress,
	})
	if err != nil {
		return err
	}
	system := doctor.Finding{
		Check: "system", Level: doctor.OK,
		Text: fmt.Sprintf("keygrant %s on %s/%s", a.version, runtime.GOOS, runtime.GOARCH),
	}
	err = c.print(append([]doctor.Finding{system}, findings...))
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}
