package postgres

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"keygrant/internal/lazy"
	"keygrant/internal/sys/disk"
)

const (
	hostsFile     = "/etc/hosts"
	nsswitchFile  = "/etc/nsswitch.conf"
	lookupTimeout = 2 * time.Second
)

// CanMapNames reports whether a private hosts file would work here. It does not with nscd, which reads the system's.
func CanMapNames() bool {
	_, noCache := os.Stat("/var/run/nscd/socket")
	return runtime.GOOS == "linux" && disk.Exists(hostsFile) && errors.Is(noCache, os.ErrNotExist)
}

// Names maps the names of one command's remote servers to their listeners, so that its URLs can keep them.
type Names struct {
	// Others are the command's other values. One that contains a server's name may need to reach the real server.
	Others []string

	// addresses has each name's addresses, the listener's first.
	addresses map[string][]netip.Addr
}

// NamesVariable passes a command's Names to a nested keygrant command, which inherits its URLs.
const NamesVariable = "KEYGRANT_DATABASE_NAMES"

// Encode returns the text for NamesVariable.
func (n *Names) Encode() string {
	text, _ := json.Marshal(n.addresses) // they always encode
	return string(text)
}

// Inherit loads the text that Encode returned. Invalid text maps no name.
func (n *Names) Inherit(text string) { _ = json.Unmarshal([]byte(text), &n.addresses) }

// lookUp returns a name's IPv4 addresses, using the same resolver as keygrant's own connections.
func lookUp(name string) []netip.Addr {
	ctx, stop := context.WithTimeout(context.Background(), lookupTimeout)
	defer stop()
	found, _ := net.DefaultResolver.LookupNetIP(ctx, "ip4", dialName(name)) // a login reports a name that is not found
	for i, address := range found {
		found[i] = address.Unmap()
	}
	return found
}

// add maps a name, and returns the address to listen on. The real addresses follow it in the hosts file, so a client
// of another port, such as HTTPS, is refused on loopback and then tries them. IPv6 addresses are left out, because
// resolvers would sort them first.
func (n *Names) add(name string, lookUp func(string) []netip.Addr) string {
	if n.addresses == nil {
		n.addresses = map[string][]netip.Addr{}
	}
	if n.addresses[name] == nil {
		found := lookUp(name)
		// Each run has its own address, so that each can have the real port.
		own := netip.AddrFrom4([4]byte{127, 54, rand.N[byte](255), 1 + rand.N[byte](254)})
		n.addresses[name] = append([]netip.Addr{own}, found...)
		if at := slices.IndexFunc(found, netip.Addr.IsLoopback); at >= 0 {
			n.addresses[name] = found[at : at+1] // a resolver may sort this before any other
		}
	}
	return n.addresses[name][0].String()
}

// hasPrivateAddress reports whether a name's listeners use an address that add made up, and not one of its real addresses.
func (n *Names) hasPrivateAddress(name string) bool {
	return privateRange.Contains(n.addresses[name][0])
}

var privateRange = netip.MustParsePrefix("127.54.0.0/16")

func (n *Names) isUsedElsewhere(name string) bool {
	return slices.ContainsFunc(n.Others, func(value string) bool { return strings.Contains(strings.ToLower(value), name) })
}

// Files returns the resolver files that the command should see, by path. read reads the system's.
func (n *Names) Files(read func(path string) ([]byte, error)) (map[string]string, error) {
	if n == nil || n.addresses == nil {
		return nil, nil
	}
	hosts, err := read(hostsFile)
	if err != nil {
		return nil, err
	}
	var added strings.Builder
	for _, name := range slices.Sorted(maps.Keys(n.addresses)) {
		for _, address := range n.addresses[name] {
			fmt.Fprintf(&added, "%s %s %[2]s.\n", address, name)
		}
	}
	files := map[string]string{hostsFile: added.String() + n.withoutMappedNames(string(hosts))}
	// systemd-resolved's module, which may come first, asks a process that reads the system's hosts file.
	if sources, err := read(nsswitchFile); err == nil {
		files[nsswitchFile] = hostsSources().ReplaceAllString(string(sources), "hosts: files ")
	}
	return files, nil
}

var hostsSources = lazy.Regexp(`(?m)^[ \t]*hosts:[ \t]*(?:files\b[ \t]*)?`)

// withoutMappedNames removes the mapped names from a hosts file.
func (n *Names) withoutMappedNames(hosts string) string {
	var kept strings.Builder
	for line := range strings.Lines(hosts) {
		entry, _, _ := strings.Cut(line, "#")
		words := strings.Fields(entry)
		others := slices.DeleteFunc(slices.Clone(words), func(word string) bool { return n.addresses[strings.ToLower(word)] != nil })
		if len(others) == len(words) {
			kept.WriteString(line)
		} else if len(others) > 1 {
			kept.WriteString(strings.Join(others, " ") + "\n")
		}
	}
	return kept.String()
}
