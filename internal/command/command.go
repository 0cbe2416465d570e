// Package command reads a command before it runs: what a grant must pin, and what a person should know.
//
// Analyze reads the command and its files once, before its secrets are chosen, since the env files that it loads choose them.
package command

import (
	"context"
	"fmt"
	"time"

	"keygrant/internal/command/findings"
	"keygrant/internal/command/pin"
	"keygrant/internal/command/plain"
)

// maxTime is for a slow disk. The reader's budget ends any other reading long before.
const maxTime = 10 * time.Second

var errSlow = fmt.Errorf("reading the command's scripts took over %v, so nothing ran: check the disk that they are on", maxTime)

// An Analysis is a command with the programs and scripts to pin.
type Analysis struct {
	pin.Result
	Command pin.Invocation
	// NoGrantReason says why an Allow covers one run only, if it does.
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

// ForRisk returns the analysis for a request that is risky for the given reason, or a itself if that is "". Pinning misses the
// files that a program loads for itself, so only a plain command keeps its grant.
// root is the project's directory, and secrets are the variables that hold one.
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

// Findings returns what to tell a person of the command that is shown as text, the gravest first. env is what it inherits.
func (a *Analysis) Findings(text string, env map[string]string, secrets []findings.GivenSecret, memory findings.History) findings.Report {
	return findings.Of(text, &a.Result, env, secrets, memory)
}
