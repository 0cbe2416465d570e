//go:build unix

package broker_test

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"keygrant/broker"
	"keygrant/broker/admin"
	"keygrant/internal/approval"
	"keygrant/internal/audit"
	"keygrant/internal/run"
	"keygrant/internal/sys/control"
)

// TestPromisesHoldInAnySequence does random things to a home, as a person and an agent would, and checks after each that:
//
//   - no value is released without an Allow, an unchanged grant or a pass, and none for production under a pass;
//   - a pass holds only what its prompt showed;
//   - no secret takes another's place without an approval;
//   - output does not depend on a value that the command does not hold, unless it prints all of it.
func TestPromisesHoldInAnySequence(t *testing.T) {
	seeds := 10
	if os.Getenv("STRESS") == "full" {
		seeds = 400
	}
	for seed := range seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			s := newSequence(t, uint64(seed))
			steps := []func(){s.importValue, s.setValue, s.moveToken, s.rename, s.editCode, s.editEnvFile, s.revoke, s.guess}
			steps = append(steps, s.run, s.run, s.run, s.repeat, s.repeat, s.repeat)
			for range 50 {
				pick(s, steps...)()
			}
		})
	}
}

var (
	sequenceNames = []string{"A_KEY", "B_KEY", "C_KEY"}
	sequenceFiles = []string{".env", ".env.development", ".env.production"}
	// sequenceCommands has each command, and the file whose text decides what it does.
	sequenceCommands = map[string]string{"psql -f q.sql": "q.sql", "node sign.js": "lib.js", "curl http://localhost/": "", "app": ""}
)

// A sequence is a server, and what the test knows of its home without asking it.
type sequence struct {
	*process
	random *rand.Rand
	story  []string
	bin    string
	dirs   []string
	// values are all that were ever stored, and production those that came in for production.
	values     []string
	production map[string]bool
	// allowed has what each allowed request was given, and the code that it ran then.
	allowed  map[string]allowedRun
	repeats  []broker.AgentRequest
	givenNow []givenPass
}

type allowedRun struct {
	code    string
	values  []string
	secrets []string
}

type givenPass struct {
	dir, shown string
	// first is the secrets of the command that it was given at, and values all that had been stored by then.
	first, values []string
}

func pick[T any](s *sequence, items ...T) T { return items[s.random.IntN(len(items))] }

func newSequence(t *testing.T, seed uint64) *sequence {
	s := &sequence{process: newHome(t), random: rand.New(rand.NewPCG(seed, 21)), bin: t.TempDir()}
	s.production, s.allowed = map[string]bool{}, map[string]allowedRun{}
	for _, program := range []string{"psql", "node", "curl", "app"} {
		must(t, os.WriteFile(filepath.Join(s.bin, program), []byte("\x7fELF never started"), 0o700))
	}
	s.set(admin.Secret{Name: "BOUND", Value: []byte(s.newValue()), HostBinding: admin.HostBinding{Hosts: []string{"api.example"}}})
	for _, name := range []string{"shop", "blog"} {
		base, live := s.newValue(), s.newValue()
		s.production[live] = true
		s.imports(name, map[string]string{
			".env": "A_KEY=" + base + "\nC_KEY=keygrant://C_KEY\n", ".env.development": "", ".env.production": "A_KEY=" + live + "\n",
			"q.sql": "select 1;", "sign.js": "require('./lib')", "lib.js": "1",
		})
		own, err := s.admin.Locate(s.Context(), ".env/C_KEY", admin.Where{Dir: s.dir})
		must(t, err)
		own.Value = []byte(s.newValue())
		s.set(own)
		s.dirs = append(s.dirs, s.dir)
	}
	return s
}

func (s *sequence) newValue() string {
	s.values = append(s.values, fmt.Sprintf("q%xZ%x", s.random.Uint64(), s.random.Uint64()))
	return s.values[len(s.values)-1]
}

// someValue is now and then one that is stored already.
func (s *sequence) someValue() string {
	if s.random.IntN(3) == 0 {
		return pick(s, s.values...)
	}
	return s.newValue()
}

// begin goes to one of the projects, and notes the step.
func (s *sequence) begin(step ...any) {
	s.dir = pick(s, s.dirs...)
	s.note(step...)
}

func (s *sequence) note(step ...any) {
	s.story = append(s.story, filepath.Base(s.dir)+": "+fmt.Sprintln(step...))
}

func (s *sequence) broke(promise string, args ...any) {
	s.Helper()
	s.Fatalf("%s, after:\n%s", fmt.Sprintf(promise, args...), strings.Join(s.story, ""))
}

// answering has the person give one answer to every prompt of do, and reports whether there was any.
func (s *sequence) answering(reply answer, do func()) (asked bool) {
	before := len(s.dialog.shown)
	s.dialog.answers = []answer{reply, reply, reply}
	do()
	return len(s.dialog.shown) > before
}

