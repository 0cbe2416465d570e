//go:build unix

package pin

import (
	"fmt"
	"strings"
	"testing"
)

const corners = `. ./returns.sh; sh a.sh
f() { sh a.sh; }; (cd web; f)
f() { cd web; }; f; sh a.sh
f() { tool; }; PATH=bin:$PATH f
cd() { :; }; cd web; sh a.sh
case a in a) cd web;& b) sh a.sh;; esac
time cd web; sh a.sh
X=a; X=b sh -c 'sh $X.sh'
X=a; for X in b; do :; done; sh $X.sh
X=a; unset X; sh ${X}b.sh
nice -n $NONE 1 sh a.sh
sh {a,b}.sh
node --no-warnings app
node -e 1 -r ./pre.js
node -p -r ./pre.js 1
python3 - < job.py
python3 -mjob
xargs sh <<< a.sh
bash -c -- 'sh a.sh'
npm -s run build --workspaces
npm -s -C web run build
npm -s run deploy --prefix link; sh a.sh
npm -s x -c 'sh a.sh'
npm -s run build --prefix link/..
env -Cweb sh a.sh
f() { sh ${X}b.sh; }; f; X=a
f() { sh $X.sh; }; X=a; (X=b; f)
f() { tool; }; PATH=bin:$PATH; f; PATH=web/bin:$PATH
f() { X=b; }; X=a; f; sh $X.sh
g() { f() { sh a.sh; }; }; g; cd web; f
cd link; sh -c 'cd ..; sh a.sh'
nice -5 sh a.sh
(cd lib; f() { sh a.sh; }; cd ../web; f)
PWD=web; sh $PWD/a.sh
pnpm() { sh a.sh; }; pnpm
chrt -o 0 node app.js`

func TestCornersAgainstWhatReallyRuns(t *testing.T) {
	t.Parallel()
	p := newProject(t).withRealPrograms()
	p.write("returns.sh", "cd web; [ -d deep ] && return; cd ../lib")
	p.write("rules.mk", "all:\n\tsh a.sh")
	commands := strings.Split(corners, "\n")
	commands = append(commands, "sh <<'E'\necho \\\\; sh a.sh\nE")
	for i, text := range []string{
		"S = a\nall:\n\tsh $(S).sh\nS = b",
		"all:\n\t@true\n\n# a comment\nifdef Q\n\tsh b.sh\nendif\n\tsh a.sh",
		"ifdef Q\nother:\nelse\nall:\nendif\n\tsh a.sh",
		"all:: ; sh a.sh\nall:: ; sh b.sh",
		"all: ./x.out\n%.out:\n\tsh a.sh",
		"all: ; echo a#; sh b.sh",
		"define R\nsh a.sh\nendef\nall:\n\t$(R)",
		"override define R\nx:\nendef\nall:\n\tsh a.sh",
		"all:\n\t@true\n%: F\n\tsh a.sh\nF: ;",
		"include\trules.mk",
		"all: job.x\n%.x: %.c\n\tsh b.sh\n%.x: %.py\n\tsh a.sh",
	} {
		p.write(fmt.Sprint(i, ".mk"), text)
		commands = append(commands, fmt.Sprintf("make -sf %d.mk", i))
	}
	for _, command := range commands {
		if _, ran := p.check("bash", command); len(ran) == 0 {
			t.Errorf("%s ran no script", command)
		}
	}
}
