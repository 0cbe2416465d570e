package httpproxy

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"os"
	"strconv"
	"strings"
)

// isAnotherUsers reports whether the socket at one end of a loopback connection is not known to be this user's or root's.
func isAnotherUsers(from, to string) bool {
	// A JVM's IPv4 addresses are in the second table, behind a prefix.
	for _, table := range []string{"/proc/net/tcp6", "/proc/net/tcp"} {
		text, _ := os.ReadFile(table)
		for line := range strings.Lines(string(text)) {
			const local, remote, state, user, established = 1, 2, 3, 7, "01"
			fields := strings.Fields(line)
			if len(fields) <= user || fields[state] != established {
				continue
			}
			if strings.HasSuffix(fields[local], asListed(from)) && strings.HasSuffix(fields[remote], asListed(to)) {
				return fields[user] != strconv.Itoa(os.Geteuid()) && fields[user] != "0"
			}
		}
	}
	return true
}

// asListed writes an IPv4 address and port as the kernel's tables do.
func asListed(address string) string {
	parsed, err := netip.ParseAddrPort(address)
	if err != nil {
		return address
	}
	return fmt.Sprintf("%08X:%04X", binary.NativeEndian.Uint32(parsed.Addr().AsSlice()), parsed.Port())
}
