//go:build linux

package integration

import (
	"strings"
	"testing"
)

func TestAWellKnownKeyIsBoundOnEveryWayIn(t *testing.T) {
	const key = "sk_test_0000madeUp0000madeUp"
	w := emptyDesk(t)
	w.pipe(key+"A", "set", "PIPED").exits(0, "stored PIPED: bound to api.stripe.com")
	a := w.agent()
	call := a.call("request_secret", arguments{"name": "TYPED", "description": ""})
	w.dialog("store TYPED", "bound to its hosts").allow(key + "B")
	call.succeeds("stored TYPED: bound to api.stripe.com")
	w.write("seed", key+"C")
	has(t, a.granted("cat seed", "secrets", []string{}, "store_as", "MADE"), "stored as MADE: bound to api.stripe.com")
	const script = `for v in PIPED TYPED MADE; do printenv $v | grep -q madeUp && printf '%s ' $v; done; echo none held`
	equal(t, w.allowed("exec", "--all", "--", "sh", "-c", script).exits(0), "none held\n")
}

func TestImportShowsTheMarkAndAnApprovalTakesItOff(t *testing.T) {
	const url = "mysql://app:made-up-7x@db.internal/shop"
	w := desk(t)
	w.write(".env", "DB_URL="+url+"\nDEV_KEY=dev-made-up-7x\n")
	w.write(".env.production", "DB_URL="+url+"\n")
	table := w.start("import", "--yes").exits(0)
	equal(t, strings.Count(table, "DB_URL   PRODUCTION;"), 2)
	equal(t, strings.Count(table, "PRODUCTION"), 2)

	w.write(".env.production", w.read(".env.production")+"#K=keygrant://shared:K\n")
	w.start("import", "--dry-run").exits(0)
	equal(t, strings.Count(w.start("list").exits(0), "PRODUCTION"), 2)
	w.start("import", "--yes").exits(0, "marked 1 stored secret as production")
	w.write(".env.production", "")
	equal(t, strings.Count(w.start("list").exits(0), "PRODUCTION"), 3)

	p := w.start("set", "shared:K", "--keep", "--no-production")
	w.dialog("PRODUCTION", "a pass may cover it").allow()
	p.exits(0)
	equal(t, strings.Count(w.start("list").exits(0), "PRODUCTION"), 2)
}

func TestInitAsksBeforeATokenDisplacesAProjects(t *testing.T) {
	w := emptyDesk(t)
	w.write(".env", "API_TOKEN=own-made-up-7x\n")
	w.start("import", "--yes").exits(0)
	w.write(".env", "API_TOKEN=keygrant://API_TOKEN\n")
	config := `{"mcpServers": {"api": {"command": "cat", "env": {"API_TOKEN": "` + value + `"}}}}`
	w.write(".mcp.json", config)
	p := w.start("init", "--yes", "claude")
	w.dialog("in place of API_TOKEN (project)").deny()
	p.exits(77)
	equal(t, w.read(".mcp.json"), config)
	lacks(t, w.start("list").exits(0), "shared")
}

func TestInitBindsATokenWhereWrapWouldStillSendIt(t *testing.T) {
	const token, gitHub = "ghp_madeUp0123456789madeUp0123456789abc", "https://api.githubcopilot.com/mcp/"
	remote := func(url, header string) string {
		return `{"type": "http", "url": "` + url + `", "headers": {` + header + `}}`
	}
	w := emptyDesk(t)
	w.write(".mcp.json", `{"mcpServers": {`+strings.Join([]string{
		`"a": ` + remote(gitHub, `"Authorization": "Bearer `+token+`A"`),
		`"b": ` + remote("https://gateway.example/mcp", `"Authorization": "Bearer `+token+`B"`),
		`"c": ` + remote(gitHub, `"X-Token": "`+token+`C"`),
		`"d": ` + remote(gitHub, `"Authorization": "Bearer `+token+`D"`),
		`"e": {"command": "cat", "env": {"E_TOKEN": "` + token + `D"}}`,
	}, ",")+`}}`)
	w.start("init", "--yes", "claude").exits(0, "stored A_MCP_TOKEN: bound to")
	for line := range strings.Lines(w.start("list").exits(0)) {
		equal(t, strings.Contains(line, "github.com"), strings.HasPrefix(line, "A_MCP_TOKEN"))
	}
}
