//go:build windows || linux

// This file is built on Linux only so that tests can run it with a real PowerShell.

package run

// powerShellStartup contains no double quote, since the two editions parse that differently. It first parses the
// command alone, so that an unfinished command cannot swallow the line that is appended. It calls SetShouldExit
// because exit would discard a table that is still being formatted.
const powerShellStartup = `$ProgressPreference = 'SilentlyContinue'; if ($PSStyle) { $PSStyle.OutputRendering = 'PlainText' }; ` +
	`try { $OutputEncoding = [Console]::OutputEncoding = [Text.UTF8Encoding]::new($false) } catch {}; ` +
	`try { $null = [scriptblock]::Create($env:KEYGRANT_COMMAND) } ` +
	`catch { [Console]::Error.WriteLine($_.Exception.GetBaseException().Message); exit 1 }; ` +
	`$keygrantCommand = [scriptblock]::Create($env:KEYGRANT_COMMAND + [char]10 + [char]10 + '$keygrantOK = $?'); ` +
	`$env:KEYGRANT_COMMAND = $null; ` +
	`. $keygrantCommand; if ($keygrantOK -eq $false -or ($null -eq $keygrantOK -and $LASTEXITCODE)) ` +
	`{ $host.SetShouldExit($(if ($LASTEXITCODE) { $LASTEXITCODE } else { 1 })) }`

// commandViaEnv returns the command that runs script in a Windows shell, which reads it from scriptVariable.
func (s Shell) commandViaEnv(script string) Command {
	args := []string{"bash", "--norc", "-p", "-c", `eval "unset KEYGRANT_COMMAND; $KEYGRANT_COMMAND"`}
	if s.IsPowerShell() {
		// Under the default policy npm would not start, as it is npm.ps1. A group policy still wins.
		args = []string{s.Name, "-NoProfile", "-NonInteractive", "-ExecutionPolicy", "Bypass", "-Command", powerShellStartup}
	}
	return Command{Path: s.Path, Args: args, shell: s, script: script}
}
