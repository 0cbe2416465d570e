package confine

import (
	"cmp"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// caches lists where package managers and compilers keep what they can fetch or build again. No entry holds a tool's
// settings or installed programs. See [expand] for the syntax of dirs.
var caches = []struct {
	// indicators are programs on PATH, or files in the project, that show that the tool is in use.
	indicators, dirs string
}{
	{"npm package.json", npmCaches + " $CACHE/node-gyp $XDG_CACHE_HOME/prisma"},
	{"pnpm pnpm-lock.yaml", pnpmCaches + " $XDG_STATE_HOME/pnpm"},
	{"yarn yarn.lock", "$CACHE/yarn $YARN_CACHE_FOLDER ~/.yarn/berry"},
	{bunIndicators, bunCaches},
	{"deno deno.json", "$CACHE/deno $DENO_DIR"},
	{"pre-commit .pre-commit-config.yaml", preCommitCaches},
	{"playwright.config.ts playwright.config.js", "$CACHE/ms-playwright"},
	{"pip pip3 requirements.txt pyproject.toml", "$CACHE/pip $PIP_CACHE_DIR"},
	{"uv uv.lock", uvCaches},
	{"poetry poetry.lock", "$CACHE/pypoetry $POETRY_CACHE_DIR"},
	{"go go.mod", "$CACHE/go-build $GOCACHE $GOPATH/pkg/mod $GOPATH/pkg/sumdb $GOMODCACHE $CACHE/golangci-lint"},
	{"cargo Cargo.toml", "$CARGO_HOME/registry $CARGO_HOME/git"},
	{"mvn pom.xml", "~/.m2/repository ~/.m2/wrapper"},
	{"gradle gradlew", "$GRADLE_USER_HOME/caches $GRADLE_USER_HOME/wrapper $GRADLE_USER_HOME/native " +
		"$GRADLE_USER_HOME/.tmp $GRADLE_USER_HOME/notifications $GRADLE_USER_HOME/workers " + gradleDaemons},
	{"sbt build.sbt", "$CACHE/coursier ~/.ivy2/cache"},
	{"composer composer.json", "$CACHE/composer"},
	{"bundle Gemfile", "~/.bundle/cache $XDG_CACHE_HOME/gem"},
	{"dotnet", "~/.nuget/packages $NUGET_PACKAGES $XDG_DATA_HOME/NuGet"},
	{"mix mix.exs", "~/.hex/packages"},
	{"dart pubspec.yaml", "~/.pub-cache/hosted ~/.pub-cache/hosted-hashes ~/.pub-cache/_temp"},
	{"zig build.zig", "$XDG_CACHE_HOME/zig"},
	{"ccache", "$CACHE/ccache $CCACHE_DIR"},
}

// npx, pnpm dlx, bunx, uvx and pre-commit run code from these caches in any directory. A command under a pass could
// plant code there, and forge any checksum that they verify.
const (
	npmCaches       = "~/.npm $npm_config_cache $NPM_CONFIG_CACHE $XDG_CACHE_HOME/node/corepack $COREPACK_HOME"
	pnpmCaches      = "$PNPM_HOME/store $CACHE/pnpm"
	bunCaches       = "$BUN_INSTALL/install/cache $BUN_INSTALL_CACHE_DIR"
	uvCaches        = "$XDG_CACHE_HOME/uv $UV_CACHE_DIR"
	preCommitCaches = "$XDG_CACHE_HOME/pre-commit $PRE_COMMIT_HOME"
)

const bunIndicators = "bun bun.lock bun.lockb"

// passCaches maps each of those caches that is writable to a separate directory for passes. That directory is mounted
// at the usual path, as pnpm refuses a node_modules that was installed from a store at another path.
func passCaches(userHome string, writable []string) map[string]string {
	getenv, dirs := cacheEnvironment(userHome), map[string]string{}
	list := strings.Join([]string{npmCaches, pnpmCaches, bunCaches, uvCaches, preCommitCaches}, " ")
	for _, cache := range resolved(expand(userHome, list, getenv)...) {
		if slices.Contains(writable, cache) {
			dirs[cache] = filepath.Join(followLinks(getenv("CACHE")), "keygrant-pass", url.PathEscape(cache))
			_ = os.MkdirAll(dirs[cache], 0o700) // if this fails, so does the mount, and nothing runs
		}
	}
	return dirs
}

// bunxDirs returns the packages that bunx has installed. It keeps them directly in the temporary directory.
func (p *PassLimits) bunxDirs() []string {
	if p.TempDir == "" {
		return nil
	}
	return globIn(filepath.Dir(p.TempDir), fmt.Sprintf("bunx-%d-*", os.Getuid()))
}

// passTempDir returns a temporary directory that only passes use, so that bunx can install packages. It returns "" if
// Bun is not in use.
func passTempDir(root string) string {
	if !isInUse(bunIndicators, root) {
		return ""
	}
	dir := filepath.Join(followLinks(os.TempDir()), fmt.Sprint("keygrant-pass-", os.Getuid()))
	// Another user could have taken the name, and only its owner can set its mode.
	if _ = os.Mkdir(dir, 0o700); isLink(dir) || os.Chmod(dir, 0o700) != nil { //nolint:gosec // it is a directory
		dir, _ = os.MkdirTemp(filepath.Dir(dir), "keygrant-pass-")
	}
	return dir
}

// gradleDaemons holds the addresses of Gradle daemons. With one, a command could hand its build to an unconfined Gradle.
const gradleDaemons = "$GRADLE_USER_HOME/daemon"

// makeCaches returns the shared cache directories, and the private ones, which each command must see as empty. It
// creates those of the tools in use, since a command under a pass cannot.
func makeCaches(userHome, root string) (shared, private []string) {
	getenv := cacheEnvironment(userHome)
	private = expand(userHome, gradleDaemons, getenv)
	for _, cache := range caches {
		dirs := expand(userHome, cache.dirs, getenv)
		isMissing := slices.ContainsFunc(dirs, func(dir string) bool { return !exists(dir) })
		if isMissing && isInUse(cache.indicators, root) {
			for _, dir := range dirs {
				_ = os.MkdirAll(dir, 0o700) // the tool will say so if it needs it
			}
		}
		shared = append(shared, dirs...)
	}
	return slices.DeleteFunc(shared, func(dir string) bool { return slices.Contains(private, dir) }), private
}

func isInUse(indicators, root string) bool {
	return slices.ContainsFunc(strings.Fields(indicators), func(indicator string) bool {
		_, err := exec.LookPath(indicator)
		return err == nil || exists(filepath.Join(root, indicator))
	})
}

// cacheEnvironment returns a Getenv that also knows what `go env -w` has set, and the defaults that differ by system.
func cacheEnvironment(userHome string) func(string) string {
	known := map[string]string{"PNPM_HOME": filepath.Join(dataHome(userHome), "pnpm")}
	if runtime.GOOS == "darwin" {
		known["PNPM_HOME"] = filepath.Join(userHome, "Library", "pnpm")
	}
	known["CACHE"], _ = os.UserCacheDir()
	config, _ := os.UserConfigDir()
	for line := range strings.Lines(readText(filepath.Join(config, "go", "env"))) {
		if name, value, _ := strings.Cut(strings.TrimSpace(line), "="); strings.HasPrefix(name, "GO") {
			known[name] = value
		}
	}
	return func(name string) string {
		if name == "CACHE" {
			return known[name]
		}
		return cmp.Or(os.Getenv(name), known[name])
	}
}

// cacheVariables returns default variables that keep uvx and pnpm working under a pass. uvx must write to its
// directory of installed tools, so it gets another one. pnpm cannot make hard links to its usual store, and would
// start a new store in the project unless told which one to use.
func cacheVariables(userHome, root string) (variables []string) {
	for _, dir := range expand(userHome, "$XDG_CACHE_HOME/uv/tools", os.Getenv) {
		variables = append(variables, "UV_TOOL_DIR="+dir)
	}
	stores := expand(userHome, "$PNPM_HOME/store", cacheEnvironment(userHome))
	if len(stores) == 0 || !exists(stores[0]) {
		return variables
	}
	variables = append(variables, "pnpm_config_store_dir="+stores[0])
	// Before version 11 it reads only npm's variables, and npm warns of this one.
	if exists(filepath.Join(root, "pnpm-lock.yaml")) {
		variables = append(variables, "npm_config_store_dir="+stores[0])
	}
	return variables
}
