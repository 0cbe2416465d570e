package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"keygrant/broker/admin"
	"keygrant/internal/approval"
	"keygrant/internal/approval/terminal"
	"keygrant/internal/project/importer"
	"keygrant/internal/run/confine"
)

type importCmd struct {
	Files  []string `arg:"" optional:"" name:"FILE" help:"Env files, an .npmrc or AWS credentials. The default is all in this project."`
	Secret []string `placeholder:"NAME" help:"Treat these as secrets, whatever they look like."`
	Plain  []string `placeholder:"NAME" help:"Leave these in their files."`
	NoBind bool     `help:"Do not bind well-known keys and PostgreSQL URLs to their hosts. Commands get the real values."`
	Yes    bool     `short:"y" help:"Do not ask for confirmation."`
	DryRun bool     `help:"Only show what would move."`
	Undo   bool     `help:"Put the values back in the files, after an approval."`
}

func (importCmd) Help() string {
	return `Each secret is stored and read back, and only then replaced in its file with a reference. Comments and plain settings stay.

Examples:

	keygrant import
	keygrant import ~/.npmrc ~/.aws/credentials`
}

func (c importCmd) Run(ctx context.Context, a *app) error {
	if !c.DryRun {
		if err := a.admin.BeforeImport(ctx, ".", c.Files); err != nil {
			return err
		}
	}
	if c.Undo {
		return c.undo(ctx, a)
	}
	if proceed, err := c.rewriteDeleted(ctx, a); !proceed {
		return err
	}
	files, unread := a.admin.ReadFiles(".", c.Files)
	if files == nil {
		return cmp.Or(unread, errors.New("this project has no env file, .npmrc or AWS credentials: name a file to import"))
	}
	if err := cmp.Or(files.Mark(true, c.Secret...), files.Mark(false, c.Plain...)); err != nil {
		return err
	}
	for _, s := range files.Settings() {
		s.Unbound = c.NoBind
	}
	return errors.Join(c.move(ctx, a, files), unread)
}

// rewriteDeleted writes the references of deleted env files again, and reports whether the import can continue.
func (c importCmd) rewriteDeleted(ctx context.Context, a *app) (bool, error) {
	gone, err := a.admin.DeletedFiles(".", c.Files)
	if len(gone) == 0 {
		return err == nil, err
	}
	for _, g := range gone {
		note("%s is gone, and had the references for %s", g.Rel, strings.Join(g.Names, ", "))
	}
	if c.DryRun {
		return true, nil
	}
	if !c.Yes && terminal.Exists() {
		if agreed, err := askYes(ctx, "Write the references again?"); !agreed {
			return err == nil, err
		}
	} else if proceed, err := confirm(ctx, "", c.Yes, false); !proceed {
		return false, err
	}
	for _, g := range gone {
		if err := g.Write(); err != nil {
			return false, err
		}
		note("wrote the references in %s again; keygrant cannot restore its plain settings", g.Rel)
	}
	return true, nil
}

func (a *app) maskRemaining(ctx context.Context, files importer.Files) {
	if err := a.admin.MaskRemaining(ctx, files); err != nil {
		note("warning: the secrets that stay in plain text are not masked in agents' tools: %v", err)
	}
}

