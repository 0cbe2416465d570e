package confine

import (
	"fmt"
	"os"
	"slices"
	"strings"
)

// loginFiles are where programs keep credentials. See [expand] for the syntax.
const loginFiles = `
	~/.ssh ~/.gnupg $GNUPGHOME ~/.netrc $NETRC ~/.authinfo ~/.git-credentials $XDG_CONFIG_HOME/git/credentials ~/.git-credential-cache
	$XDG_CACHE_HOME/git/credential $XDG_CONFIG_HOME/gh $GH_CONFIG_DIR $XDG_CONFIG_HOME/hub $XDG_CONFIG_HOME/glab-cli

	~/.aws $AWS_SHARED_CREDENTIALS_FILE $AWS_WEB_IDENTITY_TOKEN_FILE ~/.awsvault ~/.s3cfg ~/.boto ~/.azure $AZURE_CONFIG_DIR ~/.oci
	~/.config/gcloud $XDG_CONFIG_HOME/gcloud $CLOUDSDK_CONFIG $GOOGLE_APPLICATION_CREDENTIALS
	$XDG_CONFIG_HOME/configstore/firebase-tools.json ~/.kube $KUBECONFIG ~/.docker $DOCKER_CONFIG
	$XDG_CONFIG_HOME/containers/auth.json $XDG_CONFIG_HOME/helm/registry $XDG_CONFIG_HOME/helm/repositories.yaml
	~/.terraformrc ~/.terraform.d/credentials.tfrc.json ~/.pulumi/credentials.json $XDG_CONFIG_HOME/sops/age $SOPS_AGE_KEY_FILE
	$XDG_CONFIG_HOME/doctl $XDG_CONFIG_HOME/hcloud $XDG_CONFIG_HOME/rclone $XDG_CONFIG_HOME/stripe $XDG_CONFIG_HOME/netlify
	$XDG_CONFIG_HOME/.wrangler/config $XDG_DATA_HOME/com.vercel.cli ~/.wrangler/config ~/.fly/config.yml ~/.railway/config.json
	~/.supabase/access-token ~/.cloudflared ~/.databrickscfg ~/.sentryclirc

	~/.pgpass $PGPASSFILE ~/.pg_service.conf ~/.postgresql/postgresql.key ~/.my.cnf ~/.mylogin.cnf

	~/.npmrc $NPM_CONFIG_USERCONFIG $npm_config_userconfig ~/.yarnrc.yml ~/.bunfig.toml ~/.pypirc $XDG_CONFIG_HOME/pypoetry/auth.toml
	$XDG_DATA_HOME/uv/credentials $CARGO_HOME/credentials $CARGO_HOME/credentials.toml ~/.gem/credentials
	$XDG_DATA_HOME/gem/credentials ~/.m2/settings.xml ~/.m2/settings-security.xml $GRADLE_USER_HOME/gradle.properties
	~/.composer/auth.json $XDG_CONFIG_HOME/composer/auth.json ~/.huggingface/token $XDG_CACHE_HOME/huggingface/*token*

	~/.1password $XDG_DATA_HOME/python_keyring ~/.doppler ~/.infisical ~/.pki

	~/.mozilla ~/.thunderbird ~/.librewolf ~/.var/app ~/snap/firefox ~/snap/chromium $XDG_CONFIG_HOME/mozilla
	$XDG_CONFIG_HOME/google-chrome* $XDG_CONFIG_HOME/chromium $XDG_CONFIG_HOME/BraveSoftware $XDG_CONFIG_HOME/microsoft-edge*
	$XDG_CONFIG_HOME/vivaldi $XDG_CONFIG_HOME/opera $XDG_CONFIG_HOME/Slack ~/Library/Safari ~/Library/Cookies
	~/Library/Application%20Support/Firefox ~/Library/Application%20Support/Google/Chrome ~/Library/Application%20Support/Chromium
	~/Library/Application%20Support/BraveSoftware ~/Library/Application%20Support/Microsoft%20Edge ~/Library/Application%20Support/Arc

	~/Library/Application%20Support/com.vercel.cli ~/Library/Preferences/netlify ~/Library/Preferences/.wrangler/config
	~/Library/Application%20Support/doctl ~/Library/Application%20Support/sops/age ~/Library/Application%20Support/glab-cli
	~/Library/Application%20Support/pypoetry/auth.toml ~/Library/Preferences/pypoetry/auth.toml ~/Library/Preferences/pnpm/rc
	~/Library/Preferences/helm/registry ~/Library/Preferences/helm/repositories.yaml ~/Library/Application%20Support/Slack
	~/Library/Application%20Support/Code/User/globalStorage ~/Library/Application%20Support/Cursor/User/globalStorage
	~/Library/Application%20Support/Claude ~/Library/Application%20Support/Vivaldi ~/Library/Thunderbird
	~/Library/Group%20Containers/*1password*

	~/.claude.json $CLAUDE_CONFIG_DIR/.claude.json $CLAUDE_CONFIG_DIR/.credentials.json $CODEX_HOME/auth.json
	$CODEX_HOME/.credentials.json ~/.gemini/*oauth* ~/.gemini/.env $XDG_DATA_HOME/opencode/*auth.json $XDG_CONFIG_HOME/github-copilot
	~/.copilot/config.json $XDG_CONFIG_HOME/cursor/auth.json ~/.mcp-auth $XDG_CONFIG_HOME/Code/User/globalStorage
	$XDG_CONFIG_HOME/Cursor/User/globalStorage

	~/.bash_history ~/.zsh_history $XDG_DATA_HOME/fish/fish_history ~/.psql_history`

func credentials(userHome string) []string {
	return expand(userHome, loginFiles+managerStores, os.Getenv)
}

// daemonSockets returns the sockets, and directories of them, whose daemons sign for the user or act outside confinement.
func daemonSockets(userHome string) []string {
	const inRuntimeDir = "docker.sock docker podman gnupg"
	paths := slices.Concat(
		joinAll(fmt.Sprint("/run/user/", os.Getuid()), inRuntimeDir), joinAll(os.Getenv("XDG_RUNTIME_DIR"), inRuntimeDir),
		expand(userHome, `/var/run/docker.sock /run/docker.sock /run/docker /run/podman /run/containerd /run/buildkit /run/crio /run/k3s
			/run/libvirt /var/lib/incus/unix.socket /var/lib/lxd/unix.socket /var/snap/lxd/common/lxd/unix.socket
			/mnt/wsl/docker-desktop /run/dbus /run/systemd/private ~/.colima ~/.lima ~/.orbstack/run ~/.rd/docker.sock
			$XDG_DATA_HOME/containers/podman/machine ~/Library/Containers/com.docker.docker`, os.Getenv),
	)
	named := expand(userHome, `$SSH_AUTH_SOCK /tmp/ssh-*/agent.* $TMPDIR/ssh-*/agent.* /tmp/vscode-ssh-auth-*
		/tmp/com.apple.launchd.*/Listeners ~/.bitwarden-ssh-agent.sock`, os.Getenv)
	for _, name := range []string{"DOCKER_HOST", "CONTAINER_HOST"} {
		named = append(named, strings.TrimPrefix(os.Getenv(name), "unix://"))
	}
	// Accept only real sockets. Anybody can put a link at these paths, to something that must not be hidden.
	for _, path := range named {
		if info, err := os.Stat(path); err == nil && info.Mode().Type() == os.ModeSocket {
			paths = append(paths, path)
		}
	}
	return slices.DeleteFunc(paths, func(path string) bool { return !strings.HasPrefix(path, "/") })
}
