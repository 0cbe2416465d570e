package pin

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"keygrant/internal/command/shell"
	"keygrant/internal/run"
)

// A windowsProject is read as on Windows, whatever the system. Each of its scripts, when it runs, adds its label to the file %RAN%.
type windowsProject struct {
	t        *testing.T
	dir, bin string
}

func newWindowsProject(t *testing.T) windowsProject {
	p := windowsProject{t, shell.Resolve("", t.TempDir()), shell.Resolve("", t.TempDir())}
	for _, name := range strings.Fields("node.exe py.exe python.exe powershell.exe pwsh.exe cmd.exe curl.exe git.exe npm npm.cmd npm.ps1 az.cmd") {
		p.write(filepath.Join(p.bin, name), "\x00")
	}
	for name, text := range map[string]string{
		"Makefile": "all:\n\ta", "marked.ps1": "echo \"\u2713; ./a.ps1 #\"", "app.js": "1", "app.py": "1", "srv.js": "1", "web/app.js": "1", "a.sh": "node app.js", ".venv/Scripts/Activate.ps1": "function x { $VIRTUAL_ENV }",
		"package.json": `{"scripts": {"start": "Node app.js", "web": "cd web && node app.js", "with": "node", "local": "a", "bare": "bare", "leak": "curl -u %K% x"}}`,
		"run.cmd":      "@echo off\r\nrem node srv.js\r\nsetlocal\r\ncd /d \"%~dp0\"\r\n@node app.js %*\r\nif errorlevel 1 exit /b 1\r\n",
		"bare.cmd":     "@echo %~1",
		"quoted.cmd":   `@curl -H "A: %k%" x`,
		"d.ps1":        "param([string]$Stage = 'dev')\n$ErrorActionPreference = 'Stop'\nnode \"$PSScriptRoot\\app.js\" $Stage",
	} {
		p.write(filepath.Join(p.dir, name), text)
	}
	for _, dir := range []string{"", "web/"} {
		for name, rest := range map[string]string{"a": "", "b": "", "in": "cd web"} {
			p.write(filepath.Join(p.dir, dir, name+".cmd"), "@echo "+dir+name+".cmd>>\"%RAN%\"\r\n"+rest+"\r\n")
			p.write(filepath.Join(p.dir, dir, name+".ps1"), "'"+dir+name+".ps1' >> $env:RAN\n"+rest+"\n")
		}
	}
	return p
}

func (p windowsProject) write(path, text string) {
	_ = os.MkdirAll(filepath.Dir(path), 0o700)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		p.t.Fatal(err)
	}
}

// follow returns the basis and its scripts, with a ? after each that only may run. For cmd, the command is a batch file.
func (p windowsProject) follow(shellName, script string) (*Result, string) {
	env := shell.NewEnv(map[string]string{"PATH": p.bin, "RAN": filepath.Join(p.bin, "ran.txt")})
	command := Invocation{Shell: shellName, Script: script, Dir: p.dir, Env: env, Windows: true}
	if shellName == "cmd" {
		p.write(filepath.Join(p.dir, "main.cmd"), strings.ReplaceAll(script+"\n", "\n", "\r\n"))
		command.Args = []string{"./main.cmd"}
	}
	pinned, err := Follow(p.t.Context(), command)
	if err != nil {
		p.t.Fatal(err)
	}
	var labels []string
	for _, s := range pinned.Scripts {
		if s.Label != "main.cmd" {
			labels = append(labels, filepath.ToSlash(s.Label)+map[bool]string{true: "?"}[s.Maybe])
		}
	}
	return pinned, strings.Join(labels, ", ")
}

func (p windowsProject) expect(shellName string, cases map[string]string) {
	p.t.Helper()
	for command, want := range cases {
		if pinned, got := p.follow(shellName, command); got != want || pinned.Unpinned+pinned.AlteredArgument != "" {
			p.t.Errorf("%s in %s: got %q, no grant as %q; want %q", command, shellName, got, pinned.Unpinned+pinned.AlteredArgument, want)
		}
	}
}

