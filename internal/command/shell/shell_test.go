//go:build unix

package shell

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
)

// noFiles takes every command as a program.
type noFiles struct{ *Reader }

func (f *noFiles) Source(Call) (path, text string) { return "", "" }
func (f *noFiles) MarkDynamic(why string)          { f.MarkUnpinned(why) }

func (f *noFiles) Start(calls []Call) {
	for _, call := range calls {
		if !call.Args[0].Fixed {
			f.MarkUnpinned("its program is not known")
		}
		if !call.IsFunction {
			f.Calls = append(f.Calls, call)
		}
	}
}

func read(t *testing.T, script string) Summary {
	f := &noFiles{}
	f.Reader = NewReader(t.Context(), f)
	f.Script("bash", "TOOL=jq; "+script, Call{Args: Words("bash"), Dir: "/", Env: NewEnv(map[string]string{"HOME": "/home/a", "PATH": "/bin"})})
	return f.Summary
}

// names lists the programs, with a ? after each that depends on a condition.
func names(r Summary) string {
	var list []string
	for _, call := range r.Calls {
		list = append(list, call.Args[0].Text+map[bool]string{true: "?"}[call.Maybe])
	}
	return strings.Join(list, " ")
}

func TestReadFindsEveryProgram(t *testing.T) {
	for script, want := range map[string]string{
		`curl -H "A: $K" x | jq . && echo $(date)`:      "curl jq date",
		`f() { curl x; }; f; command -v git; exec 'id'`: "curl? id",
		`~/bin/x; "$TOOL" .; c\url`:                     "/home/a/bin/x jq curl",
		"cat <<E\n$(whoami)\nE\ntrap 'rm x' EXIT":       "whoami cat rm?",
		`P=a; (P=b); $P; eval 'd'`:                      "a d",
		`a || b; [ -e x ] && c; if d; then e; fi; f`:    "a b? c? d? e? f",
		`[ -e x ] || exit 1; a; [ -e y ] && exit 0; b`:  "a b?",
		`unused() { a; }; exit; b`:                      "b? a?",
	} {
		if r := read(t, script); names(r) != want || r.Unpinned != "" {
			t.Errorf("%s: got %q, open %q; want %q", script, names(r), r.Unpinned, want)
		}
	}
}

func TestReadAdmitsWhatItCannotKnow(t *testing.T) {
	for _, script := range []string{
		`$(cat cmd)`, `eval "$K"`, `TOOL=$(cat x); $TOOL`, `./build/*`, `if then`, `for TOOL in *; do $TOOL; done`, `read TOOL; $TOOL`, `printf -v TOOL x; $TOOL`,
		`((TOOL++)); $TOOL`, `declare -n TOOL=X; $TOOL`, `declare -u X; X=a; $X`, `IFS=q; $TOOL`, `X='a b'; $X`, `alias ls=x`, `hash -p ./x ls`, `set -P`, `shopt -s lastpipe`,
		`while a; do $TOOL; TOOL=x$TOOL; done`, `trap 'cd /tmp' DEBUG`, `exec < x`, `export $(cat .env)`, `./x$RANDOM`, `export -f ls`, `: ${X:=$(a)}; $X`,
		`run() { "$@"; }; run a`, `for p in a b; do $p; done`, `${NONE:-c}`, `$NONE d`, `P=a; [ -e x ] && P=c; $P`, `f() { P=b; }; P=a; f; $P`,
		`while a; do cd /; done`,
	} {
		if r := read(t, script); r.Unpinned == "" {
			t.Errorf("%s: taken as %s", script, names(r))
		}
	}
}

func TestWorkStaysInProportion(t *testing.T) {
	doubling := "v0=xxxxxxxx"
	for i := range 60 {
		doubling += fmt.Sprintf(";v%d=$v%d$v%[2]d", i+1, i)
	}
	loops := strings.Repeat("for i in 1 2; do a=1; ", 30) + ":" + strings.Repeat("; done", 30)
	for _, script := range []string{doubling, loops, strings.Repeat("command ", 20_000) + "ls"} {
		r := read(t, script)
		if size := len(strings.Join(r.Texts, "")); r.Unpinned != "it is too complex to analyze" || size > budget {
			t.Errorf("%.30s: %d bytes, open %q", script, size, r.Unpinned)
		}
	}
}

func TestJoinMeansTheSameToAShell(t *testing.T) {
	args := []string{"printf", "%s|", "", "a b", "it's", `'$x"`, "a\nb", "*", "~", "#"}
	out, err := exec.CommandContext(t.Context(), "sh", "-c", Join(args)).Output()
	if want := strings.Join(args[2:], "|") + "|"; err != nil || string(out) != want {
		t.Errorf("%s printed %q (%v), want %q", Join(args), out, err, want)
	}
}
