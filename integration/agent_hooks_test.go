//go:build linux

package integration

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"keygrant/internal/redact"
)

// pluginDriver calls opencode's plugin as opencode does.
const pluginDriver = `
	const hooks = await (await import("./plugin.mjs")).KeygrantHooks({ directory: process.cwd() })
	const result = { output: process.argv[2] }, message = { parts: [{ text: process.argv[2] }] }
	await hooks["tool.execute.after"]({ tool: "read" }, result)
	await hooks["chat.message"]({}, message)
	console.log("result:", result.output, "prompt:", message.parts[0].text)
	await hooks["tool.execute.before"]({ tool: "write" }, { args: { filePath: "app.log", content: "[K:REDACTED]" } })
		.catch((error) => console.log(error.message))`

func TestTheHooksThatInitWritesMaskInAndOutOfConfinement(t *testing.T) {
	need(t, "node")
	w := emptyDesk(t)
	w.home = w.root + `/home/it's "$HOME" & ` + "`more`"
	w = w.with("KEYGRANT_HOME=" + w.home)
	stored := madeUpValue(1)
	w.set("K", stored)
	w.write("app.log", stored)
	w.shell(`mkdir "../my bin" && cp "$KG"* "../my bin" && "../my bin/keygrant" init gemini opencode --yes`).exits(0)
	doctor := func() string { return w.shell(`"../my bin/keygrant" doctor | grep -A1 hook`).exits(0) }
	equal(t, strings.Count(doctor(), "its hooks mask secrets (tested)"), 2)

	var settings struct {
		Hooks map[string][]struct{ Hooks []struct{ Command string } }
	}
	must(t, json.Unmarshal([]byte(w.read(w.root+"/home/.gemini/settings.json")), &settings))
	command := settings.Hooks["AfterTool"][0].Hooks[0].Command
	lacks(t, command, "$HOME") // Gemini CLI would fill that in
	w.write("hook.sh", command)
	w.write("event", `{"hook_event_name": "AfterTool", "tool_response": {"llmContent": "key=`+stored+`"}}`)
	w.write("plugin.mjs", w.read(w.root+"/home/.config/opencode/plugins/keygrant-hooks.js"))
	w.write("driver.mjs", pluginDriver)
	const hook, plugin = "sh hook.sh < event", `node driver.mjs "$(cat app.log)"`

	w.shell(hook).exits(0, "key=[K:REDACTED]")
	w.write(".env", "API_KEY="+madeUpValue(2)+"\n")
	w.start("import", "--yes").exits(0)
	after := func(output string) string {
		w.write("ran", `{"hook_event_name": "AfterTool", "cwd": "`+w.dir+`", "tool_name": "run_shell_command",
			"tool_input": {"command": "npm test"}, "tool_response": {"llmContent": "`+output+`"}}`)
		return w.shell("sh hook.sh < ran").exits(0)
	}
	has(t, after(`API_KEY is not set\nExit Code: 1`), "additionalContext", "run_with_secrets")
	equal(t, after("API_KEY is optional"), "")
	lacks(t, w.shell(plugin).exits(0, "result: [K:REDACTED] prompt: keygrant stopped", "could overwrite the real value"), stored)

	if strings.Contains(w.start("status", "--json").exits(0), `"namespaces`) {
		confined := func(script string) *process { return w.start("confine", "--", "sh", "-c", script) }
		confined(hook).exits(0, "key=[K:REDACTED]")
		lacks(t, confined("KEYGRANT_RELAY=gone "+hook).exits(0, "start it with `keygrant confine`"), stored)
		for _, file := range []string{".gemini/settings.json", ".config/opencode/plugins/keygrant-hooks.js"} {
			confined("echo > ~/" + file + " || exit 9").exits(9)
		}
	}

	w.write(filepath.Join(w.home, redact.FingerprintFile), "damaged")
	lacks(t, w.shell(hook).exits(0, "keygrant stopped this result", "keygrant doctor"), stored)
	equal(t, strings.Count(doctor(), "its hooks mask secrets (tested)"), 2)
	w.shell(hook).exits(0, "key=[K:REDACTED]")

	// Once keygrant is gone, a hook only warns.
	must(t, os.RemoveAll(w.root+"/my bin"))
	w.shell(hook).exits(1)
	w.shell(plugin).exits(0, "result: "+stored)
}
