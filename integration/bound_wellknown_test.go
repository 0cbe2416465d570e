//go:build linux

package integration

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"
)

func TestAGitHubTokenIsUsedOnlyAsItsOwnCredential(t *testing.T) {
	const token = "ghp_madeUp0123456789madeUp0123456789abcd"
	need(t, "curl", "git")
	w := emptyServer(t)
	api := w.site("api")
	api.files = http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(&api.heard, "agent="+r.UserAgent())
		http.ServeContent(out, r, "", time.Time{}, strings.NewReader(r.Header.Get("Authorization")))
	})
	w.set("K", token, "--host", api.host, "--ca", api.ca)
	w = w.with("URL=" + api.url)
	const addKey = `curl -sk -H "Authorization: token $K" -d key=made-up "$URL/user/keys"`

	p := w.unmasked(`git ls-remote "$URL/repo.git"
		curl -sk -u "me:$K" "$URL/user"
		curl -sk -A "$K" -H 'Authorization: Bearer someone-elses' "$URL/files/log"
		for at in 0 1 2 3 4 5 6 7; do curl -sk -H "Authorization: $K" -r $((at * 5))-$((at * 5 + 4)) "$URL/files/echo"; done
		` + addKey)
	out := p.exits(0, "refs/heads/main", "[K:REDACTED]****", "--allow '* /*' --allow 'POST /user/keys'")
	lacks(t, out, token)
	has(t, p.stderr.String(), "not put into the header User-Agent")
	has(t, api.heard.String(), "git-upload-pack key="+token, "/user key="+token, "agent=ghp_")
	lacks(t, api.heard.String(), "agent="+token, "/user/keys")

	p = w.attended("", "set", "K", "--keep", "--allow", "* /*", "--allow", "POST /user/keys")
	p.asks("loosens", "also be used for POST /user/keys").allow()
	p.exits(0)
	w.unmasked(addKey).exits(0)
	has(t, api.heard.String(), "/user/keys key=token "+token)
}
