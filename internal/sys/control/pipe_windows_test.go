package control

import (
	"crypto/rand"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/Microsoft/go-winio"
)

func TestAPipeOfAnotherOwnerIsNeitherJoinedNorBelieved(t *testing.T) {
	home := t.TempDir()
	name := "7-" + rand.Text()
	const ownedByAdministrators = "O:BAD:(A;;GA;;;WD)"
	other, err := winio.ListenPipe(pipePath(name), &winio.PipeConfig{SecurityDescriptor: ownedByAdministrators})
	if err != nil && os.Getenv("CI") == "" {
		t.Skipf("only an administrator can give a pipe another owner: %v", err)
	}
	must(t, err)
	defer other.Close()
	go func() {
		if conn, err := other.Accept(); err == nil {
			<-t.Context().Done()
			_ = conn.Close()
		}
	}()
	if _, err := listen(home, name); err == nil {
		t.Error("listened on a pipe that was already there")
	}
	must(t, os.Mkdir(runDir(home), 0o700))
	must(t, publish(runDir(home), name))
	conns, err := DialAll(home)
	if len(conns) > 0 || !errors.Is(err, errOtherUser) || !strings.Contains(err.Error(), "process 7 cannot be reached") {
		t.Fatalf("got %v, %v", conns, err)
	}
}
