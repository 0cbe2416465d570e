package subprocess

import (
	"os"
	"os/exec"
	"os/signal"

	"keygrant/internal/sys/proc"
)

// Helper returns a command that runs this program again, with args[0] as its name and an empty environment. The
// helper is detached, so it may outlive this process.
func Helper(args ...string) *exec.Cmd {
	self, err := proc.Self()
	return &exec.Cmd{Path: self, Err: err, Args: args, Dir: string(os.PathSeparator), Env: []string{}, SysProcAttr: Detached()}
}

// Notify is signal.Notify, but leaves alone a signal that is ignored, as under nohup, so that a child inherits that.
func Notify(c chan<- os.Signal, signals ...os.Signal) {
	for _, sig := range signals {
		if !signal.Ignored(sig) {
			signal.Notify(c, sig)
		}
	}
}
