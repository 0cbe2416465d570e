// Package advice has the hints that proxies give when a command cannot work with a placeholder.
package advice

import "keygrant/internal/command/shell"

// Unbind says how to unbind the secret at address, so that every command gets its value.
func Unbind(address string) string {
	return "the user can run `" + shell.Join([]string{"keygrant", "set", address, "--keep", "--unbind"}) + "`"
}

// Raw says how a command gets a bound secret's value. allowed is set if the secret permits that already.
func Raw(name string, allowed bool) string {
	text := "ask for it with `raw` or --raw " + name
	if !allowed {
		text += ", which works once the user has run `keygrant set " + name + " --keep --allow-raw`"
	}
	return text
}
