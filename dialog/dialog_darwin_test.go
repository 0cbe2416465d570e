package dialog

import (
	"os"
	"testing"
)

func TestTheAlertCanBeMade(t *testing.T) {
	if os.Getenv("CI") == "" {
		t.Skip("this uses the real desktop, so it runs only in CI")
	}
	if err := findDesktop().check(); err != nil {
		t.Fatal(err)
	}
}
