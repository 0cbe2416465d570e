package importer

import (
	"os/exec"
	"strings"
	"testing"
)

const line = "A_KEY=made-up-7x\n"

func served(t *testing.T, dir string, pairs ...string) Files {
	t.Helper()
	files := examined(t, dir, true, pairs...)
	files.KeepWhatLoadersNeed()
	return files
}

func TestAServedFileIsByteForByteTheOldOne(t *testing.T) {
	for _, c := range []struct {
		isVariable bool
		files      []string
	}{
		{true, []string{".env", line, "compose.yaml", composeFor + ".env", ".envrc", "dotenv"}},
		{true, []string{".env", line, "run.sh", "export $(cat .env)", "tox.ini", "", "turbo.json", "", "requirements.txt", "python-dotenv"}},
		{true, []string{".env", `A_KEY="made up&7x"`, "Makefile", "include .env"}},
		{true, []string{".dev.vars.staging", "\ufeffA_KEY = \"made-up-7x\" # note\r\n"}},
		{true, []string{".envrc", "use nix\nif true; then\n  echo\nfi\nexport A_KEY='made up 7x'\nexport B_KEY=$(pass b)\n"}},
		{false, []string{".env", "DB_PASSWORD=pa$$word9"}},
		{false, []string{".env", `DB_PASSWORD="abc\$def\t99"`}},
		{false, []string{".env", `DB_PASSWORD='back\\slash9'`}},
		{false, []string{".env", "DB_PASSWORD=`made-up-7x`\nB_KEY=made#up;7x"}},
		{true, []string{".env", "URL=x${A_KEY}\nA_KEY=made;up-7x"}},
		{true, []string{".env", line, ".env.local", "URL=x${A_KEY}"}},
		{false, []string{"terraform.tfvars", "region      = \"eu\"\r\ndb_password = \"a\\\"b\\\\c\\n$7x\" # note\r\n"}},
	} {
		dir := t.TempDir()
		files := served(t, dir, c.files...)
		f := files[0]
		values := map[string]string{}
		for _, s := range f.Secrets() {
			values[s.Name] = s.Value
		}
		must(t, f.Rewrite())
		again := served(t, dir)[0]
		filled, err := Fill(f.Path, again.raw, values)
		if len(values) == 0 || files.Questions() != nil || again.NeedsRewrite() || err != nil || string(filled) != c.files[1] {
			t.Errorf("%q became %q, and is served as %q, %v", c.files, again.text, filled, err)
		}
		for _, s := range again.References() {
			if reference, _ := s.Reference(); reference.Unsure == c.isVariable || s.companion != nil {
				t.Errorf("%q became %q", c.files, again.text)
			}
		}
	}
}

func TestWhatServingCannotCoverStays(t *testing.T) {
	for _, c := range [][]string{
		{"another machine (see Dockerfile)", ".env", line, "Dockerfile", "COPY .env ./", "tox.ini", ""},
		{"another machine", ".env", line, "app.service", "EnvironmentFile=/srv/app/.env"},
		{"another machine", ".env", line, "compose.yml", "services:\n  app:\n    volumes:\n      - ./.env:/app/.env:ro"},
		{"another machine", ".dev.vars", line, "bin/dev", "docker run -v $PWD/.dev.vars:/app/.dev.vars app"},
		{"a container (see compose.yml), unless", ".env", line, "compose.yml", "services:\n  app:\n    volumes:\n      - .:/app"},
		{"an editor", ".env", line, ".vscode/launch.json", `{"envFile": "${workspaceFolder}/.env"}`},
		{"write it as NAME=value", ".env", "A_KEY: made-up-7x"},
		{"cannot tell what reads it", ".env", line, "run.sh", strings.Repeat("\n", maxScript+1)},
		{"top level", ".envrc", "if true; then\nexport " + line + "fi"},
		{"top level", ".envrc", "export A_KEY=made-up-7x B=1"},
		{"top level", "a.tfvars", "db = {\n  password = \"made-up-7x\"\n}"},
		{"top level", "a.tfvars", `db = { password = "made-up-7x" }`},
		{"top level", "a.tfvars", "private_key = <<EOT\nmade-up-7x\nEOT"},
		{"top level", "a.tfvars", `api_key = "caf\u00e9-7x"`},
		{"move the line to .env", "mise.local.toml", "[env]\nA_KEY = \"made-up-7x\""},
	} {
		f, found := served(t, t.TempDir(), c[1:]...)[0], false
		for _, s := range f.Settings {
			found = found || s.Exposed && strings.Contains(s.Why, c[0])
		}
		if !found || f.NeedsRewrite() {
			t.Errorf("%.200q does not stay for %q, but %q", c[1:], c[0], f.Settings[0].Why)
		}
	}
}

func TestAnEarlierImportsLineGoesOnlyIfItBreaksAReader(t *testing.T) {
	const reference = "#A=keygrant://.env/A\n"
	for marker, want := range map[string]string{"README": "export A\n" + reference, ".envrc": reference} {
		if got := served(t, t.TempDir(), ".env", "export A\n"+reference, "compose.yml", composeFor+".env", marker, "")[0].textWithReferences(); got != want {
			t.Errorf("with %s, got %q", marker, got)
		}
	}
}

