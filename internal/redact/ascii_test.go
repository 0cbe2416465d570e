package redact

import (
	"errors"
	"strings"
	"testing"
)

func TestAValueIsFoundAtAnyPlaceInBinaryData(t *testing.T) {
	for _, value := range []string{"k7Qz9wLp2xMadeUp4Tests0aB", "k7Qz9wLp2xMadeUp", "k7Qz9wLp2x", "k7Qz9wLp2xMadéUp4Tests0aB"} {
		secrets := []Secret{{Name: "K", Value: []byte(value)}}
		whole := NewSet(nil, NewFingerprints(secrets))
		for i := range 20 * 20 {
			before, after := strings.Repeat("\xff", i%20), strings.Repeat("\xfe", i/20)
			if got, want := whole.String(before+value+after), before+"[K:REDACTED]"+after; got != want {
				t.Fatalf("got %q, want %q", got, want)
			}
			if len(value) < runLength+2 || !isASCII([]byte(value)) { // the letter splits it into two short fields
				continue
			}
			reply := NewReplySet(secrets, func(string) {})
			if reply.String(before + value[1:1+runLength] + after); !errors.Is(reply.Err(), ErrPartial) {
				t.Fatalf("a part of %q passed between %q and %q", value, before, after)
			}
		}
	}
}