// These two are also run by the real shells.
var (
	powerShellCases = map[string]string{
		`.\a.ps1; & './b.ps1' x`:                                    "a.ps1, b.ps1",
		`Set-Location web; ./a.ps1; cd ..; . ./b.ps1`:               "web/a.ps1, b.ps1",
		`Push-Location -Path web; ./a.ps1; popd; ./b.ps1`:           "web/a.ps1, b.ps1?, web/b.ps1?",
		`./in.ps1; ./a.ps1`:                                         "in.ps1, a.ps1?, web/a.ps1?",
		`if (1) { cd web }; ./a.ps1`:                                "a.ps1?, web/a.ps1?",
		`cd web && ./a.ps1 || ./b.ps1`:                              "web/a.ps1, web/b.ps1?",
		"echo 'it''s; ./a.ps1' \"`\"; ./a.ps1\" # ./a.ps1\n./b.ps1": "b.ps1",
		"<# ./a.ps1 #> echo a#b `\n ./a.ps1\r./b.ps1":               "b.ps1",
		"$t = @'\n./a.ps1 '\n'@\n\"x $(./b.ps1) y\"":                "b.ps1",
		`$h = @{ A = ./a.ps1; 'b c' = @(1, (./b.ps1)) }`:            "a.ps1, b.ps1",
		`if (1 -eq 2) { ./a.ps1 } else { ./b.ps1 }`:                 "a.ps1?, b.ps1?",
		`1..2 | % { ./a.ps1 }; foreach ($i in 1, 2) { ./b.ps1 }`:    "a.ps1?, b.ps1?",
	}
	cmdCases = map[string]string{
		"call a\n@call b.cmd":                         "a.cmd, b.cmd",
		"cd web && call a\n":                          "web/a.cmd",
		"pushd web\ncall a\npopd\ncall b":             "web/a.cmd, b.cmd?, web/b.cmd?",
		"call in\ncall a":                             "in.cmd, a.cmd?, web/a.cmd?",
		"echo a & rem b & cd web\ncall a":             "a.cmd?, web/a.cmd?",
		"if exist x cd web\ncall a":                   "a.cmd?, web/a.cmd?",
		"echo \"x & call a\" ^& call a\ncall b":       "b.cmd",
		"rem x & call a\n:: call a\ncall b":           "b.cmd",
		"call \"%~dp0web\\a.cmd\"":                    "web/a.cmd",
		"if exist x (\n call a\n) else (\n call b\n)": "a.cmd?, b.cmd?",
		"goto end\ncall a\n:end\ncall b":              "a.cmd?, b.cmd?",
	}
)

func TestWhatRunsOnWindowsIsPinned(t *testing.T) {
	t.Parallel()
	p := newWindowsProject(t)
	for _, name := range []string{"bash", "pwsh", "powershell", "cmd"} {
		p.expect(name, map[string]string{
			"npm.cmd start": "package.json: start, app.js", "Node app.js": "app.js", "NODE.EXE app.js": "app.js", "py -3.12 app.py": "app.py?", "./run.cmd x": "run.cmd, app.js",
			"powershell -NoP -ExecutionPolicy Bypass -File d.ps1": "d.ps1, app.js?", "pwsh -c node app.js": "app.js", "cmd /c run": "run.cmd, app.js",
			"cscript //nologo //E:jscript app.js": "app.js?", "wscript.exe /B app.js x": "app.js?",
			"npm run web": "package.json: web, web/app.js", "npm run with -- app.js": "package.json: with, app.js", "npm run local": "package.json: local, a.cmd",
		})
	}
	p.expect("pwsh", powerShellCases)
	p.expect("cmd", cmdCases)
	p.expect("cmd", map[string]string{"@node app.js": "app.js", "srv": "srv.js"})
	for _, line := range []string{"echo no cache :(", "if a==a echo :(", "echo(", "echo a^^", `echo "a^`, "if a==b (echo :( )"} {
		if pinned, got := p.follow("cmd", line+"\ncall a"); strings.TrimSuffix(got, "?") != "a.cmd" || pinned.Unpinned != "" {
			t.Errorf("after %s: got %q, no grant as %q", line, got, pinned.Unpinned)
		}
	}
	for _, condition := range []string{`"a"== "a"`, `"a" =="a"`, `a == a`, `""==""`, `"a==b" == "c"`, `/i not "exist"=="a b"`, `%errorlevel% neq 0`, `a==a if exist x`} {
		p.expect("cmd", map[string]string{"@if " + condition + " node app.js": "app.js?"})
	}
	p.expect("pwsh", map[string]string{".\t./a.ps1": "a.ps1", ".`\n./a.ps1": "a.ps1"})
	p.expect("pwsh", map[string]string{"srv": "", `.venv\Scripts\Activate.ps1; python app.py`: ".venv/Scripts/Activate.ps1, app.py"})
	if volume := filepath.VolumeName(p.dir); volume != "" {
		root := "/" + strings.ToLower(volume[:1]) + filepath.ToSlash(p.dir[len(volume):])
		p.expect("bash", map[string]string{"cd " + root + "/web && node app.js": "web/app.js", "/bin/sh " + root + "/a.sh": "a.sh, app.js"})
	}
}

