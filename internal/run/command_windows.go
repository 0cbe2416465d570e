package run

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"

	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/registry"

	"keygrant/internal/sys/disk"
)

// SystemShell returns Git Bash if it is installed, or else PowerShell. PATH is not used: a project can add to it, and
// the bash.exe on it is often WSL's.
func SystemShell() Shell {
	for _, root := range gitRoots() {
		if bash := filepath.Join(root, `usr\bin\bash.exe`); filepath.IsAbs(root) && disk.Exists(bash) {
			bins := []string{filepath.Join(root, `mingw64\bin`), filepath.Join(root, `clangarm64\bin`), filepath.Dir(bash)}
			bins = slices.DeleteFunc(bins, func(dir string) bool { return !disk.Exists(dir) })
			return Shell{Name: "bash", Title: "Git Bash", Path: bash, Bins: bins}
		}
	}
	if pwsh := inFolder(windows.FOLDERID_ProgramFiles, `PowerShell\7\pwsh.exe`); disk.Exists(pwsh) {
		return Shell{Name: "pwsh", Title: "PowerShell 7", Path: pwsh}
	}
	return Shell{Name: "powershell", Title: "Windows PowerShell 5.1", Path: inSystem(`WindowsPowerShell\v1.0\powershell.exe`)}
}

// gitRoots returns where Git may be installed: first from the registry, then the defaults of its installer and of Scoop.
func gitRoots() (roots []string) {
	for _, hive := range []registry.Key{registry.LOCAL_MACHINE, registry.CURRENT_USER} {
		if key, err := registry.OpenKey(hive, `SOFTWARE\GitForWindows`, registry.QUERY_VALUE); err == nil {
			root, _, _ := key.GetStringValue("InstallPath")
			roots = append(roots, root)
			_ = key.Close()
		}
	}
	return append(roots, inFolder(windows.FOLDERID_ProgramFiles, "Git"), inFolder(windows.FOLDERID_LocalAppData, `Programs\Git`),
		inFolder(windows.FOLDERID_Profile, `scoop\apps\git\current`))
}

func inFolder(folder *windows.KNOWNFOLDERID, name string) string {
	dir, err := windows.KnownFolderPath(folder, 0)
	if err != nil {
		return ""
	}
	return filepath.Join(dir, name)
}

func inSystem(name string) string {
	system, err := windows.GetSystemDirectory()
	if err != nil {
		system = `C:\Windows\System32`
	}
	return filepath.Join(system, name)
}

// Command returns the command that runs script.
func (s Shell) Command(script string) Command { return s.commandViaEnv(script) }

// Find returns the program that name means in dir. Unlike cmd, it looks only in the absolute directories of PATH.
func Find(name, dir, path string) (string, error) {
	places := slices.DeleteFunc(filepath.SplitList(path), func(place string) bool { return !filepath.IsAbs(place) })
	if file := Search(name, dir, places, Startable); file != "" {
		return file, nil
	}
	return "", &StartError{Program: name, Err: exec.ErrNotFound}
}

// Check returns an error if Windows would alter an argument or a secret on its way to the program.
func (c Command) Check() error {
	if err := c.checkUses(); err != nil {
		return fmt.Errorf("nothing ran, as %w", err)
	}
	if !IsBatch(c.Path) {
		return nil
	}
	if _, err := batchLine(c.Path, c.Args[1:]); err != nil {
		return startError(c, err)
	}
	return nil
}

// cmd builds the exec.Cmd. The command must have passed Check.
func (c Command) cmd() *exec.Cmd {
	cmd := &exec.Cmd{Path: c.Path, Args: c.Args, Dir: c.Dir, Env: slices.Concat(c.environ(), c.windowsVariables())}
	if !IsBatch(c.Path) {
		return cmd
	}
	line, _ := batchLine(c.Path, c.Args[1:])
	cmd.Path, cmd.SysProcAttr = inSystem("cmd.exe"), &syscall.SysProcAttr{CmdLine: line}
	cmd.Env = append(cmd.Env, percentVariable+"=%")
	return cmd
}
