package importer

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// read makes a project of pairs of names and texts, and reads it on a machine that cannot serve files.
func read(t *testing.T, dir string, pairs ...string) Files {
	t.Helper()
	files := examined(t, dir, false, pairs...)
	files.KeepWhatLoadersNeed()
	return files
}

func examined(t *testing.T, dir string, canServe bool, pairs ...string) Files {
	t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		path := filepath.Join(dir, pairs[i])
		must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		must(t, os.WriteFile(path, []byte(pairs[i+1]), 0o600))
	}
	files, err := Read(dir, nil, func(_ *File, address string) string { return map[string]string{"OLD": "shared:OLD"}[address] })
	must(t, err)
	files.Examine(t.Context(), canServe)
	return files
}

// putBack undoes a file's first reference.
func putBack(f *File, value string) error {
	_, err := Undo{Lines: []Line{{f, f.References()[0], "id"}}}.Write(map[string][]byte{"id": []byte(value)})
	return err
}

const composeFor = "services:\n  app:\n    env_file: "

func TestWhatIsWrittenSuitsTheLoadersAndCanBePutBack(t *testing.T) {
	const plain, reference = "A_KEY=made-up-7x\n", "#A_KEY=keygrant://.env/A_KEY\n"
	for _, c := range []struct {
		want  string
		files []string
	}{
		{reference, []string{".env", plain}},
		{"  #export A_KEY = \"keygrant://.env/A_KEY\"#prod\r\n", []string{".env", "  export A_KEY = \"abc123def456\"#prod\r\n"}},
		{"DEBUG\n[section]\n; note\nB='it\\'s'\nC: value\nJ=\"{\"a\":\"b\"}\"\n" + reference, []string{".env", "DEBUG\n[section]\n; note\nB='it\\'s'\nC: value\nJ=\"{\"a\":\"b\"}\"\n" + plain}},
		{"#A_KEY=keygrant://.env/A_KEY?unquoted\n", []string{".env", "A_KEY=made;up&7x\n"}},
		{"#A_KEY=keygrant://.env/A_KEY?above=export%20A_KEY\r\n", []string{".env", "export A_KEY\r\nA_KEY=made-up-7x\r\n"}},
		{"A_KEY\n#A_KEY=keygrant://.env/A_KEY?above=A_KEY\n", []string{".env", "A_KEY\n" + plain, "run.sh", "docker run --env-file .env app"}},
		{"#A_KEY=keygrant://.env/A_KEY?above=export%20%20A_KEY\n", []string{".env", "export  A_KEY\n" + plain}},
		{reference, []string{".env", "A_KEY=op://dev/mail/credential\n"}},
		{"export A_KEY\n" + reference, []string{".env", plain, "compose.yaml", composeFor + ".env", "Makefile", "include .env"}},
		{"A_KEY\n" + reference, []string{".env", plain, "run.sh", "docker run --rm \\\n --env-file .env app"}},
		{"A_KEY=${A_KEY}\n" + reference, []string{".env", plain, "docker-compose.yml", composeFor + "[.env]", "uv.lock", ""}},
		{"A_KEY=${A_KEY}\n" + reference, []string{".env", plain, "app/requirements.txt", "python-dotenv"}},
		{"#NPMRC_TOKEN=keygrant://.npmrc/NPMRC_TOKEN\n//registry.npmjs.org/:_authToken=${NPMRC_TOKEN}\nfund=false\n", []string{".npmrc", "//registry.npmjs.org/:_authToken=made-up\nfund=false\n"}},
		{"#NPMRC_PKG_GITHUB_COM_TOKEN=keygrant://.npmrc/NPMRC_PKG_GITHUB_COM_TOKEN\r\n//npm.pkg.github.com/:_authToken = \"${NPMRC_PKG_GITHUB_COM_TOKEN}\"\r\n", []string{".npmrc", "//npm.pkg.github.com/:_authToken = \"made-up\"\r\n"}},
		{"#AWS_SHARED_CREDENTIALS_FILE=keygrant://.aws/credentials/AWS_SHARED_CREDENTIALS_FILE\n", []string{".aws/credentials", "[default]\naws_secret_access_key = made-up"}},
	} {
		dir := t.TempDir()
		f := read(t, dir, c.files...)[0]
		must(t, f.Rewrite())
		again := read(t, dir)[0]
		if again.text != c.want || again.NeedsRewrite() {
			t.Errorf("%q became %q, and then %q", c.files, again.text, again.textWithReferences())
			continue
		}
		err := putBack(again, f.Secrets()[0].Value)
		if back := read(t, dir)[0].text; err != nil || back != c.files[1] {
			t.Errorf("%q came back as %q, %v", c.files[1], back, err)
		}
	}
}

