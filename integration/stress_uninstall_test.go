//go:build linux

package integration

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

// putBack makes the files and init's journal what they were, so that one set-up serves many crashes.
func (w *world) putBack(files map[string]string, journal string) {
	for path := range w.everyFile() {
		if files[path] == "" {
			must(w.t, os.Remove(path))
		}
	}
	for path, saved := range files {
		mode, text, _ := strings.Cut(saved, "\n")
		w.write(path, text)
		var bits os.FileMode
		for _, letter := range mode {
			if bits <<= 1; letter != '-' {
				bits++
			}
		}
		must(w.t, os.Chmod(path, bits))
	}
	if journal == "" {
		must(w.t, os.RemoveAll(w.home+"/setup.json"))
	} else {
		w.write(w.home+"/setup.json", journal)
	}
}

// killPoints returns some of the files that differ, or under STRESS=full all of them.
func killPoints(before, after map[string]string) []string {
	all := maps.Clone(before)
	maps.Copy(all, after)
	paths := slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(path string) bool { return before[path] == after[path] })
	rand.New(rand.NewPCG(22, 1)).Shuffle(len(paths), func(i, j int) { paths[i], paths[j] = paths[j], paths[i] })
	return paths[:scale(4, len(paths))]
}

// killWhen reports whether the kill came before the process had ended.
func (p *process) killWhen(happened func() bool) bool {
	for p.running() && !happened() {
		time.Sleep(50 * time.Microsecond)
	}
	p.kill()
	return !p.cmd.ProcessState.Exited()
}

// changes returns a test of whether a file is no longer what it is now.
func (w *world) changes(path string) func() bool {
	text := w.read(path)
	return func() bool { return w.read(path) != text }
}

// finish allows a prompt if there is one, as that depends on how far the last run came.
func (w *world) finish(p *process) *process {
	w.until("a prompt or the end", func() bool { return !p.running() || w.windows() != nil })
	if p.running() {
		w.dialog().allow()
	}
	return p
}

func TestStressAKilledUninstallFinishes(t *testing.T) {
	w := emptyDesk(t)
	shop, blog := w.withTwoProjects()
	before := w.everyFile()
	w.importAndInit(shop, blog)
	installed, journal := w.everyFile(), w.read(w.home+"/setup.json")
	for _, command := range [][]string{{"uninstall", "--yes"}, {"init", "--undo", "--yes"}} {
		w.putBack(installed, journal)
		w.allowed(command...).exits(0)
		done, killed := w.everyFile(), 0
		for _, path := range append(killPoints(installed, done), w.home+"/setup.json") {
			w.putBack(installed, journal)
			changed, ended, p := w.changes(path), make(chan bool), w.start(command...)
			go func() { ended <- p.killWhen(changed) }()
			w.dialog().allow()
			if <-ended {
				killed++
			}
			lacks(t, w.finish(w.start(command...)).exits(0), "has changed since init")
			w.isAs(done)
			lacks(t, w.read(w.home+"/setup.json"), "file")
		}
		t.Log(command, "was killed", killed, "times")
		equal(t, killed > 0, true)
	}
	w.allowed("uninstall", "--yes").exits(0)
	w.isAs(before)
	w.start("audit", "verify").exits(0, "intact")
}

func TestStressAKilledInitFinishes(t *testing.T) {
	w := emptyDesk(t)
	w.withAgents()
	before := w.everyFile()
	// The first kill comes while the tokens are stored.
	w.start("init", "--yes").killWhen(w.changes(w.home + "/store.json"))
	w.start("init", "--yes").exits(0)
	done, tiers, killed := w.everyFile(), w.home+"/keygrant.config.yaml", 0
	suggested := w.read(tiers)
	has(t, suggested, "github")
	for _, path := range append(killPoints(before, done), w.home+"/setup.json", tiers) {
		w.putBack(before, "")
		must(t, os.Remove(tiers))
		if changed := w.changes(path); w.start("init", "--yes").killWhen(changed) {
			killed++
		}
		w.start("init", "--yes").exits(0)
		w.isAs(done)
		equal(t, w.read(tiers), suggested)
		w.allowed("init", "--undo", "--yes").exits(0)
		w.isAs(before)
	}
	t.Log("init was killed", killed, "times")
	equal(t, killed > 0, true)
}

func TestStressAKilledDeletionFinishes(t *testing.T) {
	w := emptyDesk(t)
	items := w.keychainItems()
	for n := range 20 {
		w.set(fmt.Sprint("K", n), large(n))
	}
	stored := w.keychainItems()
	p := w.terminal("uninstall").sees("backup").enters("n").sees("Delete every secret").enters("y").process
	d, ended := w.dialog("permanently"), make(chan bool)
	go func() { ended <- p.killWhen(func() bool { return w.keychainItems() < stored-3 }) }()
	d.allow()
	equal(t, <-ended, true)
	lacks(t, w.start("list").exits(0), "K1")
	asked := w.terminal("uninstall").sees("Delete every secret").enters("y")
	w.dialog("permanently").allow()
	asked.exits(0)
	equal(t, w.keychainItems(), items)
}

// Three files are padded to different sizes, so that a growing limit stops each command at one step after another.
func TestStressInitAndUninstallFinishAfterAFullDisk(t *testing.T) {
	w := emptyDesk(t)
	shop, blog := w.withTwoProjects()
	padding := func(kib int) string { return strings.Repeat("# "+strings.Repeat("x", 1021)+"\n", kib) }
	shop.write(".env", padding(120)+shop.read(".env"))
	codex := w.root + "/home/.codex/config.toml"
	w.write(codex, padding(200)+w.read(codex))
	blog.write("CLAUDE.md", padding(300))
	before := w.everyFile()
	limited := func(kib int, command string) *process {
		return blog.shell(fmt.Sprintf("ulimit -f %d; $KG %s --yes", kib, command))
	}
	for _, kib := range []int{0, 1, 160, 250} {
		limited(kib, "init").exits(1, "file too large")
	}
	w.importAndInit(shop, blog)
	w.nowhereOnDisk(token)
	limited(0, "uninstall").exits(1, "file too large")
	for _, kib := range []int{100, 160, 250} {
		w.finish(limited(kib, "uninstall")).exits(1, "file too large", "run it again")
	}
	w.finish(w.start("uninstall", "--yes")).exits(0)
	w.isAs(before)
}

func TestStressUninstallAfterALostKeychain(t *testing.T) {
	w := emptyDesk(t)
	shop, blog := w.withTwoProjects()
	before := w.everyFile()
	w.importAndInit(shop)
	p := w.start("backup", "--recovery-key")
	w.dialog("recovery key?").allow()
	key := w.readsRecoveryKey("I have saved it")
	p.exits(0)
	blog.start("import", "--yes").exits(0)
	installed := w.everyFile()

	w.emptyKeychain()
	w.start("uninstall", "--yes").exits(1, "items are gone from the keychain", "recovery key")
	w.isAs(installed)
	p = w.start("restore")
	w.dialog("Recover your secrets").allow(key)
	p.exits(0)
	c := w.terminal("uninstall").sees("Go ahead?").enters("y")
	w.dialog("plain text").allow()
	c.sees("Delete every secret").enters("y")
	w.dialog("permanently").allow()
	c.exits(0)
	w.isAs(before)
	equal(t, w.keychainItems(), 0)
}
