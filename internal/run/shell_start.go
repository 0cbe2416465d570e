//go:build windows || linux

// Linux has this only to try it with a real PowerShell.

package run

// startPowerShell has no double quote, which the two editions take differently. It parses the
// command by itself first, so that an unfinished one cannot run on into the line that is added.
// SetShouldExit stands for exit, which would discard a table that is still being laid out.
const startPowerShell = `$ProgressPreference = 'SilentlyContinue'; if ($PSStyle) { $PSStyle.OutputRendering = 'PlainText' }; ` +
	`try { $OutputEncoding = [Console]::OutputEncoding = [Text.UTF8Encoding]::new($false) } catch {}; ` +
	`try { $null = [scriptblock]::Create($env:KEYGRANT_COMMAND) } ` +
	`catch { [Console]::Error.WriteLine($_.Exception.GetBaseException().Message); exit 1 }; ` +
	`$keygrantCommand = [scriptblock]::Create($env:KEYGRANT_COMMAND + [char]10 + [char]10 + '$keygrantOK = $?'); ` +
	`$env:KEYGRANT_COMMAND = $null; ` +
	`. $keygrantCommand; if ($keygrantOK -eq $false -or ($null -eq $keygrantOK -and $LASTEXITCODE)) ` +
	`{ $host.SetShouldExit($(if ($LASTEXITCODE) { $LASTEXITCODE } else { 1 })) }`

// throughEnvironment returns the command that runs script in a shell of Windows.
func (s Shell) throughEnvironment(script string) Command {
	args := []string{"bash", "--norc", "-p", "-c", `eval "unset KEYGRANT_COMMAND; $KEYGRANT_COMMAND"`}
	if s.IsPowerShell() {
		// Under the default policy npm would not start, as it is npm.ps1. A group policy still wins.
		args = []string{s.Name, "-NoProfile", "-NonInteractive", "-ExecutionPolicy", "Bypass", "-Command", startPowerShell}
	}
	return Command{Path: s.Path, Args: args, shell: s, script: script}
}
