package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"keygrant/broker/admin"
	"keygrant/internal/approval/terminal"
)

type uninstallCmd struct {
	Yes bool `short:"y" help:"Do not ask questions at the terminal. It still needs an approval, and deletes no secret."`
}

func (uninstallCmd) Help() string {
	return `It shows its plan. After one approval it puts back every project's secrets, ~/.npmrc and AWS's file, and undoes init.
The secrets stay stored, unless you then ask to delete them. If it is interrupted, run it again.`
}

func (c uninstallCmd) Run(ctx context.Context, a *app) error {
	m, err := a.machine()
	if err != nil {
		return err
	}
	plan, err := a.admin.PlanUninstall(ctx, m)
	if err != nil {
		return err
	}
	showUninstall(plan)
	if plan.IsEmpty() {
		note("there is nothing to put back or to undo")
	} else if proceed, err := confirm(ctx, "Go ahead?", c.Yes, false); !proceed {
		return err
	}
	written, err := plan.Run(ctx)
	if written > 0 {
		note("put %s back", count(written, "value"))
	}
	if err != nil {
		return fmt.Errorf("%w\nuninstall is not finished, and no secret was deleted: run it again", err)
	}
	if !plan.Setup.IsEmpty() {
		note("undid init: restart your agents")
	}
	noteAll(plan.Setup.Advice)
	if plan.HasStore {
		if err := c.offerDelete(ctx, a, plan); err != nil {
			return err
		}
	}
	note("keygrant's home, with your policy and the audit log, is %s", m.Home)
	note("to remove the programs, run `make uninstall` or your package manager, "+
		"or delete keygrant, keygrant-ts and keygrant-confine from %s",
		filepath.Dir(m.Program))
	return plan.Files.Problems
}

func showUninstall(plan *admin.Uninstall) {
	var lines, changed, markers, left [][]string
	for _, line := range plan.Files.Lines {
		lines = append(lines, []string{line.File.Path, line.Setting.Name})
	}
	for _, path := range plan.Setup.Changed() {
		changed = append(changed, []string{path})
	}
	if plan.Setup.Names != nil {
		changed = append(changed, []string{"with the values of " + strings.Join(plan.Setup.Names, ", ")})
	}
	for _, path := range plan.Markers {
		markers = append(markers, []string{path})
	}
	for _, secret := range plan.Left {
		left = append(left, []string{secret.Label, secret.Why})
	}
	printPart("Put back, in plain text:", lines)
	printPart("Undo init in:", changed)
	printPart("Remove keygrant's markers:", markers)
	printPart("No file gets the value of:", left)
	if err := plan.Setup.Err(); err != nil {
		note("init cannot be undone until this is fixed: %s", err.Error())
	}
	noteAll(plan.Setup.Lost)
	noteAll(plan.Files.Warnings)
	if plan.Files.Problems != nil && !plan.IsEmpty() {
		noteAll(strings.Split(plan.Files.Problems.Error(), "\n"))
	}
}

func printPart(heading string, rows [][]string) {
	if rows != nil {
		fmt.Println(heading)
		printTable("  ", rows)
	}
}

// offerDelete offers to write a backup, and then to delete the secrets. It asks only at a terminal.
func (c uninstallCmd) offerDelete(ctx context.Context, a *app, plan *admin.Uninstall) error {
	only := plan.OnlyCopies()
	if only != nil {
		note("no known file has the value of %s", strings.Join(only, ", "))
	}
	for _, path := range plan.KeptMarkers {
		note("%s stays, since its project still needs it to find what is stored", path)
	}
	if c.Yes || !terminal.Exists() {
		note("every secret is still stored: `keygrant backup FILE` saves them, " +
			"and `keygrant uninstall` at a terminal offers to delete them")
		return nil
	}
	if only != nil {
		if err := a.askForBackup(ctx); err != nil {
			return err
		}
	}
	if agreed, err := askYes(ctx, "Delete every secret from keygrant and the keychain?"); !agreed {
		return noteSuccess(err, "every secret is still stored")
	}
	leftIn, err := plan.Erase(ctx)
	if err == nil && leftIn != "" {
		note("the keychain items under %s were kept, because this home may be a copy and the original may need them", leftIn)
	}
	return noteSuccess(err, "deleted every secret")
}

// askForBackup offers to write a backup to the user's home directory.
func (a *app) askForBackup(ctx context.Context) error {
	user, _ := os.UserHomeDir()
	path := filepath.Join(user, "keygrant-"+time.Now().Format("2006-01-02-150405")+".age")
	if agreed, err := askYes(ctx, "Write an encrypted backup to "+path+"?"); !agreed {
		return err
	}
	return backupCmd{File: path}.Run(ctx, a)
}
