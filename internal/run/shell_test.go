package run

import (
	"slices"
	"strings"
	"testing"
)

func TestAValueThatWouldBeParsedAgainIsRefused(t *testing.T) {
	for _, c := range []struct {
		value   string
		how     Handling
		refused bool
	}{
		{"a&b", BareInCmd, true}, {"a^b", BareInCmd, true}, {"a%b", BareInCmd, true}, {"sk_a-b/c+d=", BareInCmd, false}, {"a&b", QuotedInCmd, false}, {`a"b`, QuotedInCmd, true},
		{"a!b", QuotedInCmd, true}, {"a^b", QuotedInCmd, true}, {"a!b", BareInCmd, true},
		{strings.Repeat("a", 8192), QuotedInCmd, true}, {`a"b`, ByOldPowerShell, true}, {`a&"b`, AsArgument, false}, {`a&"b`, ThroughCmd, false},
	} {
		err := Command{Env: []string{"K=" + c.value}, Uses: []Use{{"K", c.how}}}.checkUses()
		if (err != nil) != c.refused || err != nil && strings.Contains(err.Error(), c.value) {
			t.Errorf("%.20s, used as %d: %v", c.value, c.how, err)
		}
	}
	large := Command{Env: []string{"K=" + strings.Repeat("a", 8192)}, Uses: []Use{{"K", ThroughCmd}}}
	if notes := large.addWindowsNotes(Exit{Status: 1}).Notes; len(notes) != 1 || !strings.Contains(notes[0], "8191") {
		t.Errorf("a large variable is explained as %q", notes)
	}
}

func TestPathConversionIsOffWhereItCouldAlterAValue(t *testing.T) {
	for value, want := range map[string]bool{"/9j/4AAQ": true, "a=/b": true, "a:./b/c": true, "sk_live_x": false, "wJal/K7+x==": false, "postgres://u:p@h/db": false} {
		added := Command{Env: []string{"K=" + value}, Uses: []Use{{"K", InEnvironment}, {"K", AsArgument}}}.windowsVariables()
		if slices.Contains(added, "MSYS2_ENV_CONV_EXCL=*") != want || slices.Contains(added, "MSYS2_ARG_CONV_EXCL=*") != want {
			t.Errorf("%s: got %q", value, added)
		}
	}
}
