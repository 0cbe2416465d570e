//go:build linux

package integration

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

// A crash is a home in which one kind of write is killed again and again.
type crash struct {
	*world
	// typed is what its dialogs need, and a is what the secret A holds now.
	typed []string
	a     string
}

// large takes several keychain items.
func large(n int) string { return fmt.Sprint(n, "-", strings.Repeat("v", 4000)) }

// values returns what the store gives, by variable.
func (c *crash) values(args ...string) map[string]string {
	p := c.start(append(append([]string{"exec", "--no-redact"}, args...), "--", "env")...)
	d := c.dialog()
	d.allow(c.typed[:len(d.fields)]...)
	values := map[string]string{}
	for line := range strings.Lines(p.exits(0)) {
		name, text, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "=")
		values[name] = text
	}
	return values
}

func (c *crash) oldOrNew(got, next string) {
	c.t.Helper()
	if got != c.a && got != next {
		c.t.Fatalf("A is %.20q, neither %.20q nor %.20q", got, c.a, next)
	}
	c.a = got
}

// Each of these starts a write, and returns it with a check for once it has been killed.
var writes = map[string]func(c *crash, n int) (*process, func()){
	"set": func(c *crash, n int) (*process, func()) {
		p := c.pipe(large(n), "set", "A")
		c.dialog().allow()
		return p, func() { c.oldOrNew(c.values("A")["A"], large(n)) }
	},
	"rm": func(c *crash, n int) (*process, func()) {
		if c.a == "" {
			c.a = large(n)
			c.set("A", c.a)
		}
		return c.allowed("rm", "A"), func() { c.oldOrNew(c.values("--all")["A"], "") }
	},
	"import": func(c *crash, n int) (*process, func()) {
		original := fmt.Sprintf("X%d_KEY=%s\nY%[1]d_KEY=y%[1]d\n", n, large(n))
		c.write(".env", original)
		return c.start("import", ".env", "--yes"), func() {
			if c.read(".env") == original {
				c.start("import", ".env", "--yes").exits(0)
			}
			equal(c.t, c.read(".env"), fmt.Sprintf("#X%d_KEY=keygrant://.env/X%[1]d_KEY\n#Y%[1]d_KEY=keygrant://.env/Y%[1]d_KEY\n", n))
			equal(c.t, c.values()[fmt.Sprintf("X%d_KEY", n)], large(n))
		}
	},
	"passphrase set": func(c *crash, _ int) (*process, func()) {
		c.typed = []string{passphrase, passphrase, passphrase}
		p := c.start("passphrase", "set")
		d := c.dialog()
		d.allow(c.typed[:len(d.fields)]...)
		return p, func() { c.oldOrNew(c.values("A")["A"], c.a) }
	},
	"restore": func(c *crash, n int) (*process, func()) {
		if !c.exists("b.age") {
			p := c.start("backup", "b.age")
			c.dialog().allow(passphrase, passphrase)
			p.exits(0)
		}
		if c.a == large(0) {
			p := c.pipe(large(n), "set", "A")
			c.dialog().allow()
			p.exits(0)
			c.a = large(n)
		}
		p := c.start("restore", "b.age")
		c.dialog().allow(passphrase)
		c.dialog().allow()
		return p, func() { c.oldOrNew(c.values("A")["A"], large(0)) }
	},
	"an audit write": func(c *crash, _ int) (*process, func()) {
		cmd := c.command(binary, "--", "cat")
		cmd.Stdin = strings.NewReader(strings.Repeat(`{"method":"tools/call","params":{"name":"`+strings.Repeat("x", 200)+`"}}`+"\n", 200))
		return c.spawn(cmd), func() { c.start("revoke", "A").exits(0) }
	},
}

func TestStressKilledWritesLoseNothing(t *testing.T) {
	for name, begin := range writes {
		t.Run(name, func(t *testing.T) {
			c := &crash{world: desk(t), a: large(0)}
			c.set("A", c.a)
			random := rand.New(rand.NewPCG(13, uint64(len(name))))

			// The first write is left to finish, to learn how long one takes.
			p, check := begin(c, 1)
			began := time.Now()
			p.exits(0)
			window := time.Since(began)
			check()
			killed, points := 0, scale(3, 84)
			for n := 2; killed < points && n < 20*points; n++ {
				before := c.read(c.home + "/store.json")
				p, check = begin(c, n)
				wait := window
				// Most of the time goes before the first write, so half of the kills wait for that.
				for n%2 == 0 && name != "an audit write" && p.running() && c.read(c.home+"/store.json") == before {
					wait = min(window, 60*time.Millisecond)
					time.Sleep(200 * time.Microsecond)
				}
				time.Sleep(time.Duration(random.Int64N(int64(wait))))
				if p.kill(); !p.cmd.ProcessState.Exited() {
					killed++
				}
				check()
			}
			equal(t, killed, points)
			equal(t, c.values("K")["K"], value)
			c.start("audit", "verify").exits(0, "intact")
			c.start("status").exits(0)
		})
	}
}

func TestStressAKilledChangeOfFilesIsFinishedByTheNext(t *testing.T) {
	need(t, "strace")
	for name, prepare := range fileChanges {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// The files come last, so the short run goes back from the end.
			var steps int
			survives(t, prepare, func(w *world, args []string) bool {
				killedAt(1000)(w, args)
				steps = strings.Count(w.read("../calls"), "(")
				return false
			})
			killed := 0
			for n := steps; n > 0 && killed < scale(3, steps); n-- {
				if survives(t, prepare, killedAt(n)) {
					killed++
				}
			}
			if t.Logf("killed at %d of %d steps", killed, steps); killed < 2 {
				t.Error("too few kills came in time")
			}
		})
	}
}
