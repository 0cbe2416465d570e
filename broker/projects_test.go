package broker_test

import (
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"keygrant/broker"
	"keygrant/broker/admin"
	"keygrant/internal/project/layers"
)

// imports makes a repository of files, moves its secrets and goes there.
func (p *process) imports(name string, files map[string]string) {
	p.Helper()
	p.dir = filepath.Join(p.TempDir(), name)
	must(p.T, os.MkdirAll(filepath.Join(p.dir, ".git"), 0o700))
	for path, text := range files {
		must(p.T, os.MkdirAll(filepath.Dir(filepath.Join(p.dir, path)), 0o700))
		p.write(filepath.Join(p.dir, path), text)
	}
	p.importAgain()
}

func (p *process) importAgain() {
	p.Helper()
	files, err := p.admin.ReadFiles(p.dir, nil)
	must(p.T, err)
	p.admin.ReviewImport(p.Context(), files)
	must(p.T, p.apply(admin.Import(files)))
	for _, f := range files {
		must(p.T, f.Rewrite())
	}
}

func (p *process) read(name string) string {
	data, _ := os.ReadFile(filepath.Join(p.dir, name))
	return string(data)
}

// given returns what a script is given for its _KEY variables, or why it does not run.
func (p *process) given(script string, change ...func(*broker.AgentRequest)) string {
	r := broker.AgentRequest{Script: script, Dir: p.dir, Launcher: p}
	for _, apply := range change {
		apply(&r)
	}
	p.dialog.answers = []answer{allow}
	if _, err := p.gets(r); err != nil {
		return err.Error()
	}
	given := map[string]string{}
	for _, pair := range p.env {
		if name, value, _ := strings.Cut(pair, "="); strings.HasSuffix(name, "_KEY") {
			given[name] = strings.TrimSuffix(value, "-7x")
		}
	}
	var values []string
	for _, name := range slices.Sorted(maps.Keys(given)) {
		values = append(values, given[name])
	}
	return strings.Join(values, " ")
}

func in(env string, files ...string) func(*broker.AgentRequest) {
	return func(r *broker.AgentRequest) { r.Choice = layers.Choice{Env: env, Files: files} }
}

func naming(names ...string) func(*broker.AgentRequest) {
	return func(r *broker.AgentRequest) { r.Names = names }
}

func TestTheRequestSaysWhichLayersItReads(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the commands are written for sh")
	}
	p := newHome(t)
	p.imports("shop", map[string]string{
		".env":            "A_KEY=base-7x\nB_KEY=base-7x\n",
		".env.local":      "B_KEY=local-7x\n",
		".env.production": "A_KEY=production-7x\nB_KEY=production-7x\nP_KEY=only-7x\n",
		".env.staging":    "A_KEY=staging-7x\n",
		"api/.env":        "A_KEY=api-7x\n",
	})
	for want, got := range map[string]string{
		"production production only": p.given("vite build"),
		"keygrant cannot tell":       p.given("node app.js", naming("B_KEY")),
		"staging base":               p.given("vite build", in("", ".env", ".env.staging")),
		"only":                       p.given("true", naming("P_KEY")),
		"staging":                    p.given("true", naming("A_KEY"), in("staging")),
		"api":                        p.given("true", naming("api/.env/A_KEY")),
		"P_KEY is stored for devel":  p.given("vite", naming("P_KEY")),
		"nope does not exist":        p.given("true", in("", "nope")),
	} {
		has(t, got, want)
	}
}

