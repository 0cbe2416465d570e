package broker_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"keygrant/broker"
	"keygrant/broker/admin"
	"keygrant/internal/project/importer"
	"keygrant/secrets"
)

func (p *process) replace(address, text string) {
	p.Helper()
	s, err := p.admin.Locate(p.Context(), address, admin.Where{Dir: p.dir})
	must(p.T, err)
	s.Value = []byte(text)
	p.dialog.will(allow)
	p.set(s)
}

func (p *process) previous(address string) error {
	s, err := p.admin.Locate(p.Context(), address, admin.Where{Dir: p.dir, WithRemoved: true})
	if err != nil {
		return err
	}
	s.Previous = true
	return p.apply(s)
}

// holds checks what a command gets as K.
func (p *process) holds(want string) {
	p.Helper()
	p.dialog.will(allow)
	p.runs(p.request(), want)
}

func (p *process) bringsBack(want string) {
	p.Helper()
	p.dialog.will(allow)
	must(p.T, p.previous("K"))
	p.holds(want)
}

func (p *process) countItems() int {
	items, err := filepath.Glob(filepath.Join(p.Home, "values", "*"))
	must(p.T, err)
	return len(items)
}

// importEnv imports a .env with that value for K, and returns its setting's file afterwards.
func (p *process) importEnv(text string) (isEarlier bool, file string) {
	p.Helper()
	path := filepath.Join(p.dir, ".env")
	p.write(path, "K="+text+"\n")
	files, err := p.admin.ReadFiles(p.dir, nil)
	must(p.T, err)
	must(p.T, files.Mark(true, "K"))
	p.admin.ReviewImport(p.Context(), files)
	must(p.T, second(files.Import(p.Context(), p.storeFiles)))
	data, err := os.ReadFile(path)
	must(p.T, err)
	return files[0].Settings[0].IsEarlier, string(data)
}

// longAgo makes a change at the start of the year 2000.
func (p *process) longAgo(edit func(d *secrets.Draft, k secrets.Entry) error) {
	synctest.Test(p.T, func(t *testing.T) {
		store := secrets.Open(p.Home)
		c, err := store.Catalog()
		must(t, err)
		key, err := c.Key(passphrase)
		must(t, err)
		named := c.Named("K")
		must(t, store.Change(t.Context(), key, func(d *secrets.Draft) error { return edit(d, named[len(named)-1]) }))
	})
}

func TestTwoMistakesInARowLoseNothing(t *testing.T) {
	p := newHome(t)
	p.replace("K", "first mistake")
	has(t, p.dialog.last(), "Replace the secret K?", "Current value", "stored 20", "--previous")
	p.dialog.will(allow, deny)
	must(t, p.remove("K"))
	has(t, p.dialog.last(), "--previous`, within 30 days")
	p.refuses(p.request(), "no secret named K")
	fails(t, p.previous("K"), "denied")
	p.set(admin.Secret{Name: "K", Value: []byte("second mistake")})
	for _, want := range []string{"first mistake", value, "second mistake", "first mistake"} {
		p.bringsBack(want)
	}
}

func TestAKeptValueOutlastsANewKeyANewNameAndACopy(t *testing.T) {
	p := newHome(t)
	p.set(admin.Secret{Name: "OLD", Value: []byte("the good one")})
	p.replace("OLD", "a mistake")
	p.dialog.will(allow, typing(passphrase), allow)
	must(t, p.remove("K"))
	must(t, p.apply(admin.SetPassphrase{}))
	must(t, p.apply(admin.Rename{Dir: p.dir, From: "OLD", To: "K"}))
	fails(t, p.previous("OLD"), "no earlier value of OLD")

	home := filepath.Join(t.TempDir(), "copy")
	p.Close() // its socket cannot be copied
	must(t, os.CopyFS(home, os.DirFS(p.Home)))
	copied := p.at(home)
	for _, n := range []*process{p, copied} {
		n.bringsBack("the good one")
		n.bringsBack(value)
	}
}

func TestAKeptValueComesBackWithItsGuards(t *testing.T) {
	p := newHome(t)
	bound := admin.HostBinding{Hosts: []string{"api.example.com"}}
	p.dialog.will(allow, allow)
	p.set(admin.Secret{Name: "B", Value: []byte("bound-7x"), HostBinding: bound, Production: new(true), Description: new("mine")})
	must(t, p.remove("B"))
	done, err := p.admin.Apply(t.Context(), admin.Secret{Name: "B", Previous: true})
	if must(t, err); done.Secrets[0].Summary() != "B: PRODUCTION; bound to api.example.com" || done.Secrets[0].Description != "mine" {
		t.Fatalf("%+v", done.Secrets)
	}

	p.dialog.will(allow, deny)
	p.set(admin.Secret{Name: "K", Value: []byte("newer-7x"), HostBinding: bound})
	fails(t, p.previous("K"), "denied")
	has(t, p.dialog.last(), "Bring back", "loosens its binding")
}

func TestAnEditCannotGiveAKeptValueToACommand(t *testing.T) {
	p := newHome(t)
	p.replace("K", "the new one")
	c, err := secrets.Open(p.Home).Catalog()
	must(t, err)
	now, _ := c.Entry("K")
	file := filepath.Join(p.Home, "store.json")
	data, err := os.ReadFile(file)
	must(t, err)
	p.write(file, strings.ReplaceAll(string(data), now.Version(), c.Kept("K")[0].Entry.Version()))
	p.dialog.will(allow, allow)
	must(t, p.apply(admin.Trust{Dir: p.dir}))
	p.refuses(p.request(), "under another name")
}

