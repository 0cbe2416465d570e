package findings

import (
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"keygrant/internal/approval"
	"keygrant/internal/command/pin"
	"keygrant/internal/command/shell"
	"keygrant/internal/lazy"
)

// checkPrograms warns about each program that PATH finds outside the system's directories.
// A program in a toolchain's directory, or one that was approved and is unchanged, is only a detail.
func (r *reporter) checkPrograms() {
	var noted []string
	for _, program := range r.Programs {
		if filepath.Base(program.Name) != program.Name || r.IsInstalled(program.File) {
			continue
		}
		shown := strings.TrimPrefix(program.File, r.Dir+string(filepath.Separator))
		name := shell.ProgramName(program.Name)
		isTool := pin.IsToolchain(program.File) && !slices.Contains(explicitPrograms, name) && !oneOf(name, "git", "ssh", "env")
		if r.wasApproved("program "+program.File, program.Identity) || isTool {
			noted = append(noted, shown)
		} else {
			r.warn(approval.Impersonation, "%s is %s, outside the system's directories.", program.Name, shown)
		}
	}
	r.detail("Programs", strings.Join(sorted(noted), ", "))
}

// These lists omit what editors and shells commonly set, such as GIT_ASKPASS and PAGER. No secret may have those names.
var (
	loadsCode = strings.Fields(`LD_PRELOAD LD_AUDIT LD_LIBRARY_PATH DYLD_INSERT_LIBRARIES DYLD_LIBRARY_PATH
		DYLD_FRAMEWORK_PATH GCONV_PATH OPENSSL_CONF BASH_ENV ZDOTDIR PS4 NODE_OPTIONS NODE_PATH PYTHONPATH PYTHONHOME
		PYTHONINSPECT PERL5OPT PERL5LIB PERLLIB CLASSPATH RUBYOPT RUBYLIB JAVA_TOOL_OPTIONS _JAVA_OPTIONS JDK_JAVA_OPTIONS
		DOTNET_STARTUP_HOOKS MAKEFILES RUSTC_WRAPPER GIT_SSH GIT_SSH_COMMAND GIT_EXEC_PATH GIT_PROXY_COMMAND GIT_CONFIG_COUNT
		GIT_CONFIG_PARAMETERS GIT_CONFIG_GLOBAL GIT_EXTERNAL_DIFF NPM_CONFIG_SCRIPT_SHELL NPM_CONFIG_NODE_OPTIONS`)
	redirects = strings.Fields(`ALL_PROXY FTP_PROXY GRPC_PROXY SSL_CERT_FILE SSL_CERT_DIR CURL_CA_BUNDLE REQUESTS_CA_BUNDLE
		NODE_EXTRA_CA_CERTS AWS_CA_BUNDLE GIT_SSL_CAINFO GIT_SSL_NO_VERIFY NODE_TLS_REJECT_UNAUTHORIZED SSLKEYLOGFILE CURL_HOME
		WGETRC HOSTALIASES NPM_CONFIG_REGISTRY NPM_CONFIG_PROXY OPENAI_BASE_URL OPENAI_API_BASE ANTHROPIC_BASE_URL GH_HOST`)
)

var (
	plainNodeOptions = lazy.Regexp(`^(\s*--(max[-_]old[-_]space[-_]size=\d+|enable-source-maps|no-warnings|no-deprecation))*\s*$`)
	loadingFlag      = lazy.Regexp(`exec=|overlay=|--eval|SHELL=`)
	// namesPaths and namesProxy match the names of variables.
	namesPaths = lazy.Regexp(`CERT|(PATH|CA_BUNDLE|CAINFO)$`)
	namesProxy = lazy.Regexp(`HTTPS?_PROXY$|^AWS_ENDPOINT_URL`)
)

func isOutsideSystem(dir string) bool { return dir != "" && !pin.IsSystem(dir) }

// riskOf says what harm a variable can do to the command, or returns "".
func (r *reporter) riskOf(name, value string) string {
	switch upper := strings.ToUpper(name); {
	case value == "":
	case upper == "NODE_OPTIONS" && plainNodeOptions().MatchString(value):
	case namesPaths().MatchString(upper) && !slices.ContainsFunc(filepath.SplitList(value), isOutsideSystem):
	case slices.Contains(loadsCode, upper), oneOf(upper, "GOFLAGS", "MAKEFLAGS") && loadingFlag().MatchString(value):
		return "can load other code"
	case slices.Contains(redirects, upper), namesProxy().MatchString(upper):
		return "can redirect or expose traffic"
	case strings.HasPrefix(name, "BASH_FUNC_") && strings.Contains(r.command, strings.Trim(name[len("BASH_FUNC_"):], "%()")):
		return "replaces a program"
	}
	return ""
}

// checkEnvironment warns about risky variables that the command inherits, is given or sets.
// A value that the person has approved before, such as a company's proxy, is only a detail.
func (r *reporter) checkEnvironment() {
	settings := map[string]string{}
	for name, value := range r.env {
		settings[name+"="+value] = name
	}
	for _, a := range r.Assignments {
		settings[a.Name+"="+a.Value.Text] = a.Name
	}
	var noted []string
	warned := map[string]bool{}
	for _, setting := range slices.Sorted(maps.Keys(settings)) {
		name := settings[setting]
		risk := r.riskOf(name, setting[len(name)+1:])
		if risk == "" {
			continue
		}
		// A proxy's address can hold a password.
		shown := regexp.MustCompile(`(=|//)[^/\s=]*@`).ReplaceAllString(setting, "$1")
		if r.wasApproved("variable "+setting, "approved") {
			noted = append(noted, strings.ToUpper(name))
		} else if !warned[strings.ToUpper(setting)] {
			warned[strings.ToUpper(setting)] = true
			r.warn(approval.Unchecked, "%s %s.", shown, risk)
		}
	}
	for _, s := range r.secrets {
		// The value is not known here, so assume a dangerous one.
		switch risk := r.riskOf(s.Var, "--eval"); {
		case risk == "":
		case r.wasApproved("variable "+s.Var+" from "+s.ID, "version "+s.Version):
			noted = append(noted, strings.ToUpper(s.Var))
		default:
			r.warn(approval.Unchecked, "%s, set from the secret %s, %s.", s.Var, s.Name, risk)
		}
	}
	r.detail("Environment", strings.Join(sorted(noted), ", "))
}