func TestADeletedFileDoesNotGiveProductionTheCommonKey(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the commands are written for sh")
	}
	p := newHome(t)
	p.imports("shop", map[string]string{".env": "A_KEY=base-7x", ".env.local": "A_KEY=local-7x", ".env.production": "A_KEY=production-7x", "web/.env.staging": "A_KEY=web-7x"})
	p.write(filepath.Join(p.dir, "web", ".env.staging"), "PORT=1")
	has(t, p.given("cd web && node app.js", in("staging")), "back in web/.env.staging")
	line := strings.TrimSpace(p.read(".env.production"))
	must(t, os.Remove(filepath.Join(p.dir, ".env.local")))
	must(t, os.Remove(filepath.Join(p.dir, ".env.production")))
	has(t, p.given("vite build"), "though its own is stored", line+" ")
	has(t, p.given("node app.js", in("production")), "though its own is stored")
	has(t, p.given("vite")+" "+p.given("vite build", in("", ".env")), "base base")
	p.dialog.answers = []answer{allow}
	must(t, p.remove(".env.production/A_KEY"))
	has(t, p.given("vite build"), "base")
}

func TestOneValueInTwoFilesNeedsNoChoice(t *testing.T) {
	p := newHome(t)
	p.imports("shop", map[string]string{".env": "A_KEY=same-7x", ".env.staging": "A_KEY=same-7x"})
	const either = "node app.js seed-staging"
	has(t, p.given(either), "same")
	p.write(filepath.Join(p.dir, ".env.staging"), "A_KEY=other-7x")
	p.dialog.will(allow)
	p.importAgain()
	has(t, p.given(either), "cannot tell")
}

func TestAValuePastedOverAReferenceReplacesTheSecret(t *testing.T) {
	p := newHome(t)
	const imported = "#A_KEY=keygrant://.env/A_KEY\n"
	p.imports("shop", map[string]string{".env": "A_KEY=first-7x\n"})
	for i, pasted := range []string{"A_KEY=bare-7x\n", "#A_KEY=commented-7x\n", imported + "A_KEY=below-7x\n", "A_KEY=above-7x\n" + imported} {
		p.write(filepath.Join(p.dir, ".env"), pasted)
		p.dialog.answers = []answer{allow}
		p.importAgain()
		has(t, p.dialog.last(), "These are replaced", "A_KEY (shop)")
		list, _, _ := p.admin.List(p.dir, true)
		if got := p.given("true"); got != strings.Fields("bare commented below above")[i] || p.read(".env") != imported || len(list) != 2 {
			t.Errorf("after %q the command gets %q, the file has %q, and the store %v", pasted, got, p.read(".env"), list)
		}
	}
}

func TestProductionIsUnmistakable(t *testing.T) {
	p := newHome(t)
	p.set(admin.Secret{Name: "SAID_KEY", Value: []byte(value + "S"), Production: new(true)})
	p.set(admin.Secret{Name: "OTHER", Value: []byte(value + "O")})
	p.imports("shop", map[string]string{
		".env": "DEV_KEY=dev-7x\nLIVE_KEY=sk_live_" + value, ".env.prod": "ENV_KEY=env-7x\nREFERRED_KEY=keygrant://OTHER",
	})
	for name, isProduction := range map[string]bool{"DEV_KEY": false, "K": false, "LIVE_KEY": true, "ENV_KEY": true, "REFERRED_KEY": true, "SAID_KEY": true} {
		p.given("true", naming(name))
		if shown := p.dialog.last(); strings.Contains(shown, "!! PRODUCTION") != isProduction || strings.Contains(shown, "! For production") != isProduction {
			t.Errorf("the prompt for %s is:\n%s", name, shown)
		}
	}
	p.given("echo again", naming("ENV_KEY"))
	has(t, p.dialog.last(), "Project: shop\n", "Environment: prod\n", "Real values: ENV_KEY\n")
}

