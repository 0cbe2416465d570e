package broker_test

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"keygrant/broker"
	"keygrant/broker/admin"
	"keygrant/internal/approval"
	"keygrant/internal/redact"
	"keygrant/internal/run"
)

const otherValue = "Zq8madeUp3Vn5Xr1Tb7Hk2Wd9"

// A maskKeeper starts nothing, and keeps the mask that a command would get.
type maskKeeper struct{ mask *redact.Set }

func (k *maskKeeper) Start(_ context.Context, _ run.Command, mask *redact.Set) (func() run.Exit, error) {
	k.mask = mask
	return func() run.Exit { return run.Exit{} }, nil
}

func TestAModelGetsNoStoredValueWhateverTheCommandWasGiven(t *testing.T) {
	p := newHome(t)
	server, command, wrapped, bare := p.another(true), &maskKeeper{}, &maskKeeper{}, &maskKeeper{}
	r := server.request()
	r.Launcher = command
	server.dialog.will(allow, allow)
	must(t, second(server.runCommand(t.Context(), r)))
	must(t, second(server.RunServer(t.Context(), broker.ServerRequest{Name: "a", Args: r.Args, Dir: p.dir, Names: r.Names}, broker.Caller{}, wrapped)))
	must(t, second(p.another(true).RunServer(t.Context(), broker.ServerRequest{Name: "b", Args: r.Args, Dir: p.dir}, broker.Caller{}, bare)))

	// It is stored after they have started, and no process ever releases it.
	p.set(admin.Secret{Name: "OTHER", Value: []byte(otherValue)})
	for _, k := range []*maskKeeper{command, wrapped, bare} {
		if got := k.mask.String("token " + otherValue + " " + otherValue[:20]); got != "token [OTHER:REDACTED] "+otherValue[:20] {
			t.Errorf("got %q", got)
		}
	}
}

func TestNoRecordHoldsAStoredValueThatWasTyped(t *testing.T) {
	const marked = "Rt5!madeUp(8Lw,3Zc@9Qm;2Xv)7Bn"
	p := newHome(t)
	p.set(admin.Secret{Name: "OTHER", Value: []byte(otherValue)})
	p.set(admin.Secret{Name: "MARKED", Value: []byte(marked)})
	locked := p.another(true)
	r := locked.request("echo", otherValue)
	r.Caller.Reason = "to try " + otherValue
	locked.asks(r)
	r.Names = []string{"UNKNOWN"}
	locked.refuses(r, "UNKNOWN")
	for _, before := range []int{0, approval.MaxSubject - 30} { // the log's limit falls within the second
		arguments := `{"a":"` + strings.Repeat(" ", before) + marked + `"}`
		locked.Refuse(broker.ToolCall{Server: "s", Name: otherValue, Arguments: []byte(arguments)}, os.ErrInvalid)
	}
	log, err := os.ReadFile(filepath.Join(p.Home, "audit.jsonl"))
	must(t, err)
	has(t, string(log), "echo [OTHER:REDACTED]", "[MARKED:REDACTED]")
	if strings.Contains(string(log), otherValue) || strings.Contains(string(log), marked[:14]) {
		t.Fatalf("the log holds a value:\n%s", log)
	}
}

func TestAHomeGainsItsFingerprintsWhenTheKeyIsNextAtHand(t *testing.T) {
	p := newHome(t)
	p.set(admin.Secret{Name: "OTHER", Value: []byte(otherValue)})
	file := filepath.Join(p.Home, redact.FingerprintFile)
	for _, spoil := range []func(){func() { must(t, os.Remove(file)) }, func() { p.write(file, "damaged") }} {
		spoil()
		locked := p.another(true)
		if locked.supervisor.CheckFingerprints(t.Context()) == nil {
			t.Fatal("the file passes for complete")
		}
		locked.dialog.will(allow)
		locked.runs(locked.request(), value)
		must(t, p.another(true).supervisor.CheckFingerprints(t.Context()))
		f, err := redact.OpenFingerprints(p.Home)
		if must(t, err); len(f.Find([]byte(otherValue))) != 1 {
			t.Fatal("the value is not recognised")
		}
	}
	p.write(file, "damaged")
	_, err := p.another(true).RunServer(t.Context(), broker.ServerRequest{Name: "b", Args: p.request().Args, Dir: p.dir}, broker.Caller{}, p)
	fails(t, err, "is damaged")
}

func TestNoCommandStoresItsOutputWhileTheFingerprintsCannotBeRead(t *testing.T) {
	p := newHome(t)
	file := filepath.Join(p.Home, redact.FingerprintFile)
	must(t, os.Remove(file))
	must(t, os.MkdirAll(filepath.Join(file, "in-the-way"), 0o700))
	p.dialog.will(allow)
	r := broker.StoreRequest{AgentRequest: p.request("-test.run=^$"), Address: "NEW", Launcher: run.Captured{Stderr: io.Discard}}
	_, _, err := p.RunAndStore(t.Context(), r)
	fails(t, err, "fingerprints")
	p.endsWith("refused")
}

func TestASecretThatImportLeavesInItsFileIsRecognised(t *testing.T) {
	p := newHome(t)
	p.write(filepath.Join(p.dir, ".env"), "API_TOKEN="+otherValue+"\n")
	files, err := p.admin.ReadFiles(p.dir, []string{filepath.Join(p.dir, ".env")})
	must(t, err)
	files[0].Settings[0].KeepInFile("a loader needs it")
	must(t, p.admin.MaskRemaining(t.Context(), files))
	p.set(admin.Secret{Name: "LATER", Value: []byte("x")})
	f, err := redact.OpenFingerprints(p.Home)
	must(t, err)
	if got := f.Find([]byte(otherValue)); len(got) != 1 || got[0] != (redact.Match{Name: "API_TOKEN", End: len(otherValue)}) {
		t.Fatalf("got %v", got)
	}
}

func TestAServersStartGivesAHomeItsFingerprints(t *testing.T) {
	p := newHome(t)
	p.set(admin.Secret{Name: "OTHER", Value: []byte(otherValue)})
	must(t, os.Remove(filepath.Join(p.Home, redact.FingerprintFile)))
	p.Listen()
	if len(redact.HomeFingerprints(p.Home).Find([]byte(otherValue))) != 1 {
		t.Fatal("the value is not recognised")
	}
}
