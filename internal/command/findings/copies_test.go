//go:build unix

package findings

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// warnsOfCopy reports whether a command that is served name gets a warning about that file.
func (p *project) warnsOfCopy(command, name string) bool {
	served := []GivenSecret{{ID: "K", Name: "K", Var: "K", Implied: true, Files: []string{filepath.Join(p.dir, name)}}}
	for _, f := range Of(command, p.inspect(command), p.env, served, func(string) string { return "" }).Findings {
		if f.IsWarning() && strings.Contains(f.Text, "very secret in "+filepath.Base(name)) {
			return true
		}
	}
	return false
}

func TestACopyOfAServedFileIsWarnedOf(t *testing.T) {
	p := newProject(t)
	p.write(".env", "")
	p.write("dist/index.js", "")
	p.write("pack.sh", "#!/bin/sh\ncp .env dist/")
	if err := os.Symlink(".env", filepath.Join(p.dir, "alias")); err != nil {
		t.Fatal(err)
	}
	for _, command := range []string{
		"cp .env x", "cp -a ./.env* /tmp", "cp -r . /tmp/x", "cp -t dist .env", "cp alias x", "cd web && cp ../.env .", "./pack.sh",
		"cat .env > x", "cat < .env >> x", "grep KEY .env | tee x", "tee x < .env", "sed s/a/b/ .env > x", "dd if=.env of=x",
		"base64 .env", "base64 < .env", "cat .env | xxd", "gzip -k .env", "openssl enc -in .env",
		"tar czf x.tgz .", "tar -cf x.tar .env", "tar -C .. -cf x.tar .", "zip -r x.zip .", "zip x .env", "rsync -a ./ host:app", "scp .env host:",
		"rsync -a --exclude node_modules . host:", "rsync -t .env a b", "cp -r " + p.dir + " /tmp", "tar czf x.tgz /",
		"docker build .", "docker buildx build -t x .", "podman build -f web/Dockerfile .", "docker compose up --build", "docker cp .env c:/",
		"git add -f .env", "git add --force .", "git add -Af", "git stash -a", "git stash push --all", "git update-index --add .env",
		"echo > .gitignore", "echo '!.env' >> .gitignore; git add .", "rm .gitignore", "sed -i /env/d .gitignore", "git init && git add .",
	} {
		if !p.warnsOfCopy(command, ".env") {
			t.Errorf("no warning for %s", command)
		}
	}
	for _, command := range []string{
		"cat .env", "grep PORT .env", ". ./.env && npm start", "export $(grep -v '^#' .env | xargs)", "node --env-file .env app.js > log",
		"cp -n .env.example .env", "cp dist/index.js .", "cp -r dist /tmp", "cp * /tmp", "cat * > all", "cp .env.example x",
		"tar xzf a.tgz -C .", "tar czf x.tgz -C dist .", "tar czf x.tgz dist", "tar --exclude=.env -czf x.tgz .", "zip -r x.zip . -x '.env*'",
		"rsync -a --exclude .env . host:", "rsync -a host:app .", "docker build web", "docker run -v .:/app x npm run build", "docker compose up",
		"git add .", "git add -f dist", "git stash", "git stash -u", "git commit -am x", "cat .gitignore", "git push -f",
	} {
		if p.warnsOfCopy(command, ".env") {
			t.Errorf("a warning for %s", command)
		}
	}
}

func TestABuildsContextGoesByItsIgnoreFile(t *testing.T) {
	p := newProject(t)
	for text, isCopied := range map[string]bool{
		"web/.env": false, "**/.env*": false, "/web/": false, "*/.env\r\n": false, "*\n!dist": false, "**": false,
		".env": true, "#web": true, "web\n!web/.env": true, "*\n!web": true, "**/.env.*": true, "": true,
	} {
		if p.write(".dockerignore", text); p.warnsOfCopy("docker build .", "web/.env") != isCopied {
			t.Errorf("with %q, a warning is wanted: %t", text, isCopied)
		}
	}
}