func (c importCmd) move(ctx context.Context, a *app, files importer.Files) error {
	interactive := mayAsk(c.Yes, c.DryRun)
	if err := a.examine(ctx, files, interactive); err != nil {
		return err
	}
	if err := a.review(ctx, files, interactive); err != nil {
		return err
	}
	for f, s := range files.Settings() {
		if s.Exposed {
			note("warning: %s stays in plain text on line %d of %s", s.Name, s.Line, f.Name)
		}
	}
	if !c.DryRun {
		defer a.maskRemaining(ctx, files) // deferred, because storing may create the home or unlock its key
	}
	if !files.HasWork() {
		note("there are no secrets to move")
		return nil
	}
	if proceed, err := confirm(ctx, "", c.Yes || interactive, c.DryRun); !proceed {
		return err
	}
	done, err := files.Import(ctx, func(ctx context.Context, files importer.Files) error { return a.apply(ctx, admin.Import(files)) })
	if err != nil {
		return err
	}
	for f, s := range files.Settings() {
		if s.IsEarlier {
			note("%s in %s had an earlier value, so the newer one stays; to go back, use `keygrant set`", s.Name, f.Name)
		}
	}
	if n := files.CountMarks(); n > 0 {
		note("marked %s as production", count(n, "stored secret"))
	}
	changed := done.Rewritten
	if len(changed) == 0 {
		return nil
	}
	var names []string
	for _, f := range changed {
		names = append(names, f.Name)
	}
	if changed.CountSecrets() == 0 {
		note("brought the references in %s up to date", strings.Join(names, ", "))
		return nil
	}
	note("moved %s out of %s", count(changed.CountSecrets(), "secret"), strings.Join(names, ", "))
	if bound := boundIn(changed); bound != nil {
		note("commands get a placeholder for %s; it works only at that secret's hosts, "+
			"and `exec --raw NAME` asks for the value itself", strings.Join(bound, ", "))
	}
	note("now run your commands as `keygrant exec -- %s`; `keygrant import --undo` puts the files back", startCommand())
	noteIndirectCommands()
	for _, warning := range done.Warnings {
		note("warning: %s", warning)
	}
	// The table and the warnings above cover the files themselves.
	a.noteLeftovers(ctx, func(path string, line int) bool {
		return files.HasSecretAt(path, line) || slices.ContainsFunc(changed, func(f *importer.File) bool { return f.Is(path) })
	})
	a.offerRecoveryKey(ctx, interactive)
	return nil
}

// examine finds the programs that read the files. It asks the person where the project leaves that unclear.
func (a *app) examine(ctx context.Context, files importer.Files, interactive bool) error {
	level, _ := confine.DetectForCommands(ctx, a.broker.Home) // doctor says why there is none
	files.Examine(ctx, level != "")
	for _, question := range files.Questions() {
		if !interactive {
			note("%s Assuming yes, which is safer. To answer yourself, run import at a terminal without --yes.", question)
			continue
		}
		answer, err := askChoice(ctx, "", nil, approval.Line(question)+" [Y/n] ")
		if err != nil {
			return err
		}
		if strings.EqualFold(answer, "n") || strings.EqualFold(answer, "no") {
			files.AnswerNo(question)
		}
	}
	return nil
}

// maxPlainRows limits the table: if more settings than this need no review, those are left out.
const maxPlainRows = 8

// printSettings lists the settings, never their values. It returns them by number, and how many it left out.
func printSettings(files importer.Files, listsAll bool) (settings []*importer.Setting, omitted int) {
	var all, notable [][]string
	for f, s := range files.Settings() {
		settings = append(settings, s)
		verdict, why := "stays", s.Why
		switch {
		case s.Secret && s.Replaces:
			verdict, why = "REPLACES", "once you approve; the stored value is kept for 30 days"
		case s.Secret && s.IsEarlier:
			verdict, why = "OUTDATED", "it was replaced since; the newer value stays"
		case s.Secret:
			verdict, why = "SECRET", why+bindingOf(s)
		}
		if s.Marked {
			why = "PRODUCTION; " + why
		}
		row := []string{strconv.Itoa(len(settings)), f.Name, verdict, s.Name, why}
		all = append(all, row)
		if s.NeedsReview() {
			notable = append(notable, row)
		}
	}
	if listsAll || len(all)-len(notable) <= maxPlainRows {
		notable = all
	}
	printTable("  ", notable)
	return settings, len(all) - len(notable)
}

