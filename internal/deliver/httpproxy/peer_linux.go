package httpproxy

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"os"
	"strconv"
	"strings"
)

// isOtherUser reports whether the client of a loopback connection is neither this user nor root, or cannot be identified.
func isOtherUser(from, to string) bool {
	// A JVM's IPv4 addresses are in the second table, behind a prefix.
	for _, table := range []string{"/proc/net/tcp6", "/proc/net/tcp"} {
		text, _ := os.ReadFile(table)
		for line := range strings.Lines(string(text)) {
			const local, remote, state, user, established = 1, 2, 3, 7, "01"
			fields := strings.Fields(line)
			if len(fields) <= user || fields[state] != established {
				continue
			}
			if strings.HasSuffix(fields[local], procNetAddress(from)) && strings.HasSuffix(fields[remote], procNetAddress(to)) {
				return fields[user] != strconv.Itoa(os.Geteuid()) && fields[user] != "0"
			}
		}
	}
	return true
}

// procNetAddress formats an IPv4 address and port as in /proc/net/tcp.
func procNetAddress(address string) string {
	parsed, err := netip.ParseAddrPort(address)
	if err != nil {
		return address
	}
	return fmt.Sprintf("%08X:%04X", binary.NativeEndian.Uint32(parsed.Addr().AsSlice()), parsed.Port())
}
