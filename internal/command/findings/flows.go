package findings

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"keygrant/internal/approval"
	"keygrant/internal/command/pin"
	"keygrant/internal/command/shell"
	"keygrant/secrets/varname"
)

var (
	encoders = strings.Fields(`base64 base32 basenc xxd od hexdump uuencode rev tr fold gzip bzip2 xz zstd zip openssl gpg age
		iconv tobase64string`)
	printers = strings.Fields("echo printf cat print")
	// filters pass on some of what they read.
	filters = strings.Fields("cat grep sed awk cut head tail sort uniq jq tee")
	// explicitPrograms use a secret only if it is written in their arguments.
	explicitPrograms = slices.Concat(filters, encoders, strings.Fields(`curl wget invoke-webrequest jq ls date sleep timeout
		nohup nice xargs wc mkdir rm cp mv touch dirname basename sh bash dash zsh source .`))
)

// secretVariables maps each variable that holds a secret, or was built from one, to the secret's name.
func (r *reporter) secretVariables() map[string]string {
	secretOf := map[string]string{}
	for _, s := range r.secrets {
		secretOf[s.Var], secretOf[strings.ToUpper(s.Var)] = s.Name, s.Name // on Windows a variable may be written in any case
	}
	for _, a := range r.Assignments {
		// The output of a command that is given a secret does not count as that secret.
		for _, from := range a.Value.Vars() {
			if secretOf[from] != "" {
				secretOf[a.Name] = secretOf[from]
			}
		}
	}
	return secretOf
}

// checkFlows warns if a secret is printed into a file or an encoder.
// It is normal to give a secret to a program whose output goes there.
func (r *reporter) checkFlows() {
	secretOf, pipelines := r.secretVariables(), r.Pipelines
	if r.served != nil { // a program that is started without a shell is in no pipeline, but can read a file
		for _, call := range r.Calls {
			pipelines = append(slices.Clip(pipelines), []shell.Stage{{Commands: [][]shell.Word{call.Args}}})
		}
	}
	for _, pipeline := range pipelines {
		flowing := ""
		for _, stage := range pipeline {
			flowing = r.checkStage(stage, flowing, secretOf)
		}
	}
}

// checkStage warns about one stage of a pipeline. It takes the secret on the stage's input, and returns the one on its output.
func (r *reporter) checkStage(stage shell.Stage, incoming string, secretOf map[string]string) (outgoing string) {
	for _, words := range stage.Commands {
		name := shell.ProgramName(words[0].Text)
		read := r.servedFileReadBy(words, stage)
		held := cmp.Or(secretIn(words, stage, secretOf), read)
		switch secret := cmp.Or(held, incoming); {
		case oneOf(name, "env", "printenv", "export", "declare") && !slices.ContainsFunc(words[1:], isOperand),
			name == "set" && len(words) == 1:
			outgoing = "Every secret"
		case name == "printenv":
			for _, word := range words[1:] {
				outgoing = cmp.Or(secretOf[word.Text], outgoing)
			}
		case secret == "":
		case slices.Contains(encoders, name) && (incoming+read != "" || !oneOf(name, "openssl", "gpg", "age", "zip")):
			r.warn(approval.Exposure, "%s is passed through %s, so it may not be masked.", secret, name)
			outgoing = secret
		case oneOf(name, "tee", "cp", "dd") && len(words) > 1:
			r.warn(approval.Exposure, "%s is written to the file %s.", secret, words[len(words)-1].Text)
			outgoing = secret
		case slices.Contains(printers, name) && held != "", slices.Contains(filters, name):
			outgoing = secret
		}
	}
	if outgoing != "" && stage.File != "" && !oneOf(stage.File, "/dev/null", "/dev/stdout", "/dev/stderr") {
		r.warn(approval.Exposure, "%s is written to the file %s.", outgoing, stage.File)
	}
	return outgoing
}

func isOperand(word shell.Word) bool { return !strings.HasPrefix(word.Text, "-") }

// secretIn returns the secret in a command's words, or "". If the stage has only this command, its input counts too.
func secretIn(words []shell.Word, stage shell.Stage, secretOf map[string]string) string {
	variables := stage.Vars
	if len(stage.Commands) > 1 {
		variables = shell.JoinWords(words).Vars()
	}
	for _, variable := range variables {
		if secretOf[variable] != "" {
			return secretOf[variable]
		}
	}
	return ""
}

// checkUnused warns about a secret that the command asks for but cannot use. It also sets r.usable.
func (r *reporter) checkUnused() {
	words := map[string]bool{}
	for _, text := range append([]pin.Script{{Text: r.command}}, r.Scripts...) {
		for word := range strings.FieldsFuncSeq(text.Text, func(c rune) bool { return !varname.IsPart(c) }) {
			words[strings.ToUpper(word)] = true // on Windows a variable may be written in any case
		}
	}
	opaque, scripts := r.Unpinned != "", map[string]bool{}
	for _, program := range r.Programs {
		scripts[program.Name] = program.IsScript
	}
	for _, call := range r.Calls {
		// The programs that a script or env starts are listed as calls of their own.
		isFollowed := scripts[call.Args[0].Text] || call.Name() == "env" && len(call.Args) > 1
		if !isFollowed && !call.IsFunction && !slices.Contains(explicitPrograms, call.Name()) {
			opaque = true
		}
	}
	var unused, unmentioned []string
	for _, s := range r.secrets {
		isInFile := slices.ContainsFunc(s.Files, func(file string) bool { return strings.Contains(r.command, filepath.Base(file)) })
		isMentioned := words[strings.ToUpper(s.Var)] || isInFile
		if isMentioned || opaque || !s.Implied {
			r.usable = append(r.usable, s)
		}
		switch {
		case isMentioned, opaque && s.Implied:
		case opaque, s.Implied: // the project's env files ask for it for every command
			unmentioned = append(unmentioned, s.Name)
		default:
			unused = append(unused, s.Name)
		}
	}
	r.detail("Unmentioned", strings.Join(unmentioned, ", "))
	if unused != nil {
		r.warn(approval.Minor, "It asks for %s, but never mentions or uses it.", strings.Join(unused, ", "))
	}
}