func TestWhatStaysSaysWhy(t *testing.T) {
	const plain = "A_KEY=made-up-7x\n"
	for _, c := range []struct {
		why     string
		exposed bool
		files   []string
	}{
		{"common word", false, []string{".env", "CACHE_KEY=shop"}},
		{"common word", false, []string{".env", "SORT_KEY=created_at"}},
		{"common word", false, []string{".env", "POSTGRES_PASSWORD=postgres"}},
		{"example value", false, []string{".env", "API_KEY=your-key-here"}},
		{"dotenvx", false, []string{".env", "A_KEY=encrypted:BDqDBibm4wsYqMpCjTQ6BsDHmMadg9K3dAt"}},
		{"made from other", false, []string{".env", "A_KEY=${HOME}/x9"}},
		{"expand its $", true, []string{".env", "DB_PASSWORD=pa$$word9"}},
		{"expand its $", true, []string{".env", `DB_PASSWORD=abc\$def99`}},
		{"backslash", true, []string{".env", `DB_PASSWORD='back\\slash9'`}},
		{"backticks", true, []string{".env", "DB_PASSWORD=`made-up-7x`"}},
		{"rename it to DB_PASSWORD", true, []string{".env", "db.password=made-up-7x"}},
		{"save it as UTF-8", true, []string{".env", "\ufeffN=caf\xe9\n" + plain}},
		{"more than once", true, []string{".env", plain + plain}},
		{"line 2 has no closing quote", true, []string{".env", plain + "B='x\nC=1"}},
		{"make (see Makefile) reads this line differently", true, []string{".env", `A_KEY="made-up-7x"`, "Makefile", "F = .env\n-include $(ENV_FILE)"}},
		{"a shell (see bin/run) reads this line differently", true, []string{".env", "A_KEY=made&up-7x", "bin/run", `source "$(dirname "$0")/../.env"`}},
		{"fails on a comment", true, []string{".env", plain, "run.sh", "export $(cat .env | xargs)"}},
		{"MCP client", true, []string{".env", plain, ".cursor/mcp.json", `{"envFile": "${workspaceFolder}/.env"}`}},
		{"another machine", true, []string{".env", plain, "Dockerfile", "COPY .env ./"}},
		{"only from the file", true, []string{".env", plain + "URL=x${A_KEY}", "go.mod", "require github.com/joho/godotenv v1.5.1"}},
		{"a shell (see run.sh) reads", true, []string{".env", "A_KEY=made-up-7x # note\r\n", "run.sh", ". ./.env"}},
		{"Compose (see compose.yml) reads", true, []string{".env", "A_KEY=\"made\r\nup-7x\"\r\n", "compose.yml", composeFor + ".env"}},
		{"file by file", true, []string{".env", plain, ".env.local", "URL=x${A_KEY}", "package.json", `{"dependencies": {"next": "16"}}`}},
		{"before it is set", true, []string{".env", "URL=x${A_KEY}\n" + plain}},
		{"would replace it with line 1 of .env", true, []string{".env.local", plain, ".env", "A_KEY=", "run.sh", ". .env; . .env.local"}},
		{"different values", true, []string{"a/.env", plain, "b/.env", "A_KEY=other-7x", "compose.yml", composeFor + "a/.env\n  b:\n    env_file: b/.env"}},
	} {
		found := false
		for _, f := range read(t, t.TempDir(), c.files...) {
			for _, s := range f.Settings {
				found = found || strings.Contains(s.Why, c.why) && s.Exposed == c.exposed
			}
			if f.NeedsRewrite() {
				t.Errorf("%q becomes %q", c.files, f.textWithReferences())
			}
		}
		if !found {
			t.Errorf("%q does not stay for %q", c.files, c.why)
		}
	}
}

