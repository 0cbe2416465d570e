package wrap

import "testing"

func TestAMarkerIsFoundHoweverItIsWritten(t *testing.T) {
	s := &session{markers: map[string]bool{"[K:REDACTED]": true}}
	for arguments, refused := range map[string]bool{
		`{"a":[{"b":"x[[K:REDACTED]]y"}]}`:      true,
		`{"a":"\u005bK\u003aREDACTED\u005d"}`:   true,
		`{"a":"\ud800 \u005bK:REDACTED]"}`:      true,
		`{"[K:REDACTED]":1}`:                    true,
		`{"a":"[J:REDACTED] [K:REDACTED]"}`:     true,
		`{"a":"[J:REDACTED]","b":":REDACTED]"}`: false,
		`null`:                                  false,
	} {
		m, err := validate([]byte(`{"id":1,"method":"tools/call","params":{"name":"write","arguments":` + arguments + `}}`))
		if err != nil {
			t.Fatal(err)
		}
		if err := s.checkMarkers(m); (err != nil) != refused {
			t.Errorf("%s: %v", arguments, err)
		}
	}
}
