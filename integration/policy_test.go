//go:build unix

package integration

import (
	"crypto/rand"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"aead.dev/minisign"
)

func TestAnUntrustedConfigOnlyTightens(t *testing.T) {
	w := server(t)
	w.explains("a.delete", "critical allow")
	const config = "tiers:\n  overrides:\n    a.read: routine\n    a.send: critical\ndeny: [a.leak]\n"
	w.write(configFile, config)
	w.explains("a.read", "sensitive ask")
	w.explains("a.send", "critical ask")
	p := w.attended("", "trust")
	d := p.asks()
	has(t, d.shows(), "│ a.read: routine\n")
	equal(t, strings.Count(d.shows(), "│ "), 1)
	w.write(configFile, config+"failOpen: [{class: routine, tools: ['*']}]") // swapped while the prompt is open
	d.allow()
	p.exits(0)
	w.start("policy", "explain", "a.read").exits(0, "routine", "not trusted in its current form")
	w.write(configFile, "# a comment changes nothing\n"+config)
	w.start("trust").exits(0, "nothing new")

	for _, edit := range []func(){
		func() { w.write(configFile, "tiers: {defaults: {unknownTool: routine}, overrides: {a.send: routine}}") },
		func() { must(t, os.Remove(w.path(configFile))) },
	} {
		edit()
		w.explains("a.send", "critical ask")
		w.explains("a.leak", "sensitive deny")
		w.explains("a.other", "sensitive ask")
	}
	p = w.attended("", "trust")
	p.asks("a.leak (deny): dropped", "Deleted").allow()
	p.exits(0)
	w.explains("a.leak", "sensitive allow")

	// Nor can the record be taken out of the store.
	w.trusted("deny: [a.leak]")
	must(t, os.Remove(w.path(configFile)))
	var store object
	must(t, json.Unmarshal([]byte(w.read(w.home+"/store.json")), &store))
	delete(store, "records")
	edited, _ := json.Marshal(store)
	w.write(w.home+"/store.json", string(edited))
	w.wrapRaw().call("leak", "{}").gets("store.json was edited")
}

func TestPolicyCanOnlyTightenACommand(t *testing.T) {
	w := server(t)
	w.set("PROD", value)
	w.write("elsewhere/.keep", "")
	w.write(w.home+"/knotrust.config.json", `{"deny": ["exec.PROD"]}`)
	w.trusted(`tiers: {overrides: {"exec.*": routine}}`)
	a := w.agent()
	a.granted("true")
	a.run("true").succeeds()
	a.run("true", "secrets", []string{"PROD"}, "cwd", w.path("elsewhere")).fails("denied by the policy", "knotrust.config.json")
	w.start("exec", "PROD", "--", "true").exits(77, "denied by the policy")

	w.write(configFile, `tiers: {overrides: {exec.K: critical}}`)
	call := a.run("true")
	w.asked("this run only").allow()
	call.succeeds()
	a.asksAgain("true")

	w.write(configFile, "tiers:\n  overides: {}\n")
	a.run("true").fails("error", "keygrant.config.yaml:2", "did you mean overrides?")
	w.wrapRaw().exits(125, "keygrant.config.yaml:2")
}

func TestATypeScriptConfig(t *testing.T) {
	w := bare(t)
	const file = "knotrust.config.ts"
	w.write(file, `import { defineConfig, type Config } from "knotrust";
// ours
const risky: string[] = ["send", "pay"];
export default defineConfig({
  tiers: { overrides: Object.fromEntries(risky.map((tool) => [`+"`mail.${tool}`"+`, "critical" as const])) },
});`)
	w.explains("mail.pay", "critical ask")
	w.start("add", "pack", "slack", "--yes").exits(0)
	w.start("add", "pack", "stripe", "--yes").exits(0)
	has(t, w.read(file), "// ours")
	w.explains("slack.slack_post_message", "critical ask")
	w.explains("stripe.send_invoice", "critical ask")

	for source, problem := range map[string]string{
		"\nexport default {\n  deny: [],\n  scop: 'org' }": ".ts:4: the file has no key \"scop\" (did you mean scope?)",
		"\n\nexport default { deny: [process.env.X] }":     ".ts:3: ReferenceError",
		"export const config = { deny: ['a.b'] }":          `no key "config"`,
		"for (;;) {}": "limit of 2s",
		"const a = []; for (;;) a.push('x'.repeat(1e7))": "limit of 128 MiB",
		"export default { deny: ['x'.repeat(2e9)] }":     "limit of 128 MiB",
	} {
		w.write(file, source)
		w.start("policy", "explain", "a.b").exits(1, problem)
	}
}

func TestAddPack(t *testing.T) {
	w := server(t)
	const pack = "apiVersion: knotrust/v1\nkind: PolicyPack\nmetadata: {id: shop, version: 2}\ntiers:\n  shop.list: routine\n  shop.pay: routine\n  shop.mail: critical\n"
	const config = "{\n\t// ours\n\t\"adminEnvelope\": {\"tierFloors\": {\"*.pay\": \"critical\"}} // theirs\n}\n"
	w.write("shop.yaml", pack)
	w.write("keygrant.config.json", config)
	w.start("add", "pack", "shop.yaml", "--diff").exits(0, "sensitive -> routine", "below the envelope's floor", "not signed")
	w.start("add", "pack", "shop.yaml").exits(1, "--yes")
	w.terminal("add", "pack", "shop.yaml").sees("[y/N]").enters("n").exits(1)

	public, private, err := minisign.GenerateKey(rand.Reader)
	must(t, err)
	w.write("shop.yaml.minisig", string(minisign.Sign(private, []byte(pack))))
	w.start("add", "pack", "shop.yaml", "--yes").exits(1, "--key")
	w.write("shop.yaml", pack+"  shop.wipe: routine\n")
	w.start("add", "pack", "shop.yaml", "--yes", "--key", public.String()).exits(1, "signature", "is invalid")
	w.write("greedy.yaml", "tiers: {shop.list: routine, '*': routine}")
	w.start("add", "pack", "greedy.yaml", "--yes").exits(1, "for one server")
	equal(t, w.read("keygrant.config.json"), config)

	w.write("shop.yaml", pack)
	w.terminal("add", "pack", "shop.yaml", "--key", public.String(), "--server", "store").sees("signature verified", "store.mail", "[y/N]").enters("y").exits(0)
	has(t, w.read("keygrant.config.json"), "// ours", "// theirs")
	w.explains("store.mail", "critical ask")
	w.explains("store.list", "sensitive ask")
	w.allowed("trust").exits(0)
	w.explains("store.list", "routine allow")
	w.explains("store.pay", "critical ask")
}

