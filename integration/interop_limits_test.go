//go:build linux && interop

package integration

import (
	"net/http"
	"net/http/cgi"
	"os/exec"
	"testing"
)

func TestInteropLimitsWithGitAndCurl(t *testing.T) {
	need(t, "git")
	w, api := boundDesk(t, "--read-only")
	w.set("CLIENT_SECRET", "made&up secret+1", "--host", api.host, "--ca", api.ca, "--body", "--allow", "POST /token", "--allow", "GET /a,b")
	w.start("list").exits(0, "read-only", "only for POST /token, GET /a,b", "in bodies too")
	w.shell(`git init -q served && git -C served -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m first && git -C served config http.receivepack true`).exits(0)
	git, _ := exec.LookPath("git")
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Root: "/files", Env: []string{"GIT_PROJECT_ROOT=" + w.dir, "GIT_HTTP_EXPORT_ALL=1"}}
	api.files = http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != value {
			out.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			out.WriteHeader(http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(out, r)
	})

	p := w.start("exec", "K,CLIENT_SECRET", "--", "sh", "-c", `curl -s -d "client_secret=$CLIENT_SECRET" `+api.url+`/token &&
		git clone -q "https://me:$K@`+api.host+`/files/served" clone && git -C clone log --format=%s && git -C clone push -q origin HEAD:pushed`)
	w.dialog("Placeholder only:").reads("(read-only)").allow()
	p.exits(1, "first", "K may not be used for POST", "POST is not a read")
	has(t, api.heard.String(), "client_secret=made%26up+secret%2B1")
	w.absent("served/.git/refs/heads/pushed")
	w.start("audit").exits(0, "1 POST "+api.host+"/token", "POST "+api.host+"/files/served/git-upload-pack", "egress")
}
