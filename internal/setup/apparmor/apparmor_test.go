package apparmor

import (
	"strings"
	"testing"
)

func TestAProfileNamesOnlyKeygrant(t *testing.T) {
	for _, helper := range []string{"/home/zoë b/bin/keygrant", "/home/zoë b/bin/keygrant-confine"} {
		words, err := Command(helper)
		if err != nil || !strings.Contains(words[len(words)-1], ` "/home/zoë b/bin/keygrant{,-confine}" `) {
			t.Errorf("%s: got %q, %v", helper, words, err)
		}
	}
	for _, dir := range []string{"**", "a?", "[a-z]", "{a,b}", "@{HOME}", `a" {} profile b "`, "a\nb", `a\nb`} {
		if words, err := Command("/home/" + dir + "/keygrant"); err == nil {
			t.Errorf("%q: got %q", dir, words)
		}
	}
}