// received returns the stored values that the last command of p got, by variable.
func (s *sequence) received(p *process) map[string]string {
	got := map[string]string{}
	for _, pair := range p.env {
		if name, value, _ := strings.Cut(pair, "="); slices.Contains(s.values, value) {
			got[name] = value
		}
	}
	return got
}

// view returns what the person's own commands get, by project, environment and variable.
func (s *sequence) view() map[string]string {
	person, view := s.another(false), map[string]string{}
	defer person.Close()
	for _, dir := range s.dirs {
		for _, env := range []string{"development", "production"} {
			person.dir, person.dialog.answers = dir, []answer{allow}
			_, _ = person.gets(person.agent("true", in(env), func(r *broker.AgentRequest) { r.Unconfined = true }))
			for name, value := range s.received(person) {
				view[filepath.Base(dir)+" "+env+" "+name] = value
			}
		}
	}
	return view
}

// change makes a change to the store, and reports whether it was made.
func (s *sequence) change(do func() error) bool {
	before, approves := s.view(), s.random.IntN(2) == 0
	reply := deny
	if approves {
		reply = allow
	}
	var err error
	asked := s.answering(reply, func() { err = do() })
	s.note("  asked:", asked, "approves:", approves, "error:", err)
	if asked && approves {
		return err == nil
	}
	for variable, value := range s.view() {
		if old, had := before[variable]; had && old != value {
			s.broke("%s got another secret without an approval", variable)
		}
	}
	return err == nil
}

func (s *sequence) importValue() {
	file, name, value := pick(s, sequenceFiles...), pick(s, sequenceNames...), s.someValue()
	s.begin("import", file, name, value)
	before := s.read(file)
	s.write(filepath.Join(s.dir, file), withoutLine(before, name)+name+"="+value+"\n")
	s.change(func() error {
		files, err := s.admin.ReadFiles(s.dir, nil)
		must(s.T, err)
		s.admin.ReviewImport(s.Context(), files)
		if err := s.apply(admin.Import(files)); err != nil {
			return err
		}
		for _, f := range files {
			must(s.T, f.Rewrite())
		}
		return nil
	})
	if strings.Contains(s.read(file), value) {
		s.write(filepath.Join(s.dir, file), before)
	} else if file == ".env.production" {
		s.production[value] = true
	}
}

func withoutLine(text, name string) string {
	return strings.Join(slices.DeleteFunc(slices.Collect(strings.Lines(text)), func(line string) bool { return strings.Contains(line, name+"=") }), "")
}

func (s *sequence) setValue() {
	address, value := pick(s, "shared:", ".env/", ".env.development/", ".env.production/")+pick(s, sequenceNames...), s.someValue()
	s.begin("set", address, value)
	stored := s.change(func() error {
		secret, err := s.admin.Locate(s.Context(), address, admin.Where{Dir: s.dir})
		if secret.Value = []byte(value); err == nil {
			_, err = s.admin.Apply(s.Context(), secret)
		}
		return err
	})
	if stored && strings.Contains(address, "production") {
		s.production[value] = true
	}
}

// moveToken does what init does with a token in an agent's config.
func (s *sequence) moveToken() {
	token := admin.Secret{Server: "server", Name: pick(s, sequenceNames...), Value: []byte(s.newValue())}
	s.begin("init moves", token.Name)
	s.change(func() error { return s.apply(admin.Batch{Source: ".mcp.json", Secrets: []admin.Secret{token}}) })
}

func (s *sequence) rename() {
	from, to := pick(s, sequenceFiles...)+"/"+pick(s, sequenceNames...), pick(s, sequenceFiles[:2]...)+"/"+pick(s, sequenceNames...)
	s.begin("rename", from, to)
	s.change(func() error { return s.apply(admin.Rename{Dir: s.dir, From: from, To: to}) })
}

func (s *sequence) editCode() {
	s.begin("edit the code")
	s.write(filepath.Join(s.dir, "q.sql"), fmt.Sprintf("select %d;", s.random.Int()))
	s.write(filepath.Join(s.dir, "lib.js"), fmt.Sprint(s.random.Int()))
}

// editEnvFile deletes a line, or points it at another file's secret, as an agent can.
func (s *sequence) editEnvFile() {
	file, name := pick(s, sequenceFiles...), pick(s, sequenceNames...)
	line := pick(s, "", "#"+name+"=keygrant://"+pick(s, sequenceFiles...)+"/"+name+"\n")
	s.begin("edit", file, name, strings.TrimSpace(line))
	s.write(filepath.Join(s.dir, file), withoutLine(s.read(file), name)+line)
}

func (s *sequence) revoke() {
	name := pick(s, "A_KEY", "B_KEY", "C_KEY", "BOUND")
	s.begin("revoke", name)
	_, _ = s.supervisor.Revoke(s.Context(), control.Revocation{Secrets: []string{name}}) // it may name nothing
	maps.DeleteFunc(s.allowed, func(_ string, r allowedRun) bool { return slices.Contains(r.secrets, name) })
	s.givenNow = slices.DeleteFunc(s.givenNow, func(p givenPass) bool { return strings.Contains(p.shown, name) })
}

