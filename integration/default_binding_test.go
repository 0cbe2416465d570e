//go:build unix

package integration

import "testing"

func TestSetAndImportBindUnlessThePersonSwitchesItOff(t *testing.T) {
	const key = "sk_test_0000madeUp0000madeUp"
	w := server(t)
	w.terminal("set", "A_KEY").sees("Value of").enters(key + "A").sees("Bind it to api.stripe.com").enters("").approves().sees("stored").exits(0)
	w.terminal("set", "B_KEY").sees("Value of").enters(key + "B").sees("Bind it to").enters("n").approves().sees("stored").exits(0)
	w.write(".env", "C_KEY="+key+"C\nD_KEY="+key+"D\nVITE_KEY="+key+"E\n")
	c := w.terminal("import").sees("bound to api.stripe.com", "not bound, as its name puts it in a bundle", "Move 3").enters("b2").sees("not bound, as you said", "Move 3").enters("y")
	c.approves().sees("placeholder for C_KEY;", "recovery key").enters("n").exits(0)

	const script = `for v in A_KEY B_KEY C_KEY D_KEY VITE_KEY; do printenv $v | grep -q madeUp && printf '%s ' $v; done; echo held`
	w.terminal("exec", "--all", "--", "sh", "-c", script).approves().sees("\nB_KEY D_KEY VITE_KEY held").exits(0)
	w.terminal("exec", "C_KEY", "--raw", "C_KEY", "--", "sh", "-c", script).sees("raw value of C_KEY").approves().sees("\nC_KEY held").exits(0)
}
