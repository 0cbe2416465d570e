package broker_test

import (
	"strings"
	"testing"

	"keygrant/broker/admin"
	"keygrant/broker/internal/guessed"
)

func TestTheWarningOfAGuessLastsUntilTheValueIsReplaced(t *testing.T) {
	p := newHome(t)
	must(t, guessed.Note(p.Home, "K"))
	for _, s := range []admin.Secret{{Name: "K", Keep: true, Production: new(true)}, {Name: "K", Value: []byte("another-made-up-7x")}} {
		p.dialog.will(allow)
		p.set(s)
		p.asks(p.request())
		if warns := strings.Contains(p.dialog.last(), "may be guessing"); warns != s.Keep {
			t.Errorf("with the value kept: %v, the prompt was:\n%s", s.Keep, p.dialog.last())
		}
	}
}