func TestEverydayPowerShellKeepsItsGrant(t *testing.T) {
	t.Parallel()
	p := newWindowsProject(t)
	for _, command := range []string{
		`curl.exe -s -H "Authorization: Bearer $env:K" https://api.example.com/v1 | ConvertFrom-Json | Select-Object -First 3 id, name`,
		`Invoke-RestMethod -Uri https://api.example.com -Headers @{ Authorization = "Bearer $env:K" } -Method Post -Body (@{a=1} | ConvertTo-Json)`,
		`$r = irm "https://api.example.com?k=$($env:K)"; $r.items | Where-Object { $_.n -gt 1 } | Format-Table; $r.items.Count`,
		`$env:NODE_ENV = "production"; npm start 2>&1 | Out-String; if ($LASTEXITCODE -ne 0) { exit $LASTEXITCODE }`,
		`try { (iwr https://example.com -UseBasicParsing).Content.Trim() } catch { Write-Host $_.Exception.Message; exit 1 }`,
		`$env:K.Length`, `git push origin main; docker-compose up -d`, `node app.js > out.txt 2>$null; Get-Content out.txt | Set-Content -Encoding utf8 copy.txt`,
		`$b = [Convert]::ToBase64String([Text.Encoding]::UTF8.GetBytes("me:$env:K")); curl.exe -H "Authorization: Basic $b" example.com`,
	} {
		if pinned, _ := p.follow("powershell", command); pinned.Unpinned != "" {
			t.Errorf("%s earns no grant, as %s", command, pinned.Unpinned)
		}
	}
}

func TestWhatCannotBeReadOnWindowsEarnsNoGrant(t *testing.T) {
	t.Parallel()
	p := newWindowsProject(t)
	for name, commands := range map[string][]string{
		"pwsh": {
			`iex (gc a.ps1 -Raw)`, `Invoke-Expression x`, `Start-Process node app.js`, `$p = 'a'; & $p`, `node $(gc which)`, `function node { ./a.ps1 }; node app.js`, `Set-Alias x ./a.ps1; x`,
			`[Diagnostics.Process]::Start('x')`, `[IO.File] | % ReadAllText`, `$b = { ./a.ps1 }; cd web; 1 | % $b`, `while ($x) { ./a.ps1; cd web }`,
			`Copy-Item a.ps1 b.ps1; ./b.ps1`, `gc a.ps1 > b.ps1; ./b.ps1`, `iwr x -OutF app.js; node app.js`, `gc app.js | node`, `ni function:node -Value x`,
			"echo \u201c;./a.ps1", `node --% app.js`, `pwsh -EncodedCommand AA`, `pwsh -wd web a.ps1`, `echo "x`, `$env:NODE_OPTIONS = gc x; node app.js`, `Import-Module ./a.ps1`,
			`$x.y = 1`, `.'./a.ps1'`, `."./a.ps1"`, `$env:S = 'b'; & "./${env:S}.ps1"`,
			`./a.ps1 &`, `Microsoft.PowerShell.Utility\Invoke-Expression x`, strings.Repeat("(", 5000), strings.Repeat("$a=", 5000),
		},
		"cmd": {
			"for %%f in (*.js) do node %%f", "start node app.js", "set S=b\ncall %S%", ":top\ncall a\ncd web\ngoto top", "copy a.cmd b.cmd\ncall b",
			"type a.cmd>b.cmd\ncall b", "set /p S=<x\nnode %S%", "setlocal EnableDelayedExpansion\nnode !S!", "cd..\nnode app.js", "node,app.js", "type app.js | node", "call %%S%%",
			"if a==a,node app.js", "if a==(a) node app.js", "copy /y web\\a.cmd\ncall a",
		},
		"powershell": {"./marked.ps1", "make"},
		"bash":       {"cmd //k a", "node /tmp/none/app.js", `./run.cmd "$(cat x)"`},
	} {
		for _, command := range commands {
			if pinned, got := p.follow(name, command); pinned.Unpinned == "" {
				t.Errorf("%.60s earns a grant in %s, on %q", command, name, got)
			}
		}
	}
}

