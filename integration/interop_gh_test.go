//go:build linux && interop

package integration

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
)

// ghTokens are made up, by host. The second has the form of old ones, which nothing tells from a commit's hash.
var ghTokens = map[string]string{
	"api.github.com":  "gho_madeUp0gh1Login2madeUp3gh4Login5made",
	"git.example.com": "6d1f0c9ab37e42d58c06f7a19be4d3205a8c71fe",
}

// serveGitHub answers as much as signing in and listing pull requests take, and only for the host's own token.
func serveGitHub(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Oauth-Scopes", "repo, read:org")
	switch token := ghTokens[r.Host]; {
	case r.Header.Get("Authorization") != "token "+token:
		w.WriteHeader(http.StatusUnauthorized)
		fmt.Fprint(w, `{"message": "Requires authentication"}`)
	case strings.Contains(string(body), "pullRequests"):
		fmt.Fprintf(w, `{"data": {"repository": {"pullRequests": {"totalCount": 1,
			"nodes": [{"number": 7, "title": "Orders at %s", "state": "OPEN"}]}}}}`, r.Host)
	case strings.HasSuffix(r.URL.Path, "/echo"):
		fmt.Fprintf(w, `{"heard": %q}`, token)
	default:
		fmt.Fprint(w, `{"data": {"viewer": {"login": "ada"}}}`)
	}
}

func TestInteropGHWorksForAnAgentThatNeverGetsTheToken(t *testing.T) {
	need(t, "git", clientTools+"/bin/gh")
	if !hasOwnNetwork(t) {
		return
	}
	standIn(t, http.HandlerFunc(serveGitHub), []string{"github.com", "api.github.com", "git.example.com"})
	// In this network every display's number looks free, so the display would take another test's socket.
	newWorld(t).shell("mkdir -p /tmp/.X11-unix && mount -t tmpfs -o mode=1777 sockets /tmp/.X11-unix").exits(0)
	token, plain := ghTokens["api.github.com"], ghTokens["git.example.com"]
	w := emptyDesk(t).with("PATH="+os.Getenv("PATH")+":"+clientTools+"/bin", "GH_NO_UPDATE_NOTIFIER=1", "GH_TELEMETRY=0")
	w.shell(`git init -q && git remote add origin https://github.com/team/shop && echo `+token+` | gh auth login --with-token &&
		echo `+plain+` | gh auth login --with-token --hostname git.example.com --insecure-storage && gh pr list`).exits(0, "Orders")
	w.nowhereOnDisk(token)

	w.start("init", "claude", "--dry-run").exits(0, "gh is signed in", "GH_TOKEN", "GH_ENTERPRISE_TOKEN")
	w.absent(w.home + "/store.json")
	p := w.start("init", "claude", "--yes")
	w.dialog("/gh auth token --hostname github.com", "*.github.com").deny()
	w.dialog("GH_ENTERPRISE_TOKEN").deny()
	p.exits(0, "GH_TOKEN was not stored")

	// Each confined way to run gh fails, and names the way that works.
	const way = "--from-command 'gh auth token'"
	w.set("K", value)
	shell := func(script string) *process {
		return w.spawn(w.command(w.root+"/home/.local/share/keygrant/shell/bash", "-c", script))
	}
	shell("gh pr list").exits(1, way, "run_with_secrets")
	w.allowed("exec", "K", "--", "gh", "pr", "list").exits(1, way)
	a := w.agent()
	call := a.run("gh pr list")
	w.dialog().allow()
	call.fails("exit status", way)

	p = w.start("init", "claude", "--yes")
	w.dialog("GH_TOKEN").allow()
	w.dialog("GH_ENTERPRISE_TOKEN", "bound to git.example.com").allow()
	lacks(t, p.exits(0, "stored GH_TOKEN"), token, plain)
	lacks(t, w.start("init", "claude", "--yes").exits(0), "gh is signed in")
	lacks(t, shell("cat ~/.config/gh/hosts.yml").exits(0, "oauth_token", "REDACTED"), plain)

	const script = `gh pr list && gh pr list -R git.example.com/team/shop && gh api echo && { gh auth token; env; } > held`
	call = a.inProject(script)
	d := w.dialog("/gh auth token")
	lacks(t, d.shows(), "keyring")
	d.allow()
	lacks(t, call.succeeds("Orders at api.github.com", "Orders at git.example.com", "REDACTED"), token, plain)
	has(t, w.read("held"), "GH_TOKEN=")
	lacks(t, w.read("held"), token, plain)
	w.nowhereOnDisk(token)

	shell(`! gh config set pager made-up`).exits(0)
	w.absent(w.root + "/home/.local/share/gh/extensions")
	w.start("init", "--undo", "--yes").exits(0)
	w.shell("gh pr list").exits(0, "Orders")
}