func TestAnotherProjectsSecretIsMissingOrAWarning(t *testing.T) {
	p := newHome(t)
	p.imports("shop", map[string]string{".env": "DB_KEY=shop-7x"})
	shop := p.dir
	p.imports("blog", map[string]string{".env": "DB_KEY=keygrant://DB_KEY\n#B_KEY=keygrant://.env/B_KEY\n#C_KEY=keygrant://.env/DB_KEY"})
	has(t, p.given("true"), "these secrets are not stored: .env/B_KEY, .env/DB_KEY, DB_KEY")
	if list, others, _ := p.admin.List(p.dir, false); len(list) != 1 || others != 1 {
		t.Errorf("it lists %v", list)
	}
	has(t, p.given("true", naming("X_KEY=DB_KEY")), "shop")
	has(t, p.dialog.last(), "! Another project, shop, owns DB_KEY.")

	p.dir = filepath.Join(t.TempDir(), "copy")
	must(t, os.CopyFS(p.dir, os.DirFS(shop)))
	p.given("true")
	has(t, p.dialog.last(), "only a copy of the project shop")
	must(t, os.RemoveAll(shop))
	if got := p.given("echo moved"); got != "shop" || strings.Contains(p.dialog.last(), "copy of") {
		t.Errorf("after a move it gets %q from:\n%s", got, p.dialog.last())
	}
}

func TestSetMeansThisProjectsSecret(t *testing.T) {
	p := newHome(t)
	p.imports("shop", map[string]string{".env": "A_KEY=first-7x"})
	set := func(address string, where admin.Where, text string) {
		where.Dir = p.dir
		s, err := p.admin.Locate(p.Context(), address, where)
		must(t, err)
		s.Value, p.dialog.answers = []byte(text), []answer{allow}
		p.set(s)
	}
	set("A_KEY", admin.Where{}, "rotated")
	set("shared:A_KEY", admin.Where{}, "shared")
	set("A_KEY", admin.Where{Env: "production"}, "production")
	set("B_KEY", admin.Where{InProject: true}, "own")
	has(t, p.given("true", in("development"))+"; "+p.given("true", in("production")), "rotated own; production own")
	_, err := p.admin.Locate(p.Context(), "A_KEY", admin.Where{Dir: p.dir})
	fails(t, err, "write one of .env.production/A_KEY, .env/A_KEY")
	_, err = p.admin.Locate(p.Context(), "../.env/A_KEY", admin.Where{Dir: p.dir})
	fails(t, err, "from the project's root")
}

func TestANewSecretTakesAnothersPlaceOnlyWithAnApproval(t *testing.T) {
	p := newHome(t)
	p.set(admin.Secret{Name: "OLD", Value: []byte(value)})
	p.imports("shop", map[string]string{
		".env":       "A_KEY=base-7x\nB_KEY=base-7x\nALIAS=keygrant://OLD\nOWN_KEY=own-7x",
		".env.local": "B_KEY=local-7x", ".env.production": "P_KEY=production-7x", ".env.test": "#A_KEY=keygrant://.env.test/A_KEY",
	})
	p.write(filepath.Join(p.dir, ".env.test"), p.read(".env.test")+"\nBARE=keygrant://OWN_KEY")
	for _, c := range []struct{ address, want string }{
		{".env/K", "in place of the shared K."},
		{"web/.env.production/K", "in place of the shared K."},
		{".env.local/A_KEY", "in place of A_KEY (shop)."},
		{".env.staging/A_KEY", "in place of A_KEY (shop)."},
		{".env.staging/B_KEY", "in place of B_KEY (shop, local) or B_KEY (shop)."},
		{".env/P_KEY", "in place of P_KEY (shop, production) [PRODUCTION]."},
		{".env.local/P_KEY", "in place of P_KEY (shop, production) [PRODUCTION]."},
		{"api/.env.staging/P_KEY", "in place of P_KEY (shop, production) [PRODUCTION]."},
		{".env.development/ALIAS", "in place of the shared OLD."},
		{"shared:OWN_KEY", "in place of OWN_KEY (shop)."},
		{".env.staging/P_KEY", ""},
		{"web/.env/W_KEY", ""},
		{"api/.env/W_KEY", ""},
		{"web/admin/.env/W_KEY", "in place of W_KEY (shop/web)."},
		{".env.test/A_KEY", ""}, // a line of that file refers to it
		{"shared:B_KEY", ""},
		{".env/NEW_KEY", ""},
	} {
		where := admin.Where{Dir: p.dir}
		s, err := p.admin.Locate(p.Context(), c.address, where)
		must(t, err)
		s.Value = []byte("other-7x")
		if c.want == "" {
			p.set(s)
			continue
		}
		n := p.another(true) // a process stops asking what has been denied twice
		n.dialog.will(deny, deny, deny)
		fails(t, second(n.admin.Apply(t.Context(), s)), "denied")
		has(t, n.dialog.last(), "Store the new secret", c.want)
		fails(t, n.apply(admin.SecretRequest{Address: c.address, Where: where}), "denied")
		has(t, n.dialog.last(), "An agent asks", c.want)
		_, _, err = n.RunAndStore(t.Context(), broker.StoreRequest{AgentRequest: n.request(), Address: c.address})
		fails(t, err, "denied")
		has(t, n.dialog.last(), "Its output", c.want)
	}

	p.dialog.answers = []answer{deny, allow}
	fails(t, p.apply(admin.Rename{Dir: p.dir, From: "NEW_KEY", To: "K"}), "denied")
	has(t, p.dialog.last(), "in place of the shared K.")
	p.imports("blog", map[string]string{".env": "K=" + value + "-2"})
	has(t, p.dialog.last(), "K: Commands may get the new secret in place of the shared K.")
}