func TestPurgeErasesEveryValue(t *testing.T) {
	for _, isRemovedFirst := range []bool{false, true} {
		t.Run("", func(t *testing.T) {
			p := newHome(t)
			p.replace("K", "another")
			if isRemovedFirst {
				p.dialog.will(allow)
				must(t, p.remove("K"))
			}
			purge := admin.Remove{Dir: p.dir, Addresses: []string{"K"}, Purge: true}
			p.dialog.will(deny, allow)
			fails(t, p.apply(purge), "denied")
			has(t, p.dialog.last(), "None can be brought back")
			must(t, p.apply(purge))
			fails(t, p.previous("K"), "no earlier value of K")
			if n := p.countItems(); n != 1 {
				t.Fatalf("%d items are left, and not just the signature", n)
			}
		})
	}
}

func TestOnlyTheLastValuesAreKept(t *testing.T) {
	p := newHome(t)
	for n := range secrets.MaxKept + 1 {
		p.replace("K", strings.Repeat("x", n+1))
	}
	has(t, p.dialog.last(), "only the last 20 values")
	// Besides those, there are the present value, the signature and the key of the digests.
	if n := p.countItems(); n != secrets.MaxKept+3 {
		t.Fatalf("%d items", n)
	}
	p.bringsBack(strings.Repeat("x", secrets.MaxKept))
}

func TestAnExpiredValueIsErasedByTheNextCommand(t *testing.T) {
	p := newHome(t)
	p.longAgo(func(d *secrets.Draft, k secrets.Entry) error { return d.Put(k, []byte("the new one")) })
	fails(t, p.previous("K"), "no earlier value of K")
	before := p.countItems()
	p.holds("the new one")
	if after := p.countItems(); after != before-1 {
		t.Fatalf("%d items, and %d before", after, before)
	}
}

func TestAProjectGetsItsLastSecretBack(t *testing.T) {
	p := newHome(t)
	p.dialog.will(allow, allow)
	must(t, p.remove("K"))
	p.importEnv("the-projects-own")
	must(t, p.remove("K"))
	p.bringsBack("the-projects-own")
}

func TestImportKeepsTheNewKeyOverOneThatWasRotated(t *testing.T) {
	p := newHome(t)
	p.dialog.will(allow)
	must(t, p.apply(admin.Remove{Addresses: []string{"K"}, Purge: true}))
	p.importEnv("the-old-key")
	p.longAgo(func(d *secrets.Draft, k secrets.Entry) error { return d.Put(k, []byte("the-new-key")) })
	p.dialog.will(typing(passphrase))
	must(t, p.apply(admin.SetPassphrase{}))

	// The first import has to ask for the passphrase, and the second has the key.
	p.dialog.will(allow)
	for range 2 {
		if isEarlier, file := p.importEnv("the-old-key"); !isEarlier || strings.Contains(file, "the-old-key") {
			t.Fatal(isEarlier, file)
		}
	}
	p.holds("the-new-key")
	p.dialog.will(allow)
	p.importEnv("a-third-key")
	p.holds("a-third-key")
}

func TestRestoreAddsWhatIsMissingAndKeepsWhatIsNewer(t *testing.T) {
	p := newHome(t)
	p.set(admin.Secret{Name: "GONE", Value: []byte("gone-7x")})
	file := filepath.Join(p.dir, "backup")
	phrase := typing("backup phrase")
	p.dialog.will(phrase, allow)
	_, _, err := p.admin.Backup(t.Context(), file, admin.Selection{})
	must(t, err)
	// With no history, only the times tell which is newer.
	must(t, p.apply(admin.Remove{Addresses: []string{"GONE", "K"}, Purge: true}))
	p.set(admin.Secret{Name: "K", Value: []byte("newer")})

	p.dialog.will(phrase)
	done, err := p.admin.Apply(t.Context(), admin.Restore{File: file, Dir: p.dir})
	if must(t, err); done.Written != 1 || done.Restored.Same != 0 || len(done.Restored.Newer) != 1 {
		t.Fatalf("%+v", done)
	}
	p.holds("newer")

	p.dialog.will(phrase, allow)
	must(t, p.apply(admin.Restore{File: file, Dir: p.dir}))
	has(t, p.dialog.last(), "Go back to the older values")
	p.holds(value)
	p.bringsBack("newer")
}

func TestAPromptToReplaceNamesEveryCheckout(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is not installed")
	}
	p := newHome(t)
	worktree := filepath.Join(t.TempDir(), "feature")
	options := []string{"-C", p.dir, "-c", "user.name=a", "-c", "user.email=a@example.com"}
	for _, args := range [][]string{{"init"}, {"commit", "--allow-empty", "-m", "x"}, {"worktree", "add", worktree}} {
		git := exec.CommandContext(t.Context(), "git", append(options, args...)...)
		git.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull)
		must(t, git.Run())
	}
	p.dialog.will(allow)
	p.importEnv("the-projects-own")
	p.replace("K", "another")
	has(t, p.dialog.last(), "Used in", filepath.Base(p.dir), "feature")
}

// at returns a process on another home.
func (p *process) at(home string) *process {
	return (&process{T: p.T, Broker: broker.New(broker.Config{Home: home}), dir: p.dir}).another(false)
}

func (p *process) storeFiles(_ context.Context, files importer.Files) error {
	return p.apply(admin.Import(files))
}
