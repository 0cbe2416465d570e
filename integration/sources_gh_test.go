//go:build linux

package integration

import "testing"

func TestInitOffersALoginFromAMovedConfig(t *testing.T) {
	w := server(t)
	gh := w.write("../bin/gh", "#!/bin/sh\ncat \"$GH_CONFIG_DIR/token\"\n")
	w.write("../my config/gh/hosts.yml", "git.example.test:\n  user: made-up\n")
	w.write("../my config/gh/token", leftoverValue)
	w = w.with("PATH=" + w.path("../bin") + ":/usr/bin:/bin")
	for _, moved := range []string{"XDG_CONFIG_HOME=" + w.path("../my config"), "GH_CONFIG_DIR=" + w.path("../my config/gh")} {
		w.with(moved).start("init", "claude", "--dry-run").exits(0, "GH_ENTERPRISE_TOKEN", "GH_CONFIG_DIR="+w.path("../my config/gh"))
	}
	command := "env 'GH_CONFIG_DIR=" + w.path("../my config/gh") + "' " + gh + " auth token"
	w.allowed("set", "S", "--from-command", command).exits(0, "bound to git.example.test")
}

func TestASourcesCommandCannotHoldAStoredValue(t *testing.T) {
	w := server(t)
	w.write(".env", "API_KEY="+leftoverValue+"\n")
	w.answering("import", "--yes").exits(0)
	lacks(t, w.start("set", "S", "--from-command", "echo "+leftoverValue).exits(1, "holds a key"), leftoverValue)
}