func TestWhatACommandCreatesIsOfItsEnvironment(t *testing.T) {
	p := newHome(t)
	p.set(admin.Secret{Name: "OTHER", Value: []byte(value + "O")})
	p.imports("shop", map[string]string{
		".env": "A_KEY=base-7x\nLIVE_KEY=sk_live_" + value, ".env.staging": "S_KEY=staging-7x",
		".env.production": "P_KEY=production-7x\nREFERRED=keygrant://OTHER",
	})
	for i, c := range []struct {
		change func(*broker.AgentRequest)
		want   string
	}{
		{naming("A_KEY"), "NEW (shop),"},
		{naming("S_KEY"), "NEW (shop, staging),"},
		{naming("P_KEY"), "NEW (shop, production) [PRODUCTION]"},
		{naming("S_KEY", "P_KEY"), "NEW (shop, production) [PRODUCTION]"},
		{naming("LIVE_KEY"), "NEW (shop) [PRODUCTION]"},
		{func(r *broker.AgentRequest) { r.Env = []string{"NODE_ENV=production"} }, "NEW (shop),"},
		{naming("REFERRED"), "NEW (shop, production) [PRODUCTION]"},
		{in("development"), "NEW (shop, development),"},
		{in("staging"), "NEW (shop, staging),"},
		{in("", ".env.production"), "NEW (shop, production) [PRODUCTION]"},
		{func(r *broker.AgentRequest) { r.Names, r.Env = nil, []string{"NODE_ENV=production"} }, "NEW (shop, production) [PRODUCTION]"},
	} {
		r := p.request(strconv.Itoa(i))
		c.change(&r)
		p.dialog.will(deny)
		_, _, err := p.RunAndStore(t.Context(), broker.StoreRequest{AgentRequest: r, Address: "NEW"})
		fails(t, err, "denied")
		has(t, p.dialog.last(), "the new secret "+c.want)
	}
}

func TestRenameTakesItsReferencesAlong(t *testing.T) {
	p := newHome(t)
	p.imports("shop", map[string]string{".env": "A_KEY=\"one\\ntwo-7x\"\nB_KEY=keygrant://K\n"})
	p.dialog.will(deny, allow, allow)
	fails(t, p.apply(admin.Rename{Dir: p.dir, From: "A_KEY", To: "NEW"}), "denied")
	must(t, p.apply(admin.Rename{Dir: p.dir, From: "A_KEY", To: "NEW"}))
	fails(t, p.apply(admin.Rename{Dir: p.dir, From: "K", To: ".env/NEW"}), "already stored")
	must(t, p.apply(admin.Rename{Dir: p.dir, From: "K", To: ".env/B_KEY"}))
	has(t, p.read(".env"), "#A_KEY=\"keygrant://.env/NEW?escaped=n\"\n#B_KEY=keygrant://.env/B_KEY\n")
	has(t, p.given("true"), "one\ntwo "+value)
	p.dialog.will(deny)
	fails(t, p.remove("NEW"), "denied")
	has(t, p.dialog.last(), "Remove NEW (shop)", "shop"+string(filepath.Separator)+".env:1")
}

