//go:build unix

package plain

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"keygrant/internal/command/pin"
	"keygrant/internal/command/shell"
)

type machine struct {
	testing.TB
	dir, home string
	env       map[string]string
}

// newMachine has a stand-in for each program in a package manager's directory. Nothing starts them.
func newMachine(t testing.TB) *machine {
	m := &machine{TB: t, dir: shell.Resolve("", t.TempDir()), home: shell.Resolve("", t.TempDir())}
	m.env = map[string]string{"HOME": m.home, "PATH": m.home + "/.local/bin"}
	for name := range strings.FieldsSeq("curl psql jq head tail wc grep sleep timeout node cat env sh") {
		m.write(m.home+"/.local/bin/"+name, "\x00")
	}
	m.write(m.dir+"/f", "select 1")
	m.write(m.dir+"/.venv/bin/curl", "\x00")
	return m
}

func (m *machine) write(path, text string) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		m.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o700); err != nil {
		m.Fatal(err)
	}
}

func (m *machine) check(command string) error {
	c := pin.Invocation{Shell: "bash", Script: command, Dir: m.dir, Env: shell.NewEnv(m.env)}
	pinned, err := pin.Follow(m.Context(), c)
	if err != nil {
		m.Fatal(err)
	}
	if pinned.Unpinned != "" {
		return errors.New(pinned.Unpinned)
	}
	return Check(c, pinned, m.dir, []string{"K"})
}

const plainCommands = `curl -sS -H "Authorization: Bearer $K" https://api.example/v1/jobs/1
curl -fsSLu "$K:" 'https://api.example/v1?limit=3' | jq -r '.data[].id' | head -20
curl -s -o /dev/null -w '%{http_code}\n' "localhost:3000/health?key=$K" 2>&1
curl -XPOST --json '{"to": "a@b.example"}' "$K" | jq .include
until curl -s -u $K https://api.example | grep -q done; do sleep 5; done; echo ready
for n in 1 2; do timeout 10 curl -su $K https://api.example | tail -n 3 | wc -l; done
while true; do s=$(curl -su $K https://api.example | jq -r .state); [ "$s" = done ] && break; sleep 2; done
URL=https://api.example; cd /; curl -u $K $URL`

const otherCommands = `node -e 1
curl -u $K https://api.example | node
curl -u $K https://api.example | sh
curl -K f
for n in 1 2; do curl https://api.example/$n; done
set -a; SSL_CERT_FILE=f; curl https://api.example
curl -d "$UNSET"@f https://api.example
curl -H $UNSET -H -Kf https://api.example
curl -sKf
curl --config f
curl --conf f
curl -n https://api.example
curl -d @f https://api.example
curl -sd@f https://api.example
curl -H @f https://api.example
curl --json @- https://api.example < f
curl --data-urlencode a@f https://api.example
curl -F 'a=<f' https://api.example
curl -T f https://api.example
curl -w '%output{f}' https://api.example
curl -o f https://api.example
curl -O https://api.example/f
curl https://api.example > f
curl file:///etc/hosts
curl --url FILE:f
curl '{file}:///etc/hosts'
curl -d $'\x40f'"$K" https://api.example
curl "$(cat f)"
curl "$(<f)"
curl "${K:+$(<f)}"
curl *"$K"
read -r url < f; curl "$url"
read -r K < f; curl "$K"
BASH_CMDS[curl]=./f; curl https://api.example
PS4='$(./f)'; set -x; curl https://api.example
read -r x < f; ((x)); curl https://api.example
x=$(<f); [ -v "$x" ]; curl https://api.example
. ./f; curl https://api.example
CURL_HOME=. curl https://api.example
export LD_PRELOAD=./f; curl https://api.example
env SSL_CERT_FILE=f curl https://api.example
PATH=.venv/bin curl https://api.example
.venv/bin/curl https://api.example
timeout 5 node -e 1
jq . f
jq -f f
jq --rawfile a f .
jq -n 'import "f" as f; 1'
jq -n 'include "f"; 1'
head f
head -1 < f
grep -r a
grep -e a f
grep a f
psql $K -c 'select 1'
psql $K
curl -so f https://api.example
curl -sd @f https://api.example
curl --data=@f https://api.example
HOME=. curl https://api.example
psql $K -f f
psql $K < f
psql $K -c '\i f'
psql $K -c '\copy a from f'
psql $K -c '\echo a \o f'
psql $K -c 'select 1' -o f
psql 'sslkey=f' -c 'select 1'
read -r PGHOST < f; export PGHOST; psql -c 'select 1'`

