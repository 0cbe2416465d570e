// Package command analyzes a command before it runs. It finds what a grant must pin, and what the person should be told.
//
// The analysis comes before the secrets are chosen, because the env files that the command loads decide which secrets it needs.
package command

import (
	"context"
	"fmt"
	"time"

	"keygrant/internal/command/findings"
	"keygrant/internal/command/pin"
	"keygrant/internal/command/plain"
)

// maxTime only matters on a slow disk. Otherwise the reader's work budget ends the analysis much sooner.
const maxTime = 10 * time.Second

var errSlow = fmt.Errorf("reading the command's scripts took over %v, so nothing ran: check the disk that they are on", maxTime)

// An Analysis is a command with the programs and scripts to pin.
type Analysis struct {
	pin.Result
	Command pin.Invocation
	// NoGrantReason says why an Allow covers only one run. It is empty if the command can have a grant.
	NoGrantReason string
}

// Analyze reads a command and the files that it could run. It runs nothing.
func Analyze(ctx context.Context, c pin.Invocation) (*Analysis, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, maxTime, errSlow)
	defer cancel()
	pinned, err := pin.Follow(ctx, c)
	if err != nil {
		return nil, err
	}
	a := &Analysis{Result: *pinned, Command: c, NoGrantReason: pinned.Unpinned}
	if len(findings.Destructive(pinned)) > 0 {
		a.NoGrantReason = "it looks destructive"
	}
	return a, nil
}

// ForRisk returns the analysis for a request that is risky for the reason in risk. If risk is "", it returns a.
// Pinning misses the files that a program loads by itself, so a risky command keeps its grant only if [plain.Check] accepts it.
// root is the project's directory, and secrets are the names of the variables that hold a secret.
func (a *Analysis) ForRisk(risk, root string, secrets []string) *Analysis {
	if risk == "" || a.NoGrantReason != "" {
		return a
	}
	risky := *a
	if whyNot := plain.Check(a.Command, &a.Result, root, secrets); whyNot != nil {
		risky.NoGrantReason = fmt.Sprintf("%s, and %v", risk, whyNot)
	}
	return &risky
}

// Findings returns what to tell the person about the command, the most serious first. text is the
// command as it is shown, and env is the environment that it inherits.
func (a *Analysis) Findings(text string, env map[string]string, secrets []findings.GivenSecret, memory findings.History) findings.Report {
	return findings.Of(text, &a.Result, env, secrets, memory)
}