func TestAnOlderReferenceIsHiddenAndALaterLoaderServed(t *testing.T) {
	f := read(t, t.TempDir(), ".env", "A=keygrant://OLD\nB=keygrant://GONE\n#C=keygrant://.env/C\n#D=keygrant://OLD\n", "compose.yml", composeFor+".env")[0]
	if got := f.textWithReferences(); got != "export A\n#A=keygrant://shared:OLD\nB=keygrant://GONE\nexport C\n#C=keygrant://.env/C\n#D=keygrant://OLD\n" {
		t.Errorf("got %q", got)
	}
}

func TestAReplacedValueGetsTheQuotesItNeeds(t *testing.T) {
	for value, want := range map[string]struct{ text, why string }{
		"a #b":      {"A='a #b' # c", ""},
		"a;b&c":     {"A='a;b&c' # c", ""},
		"it's\ntwo": {"A=\"it's\ntwo\" # c", ""},
		"a$b":       {"#A=keygrant://.env/A # c", "some loaders expand its $"},
		"it's `a`":  {"#A=keygrant://.env/A # c", "no quotes would give"},
		"a \xff":    {"#A=keygrant://.env/A # c", "not text"},
	} {
		dir := t.TempDir()
		err := putBack(read(t, dir, ".env", "#A=keygrant://.env/A # c")[0], value)
		if got := read(t, dir)[0].text; got != want.text || (err == nil) != (want.why == "") || err != nil && !strings.Contains(err.Error(), want.why) {
			t.Errorf("got %q, %v", got, err)
		}
	}
}

func TestAValueWithADollarFitsTheLineThatTheErrorGives(t *testing.T) {
	dir := t.TempDir()
	err := putBack(read(t, dir, ".env", "#export A=keygrant://.env/A")[0], "a$b")
	if err == nil {
		t.Fatal("the value was written")
	}
	_, line, _ := strings.Cut(err.Error(), "make the line ")
	err = putBack(read(t, dir, ".env", line)[0], "a$b")
	if got := read(t, dir)[0].text; err != nil || got != "export A='a$b'" {
		t.Errorf("with %q, got %q, %v", line, got, err)
	}
}

func TestOnlyTheProjectsOwnEnvFilesAreTaken(t *testing.T) {
	var names []string
	for _, f := range read(t, t.TempDir(), ".env.example", "", ".env.keys", "", "node_modules/a/.env", "", "other/.git/HEAD", "", "other/.env", "", "a/prod.env", "", ".env.test.local", "") {
		names = append(names, f.Rel)
	}
	if got := strings.Join(names, " "); got != ".env.test.local a/prod.env" {
		t.Errorf("got %s", got)
	}
}

func TestALoaderThatKeepsQuotesGetsNone(t *testing.T) {
	const reference, docker = "A\n#A=keygrant://.env/A\n", "docker run --env-file .env app\n"
	for script, want := range map[string]string{docker: "A=a;b&c\n", docker + ". ./.env": reference} {
		dir := t.TempDir()
		err := putBack(read(t, dir, ".env", reference, "run.sh", script)[0], "a;b&c")
		if got := read(t, dir)[0].text; got != want || (err == nil) == (want == reference) {
			t.Errorf("with %q, got %q, %v", script, got, err)
		}
	}
}
