package varname

import "testing"

func TestLayerReadsAToolsOwnFiles(t *testing.T) {
	for file, want := range map[string]string{
		".env": "", "api/.env.test.local": "test", ".dev.vars": "", "worker/.dev.vars.staging": "staging", ".envrc": "",
		"terraform.tfvars": "", "secrets.tfvars": "", "prod.auto.tfvars": "", "infra/prod.tfvars": "prod", "staging-eu.tfvars": "staging-eu",
	} {
		if got, _ := Layer(file); got != want {
			t.Errorf("%s is for %q, not %q", file, got, want)
		}
	}
}
