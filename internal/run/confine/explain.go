package confine

import (
	"cmp"
	"regexp"
	"strings"
)

const (
	needsRights  = "sudo, or another program that gains privileges"
	needsWindow  = "a window"
	needsKeyring = "the keyring or the session bus"
	needsGit     = "to change git's config or hooks, as setting a branch's upstream and installing hooks do"
	needsGH      = "gh's login"
)

// Remedy returns advice for a need that Explain found. Most needs are met only by running unconfined, and for those
// it returns otherwise.
func Remedy(needs, otherwise string) string {
	if needs != needsGH {
		return otherwise
	}
	return "To share that login, the user runs `keygrant init` or `keygrant set GH_TOKEN --from-command 'gh auth token'`, once. " +
		"Then run gh through run_with_secrets or `keygrant exec`, with the secret GH_TOKEN (GH_ENTERPRISE_TOKEN for a company's server)."
}

// A symptom is output that suggests that confinement blocked something. texts holds lower-case alternatives,
// separated by |. needs completes the sentence "the command seems to need".
type symptom struct{ needs, texts string }

// definiteSymptoms count even if the command succeeds. The keyring's come first, since those messages mention the display too.
var definiteSymptoms = []symptom{
	{needsKeyring, `cannot autolaunch d-bus|unable to autolaunch a dbus|cannot spawn a message bus`},
	{needsRights, `"no new privileges" flag|sudo must be owned by uid 0|sudo.conf is owned by uid 65534`},
	{needsWindow, ` open display|missing x server|xdg-open: no method`},
	{needsGit, `.git/config: device or resource busy|.git/config: read-only file system`},
}

var gitBlocked = symptom{"git to replace a guarded file. A merge stops halfway: `git restore` the files that it has changed, " +
	"before you repeat it. A stash is saved, and needs only `git restore` of the guarded file", `unable to unlink old`}

var ghSignedOut = symptom{needsGH, `gh auth login|try authenticating with:  gh auth|no oauth token found for`}

// symptoms count only if the command fails.
var symptoms = []symptom{
	gitBlocked,
	ghSignedOut,
	{needsRights, `no new privileges|must be owned by uid 0|is owned by uid 65534|effective uid is not 0|` +
		`cap_net_raw|snap-confine|newuidmap`},
	{"to ask for gpg's passphrase, from an agent that cannot reach the terminal (`gpgconf --kill gpg-agent` ends that agent)",
		`gpg: signing failed: no such file|decryption failed: no such file|gpg: signing failed: permission denied`},
	{needsWindow, `$display|no display|connect to x server|connect to display`},
	{needsKeyring, `d-bus|dbus|org.freedesktop.secret|keyring|libsecret|connect to bus|connect to user scope bus`},
	{"a terminal multiplexer that runs outside", `no server running on|/tmux-|no sockets found|no screen session`},
	{"keygrant itself", `this shell is confined`},
	{"to change an env file, keygrant, an agent's config or a shell's start-up file",
		`read-only file system|device or resource busy|erofs|ebusy`},
}

// Explain guesses from a failed command's output what confinement blocked. It returns "" if nothing matches.
func (l Level) Explain(output string) string {
	if l == "" {
		return ""
	}
	return cmp.Or(ExplainDefinite(output), firstMatch(symptoms, output))
}

// ExplainDefinite is Explain for a confined command that succeeded, or is still running.
func ExplainDefinite(output string) string { return firstMatch(definiteSymptoms, output) }

func firstMatch(symptoms []symptom, output string) string {
	output = strings.ToLower(output)
	for _, symptom := range symptoms {
		for text := range strings.SplitSeq(symptom.texts, "|") {
			if strings.Contains(output, text) {
				return symptom.needs
			}
		}
	}
	return ""
}

// GitSkippedFile reports whether git's output says that it could not replace a guarded file. Git may still exit with 0.
func (l Level) GitSkippedFile(output string) bool {
	return l != "" && unlinkRefused.MatchString(output)
}

var unlinkRefused = regexp.MustCompile(`(?m)^(error|warning): unable to unlink .*: (Device or resource busy|Read-only file system)`)

// passSymptoms suggest that the extra limits of a pass blocked something.
var passSymptoms = []symptom{
	gitBlocked,
	ghSignedOut,
	{"Docker or Podman", `docker.sock|docker daemon|docker api|podman.sock|connect to podman|valid docker environment|container runtime`},
	{"ssh-agent, or a key in ~/.ssh", `authentication agent|connecting to agent|(publickey|host key verification failed|ssh_auth_sock`},
	{"gpg-agent, or a signing key", `failed to sign|no secret key|gpg-agent|couldn't load public key`},
	{"a credential file, such as ~/.aws or ~/.npmrc", `unable to locate credentials|could not load credentials|` +
		`config profile (|default credentials|gcloud auth login|az login|could not read username|eneedauth|npm login|` +
		`code e401|no password supplied|current-context|localhost:8080 was refused|cargo login`},
	{needsGit, `could not lock config|could not write config|.git/hooks|.husky`},
	{"to write outside the project, or to git's hooks, git's config or an agent's settings",
		`read-only file system|device or resource busy|erofs|ebusy`},
}

// ExplainUnderPass is Explain for the extra limits of a pass.
func (l Level) ExplainUnderPass(output string) string {
	if l == "" {
		return ""
	}
	needs := firstMatch(passSymptoms, output)
	if l == Seatbelt && needs == "" {
		return firstMatch([]symptom{{"a credential file, or to write outside the project", "operation not permitted|eperm"}}, output)
	}
	return needs
}