// review shows what import will do, and lets the person change that.
func (a *app) review(ctx context.Context, files importer.Files, interactive bool) error {
	for listsAll := false; ; {
		a.admin.ReviewImport(ctx, files)
		settings, omitted := printSettings(files, listsAll)
		if omitted > 0 && interactive {
			fmt.Printf("%d other settings stay as they are. Type a to list them.\n", omitted)
		} else if omitted > 0 {
			fmt.Printf("%d other settings stay as they are. To move one, give --secret NAME.\n", omitted)
		}
		maySwitch := slices.ContainsFunc(settings, func(s *importer.Setting) bool { return !s.Locked })
		if !interactive || !maySwitch && !slices.ContainsFunc(files, (*importer.File).NeedsRewrite) {
			return nil
		}
		hint := ""
		if at := slices.IndexFunc(settings, (*importer.Setting).MayBind); at >= 0 {
			hint = fmt.Sprintf("Commands get only a placeholder for a bound key. Type b%d to bind or unbind number %[1]d.", at+1)
		}
		answer, err := askChoice(ctx, hint, nil, "Move "+count(files.CountSecrets(), "secret")+"? [y/N, or numbers to switch] ")
		if err != nil || isYes(answer) {
			return err
		}
		if strings.EqualFold(answer, "a") {
			listsAll = true
			continue
		}
		numbers := splitAnswer(answer)
		if len(numbers) == 0 || strings.ContainsAny(answer[:1], "nN") {
			return errors.New("nothing was changed")
		}
		for _, word := range numbers {
			if err := switchSetting(settings, word); err != nil {
				noteLine(err.Error())
			}
		}
	}
}

// switchSetting applies one word of the person's answer. A number switches whether that setting is a secret. b and a
// number switches whether it is bound.
func switchSetting(settings []*importer.Setting, word string) error {
	number, isBinding := strings.CutPrefix(word, "b")
	n, _ := strconv.Atoi(number)
	if n < 1 || n > len(settings) {
		return errors.New(word + " is not a number in the list")
	}
	switch s := settings[n-1]; {
	case !isBinding:
		return s.Mark(!s.Secret)
	case !s.MayBind():
		return errors.New(s.Name + " is not bound by import: once it is stored, use `keygrant set --keep --host`")
	default:
		s.Unbound = !s.Unbound
	}
	return nil
}

func bindingOf(s *importer.Setting) string {
	switch {
	case s.Binds():
		return "; bound to " + strings.Join(s.Binding.Hosts, ", ")
	case s.IsStored || s.Binding.Kind == "":
		return ""
	}
	return "; not bound, as " + cmp.Or(s.Binding.WhyNot, "you said")
}

func boundIn(files importer.Files) (names []string) {
	for _, s := range files.Secrets() {
		if s.Binds() && !slices.Contains(names, s.Name) {
			names = append(names, s.Name)
		}
	}
	return names
}

func (c importCmd) undo(ctx context.Context, a *app) error {
	undo, err := a.admin.PlanUndo(ctx, ".", c.Files)
	if err != nil {
		return err
	}
	if undo.Lines == nil {
		note("there is nothing to undo")
		return undo.Problems
	}
	var rows [][]string
	for _, line := range undo.Lines {
		row := []string{line.File.Name, line.Setting.Name, ""}
		if line.File.IsAbsent {
			row[2] = "in a new file"
		} else if line.Setting.Line == 0 {
			row[2] = "on a new line"
		}
		rows = append(rows, row)
	}
	printTable("  ", rows)
	if proceed, err := confirm(ctx, "", true, c.DryRun); !proceed {
		return errors.Join(err, undo.Problems)
	}
	values, err := a.admin.Reveal(ctx, "keygrant import --undo", undo, nil, nil)
	if err != nil {
		return err
	}
	written, err := undo.Write(values)
	if written != nil {
		note("put %s back; the secrets are still stored, and `keygrant rm` removes them", count(len(written), "value"))
	}
	return errors.Join(undo.Problems, err)
}