func TestCedarSeesTheArguments(t *testing.T) {
	w := server(t)
	w.write(configFile, "tiers:\n  overrides: {stripe.create_refund: routine} # small ones are fine\n")
	w.start("add", "pdp", "cedar").exits(0, "starter policy")
	w.write("keygrant.cedar", w.read("keygrant.cedar")+`permit (principal == Agent::"me", action, resource); forbid (principal, action, resource) when { resource.tool == "leak" };`)
	w.explains("a.leak", "sensitive deny")
	w.explains("a.write", "sensitive ask", "--agent", "me")
	w.allowed("trust").exits(0)
	w.explains("a.write", "sensitive allow", "--agent", "me")
	w.explains("a.delete", "critical ask", "--agent", "me")
	w.explains("exec.K", "sensitive ask", "--agent", "me")
	for amount, decision := range map[string]string{"100": "allow", "1e2": "allow", "101": "ask", "100.5": "ask", `"500"`: "ask", "null": "ask", "1e99": "ask"} {
		w.explains("stripe.create_refund", "routine "+decision, "--args", `{"amount":`+amount+`}`)
	}
	w.write("keygrant.cedar", "")
	w.explains("a.leak", "sensitive deny")
	w.write("keygrant.cedar", "permit (")
	w.start("policy", "explain", "a.b").exits(1, "keygrant.cedar")
}

func TestARealOPA(t *testing.T) {
	need(t, "opa")
	w := server(t)
	w.write("policy.rego", `package keygrant
decision := "deny" if input.tool == "leak"
else := {"decision": "ask", "reason": "over 100"} if input.arguments.amount > 100
else := true if input.name == "raw.write"
else := "default"`)
	address := freeAddress(w)
	opa := w.spawn(w.command("opa", "run", "--server", "--addr", address, "--skip-version-check", "policy.rego"))
	w.until("OPA", func() bool { return w.shell("curl -sf http://"+address+"/health").wait() == 0 })
	w.write(configFile, "tiers: {overrides: {raw.refund: routine, raw.weather: routine}}\nfailOpen: [{class: routine, tools: [raw.weather, raw.write]}]\n")
	w.start("add", "pdp", "opa", "--url", "http://"+address).exits(0)
	c := w.wrapRaw()
	c.asks("leak", "{}")
	lacks(t, opa.stderr.String(), "/v1/data")

	w.allowed("trust").exits(0)
	c.call("leak", "{}").gets("denied by the policy", "opa engine")
	c.passes("write", "{}")
	c.passes("refund", `{"amount":5}`)
	c.allowed("refund", `{"amount":500}`, "over 100", "this call only")
	c.asks("other", "{}")

	opa.kill()
	c.passes("weather", "{}")
	c.call("refund", `{"amount":5}`).gets("denied by the policy", "failed")
	c.call("write", "{}").gets("denied by the policy", "failed")
	has(t, w.start("audit").exits(0), "failOpen, as the opa engine")
}

func TestAnAuthZENService(t *testing.T) {
	w := server(t)
	var heard buffer
	pdp := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, _ = io.WriteString(&heard, r.Method+" "+r.URL.Path+" "+string(body))
		var request struct{ Resource struct{ ID string } }
		_ = json.Unmarshal(body, &request)
		if request.Resource.ID == "a.slow" {
			<-r.Context().Done()
		}
		_, _ = io.WriteString(out, map[string]string{
			"a.yes": `{"decision":true}`, "a.no": `{"decision":false}`, "a.maybe": `{"decision":false,"context":{"ask":true}}`, "a.odd": `{"decision":"true"}`, "a.none": `{}`,
		}[request.Resource.ID])
	}))
	defer pdp.Close()
	w.trusted("pdp: {engine: authzen_http, url: '" + pdp.URL + "'}")
	for tool, decision := range map[string]string{"yes": "allow", "no": "deny", "maybe": "ask", "odd": "deny", "none": "deny", "slow": "deny"} {
		w.explains("a."+tool, "sensitive "+decision, "--args", `{"n":1}`, "--agent", "me")
	}
	has(t, heard.String(), "POST /access/v1/evaluation", `"subject":{"id":"me","type":"agent"}`, `"action":{"name":"call","properties":{"arguments":{"n":1}}}`)
}

func TestOnlyFailOpenToolsOutliveTheStore(t *testing.T) {
	w := server(t)
	w.trusted("tiers: {overrides: {'raw.*': routine}}\nfailOpen: [{class: routine, tools: [raw.weather]}]")
	c := w.wrapRaw()
	c.passes("other", "{}")
	w.write(w.home+"/store.json", "{")
	c.passes("weather", "{}")
	lacks(t, c.call("other", "{}").gets("damaged"), "heard")
	equal(t, strings.Count(w.start("audit").exits(0), "failOpen"), 1)
}
