package broker_test

import (
	"testing"

	"keygrant/broker/admin"
	"keygrant/internal/redact"
)

func TestEachFetchedValueIsRecognisedByOtherProcesses(t *testing.T) {
	p := newHome(t)
	token := p.path("token")
	p.source("cat "+token, admin.HostBinding{})
	p.dialog.will(allow)
	// redact.Released is shared by all tests, so these values are this test's own.
	fetched := []string{"Jm4madeUp6Yc2Pw8Fs5Ng3Qa7", "Rt5madeUp8Lw3Zc9Qm2Xv7"} // the second comes under the grant
	for _, value := range fetched {
		p.write(token, value+"\n")
		p.runs(p.request(), value)
	}
	f, err := redact.OpenFingerprints(p.Home)
	must(t, err)
	has(t, redact.NewSet(nil, f).String(fetched[0]+" "+fetched[1]), "[K:REDACTED] [K:REDACTED]")
}
