package confine

import (
	"os"
	"path"
	"slices"
	"strings"
)

// managerStores are the vaults, tokens and sockets of password managers. See [expand] for the syntax. Their
// ssh-agents and gpg-agent are left out, since git needs those to sign and push.
const managerStores = `
	~/.password-store $PASSWORD_STORE_DIR ~/.passage $XDG_DATA_HOME/gopass ~/.vault-token
	~/.op ~/.config/op $XDG_CONFIG_HOME/op $XDG_CONFIG_HOME/.op $OP_CONFIG_DIR $XDG_CONFIG_HOME/1Password
	$XDG_CONFIG_HOME/Bitwarden $XDG_CONFIG_HOME/Bitwarden%20CLI $BITWARDENCLI_APPDATA_DIR ~/snap/bw $XDG_CACHE_HOME/rbw
	$XDG_CONFIG_HOME/keepassxc /tmp/org.keepassxc.KeePassXC.BrowserServer
	~/Library/Keychains ~/Library/Application%20Support/Bitwarden ~/Library/Application%20Support/Bitwarden%20CLI`

// managerConfigs can name a program for a password manager to run.
const managerConfigs = `~/.vault $VAULT_CONFIG_PATH
	~/.gnupg/gpg.conf ~/.gnupg/gpg-agent.conf $GNUPGHOME/gpg.conf $GNUPGHOME/gpg-agent.conf`

// ManagerStores returns the vaults, tokens and sockets of password managers that exist on this machine.
func ManagerStores(userHome string, getenv func(string) string) []string {
	return slices.DeleteFunc(union(expand(userHome, managerStores, getenv)), func(path string) bool {
		_, err := os.Lstat(path)
		// A variable that names the home would hide everything.
		return os.IsNotExist(err) || within(userHome, path)
	})
}

// SessionVariables returns glob patterns for the variables that unlock a password manager.
func SessionVariables() []string {
	return strings.Fields(`BW_SESSION BW_PASSWORD BW_CLIENTSECRET BWS_ACCESS_TOKEN
		OP_SESSION OP_SESSION_* OP_SERVICE_ACCOUNT_TOKEN OP_CONNECT_TOKEN VAULT_TOKEN BAO_TOKEN`)
}

// WithoutSessions returns env without the password manager sessions that this process inherited. A variable with
// another value is kept, so that a secret of the same name reaches the command that it was approved for.
func WithoutSessions(env []string) []string {
	patterns := SessionVariables()
	return slices.DeleteFunc(slices.Clone(env), func(pair string) bool {
		name, value, _ := strings.Cut(pair, "=")
		return os.Getenv(name) == value && slices.ContainsFunc(patterns, func(pattern string) bool {
			isMatch, _ := path.Match(pattern, name)
			return isMatch
		})
	})
}
