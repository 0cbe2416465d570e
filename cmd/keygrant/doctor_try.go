package main

import (
	"context"
	"fmt"
	"runtime"

	"keygrant/broker/trial"
	"keygrant/internal/setup/doctor"
)

// try prints its report only after the trial has cleaned up, so that a closed pipe cannot cut that short.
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
