package clients

import (
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// gitHelper is a credential helper that reads the placeholder from a file, because other users can read a command
// line. It stores nothing. It keeps a user name from the remote's URL. Hosts that accept a token accept
// x-access-token, or any name.
const gitHelper = `!f() { test "$1" = get || return 0; grep -q '^username=' || echo username=x-access-token; cat '%s'; }; f`

// gitFallback is like gitHelper, but first tries the user's own helpers. It calls them through a git without these
// settings, so that they never save the placeholder.
const gitFallback = `!own() { printf '%%s\n' "$asked" | ` +
	`GIT_CONFIG_COUNT=%[2]d GIT_TERMINAL_PROMPT=0 GIT_ASKPASS= git credential "$1" 2>/dev/null; }; ` +
	`f() { asked=$(cat); key=$(cat '%[1]s'); case "$1:$asked" in *"$key"*) ;; store:*) own approve;; erase:*) own reject;; ` +
	`get:*) own fill || { printf '%%s\n' "$asked" | grep -q '^username=' || echo username=x-access-token; ` +
	`printf '%%s\n' "$key"; };; esac; }; f`

// gitLabels is how many labels under a wildcard are configured, because git's * matches only one.
const gitLabels = 4

// setUpGit adds git settings for each bound host's URLs. The user's helpers, proxy and roots still apply to other hosts.
func (s *Setup) setUpGit(bundle string) {
	var settings strings.Builder
	var done []Host
	count, _ := strconv.Atoi(s.Env["GIT_CONFIG_COUNT"])
	named := slices.DeleteFunc(slices.Clone(s.Route.Keys), func(key Key) bool { return !key.Named })
	others := slices.DeleteFunc(slices.Clone(s.Route.Keys), func(key Key) bool { return key.Named })
	for i, key := range slices.Concat(named, others) {
		password := s.file(fmt.Sprint("git-password-", i), []byte("password="+key.Placeholder+"\n"))
		password = strings.ReplaceAll(filepath.ToSlash(password), "'", `'\''`)
		helper := fmt.Sprintf(gitFallback, password, count)
		if key.Named {
			helper = fmt.Sprintf(gitHelper, password)
		}
		for _, host := range key.Hosts {
			if slices.Contains(done, host) {
				continue
			}
			done = append(done, host)
			for _, url := range gitURLs(host) {
				// The empty helper drops the user's own, which would save the placeholder.
				fmt.Fprintf(&settings, "[credential %s]\n\thelper =\n\thelper = %s\n", gitQuote(url), gitQuote(helper))
				fmt.Fprintf(&settings, "[http %s]\n\tproxy = %s\n\tproxyAuthMethod = basic\n\tsslCAInfo = %s\n",
					gitQuote(url), gitQuote(s.Route.URL), gitQuote(bundle))
				settings.WriteString("\tschannelUseSSLCAInfo = true\n\tschannelCheckRevoke = false\n")
			}
		}
	}
	s.set(fmt.Sprint("GIT_CONFIG_KEY_", count), "include.path")
	s.set(fmt.Sprint("GIT_CONFIG_VALUE_", count), s.file("git.config", []byte(settings.String())))
	s.set("GIT_CONFIG_COUNT", strconv.Itoa(count+1))
}

func gitURLs(host Host) []string {
	urls := []string{"https://" + net.JoinHostPort(host.Name, host.Port)}
	for strings.HasPrefix(host.Name, "*.") && len(urls) < gitLabels {
		host.Name = "*." + host.Name
		urls = append(urls, "https://"+net.JoinHostPort(host.Name, host.Port))
	}
	return urls
}

func gitQuote(text string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(text) + `"`
}