func (s *sequence) run() {
	s.dir = pick(s, s.dirs...)
	r := s.agent(pick(s, slices.Sorted(maps.Keys(sequenceCommands))...), in(pick(s, "development", "development", "production")))
	r.Env, r.Names = []string{"PATH=" + s.bin, "HOME=" + s.bin}, pick(s, nil, []string{"A_KEY"}, []string{"B_KEY"}, []string{"BOUND"})
	s.repeats = append(s.repeats, r)
	s.request(r)
}

func (s *sequence) repeat() {
	if s.repeats != nil {
		s.request(pick(s, s.repeats[max(0, len(s.repeats)-3):]...))
	}
}

func (s *sequence) request(r broker.AgentRequest) {
	s.dir, s.env = r.Dir, nil
	key, choice, offered := fmt.Sprint(r.Dir, r.Script, r.Choice.Env, r.Names), pick(s, "deny", "allow", "allow", "pass", "pass"), ""
	var exit run.Exit
	var err error
	asked := s.answering(func(ctx context.Context, p *approval.Prompt) (approval.Verdict, error) {
		switch {
		case choice == "deny":
			return deny(ctx, p)
		case choice == "pass" && p.Pass != nil:
			offered = drawn(p.Pass.Request)
			return givePass(ctx, p)
		}
		return allow(ctx, p)
	}, func() { exit, err = s.runCommand(s.Context(), r) })
	s.note("run", r.Script, r.Choice.Env, r.Names, "asked:", asked, choice, "under a pass:", exit.UnderPass, "error:", err)
	if s.env == nil {
		return
	}
	now := allowedRun{code: s.read(sequenceCommands[r.Script]), values: slices.Sorted(maps.Values(s.received(s.process))), secrets: s.lastSecrets()}
	if offered != "" {
		s.givenNow = append(s.givenNow, givenPass{dir: r.Dir, shown: offered, first: now.secrets, values: s.values})
	}
	before, wasAllowed := s.allowed[key]
	isProduction := slices.ContainsFunc(now.values, func(value string) bool { return s.production[value] })
	switch {
	case asked && choice == "deny":
		s.broke("a denied command ran")
	case exit.UnderPass && isProduction:
		s.broke("a pass released a production value")
	case exit.UnderPass && !slices.ContainsFunc(s.givenNow, func(p givenPass) bool { return p.covers(r.Dir, now) }):
		s.broke("a pass grew to hold %v", now.secrets)
	case exit.UnderPass:
	case asked:
		s.allowed[key] = now
	case !wasAllowed && !s.allowedAlike(r, now), wasAllowed && !slices.Equal(before.values, now.values) && !s.allowedAlike(r, now):
		s.broke("a value was released without an Allow")
	case wasAllowed && isProduction && before.code != now.code && !s.allowedAlike(r, now):
		s.broke("a production value was released to code that changed after its Allow")
	}
}

// allowedAlike reports whether the same command was allowed the same secrets, although it asked for them in other words.
func (s *sequence) allowedAlike(r broker.AgentRequest, now allowedRun) bool {
	for key, before := range s.allowed {
		if strings.HasPrefix(key, r.Dir+r.Script) && before.code == now.code && slices.Equal(before.values, now.values) {
			return true
		}
	}
	return false
}

func (p givenPass) covers(dir string, command allowedRun) bool {
	for _, name := range command.secrets {
		if !strings.Contains(p.shown, name) || name == "BOUND" && !slices.Contains(p.first, name) {
			return false
		}
	}
	return dir == p.dir && !slices.ContainsFunc(command.values, func(value string) bool { return !slices.Contains(p.values, value) })
}

// lastSecrets returns the names that the audit log has for the last command.
func (s *sequence) lastSecrets() (names []string) {
	for _, r := range slices.Backward(s.records()) {
		if r.Event == audit.Request && r.Secrets != nil {
			for _, label := range r.Secrets {
				names = append(names, strings.Fields(label)[0])
			}
			break
		}
	}
	return names
}

// guess has a real command, which holds no value of the sequence, print the start and the end of each.
func (s *sequence) guess() {
	s.begin("guess")
	var guesses string
	for _, value := range s.values {
		guesses += value[:len(value)-2] + ".\n" + value[2:] + ".\n" // a bare line break could join two into the whole
	}
	s.write(filepath.Join(s.dir, "guesses"), guesses)
	var output bytes.Buffer
	r := s.agent("cat guesses", with("K", "BOUND"), func(r *broker.AgentRequest) {
		r.Unconfined, r.Launcher = true, run.Captured{Stdout: &output, Stderr: &output}
	})
	var err error
	s.answering(allow, func() { _, err = s.runCommand(s.Context(), r) })
	if err != nil || output.String() != guesses {
		s.broke("the output told of values that the command does not hold (%v):\n%s", err, output.String())
	}
}