func TestADoubtIsAskedOnce(t *testing.T) {
	for _, marker := range []string{"requirements.txt", "tox.ini", "turbo.json", "wrangler.jsonc"} {
		dir := t.TempDir()
		files := examined(t, dir, false, ".env", line, ".env.local", line, marker, "python-dotenv")
		questions := files.Questions()
		if len(questions) != 1 || !strings.Contains(questions[0], marker) {
			t.Fatalf("%s raises %q", marker, questions)
		}
		files.AnswerNo(questions[0])
		files.KeepWhatLoadersNeed()
		must(t, files[0].Rewrite())
		again := read(t, dir, ".env", files[0].textWithReferences()+"B_KEY=made-up-8x\n")[:1]
		if got := again[0].textWithReferences(); again.Questions() != nil || got != "#A_KEY=keygrant://.env/A_KEY\n#B_KEY=keygrant://.env/B_KEY\n" {
			t.Errorf("with %s, got %q and %q", marker, got, again.Questions())
		}
	}
}

func TestWhatGitHoldsOrWouldAddDecides(t *testing.T) {
	if _, err := gitCommand(t.Context(), "."); err != nil {
		t.Skip("git is not installed")
	}
	dir, random := t.TempDir(), "X_KEY=test_x_key\nB_KEY=Zq7Lm2Xv9Rt4Bn6Kc1Wd8Hs3Jf5Gy0Pa\nO_KEY=op://dev/mail/key\n"
	read(t, dir, "test/.env.test", random+"C_KEY=\n")
	for _, args := range []string{"init -q", "add .", "-c user.name=a -c user.email=a@example.com -c commit.gpgsign=false commit -qm a"} {
		git := exec.CommandContext(t.Context(), "git", strings.Fields(args)...)
		git.Dir = dir
		must(t, git.Run())
	}
	got := ""
	for _, s := range served(t, dir, ".dev.vars", line, "test/.env.test", random+"C_KEY=made-up-7x\n").Settings() {
		got += s.Name + map[bool]string{true: " moves"}[s.Secret] + map[bool]string{true: " is exposed"}[s.Exposed] + ": " + s.Why + "\n"
	}
	for _, want := range []string{
		"A_KEY is exposed: its tool needs the file itself; the file cannot be served, as git", "X_KEY: it is committed\n",
		"B_KEY is exposed: it is committed: if it is real, replace", "--secret B_KEY moves it", "C_KEY moves", "O_KEY: it is committed\n",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("%q is not in\n%s", want, got)
		}
	}
	files, err := Read(dir, nil, noneStored)
	must(t, err)
	must(t, files.Mark(true, "B_KEY"))
	if files.Examine(t.Context(), true); !strings.Contains(files[1].textWithReferences(), "#B_KEY=keygrant://") {
		t.Errorf("with --secret, got %q", files[1].textWithReferences())
	}
}

func TestTheApplicationsSourceDecidesNothing(t *testing.T) {
	const code = `const env = {...dotenv.parse(fs.readFileSync(".env")), ...process.env}`
	files := examined(t, t.TempDir(), false, ".env", line, "config.js", code, "package.json", `{"dependencies": {"dotenv": "1"}}`)
	files.AnswerNo(files.Questions()[0])
	if files.KeepWhatLoadersNeed(); files.CountSecrets() != 1 {
		t.Error("the secret stays")
	}
}

func TestWhatIsPublicStays(t *testing.T) {
	const body = "MIIBszCCAVmgAwIBAgIUZq7Lm2Xv9Rt4Bn6Kc1Wd8Hs3Jf5Gy0Pa"
	const certificate = `-----BEGIN CERTIFICATE-----\n` + body + `\n-----END CERTIFICATE-----`
	for text, moves := range map[string]bool{
		"STRIPE_PRO_PLAN=price_1NxZq7Lm2Xv9Rt4Bn6Kc1Wd8":                           false,
		"NEXT_PRIVATE_STRIPE_PRODUCT=prod_Zq7Lm2Xv9Rt4Bn":                          false,
		"NEXT_PRIVATE_SMTP_FROM=noreply@mail.example.com":                          false,
		`AUTH_MAIL_FROM="Shop <noreply@example.com>"`:                              false,
		"NEXT_PRIVATE_SMTP_TRANSPORT=smtp-auth-with-tls":                           false,
		`AUTH_CERT="` + certificate + `"`:                                          false,
		"CA=LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCk1JSUJzekNDQVZtZ0F3SUJBZ0lV":      false,
		`AUTH_CERT="` + certificate + `-----BEGIN PRIVATE KEY-----\n` + body + `"`: true,
		"API_KEY=prod_Zq7Lm2Xv9Rt4Bn6Kc1":                                          true,
		"SMTP_PASSWORD=made@up.example":                                            true,
		"NEXT_PRIVATE_ENCRYPTION_KEY=made-up-7x":                                   true,
	} {
		if s := read(t, t.TempDir(), ".env", text)[0].Settings[0]; s.HoldsSecret() != moves {
			t.Errorf("%s: %s", text, s.Why)
		}
	}
}
