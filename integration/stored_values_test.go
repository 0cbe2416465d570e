//go:build unix

package integration

import (
	"strings"
	"testing"
)

func TestAnAgentReadsNoStoredValueInALog(t *testing.T) {
	const stored = "Zq8madeUp3Vn5Xr1Tb7Hk2Wd9"
	w := server(t)
	a, c := w.agent(), w.wrapRaw()
	c.passes("look", "{}")
	w.set("OTHER", stored) // both are running already

	t.Run("the audit log", func(t *testing.T) {
		a.asksAgain("echo " + stored)
		c.call("look", `{"text":"`+stored+`"}`).gets()
		lacks(t, w.read(w.home+"/audit.jsonl"), stored)
	})
	t.Run("run_with_secrets", func(t *testing.T) {
		w.write("app.log", "signed in with "+stored+"\n")
		has(t, a.granted("cat app.log"), "signed in with [OTHER:REDACTED]")
	})
	t.Run("a wrapped server", func(t *testing.T) {
		has(t, c.send(`{"method":"x","params":{"say":"it is `+stored+`"}}`).gets(), "it is [OTHER:REDACTED]")
	})
	t.Run("inherited tokens", func(t *testing.T) {
		atlassian, docker := "ATATT3xFfGF0"+strings.Repeat("madeUp_4-", 19)+"=0A1B2C3D", "dckr_pat_"+strings.Repeat("madeUp-7_", 3)
		w.write("env.txt", "JIRA_TOKEN="+atlassian+"\nHUB_TOKEN="+docker+"\n")
		has(t, a.granted("grep TOKEN env.txt"), "JIRA_TOKEN=[Atlassian token:REDACTED]\nHUB_TOKEN=[Docker Hub token:REDACTED]\n")
	})
}