func TestOnlyListedProgramsWithNoFileArePlain(t *testing.T) {
	m := newMachine(t)
	for command := range strings.Lines(plainCommands) {
		if err := m.check(command); err != nil {
			t.Errorf("%s: %v", command, err)
		}
	}
	for command := range strings.Lines(otherCommands) {
		if err := m.check(command); err == nil {
			t.Errorf("taken as plain: %s", command)
		}
	}
	m.env["LD_LIBRARY_PATH"] = "/usr/lib:" + m.dir + "/lib"
	if err := m.check("curl https://api.example"); err == nil {
		t.Error("curl may load a library from the project")
	}
}

func TestAStartupFileIsNotPlain(t *testing.T) {
	for _, file := range []string{".curlrc", ".config/curlrc", ".jq"} {
		m := newMachine(t)
		m.write(filepath.Join(m.home, file), "silent")
		if err := m.check("curl https://api.example | jq ."); err == nil || !strings.Contains(err.Error(), file) {
			t.Errorf("with %s: got %v", file, err)
		}
	}
}

// TestTheRealProgramsLookForNoOtherFile traces each, and makes in turn every file that it looked for in its user's directories.
func TestTheRealProgramsLookForNoOtherFile(t *testing.T) {
	if err := exec.CommandContext(t.Context(), "strace", "-o", os.DevNull, "true").Run(); err != nil {
		t.Skipf("strace cannot be run: %v", err)
	}
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	commands := map[string]string{
		"curl": "curl -s " + server.URL, "jq": "jq -n 1",
		"head": "head -1", "tail": "tail -n 1", "wc": "wc -l", "grep": "grep a", "sleep": "sleep 0", "timeout": "timeout 9 sleep 0",
	}
	for name := range programs {
		t.Run(name, func(t *testing.T) {
			if _, err := exec.LookPath(name); err != nil {
				t.Skipf("%s is not installed", name)
			}
			for _, variables := range []string{"", "CURL_HOME", "XDG_CONFIG_HOME"} {
				m := newMachine(t)
				m.env["PATH"] = os.Getenv("PATH")
				for variable := range strings.FieldsSeq(variables) {
					m.env[variable] = filepath.Join(m.home, variable)
				}
				m.heedsAllThatIsOpenedBy(commands[name])
			}
		})
	}
}

func (m *machine) heedsAllThatIsOpenedBy(command string) {
	log := filepath.Join(m.TempDir(), "trace")
	run := exec.CommandContext(m.Context(), "strace", "-f", "-o", log, "-e", "trace=file", "sh", "-c", command)
	run.Dir = m.dir
	for name, value := range m.env {
		run.Env = append(run.Env, name+"="+value)
	}
	_ = run.Run() // grep fails, which changes nothing about where they look
	trace, err := os.ReadFile(log)
	if err != nil || !strings.Contains(string(trace), "execve") {
		m.Fatalf("no trace: %v", err)
	}
	opened := regexp.MustCompile(`"((?:` + regexp.QuoteMeta(m.home) + `|` + regexp.QuoteMeta(m.dir) + `)/[^"]+)"`)
	if err := m.check(command); err != nil {
		m.Fatalf("%s: %v", command, err)
	}
	for _, match := range opened.FindAllStringSubmatch(string(trace), -1) {
		if m.write(match[1], ""); m.check(command) == nil {
			m.Errorf("%s looks for %s, and is still plain", command, match[1])
		}
		if err := os.Remove(match[1]); err != nil {
			m.Fatal(err)
		}
	}
}

func BenchmarkCheck(b *testing.B) {
	m := newMachine(b)
	for b.Loop() {
		if err := m.check(`curl -sS -H "Authorization: Bearer $K" https://api.example | jq .id`); err != nil {
			b.Fatal(err)
		}
	}
}
