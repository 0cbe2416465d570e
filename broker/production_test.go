package broker_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"keygrant/broker"
	"keygrant/broker/admin"
	"keygrant/internal/project/importer"
)

// marked checks which secrets have the production mark, by address.
func (p *process) marked(want ...string) {
	p.Helper()
	list, _, err := p.admin.List(p.dir, true)
	must(p.T, err)
	var got []string
	for _, listed := range list {
		if listed.Production {
			got = append(got, listed.Address)
		}
	}
	slices.Sort(got)
	if want = slices.Sorted(slices.Values(want)); !slices.Equal(got, want) {
		p.Fatalf("the mark is on %q, want %q", got, want)
	}
}

// locates returns the secret that an address means here, with a value unless that is empty.
func (p *process) locates(address, text string) admin.Secret {
	p.Helper()
	s, err := p.admin.Locate(p.Context(), address, admin.Where{Dir: p.dir})
	must(p.T, err)
	s.Value, s.Keep = []byte(text), text == ""
	return s
}

func (p *process) unmarks(address string, then answer) error {
	s := p.locates(address, "")
	s.Production, p.dialog.answers = new(false), []answer{then}
	return second(p.admin.Apply(p.Context(), s))
}

const madeUpURL = "mysql://app:made-up-7x@db.internal/shop"

func TestAMarkThatWasTakenOffStaysOffUntilTheValueChanges(t *testing.T) {
	p := newHome(t)
	p.imports("shop", map[string]string{".env": "NODE_ENV=production\nA_KEY=sk_live_" + value})
	must(t, p.unmarks("A_KEY", allow))
	p.importAgain()
	p.dialog.will(allow, allow, typing(passphrase))
	p.set(p.locates("A_KEY", ""))
	p.set(admin.Secret{Name: "OTHER", Value: []byte("other-7x")})
	has(t, p.given("true"), "sk_live_")
	p.dialog.answers = []answer{typing(passphrase), allow}
	must(t, p.apply(admin.SetPassphrase{}))
	p.marked()
	p.dialog.answers = []answer{allow, allow}
	p.set(p.locates("A_KEY", "rotated-7x"))
	p.marked(".env/A_KEY")
}

func TestARunThroughAProductionFileMarksAndEndsGrants(t *testing.T) {
	for _, isLocked := range []bool{false, true} {
		t.Run(map[bool]string{false: "with the key", true: "locked"}[isLocked], func(t *testing.T) {
			p := newHome(t)
			p.imports("shop", map[string]string{".env": "A_KEY=" + value})
			p.dialog.will(allow)
			p.runs(p.request(), value)
			p.runs(p.request(), value)

			p.write(filepath.Join(p.dir, ".env.production"), "#B_KEY=keygrant://.env/A_KEY\n")
			n := p
			if isLocked {
				n = p.another(false)
			}
			has(t, n.given("", n.ownProgram, in("production"), naming("B_KEY")), value)
			must(t, os.Remove(filepath.Join(p.dir, ".env.production")))
			p.marked("K", ".env/A_KEY")
			p.asks(p.request())
			has(t, p.dialog.last(), "!! PRODUCTION")
		})
	}
}

// ownProgram has a request run a program that every system has.
func (p *process) ownProgram(r *broker.AgentRequest) { r.Args = p.request().Args }

// olderHome returns a locked server on a copy of a sample home, in the project that the sample knows.
func olderHome(t *testing.T, sample string) *process {
	t.Parallel()
	home, dir := t.TempDir(), t.TempDir()
	must(t, os.CopyFS(home, os.DirFS("../integration/testdata/homes/"+sample)))
	p := (&process{T: t, Broker: broker.New(broker.Config{Home: home}), dir: dir}).another(true)
	p.write(filepath.Join(dir, ".keygrant-project"), "cf7c3qaoadjotxjw\n")
	return p
}

func TestAnOlderHomeIsMarkedOnceItsKeyIsAtHand(t *testing.T) {
	known := []string{"PROD_TOKEN", ".env/LIVE_KEY", ".env/TWIN_KEY", ".env.production/TWIN_KEY", ".env.production/DB_URL"}
	all := append([]string{".env/SAME_URL", ".env/HOST_URL"}, known...)
	for name, first := range map[string]func(*process){
		"a run":    func(p *process) { has(p.T, p.given("true", naming("DEV_KEY")), "dev") },
		"a change": func(p *process) { p.set(admin.Secret{Name: "NEW", Value: []byte("new-7x")}) },
		"a new key": func(p *process) {
			p.dialog.answers = []answer{typing(passphrase)}
			must(p.T, p.apply(admin.SetPassphrase{}))
		},
		"anything else that takes the passphrase": func(p *process) {
			must(p.T, second(p.admin.Reveal(p.Context(), "keygrant init --undo", importer.Undo{}, []string{"K"}, nil)))
			p.Close()
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := olderHome(t, "v2-before-marks")
			p.marked(known...)
			p.dialog.will(allow)
			first(p)
			p.marked(all...)
			stored, _ := os.ReadFile(filepath.Join(p.Home, "store.json"))
			has(t, string(stored), `"version": 3`)
			has(t, p.another(true).given("true", naming("X_KEY=SAME_URL")), madeUpURL)
		})
	}
}

func TestAnEditedHomeIsNotSignedByAnUpgrade(t *testing.T) {
	p := olderHome(t, "v2-before-marks")
	file := filepath.Join(p.Home, "store.json")
	before, _ := os.ReadFile(file)
	edited := strings.Replace(string(before), `"version": 2,`, `"version": 3, "marked": true,`, 1)
	p.write(file, edited)
	has(t, p.given("true", naming("DEV_KEY")), "was edited")
	p.Close()
	if after, _ := os.ReadFile(file); string(after) != edited {
		t.Fatal("it was written")
	}
	n := p.another(false)
	n.dialog.will(allow)
	must(t, n.apply(admin.Trust{Dir: p.dir}))
	has(t, n.given("", n.ownProgram, naming("X_KEY=SAME_URL")), madeUpURL)
	has(t, n.dialog.last(), "!! PRODUCTION")
}

func TestAMarkCanComeOffAsAnOlderHomeIsUpgraded(t *testing.T) {
	p := olderHome(t, "v2-before-marks")
	must(t, p.unmarks(".env/TWIN_KEY", allow))
	has(t, p.dialog.last(), "no longer say that it is for production")
	p.marked("PROD_TOKEN", ".env/LIVE_KEY", ".env.production/TWIN_KEY", ".env.production/DB_URL", ".env/SAME_URL", ".env/HOST_URL")
}