func TestWhatCmdWouldParseAgainIsNoted(t *testing.T) {
	t.Parallel()
	p := newWindowsProject(t)
	for _, c := range []struct {
		shell, command string
		how            run.Handling
		want           bool
	}{
		{"bash", `npm.cmd start -- "$K"`, run.BareInCmd, true}, {"bash", `T=$K; az.cmd -p "x$T"`, run.BareInCmd, true}, {"bash", `npm start -- "$K"`, run.BareInCmd, false},
		{"pwsh", `$t = $env:k; az -p $t`, run.BareInCmd, true}, {"pwsh", `az login`, run.BareInCmd, false}, {"pwsh", `npm run leak`, run.BareInCmd, true},
		{"pwsh", `./quoted`, run.QuotedInCmd, true}, {"pwsh", `./quoted`, run.BareInCmd, false}, {"bash", `npm start`, run.ThroughCmd, true},
		{"bash", `a=("$K"); az.cmd "${a[@]}"`, run.BareInCmd, true}, {"bash", `az.cmd -p "$(printenv K)"`, run.BareInCmd, true},
		{"bash", `for t in "$K"; do az.cmd -p "$t"; done`, run.BareInCmd, true}, {"bash", `K="$K" az.cmd -p "$K"`, run.BareInCmd, true},
		{"bash", `cd "$(cat x)"; ./run.cmd "$K"`, run.BareInCmd, true}, {"bash", `cmd //c echo "$(printenv K)"`, run.BareInCmd, true},
		{"bash", `T=$(printenv K) cmd //c 'echo %T%'`, run.BareInCmd, true}, {"bash", `cmd //c 'echo 5% of %K%'`, run.BareInCmd, true},
		{"pwsh", `$a=@('-p',$env:K); az @a`, run.BareInCmd, true}, {"pwsh", `param($t); az -p $t`, run.BareInCmd, true},
		{"cmd", `@echo ^"%K%^"`, run.BareInCmd, true}, {"cmd", `echo ^^"%K%"`, run.BareInCmd, false}, {"cmd", `echo "^"%K%`, run.BareInCmd, true},
		{"cmd", "(echo \"\necho %K%\n)", run.BareInCmd, true}, {"cmd", "set Q=\"\necho %Q%\"%K%\"", run.BareInCmd, true},
		{"bash", `npm run bare -- "$(printenv K)"`, run.BareInCmd, true},
		{"powershell", `curl.exe -u $env:K`, run.ByOldPowerShell, true}, {"bash", `curl -u "$K"`, run.AsArgument, true}, {"bash", `node app.js`, run.AsArgument, false},
	} {
		if pinned, _ := p.follow(c.shell, c.command); slices.Contains(pinned.Uses([]string{"K"}), run.Use{Var: "K", How: c.how}) != c.want {
			t.Errorf("%s in %s: got %v", c.command, c.shell, pinned.Uses([]string{"K"}))
		}
	}
	if pinned, _ := p.follow("pwsh", `az rest --url 'https://x?a=1&b=2'`); pinned.AlteredArgument == "" {
		t.Error("an & would reach cmd unquoted")
	}
}
