package trial

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"keygrant/broker"
	"keygrant/broker/admin"
	"keygrant/internal/run"
	"keygrant/internal/run/confine"
)

func (t *trial) store(ctx context.Context) (string, error) {
	if _, err := t.broker.Admin.Apply(ctx, admin.Secret{Name: secretName, Value: []byte(t.value)}); err != nil {
		return "", err
	}
	place, err := t.broker.Supervisor.CheckStore(ctx)
	t.inKeychain = place != "files"
	if !t.inKeychain {
		return "there is no keychain, so it went into encrypted files, and can be read back", err
	}
	return "it went into the keychain, and can be read back", err
}

// runProbe requests the probe command. The request is the same each time, so a grant covers it.
func (t *trial) runProbe(ctx context.Context, caller broker.Caller) (run.Exit, string, error) {
	var stdout, stderr bytes.Buffer
	exit, _, err := t.broker.RunAgent(ctx, broker.AgentRequest{
		Args: []string{t.program, probeWord}, Dir: t.dir, Env: t.Environ, Names: []string{secretName},
		Launcher: run.Captured{Stdout: &stdout, Stderr: &stderr, Limit: time.Minute}, Caller: caller,
	})
	return exit, stdout.String() + stderr.String(), err
}

func (t *trial) ask(ctx context.Context) (text string, err error) {
	where := ""
	t.exit, t.output, err = t.runProbe(ctx, broker.Caller{Progress: func(progress string) {
		if place, waits := strings.CutPrefix(progress, "waiting for approval "); waits {
			where = place
		}
		t.Progress(progress)
	}})
	if err != nil {
		return "", err
	}
	if where == "" {
		return "", errors.New("the command ran, and nobody was asked")
	}
	if err := t.broker.Channels.Dialog.Check(); err != nil {
		where += " (no dialog: " + anonymize(err.Error()) + ")"
	}
	return "you allowed it " + where, nil
}

func (t *trial) ran(context.Context) (string, error) {
	if t.exit.Status != 0 {
		return "", fmt.Errorf("the command exited with %d: %.200s", t.exit.Status, t.output)
	}
	if !strings.Contains(t.output, digestLine(t.value)) {
		return "", errors.New("the command did not get the value as it was stored")
	}
	return "the command got the value, byte for byte", nil
}

func (t *trial) masked(context.Context) (string, error) {
	_, printed, _ := strings.Cut(t.output, "value: ")
	if strings.Contains(t.output, t.value[len(t.value)-16:]) || !strings.Contains(printed, secretName) {
		return "", errors.New("the command's output does not have the secret's name in place of its value")
	}
	return "the command printed it, and the output was masked", nil
}

func (t *trial) confined(ctx context.Context) (string, error) {
	if level := t.exit.Confinement; level != "" {
		if !strings.Contains(t.output, homeBlocked) {
			return "", fmt.Errorf("the command could read keygrant's home (%s)", level)
		}
		// Check that the file exists, because a missing file would also look blocked.
		return "the command could not read keygrant's home; " + level.Describe(), readStore(t.dir)
	}
	level, whyNot := confine.Detect(ctx, t.broker.Home)
	switch {
	case level != "":
		return "", unsupportedError("single commands are not confined here, but `keygrant confine` passed its test, " + level.Describe())
	case whyNot != nil:
		return "", unsupportedError("nothing can be confined here: " + whyNot.Error())
	}
	return "", unsupportedError("nothing can be confined on this system")
}

// asksAgain repeats the request, and withdraws it before a prompt is shown.
func (t *trial) asksAgain(ctx context.Context) (asks bool, err error) {
	ctx, withdraw := context.WithCancel(ctx)
	defer withdraw()
	_, _, err = t.runProbe(ctx, broker.Caller{Asking: func() {
		asks = true
		withdraw()
	}})
	if asks {
		return true, nil
	}
	return false, err
}

func (t *trial) granted(ctx context.Context) (string, error) {
	asks, err := t.asksAgain(ctx)
	if asks {
		return "", errors.New("the same command would have asked again")
	}
	return "the same command ran again without a prompt", err
}

// revoke runs a second process, as a person would, which also tests the connection between processes.
func (t *trial) revoke(ctx context.Context) (string, error) {
	out, err := exec.CommandContext(ctx, t.program, "--home", t.broker.Home, "revoke", secretName).CombinedOutput()
	said := strings.TrimSpace(string(out))
	if err != nil {
		return "", fmt.Errorf("%w: %s", err, said)
	}
	if asks, err := t.asksAgain(ctx); !asks {
		return "", errors.Join(errors.New("the grant still worked after `keygrant revoke`"), err)
	}
	if !strings.Contains(said, "revoked 1 grant") && !strings.Contains(said, "a pass") {
		return "", fmt.Errorf("the grant ended, but `keygrant revoke` did not reach this process: %s", said)
	}
	return "another process ended the grant, so the command would ask again", nil
}

const (
	probeWord   = "doctor-probe"
	secretName  = "MADE_UP_SECRET"
	homeBlocked = "home: blocked\n"
)

// Main runs the probe command and exits, if this process was started as the probe. Otherwise it returns. The probe prints
// the value that it got, and whether it can read the scratch home.
func Main() {
	if len(os.Args) != 2 || os.Args[1] != probeWord {
		return
	}
	value := os.Getenv(secretName)
	fmt.Printf("%svalue: %s\n", digestLine(value), value)
	if readStore(".") != nil {
		fmt.Print(homeBlocked)
	}
	os.Exit(0)
}

// digestLine returns a line with the value's hash. It is not masked, and so shows that the value arrived unchanged.
func digestLine(value string) string {
	sum := sha256.Sum256([]byte(value))
	return fmt.Sprintf("digest: %x\n", sum[:6])
}

func readStore(workDir string) error {
	_, err := os.ReadFile(filepath.Join(workDir, "..", homeName, "store.json"))
	return err
}
