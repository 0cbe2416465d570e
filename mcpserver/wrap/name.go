package wrap

import (
	"net"
	"path"
	"regexp"
	"slices"
	"strings"
)

// Name guesses a server's name from its command, so that
// `npx -y @modelcontextprotocol/server-filesystem` is filesystem.
func Name(command []string) string {
	runners := strings.Fields("npx bunx pnpx uvx pipx node bun deno python python3 uv pnpm yarn npm docker podman go env cmd run " +
		"dlx exec tool")
	takeValue := strings.Fields("-e --env -v --volume --mount --name --network --from --with --directory")
	generic := strings.Fields("index main app cli dist build src bin lib")
	for i, arg := range command {
		word := strings.TrimSuffix(path.Base(strings.ReplaceAll(arg, `\`, "/")), ".exe")
		isOption := strings.HasPrefix(arg, "-") || strings.Contains(arg, "=") || arg == "/c"
		isValue := i > 0 && slices.Contains(takeValue, command[i-1])
		if isOption || isValue || slices.Contains(runners, word) {
			continue
		}
		// The name is the last part of the path or package that is not a generic word.
		for _, part := range slices.Backward(strings.FieldsFunc(arg, func(r rune) bool { return r == '/' || r == '\\' })) {
			part = regexp.MustCompile(`[.@:].*`).ReplaceAllString(strings.TrimPrefix(part, "@"), "")
			words := regexp.MustCompile(`[a-z0-9]+`).FindAllString(strings.ToLower(part), -1)
			words = slices.DeleteFunc(words, func(w string) bool { return w == "mcp" || w == "server" })
			if name := strings.Join(words, "-"); name != "" && !slices.Contains(generic, name) {
				return name
			}
		}
	}
	return "server"
}

// NameOfHost guesses a remote server's name, so that mcp.linear.app is linear.
func NameOfHost(host string) string {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	if net.ParseIP(strings.Trim(host, "[]")) != nil {
		return "server"
	}
	for label := range strings.SplitSeq(host, ".") {
		if !slices.Contains([]string{"mcp", "api", "www", "server"}, label) {
			return strings.TrimSuffix(strings.TrimPrefix(label, "mcp-"), "-mcp")
		}
	}
	return "server"
}
