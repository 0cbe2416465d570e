package usual

import (
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"keygrant/internal/command/shell"
	"keygrant/internal/lazy"
	"keygrant/internal/redact/keyshape"
	"keygrant/internal/sys/disk"
)

const (
	gitHubHost    = "github.com"
	ghDirVariable = "GH_CONFIG_DIR"
)

// The variables from which gh takes a token.
const (
	GHVariable           = "GH_TOKEN"
	GHEnterpriseVariable = "GH_ENTERPRISE_TOKEN"
)

// A GHLogin is a host that gh is signed in to.
type GHLogin struct {
	Host string
	// File is the config that lists it.
	File string
	// PlainToken is set if gh keeps the token in its config, and not in the keyring.
	PlainToken string
}

// Variable returns the variable from which gh reads this host's token.
func (l GHLogin) Variable() string {
	if l.Host == gitHubHost || strings.HasSuffix(l.Host, ".ghe.com") {
		return GHVariable
	}
	return GHEnterpriseVariable
}

// Command returns the command that prints the token, given gh's path. It must work without this process's variables.
func (l GHLogin) Command(gh string) string {
	args := []string{gh, "auth", "token", "--hostname", l.Host}
	if dir := filepath.Dir(l.File); dir != defaultGHDir() {
		args = append([]string{"env", ghDirVariable + "=" + dir}, args...)
	}
	return shell.Join(args)
}

func defaultGHDir() string {
	if runtime.GOOS == "windows" {
		return filepath.Join(os.Getenv("APPDATA"), "GitHub CLI")
	}
	user, _ := os.UserHomeDir()
	return filepath.Join(user, ".config", "gh")
}

// GHDir returns where gh keeps its config when the person runs it.
func GHDir() string {
	if dir := os.Getenv(ghDirVariable); filepath.IsAbs(dir) {
		return dir
	}
	if dir := os.Getenv("XDG_CONFIG_HOME"); filepath.IsAbs(dir) {
		return filepath.Join(dir, "gh")
	}
	return defaultGHDir()
}

var hostName = lazy.Regexp(`^[a-z0-9][a-z0-9.-]*$`)

// GHLogins returns gh's logins, github.com first. It reads gh's config, because running gh would need an approval.
func GHLogins(dir string) (logins []GHLogin) {
	var hosts map[string]struct {
		User  string `yaml:"user"`
		Token string `yaml:"oauth_token"`
	}
	file := filepath.Join(dir, "hosts.yml")
	data, _ := disk.Read(file, 1<<16)
	if yaml.Unmarshal(data, &hosts) != nil {
		return nil
	}
	for _, host := range slices.Sorted(maps.Keys(hosts)) {
		login := GHLogin{Host: host, File: file, PlainToken: hosts[host].Token}
		switch {
		case !hostName().MatchString(host), hosts[host].User == "" && login.PlainToken == "":
		case host == gitHubHost:
			logins = slices.Insert(logins, 0, login)
		default:
			logins = append(logins, login)
		}
	}
	return logins
}

var ghAuthToken = lazy.Regexp(`^auth token(?: (?:--hostname[ =]|-h )([a-z0-9.-]+))?$`)

// ForCommand returns the binding for what a command prints. It knows only gh's token.
func ForCommand(args []string) Binding {
	dir := defaultGHDir()
	if shell.ProgramName(args[0]) == "env" && len(args) > 2 {
		if moved, ok := strings.CutPrefix(args[1], ghDirVariable+"="); ok {
			dir, args = moved, args[2:]
		}
	}
	match := ghAuthToken().FindStringSubmatch(strings.Join(args[1:], " "))
	if shell.ProgramName(args[0]) != "gh" || match == nil {
		return Binding{}
	}
	host := match[1]
	if logins := GHLogins(dir); host == "" && len(logins) == 1 { // which is then gh's default
		host = logins[0].Host
	}
	if host == "" || host == gitHubHost {
		return Binding{Kind: "a GitHub token", Hosts: keyshape.GitHubHosts()}
	}
	return Binding{Kind: "a GitHub token", Hosts: []string{host, "*." + host}}
}
