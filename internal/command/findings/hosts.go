package findings

import (
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/idna"

	"keygrant/internal/approval"
	"keygrant/internal/command/shell"
	"keygrant/internal/lazy"
)

const (
	maxHosts    = 100
	unknownHost = "one that is known only at run time"
)

var (
	// schemaHosts appear in the names of formats. Nothing is sent to them.
	schemaHosts = []string{"www.w3.org", "json-schema.org"}

	inURL = lazy.Regexp(`(?i)\b([a-z][a-z0-9+.-]*):(?://|\\/\\/)(?:[^\s/?#"'\x60]*@)?` +
		`(\[[0-9a-f:]+\]|[^\s/\\?#:"'<>()\[\],;|&\x60]+)|/dev/(?:tcp|udp)/([^/\s]+)`)
	// hostPart takes the host from user@host:port/path?query.
	hostPart      = lazy.Regexp(`^(?:[^/]*@)?([^/:?]*)`)
	comment       = lazy.Regexp(`^\s*(#|//|\* )`)
	address       = lazy.Regexp(`[$.]|^localhost`)
	optionCluster = lazy.Regexp(`^-[^-].`)
)

// hostsNamed returns the hosts in the command and its scripts, as they are written and in the order that they appear.
func (r *reporter) hostsNamed() (hosts []string) {
	add := func(host string) {
		if host = strings.TrimRight(host, "."); host != "" && !slices.Contains(hosts, host) && len(hosts) <= maxHosts {
			hosts = append(hosts, host)
		}
	}
	scan := func(text string) {
		for line := range strings.Lines(text) {
			if comment().MatchString(line) { // links in comments would bury the hosts that matter
				continue
			}
			for _, match := range inURL().FindAllStringSubmatch(line, -1) {
				isLocal := oneOf(strings.ToLower(match[1]), "file", "keygrant", "op", "unix", "sqlite")
				if !isLocal && !slices.Contains(schemaHosts, match[2]) {
					add(match[2] + match[3])
				}
			}
		}
	}
	for _, text := range r.possibleDestinations() {
		scan(text)
	}
	for _, call := range r.Calls {
		for _, host := range bareHosts(call) {
			add(host)
		}
	}
	if r.Unpinned != "" {
		scan(r.command)
	}
	for _, script := range r.Scripts {
		scan(script.Text)
	}
	return hosts
}

var takeHostFirst = strings.Fields("ssh sftp nc ncat telnet ping dig host nslookup http https ftp")

var curlOptionsWithValue = strings.Fields(`-A -b -c -C -d -D -e -E -F -H -K -m -o -r -T -u -U -w -X -y -Y -z --cacert --cert --config
	--connect-timeout --cookie --cookie-jar --data --data-binary --data-raw --data-urlencode --dump-header --form --header
	--json --key --max-time --oauth2-bearer --output --request --retry --upload-file --user --user-agent --write-out
	--aws-sigv4 --noproxy --referer --output-dir --output-document --post-data --post-file`)

// bareHosts returns the hosts that a network program is given without a URL scheme.
func bareHosts(call shell.Call) (hosts []string) {
	name, operands := call.Name(), 0
	for i, arg := range call.Args[1:] {
		previous := call.Args[i].Text // a program's name never begins with -
		// In -sSo, only the last letter can take a value.
		if optionCluster().MatchString(previous) && previous != "-connect" {
			previous = "-" + previous[len(previous)-1:]
		}
		text, isHost := arg.Text, false
		switch {
		case strings.Contains(text, "://"):
		case strings.HasPrefix(text, "--host="):
			text, isHost = text[len("--host="):], true
		case strings.HasPrefix(text, "-"):
		case oneOf(previous, "--host", "--hostname", "-connect"),
			previous == "-h" && oneOf(name, "psql", "pg_dump", "pg_restore", "mysql", "mysqldump", "redis-cli"):
			isHost = true
		case name == "invoke-webrequest":
			isHost = i == 0 || strings.EqualFold(call.Args[i].Text, "-Uri")
		case oneOf(name, "curl", "wget"):
			isValue := slices.Contains(curlOptionsWithValue, previous) || name == "wget" && oneOf(previous, "-O", "-P")
			_, errNotNumber := strconv.ParseFloat(text, 64)
			isHost = !isValue && address().MatchString(text) && errNotNumber != nil
		case oneOf(name, "scp", "rsync", "git") && !oneOf(previous, "-m", "-c", "-e", "-o"):
			front, _, remote := strings.Cut(text, ":")
			isLogin := name != "git" || strings.Contains(front, "@")
			isHost = remote && isLogin && !strings.ContainsAny(front, "/ ")
		case slices.Contains(takeHostFirst, name) && !oneOf(previous, "-i", "-p", "-l", "-o", "-F", "-w", "-c", "-L", "-R", "-t", "-a"):
			if !oneOf(text, "GET", "POST", "PUT", "PATCH", "DELETE") {
				operands++
				isHost = operands == 1
			}
		}
		if isHost {
			hosts = append(hosts, hostPart().FindStringSubmatch(text)[1])
		}
	}
	return hosts
}

