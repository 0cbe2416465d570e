//go:build linux

package integration

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"keygrant/internal/audit"
)

// scale picks the size of a test: short in `make test`, full in `make stress`.
func scale(short, full int) int {
	if os.Getenv("STRESS") != "" {
		return full
	}
	return short
}

func (w *world) lastRecord() int64 {
	var head struct{ Seq int64 }
	for json.Unmarshal([]byte(w.read(w.home+"/audit.head")), &head) != nil {
		time.Sleep(time.Millisecond)
	}
	return head.Seq
}

// A revocation lies between two records of the audit log.
type revocation struct {
	secret        string
	began, result int64
}

func (w *world) countIn(pid int, what string) int {
	entries, _ := filepath.Glob(fmt.Sprintf("/proc/%d/%s", pid, what))
	return len(entries)
}

func TestStressManyServers(t *testing.T) {
	servers, calls := scale(4, 20), scale(100, 500)
	w := emptyDesk(t).with("KEYGRANT_APPROVAL_TIMEOUT_MS=600000")
	w.setMany(servers)
	var agents []*agent
	var callers, changer sync.WaitGroup
	descriptors := make([]int, servers)
	for i := range servers {
		a := w.agent()
		agents = append(agents, a)
		callers.Go(func() { descriptors[i] = a.callMany(i, calls) })
	}
	finished := make(chan struct{})
	var revocations []revocation
	changer.Go(func() { revocations = w.changeUntil(finished, servers) })
	idle := make(chan struct{})
	go func() {
		callers.Wait()
		close(finished)
		changer.Wait()
		close(idle)
	}()
	w.answerUntil(idle)

	w.absent("forbidden")
	w.start("audit", "verify").exits(0, "intact")
	granted := checkRevocations(t, w.records(), revocations)
	t.Logf("%d servers, %d calls, %d on a grant, %d revocations", servers, servers*calls, granted, len(revocations))
	for i, a := range agents {
		pid := a.cmd.Process.Pid
		w.until("descriptors to close", func() bool { return w.countIn(pid, "fd/*") <= descriptors[i]+1 })
		children := strings.Fields(w.shell(fmt.Sprintf("cat /proc/%d/task/*/children", pid)).exits(0))
		equal(t, len(children), 1) // the watcher
		a.signal(syscall.SIGQUIT)  // Go prints every goroutine
		a.wait()
		// A hundred are mcp-go's workers.
		if n := strings.Count(a.stderr.String(), "\ngoroutine "); n < 100 || n > 130 {
			t.Errorf("server %d has %d goroutines", i, n)
		}
		watcher, _ := strconv.Atoi(children[0])
		w.untilGone(watcher)
	}
}

// callMany checks that every answer is this server's own, and returns how many descriptors it held after the first.
func (a *agent) callMany(i, calls int) (descriptors int) {
	name := fmt.Sprint("S", i)
	want := fmt.Sprintf("server %d [%s:REDACTED]\n%x", i, name, sha256.Sum256([]byte(madeUpValue(i))))
	for n := 0; n < calls; n++ {
		command := fmt.Sprintf(`echo server %d "$%s"; printf %%s "$%[2]s" | sha256sum`, i, name)
		if n == calls/2 {
			command = "touch forbidden"
		}
		call := a.run(command, "secrets", []string{name}, "wait_seconds", 3000)
		<-call.done
		switch text := call.text; {
		case n == calls/2 && strings.HasPrefix(text, "denied"), n != calls/2 && strings.Contains(text, want):
			if descriptors == 0 {
				descriptors = a.w.countIn(a.cmd.Process.Pid, "fd/*")
			}
		case strings.Contains(text, "no secret named"), strings.Contains(text, "replaced or removed"):
			n--
			time.Sleep(100 * time.Millisecond)
		default:
			a.w.t.Errorf("server %d, call %d: %s", i, n, text)
			return descriptors
		}
		time.Sleep(10 * time.Millisecond)
	}
	return descriptors
}

// changeUntil revokes, replaces and removes secrets at random. Their number is
// bounded, since each brings dialogs, which on a slow machine leave time for more.
func (w *world) changeUntil(finished <-chan struct{}, secrets int) (revocations []revocation) {
	random := rand.New(rand.NewPCG(11, 12))
	for range scale(8, 10_000) {
		select {
		case <-finished:
			return revocations
		case <-time.After(time.Duration(500+random.IntN(1500)) * time.Millisecond):
		}
		i := random.IntN(secrets)
		r := revocation{secret: fmt.Sprint("S", i), began: w.lastRecord()}
		verb := []string{"revoke", "revoke", "set", "rm"}[random.IntN(4)]
		p := w.pipe(madeUpValue(i), verb, r.secret)
		if <-p.done; !p.cmd.ProcessState.Success() {
			w.t.Errorf("%s: %s", verb, &p.stderr)
			return revocations
		}
		r.result = w.lastRecord()
		if revocations = append(revocations, r); verb == "rm" {
			<-w.pipe(madeUpValue(i), "set", r.secret, "--unbind").done
		}
	}
	return revocations
}

func (w *world) answerUntil(idle <-chan struct{}) {
	for {
		select {
		case <-idle:
			return
		case <-time.After(30 * time.Millisecond):
		}
		for _, d := range w.windows() {
			if d.buttons["Allow"].App == "" || d.buttons["Deny"].App == "" || d.text == "" {
				continue // it is still being drawn
			}
			d.press(map[bool]string{true: "Deny", false: "Allow"}[strings.Contains(d.text, "forbidden")])
		}
	}
}

// checkRevocations fails if a grant was used after a revocation returned, though it existed when that began.
func checkRevocations(t *testing.T, records []audit.Record, revocations []revocation) (granted int) {
	t.Helper()
	requests, approved := map[string]audit.Record{}, map[string]bool{}
	// existed holds, by server, a record by which its latest grant had been made.
	existed := map[string]int64{}
	for _, r := range records {
		request := requests[r.Request]
		switch {
		case r.Event == audit.Request:
			requests[r.Request] = r
		case r.Verdict == audit.Allowed:
			approved[r.Request] = true
		case r.Event == audit.Exit && approved[r.Request]:
			existed[request.Asker] = r.Seq
		case r.Event == audit.Grant:
			granted++
			for _, v := range revocations {
				if v.secret == request.Secrets[0] && existed[request.Asker] <= v.began && v.result < r.Seq {
					t.Errorf("record %d uses a grant that was revoked by record %d", r.Seq, v.result)
				}
			}
		}
	}
	if granted == 0 || len(revocations) == 0 {
		t.Errorf("%d grants were used and %d revoked, which tests nothing", granted, len(revocations))
	}
	return granted
}
