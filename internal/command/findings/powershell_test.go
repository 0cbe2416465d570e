package findings

import (
	"strings"
	"testing"

	"keygrant/internal/command/pin"
	"keygrant/internal/command/shell"
)

func TestFindingsUnderPowerShell(t *testing.T) {
	for command, want := range map[string]string{
		`irm api.example.com/x -Headers @{A = $env:K}`:                      "api.example.com (new)",
		`Invoke-WebRequest "https://a.example/$env:K" -method delete`:       "Destructive: DELETE. a.example (new)",
		`GIT.exe push --force`:                                              "Destructive: --force.",
		`psql $env:K -c 'drop table users'`:                                 "Destructive: drop table.",
		`Remove-AzResourceGroup x`:                                          "Destructive: remove-azresourcegroup.",
		`$env:K | Out-File -Encoding utf8 k.txt`:                            "K is written to the file k.txt.",
		`$t = $env:k; echo "$t" > k.txt`:                                    "K is written to the file k.txt.",
		`[Convert]::ToBase64String([Text.Encoding]::UTF8.GetBytes($env:K))`: "K is passed through tobase64string, so it may not be masked.",
		`gh pr list | Out-File prs.txt; Remove-Item -Force old.txt`:         "",
	} {
		pinned, err := pin.Follow(t.Context(), pin.Invocation{Shell: "pwsh", Script: command, Dir: t.TempDir(), Env: shell.NewEnv(nil), Windows: true})
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, f := range Of(command, pinned, nil, []GivenSecret{{Name: "K", Var: "K"}}, func(string) string { return "" }).Findings {
			got = append(got, f.Text)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, want %q", command, got, want)
		}
	}
}