func isLoopback(host string) bool {
	addr, _ := netip.ParseAddr(strings.Trim(host, "[]"))
	return host == "localhost" || addr.IsLoopback() || addr.IsUnspecified()
}

// checkHosts lists the new and the known hosts, and warns about a name that may imitate another.
func (r *reporter) checkHosts() {
	var fresh, known []string
	hosts := r.hostsNamed()
	for _, written := range hosts[:min(len(hosts), maxHosts)] {
		host, err := url.PathUnescape(written)
		if err != nil {
			host = written
		}
		workedOut := strings.ContainsAny(host, "${}")
		ascii, _ := idna.New(idna.MapForLookup(), idna.StrictDomainName(false)).ToASCII(host)
		if !workedOut && (ascii != strings.ToLower(host) || strings.Contains(ascii, "xn--")) {
			r.warn(approval.Impersonation, "The host %s has characters outside ASCII, which can imitate another's name.", ascii)
		}
		shown := ascii
		if workedOut {
			// The person can only have approved its text, such as ${API_HOST}.
			ascii, shown = written, unknownHost
		}
		if r.isNewHost(ascii) {
			fresh = append(fresh, shown+" (new)")
		} else {
			known = append(known, shown)
		}
	}
	if len(hosts) > maxHosts {
		r.warn(approval.Impersonation, "It names over %d hosts.", maxHosts)
	}
	r.report.NewHost = fresh != nil
	r.note("Hosts", strings.Join(slices.Compact(fresh), ", "))
	r.detail("Known hosts", strings.Join(slices.Compact(known), ", "))
}

// isNewHost reports whether the command could send a secret to host that is neither bound to it nor approved for it.
// If one of the secrets is bound to host, only the secrets that are visibly sent there count.
func (r *reporter) isNewHost(host string) (isNew bool) {
	if isLoopback(host) {
		return false
	}
	isKnown := slices.ContainsFunc(r.secrets, func(s GivenSecret) bool { return s.isBoundTo(host) })
	var sent []string
	if isKnown {
		sent = r.sentTo(host)
	}
	for _, s := range r.usable {
		if s.isBoundTo(host) || isKnown && !slices.Contains(sent, s.Name) {
			continue
		}
		if !r.wasApproved("destination "+s.ID+" "+host, "approved") {
			isNew = true
		}
	}
	return isNew
}

func (s GivenSecret) isBoundTo(host string) bool {
	return slices.ContainsFunc(s.Bound, func(bound string) bool {
		domain, isWildcard := strings.CutPrefix(strings.Split(bound, ":")[0], "*")
		isUnder := strings.HasSuffix(host, domain) && !strings.ContainsAny(host, "${}")
		return host == domain || isWildcard && isUnder
	})
}

// sentTo returns the names of the secrets that appear in a command that names host, or are piped into such a command.
func (r *reporter) sentTo(host string) (names []string) {
	secretOf := r.secretVariables()
	namesHost := func(words []shell.Word) bool {
		return strings.Contains(strings.ToLower(shell.JoinWords(words).Text), host)
	}
	var variables []string
	for _, call := range r.Calls {
		if namesHost(call.Args) {
			variables = append(variables, shell.JoinWords(call.Args).Vars()...)
		}
	}
	for _, pipeline := range r.Pipelines {
		var piped []string
		for _, stage := range pipeline {
			piped = append(piped, stage.Vars...)
			if slices.ContainsFunc(stage.Commands, namesHost) {
				variables, piped = append(variables, piped...), nil
			}
		}
	}
	for _, variable := range variables {
		names = append(names, secretOf[variable])
	}
	return names
}
