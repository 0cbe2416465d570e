package broker_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"keygrant/broker"
	"keygrant/broker/admin"
)

// logLacks checks that the log has a record with the marker in place of a value.
func (p *process) logLacks(typed, name string) {
	p.Helper()
	log := fmt.Sprint(p.records())
	has(p.T, log, "["+name+":REDACTED]")
	if strings.Contains(log, typed) {
		p.Errorf("the log has the value of %s: %s", name, log)
	}
}

func TestARefusedRequestIsLoggedWithoutItsOwnValue(t *testing.T) {
	p := newHome(t)
	for i, spoil := range []func(r *broker.AgentRequest, typed string){
		func(r *broker.AgentRequest, _ string) { r.Args[0] = "no-such-program" },
		func(r *broker.AgentRequest, typed string) { r.Args = []string{typed} },
		func(r *broker.AgentRequest, _ string) { r.Choice.Files = []string{"absent"} },
		func(r *broker.AgentRequest, _ string) { r.Names = []string{"ABSENT", "X=shared:" + r.Names[0]} },
		func(r *broker.AgentRequest, typed string) { r.Dir, r.Caller.Reason = r.Dir+"/absent", typed },
	} {
		// No other test has released it, which would hide it too.
		name, typed := fmt.Sprint("R", i), fmt.Sprint("q8Zr4mXw2LpRefused", i)
		p.set(admin.Secret{Name: name, Value: []byte(typed)})
		r := p.request(typed)
		r.Names = []string{name}
		spoil(&r, typed)
		p.refuses(r, "")
		p.logLacks(typed, name)
	}
}

func TestARefusedRequestIsLoggedWithoutTheValuesOfItsEnvFiles(t *testing.T) {
	p := newHome(t)
	const typed = "q8Zr4mXw2LpImplied"
	p.imports("shop", map[string]string{".env": "A_KEY=" + typed, ".env.production": "A_KEY=production-7x"})
	for _, change := range []func(*broker.AgentRequest){func(r *broker.AgentRequest) { r.Env = []string{"NODE_ENV=production", "APP_ENV=development"} }, in("nope"), in("", ".env", "absent")} {
		r := p.request(typed)
		r.Names = nil
		change(&r)
		p.refuses(r, "")
	}
	p.logLacks(typed, "A_KEY")
}

func TestAValueIsNotKeptInTheClearBesideTheStore(t *testing.T) {
	p := newHome(t)
	_, err := p.admin.Apply(t.Context(), admin.Secret{Name: "D", Value: []byte(value), Description: new("it is " + value)})
	fails(t, err, "the description holds the value")

	p.write(filepath.Join(p.dir, "app.js"), "use('"+value+"', 'plain words')")
	r := p.request()
	r.Args[0] = filepath.Join(p.dir, "node"+filepath.Ext(strings.TrimSuffix(r.Args[0], ".test")))
	must(t, os.WriteFile(r.Args[0], []byte("\x00"), 0o700))
	r.Args = append(r.Args, "app.js")
	p.dialog.will(allow)
	p.runs(r, value)
	kept := ""
	must(t, filepath.WalkDir(p.Home, func(path string, _ fs.DirEntry, _ error) error {
		data, _ := os.ReadFile(path)
		kept += string(data)
		return nil
	}))
	has(t, kept, "REDACTED]', 'plain words')")
	if strings.Contains(kept, value) {
		t.Error("a file of the home has the value")
	}
}
