// Package plain tells whether a command can do only what its text says: it runs no project code and names no file.
//
// It goes by a short list of programs and their options. Whatever is not on the list is not plain.
package plain

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"keygrant/internal/command/pin"
	"keygrant/internal/command/shell"
)

// Check returns an error that says why a command is not plain, if it is not. basis is its reading, and root the project's directory.
// secrets are the variables that hold one. Otherwise it returns the start-up files that its programs would read, which must be pinned.
func Check(command pin.Command, basis *pin.Basis, root string, secrets []string) ([]pin.Script, error) {
	if basis.Unpinned != "" {
		return nil, errors.New(basis.Unpinned)
	}
	if len(basis.Scripts) > 0 {
		return nil, fmt.Errorf("it runs %s", basis.Scripts[0].Label)
	}
	for _, write := range basis.Writes {
		if !slices.Contains([]string{"/dev/null", "/dev/stdout", "/dev/stderr", "1", "2", "-"}, write.File.Text) {
			return nil, fmt.Errorf("it names the file %.100s", write.File.Text)
		}
	}
	var files startupFiles
	for _, call := range basis.Calls {
		p, listed := programs[call.Name()]
		if !listed {
			return nil, fmt.Errorf("%.40s could run code that changes", call.Name())
		}
		file, err := installed(basis, call, root)
		if err != nil {
			return nil, err
		}
		if err := p.checkCall(call, secrets); err != nil {
			return nil, fmt.Errorf("%s %w", call.Name(), err)
		}
		if err := checkEnv(call, root, secrets); err != nil {
			return nil, err
		}
		for _, name := range secrets { // one may say where the start-up files are
			call.Env = call.Env.With(name, shell.Unknown)
		}
		if err := files.add(p, call, filepath.Dir(file)); err != nil {
			return nil, err
		}
	}
	if shell.Among(command.Shell, "sh bash") {
		if err := checkSyntax(command.Script); err != nil {
			return nil, err
		}
	}
	return files.found, nil
}

// installed returns the file of a call's program, if that is the system's or a package manager's, and outside the project.
func installed(basis *pin.Basis, call shell.Call, root string) (file string, err error) {
	project := pin.Basis{Dir: root}
	isInstalled := func(path string) bool {
		if pin.IsSystem(path) {
			return basis.IsInstalled(path) && project.IsInstalled(path)
		}
		return pin.IsToolchain(path) && !isWithin(path, root) && !isWithin(path, basis.Dir)
	}
	for _, program := range basis.Programs {
		if program.Name != call.Args[0].Text {
			continue
		}
		if file = program.File; !isInstalled(file) || !isInstalled(shell.Resolve("", file)) {
			return "", fmt.Errorf("%s is not installed outside the project", file)
		}
	}
	if file == "" {
		return "", fmt.Errorf("%s is not installed", call.Name())
	}
	return file, nil
}

func isWithin(path, dir string) bool {
	rel, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(rel)
}

// known returns a word with what the command inherits put in, if that leaves nothing but secrets, whose values a grant rests on.
func known(word shell.Word, env shell.Env, secrets []string) (text string, ok bool) {
	text = word.Text
	for _, name := range word.Vars() {
		if !slices.Contains(secrets, name) {
			text = strings.ReplaceAll(text, "${"+name+"}", env.Setting(name).Text)
		}
	}
	hidesEscape := strings.HasPrefix(word.Text, `\`) // as in $'\x40file'
	isOneWord := text != "" && !word.Splits && !hidesEscape
	isGiven := word.Vars() != nil && !env.IsBuilt(word)
	return text, word.Fixed || isOneWord && isGiven
}

func (p program) checkCall(call shell.Call, secrets []string) error {
	if p.isLauncher {
		return nil
	}
	var args []string
	for _, arg := range call.Args[1:] {
		text, ok := known(arg, call.Env, secrets)
		if !ok {
			return errors.New("has an argument that is worked out as it runs")
		}
		args = append(args, text)
	}
	if call.Input.File != "" {
		return fmt.Errorf("reads the file %.100s", call.Input.File)
	}
	if p.isSQL && call.Input != (shell.Input{}) {
		return errors.New("is given input")
	}
	return p.check(args)
}

// check returns an error, to follow the program's name, unless every argument is one that the list allows.
func (p program) check(args []string) error {
	operands, needs := 0, p.needs
	for len(args) > 0 {
		option, values, rest, err := p.next(args)
		if err != nil {
			return err
		}
		if args = rest; option == "" {
			operands++
		}
		if shell.Among(option, needs) {
			needs = ""
		}
		for _, value := range values {
			if operands > p.operands || p.namesFile != nil && p.namesFile(option, value) {
				return fmt.Errorf("may use a file, through %.60s", strings.TrimSpace(option+" "+value))
			}
		}
	}
	if needs != "" {
		return fmt.Errorf("is not given %s", strings.Fields(needs)[0])
	}
	return nil
}

// next takes one option with its values, or an operand, for which option is "". Of a cluster it returns the last.
func (p program) next(args []string) (option string, values, rest []string, err error) {
	arg, rest := args[0], args[1:]
	if !strings.HasPrefix(arg, "-") || arg == "-" {
		return "", args[:1], rest, nil
	}
	option, value, isJoined := strings.Cut(arg, "=")
	if !strings.HasPrefix(arg, "--") {
		at := 1
		for at < len(arg)-1 && shell.Among("-"+arg[at:at+1], p.flags) {
			at++
		}
		option, value = "-"+arg[at:at+1], arg[at+1:]
		isJoined = value != ""
	}
	count := 0
	switch {
	case isJoined && shell.Among(option, p.valued):
		return option, []string{value}, rest, nil
	case shell.Among(option, p.valued):
		count = 1
	case shell.Among(option, p.pairs):
		count = 2
	case !shell.Among(option, p.flags):
		return "", nil, nil, fmt.Errorf("has the option %.40s, which is not known to leave files alone", option)
	}
	count = min(count, len(rest))
	return option, rest[:count], rest[count:], nil
}

const (
	// settable are the variables that a command may give a program. Any other could name a file.
	settable = "PGPASSWORD PGUSER PGHOST PGPORT PGDATABASE PGSSLMODE PGCONNECT_TIMEOUT TZ"
	// loaders make a listed program load code. On Debian, psql is a Perl script.
	loaders = "LD_PRELOAD LD_AUDIT LD_LIBRARY_PATH DYLD_INSERT_LIBRARIES DYLD_LIBRARY_PATH OPENSSL_CONF PERL5LIB PERL5OPT PERLLIB"
)

func checkEnv(call shell.Call, root string, secrets []string) error {
	for _, name := range call.Env.Exported() {
		if _, ok := known(call.Env.Setting(name), call.Env, secrets); !ok || !shell.Among(name, settable) {
			return fmt.Errorf("it sets %.40s for %s", name, call.Name())
		}
	}
	for name := range strings.FieldsSeq(loaders) {
		for _, path := range filepath.SplitList(call.Env.Setting(name).Text) {
			if path != "" && (!filepath.IsAbs(path) || isWithin(path, root)) {
				return fmt.Errorf("%s can load the project's code", name)
			}
		}
	}
	return nil
}
