package broker_test

import (
	"os"
	"strings"
	"testing"

	"keygrant/broker"
)

func TestAChosenEnvironmentsPlainValueStandsInForASecret(t *testing.T) {
	p := serving(t)
	p.write(p.path("next"), "#!/bin/sh\necho \"[$A_KEY] [$OTHER]\"\n")
	must(t, os.Chmod(p.path("next"), 0o700))
	p.write(p.path(".env"), "B_KEY=b-made-up-7x\n")
	p.importAgain()
	p.write(p.path(".env.development"), "A_KEY=changeme\nOTHER=plain\n")
	has(t, p.allowed("./next build", in("development")), "[changeme] []")
	has(t, p.dialog.last(), "next gets the secrets of development")

	p.write(p.path(".env.production"), p.read(".env.production")+"#OTHER=keygrant://.env.production/A_KEY\n")
	p.refuses(p.agent("./next build", in("development")), "OTHER is no secret: set that variable yourself")
}

func TestATaskRunnerThatIsServedNoFileIsSaidToDropVariables(t *testing.T) {
	p := serving(t)
	p.write(p.path("turbo"), "#!/bin/sh\n")
	must(t, os.Chmod(p.path("turbo"), 0o700))
	p.write(p.path("turbo.json"), "{}")
	const notice = "turbo.json does not name A_KEY"
	served := p.allowed("./turbo run a")
	has(t, p.allowed("./turbo run a", func(r *broker.AgentRequest) { r.Unconfined = true }), notice)
	p.write(p.path(".gitignore"), "")
	has(t, p.allowed("./turbo run b"), notice)
	p.write(p.path("turbo.json"), `{"globalEnv": ["A_KEY"]}`)
	if out := served + p.allowed("./turbo run c"); strings.Contains(out, "does not name") {
		t.Errorf("it says %q", out)
	}
}

func TestAServedTestFileDoesNotMakeANewSecretOneForTests(t *testing.T) {
	p := serving(t)
	p.write(p.path(".env.test"), "A_KEY=test-made-up-7x\n")
	p.importAgain()
	p.dialog.will(deny)
	_, _, err := p.RunAndStore(t.Context(), broker.StoreRequest{AgentRequest: p.agent("grep KEY .env", in("")), Address: "NEW"})
	fails(t, err, "denied")
	has(t, p.dialog.last(), "Environment: development and test\n", "the new secret NEW (shop),")
}
