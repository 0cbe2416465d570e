// Package integration tests the built binary against real parts. Each test has a scratch home.
//
// Those with the build tag unix need only a terminal and an MCP client, and keep their secrets
// in files. Those for Linux may add a desktop of their own: an X display, a session bus,
// gnome-keyring and zenity. Linux is the one system where a keychain can be made for the purpose.
package integration