func TestAWholeBackupKeepsProjectsApart(t *testing.T) {
	p := newHome(t)
	const origin = "[remote \"origin\"]\n\turl = https://token@git.example/team/shop.git\n"
	p.set(admin.Secret{Name: "A_KEY", Value: []byte("shared-7x")})
	p.dialog.will(allow)
	p.imports("shop", map[string]string{".env": "A_KEY=own-7x", ".git/config": origin})
	file, imported := filepath.Join(t.TempDir(), "backup"), p.read(".env")
	p.dialog.will(typing("backup phrase"))
	_, _, err := p.admin.Backup(t.Context(), file, admin.Selection{})
	must(t, err)
	must(t, os.RemoveAll(p.dir))

	t.Run("on a new machine", func(t *testing.T) {
		n := newHome(t)
		n.dialog.will(typing("backup phrase"))
		must(t, n.apply(admin.Restore{File: file, Dir: n.dir}))
		n.imports("clone", map[string]string{".env": imported, ".git/config": strings.Replace(origin, "https://token@git.example/", "git@git.example:", 1)})
		has(t, n.given("true"), "offers to attach the secrets of shop")
		n.dialog.answers = []answer{allow}
		must(t, n.admin.BeforeImport(t.Context(), n.dir, nil))
		has(t, n.given("true")+" "+n.given("true", naming("shared:A_KEY")), "own shared")
	})
}

func TestAnAgentIsNeverSparedThePrompt(t *testing.T) {
	p := newHome(t)
	p.imports("shop", map[string]string{".env": "A_KEY=own-7x"})
	r := p.request()
	r.Names, r.Env = nil, []string{"A_KEY=set"}
	p.refuses(r, "needs no stored secret")
}

func TestImportDoesNotReplaceWhatAnotherFileRefersTo(t *testing.T) {
	p := newHome(t)
	p.imports("shop", map[string]string{".env": "A_KEY=first-7x"})
	p.write(filepath.Join(p.dir, ".env.production"), p.read(".env"))
	p.write(filepath.Join(p.dir, ".env"), "A_KEY=second-7x")
	p.importAgain()
	has(t, p.read(".env")+" "+p.given("true", in("production")), "A_KEY=second-7x first")
	p.dialog.will(allow, allow)
	must(t, p.apply(admin.Rename{Dir: p.dir, From: ".env/A_KEY", To: ".env.production/A_KEY"}))
	p.importAgain()
	has(t, p.given("vite")+" "+p.given("vite build"), "second first")
}

func TestAValueMadeFromAnOverriddenSecretStopsAShell(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the command is written for sh")
	}
	p := newHome(t)
	p.imports("shop", map[string]string{".env": "A_KEY=first-7x", ".env.local": "A_KEY=second-7x"})
	p.write(filepath.Join(p.dir, ".env"), p.read(".env")+"\nURL=${A_KEY}")
	has(t, p.given(". ./.env; . ./.env.local"), "made from that file's own A_KEY")
}

func TestAWrappedServerThatNeedsNoSecretStartsInAProject(t *testing.T) {
	p := newHome(t)
	p.imports("shop", map[string]string{".env": "A_KEY=made-up-7x\n"})
	r := broker.ServerRequest{Name: "files", Args: p.request().Args, Dir: p.dir, Env: []string{"A=1"}}
	if must(t, second(p.RunServer(t.Context(), r, broker.Caller{}, p))); !slices.Equal(p.env, r.Env) {
		t.Errorf("it got %q", p.env)
	}
}
