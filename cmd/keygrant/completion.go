package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"keygrant/broker"
	"keygrant/internal/setup/agents"
	"keygrant/internal/sys/homedir"
	"keygrant/secrets/varname"
)

// completeWord is the hidden command that the scripts call with the words typed so far. The last word is the one to
// complete. It has an x in front, because some shells drop an empty argument.
const completeWord = "__complete"

type completionCmd struct {
	Shell string `arg:"" name:"SHELL" enum:"bash,zsh,fish,powershell" help:"bash, zsh, fish or powershell."`
}

func (completionCmd) Help() string {
	return `Add one of these to your shell's start-up file:

	source <(keygrant completion bash)
	source <(keygrant completion zsh)
	keygrant completion fish | source
	keygrant completion powershell | Out-String | Invoke-Expression`
}

func (c completionCmd) Run() error {
	_, err := fmt.Print(map[string]string{
		// bash splits words at =, so it is given the line's own words, and completes only what follows the =.
		"bash": `_keygrant() {
  local words line=${COMP_LINE:0:COMP_POINT} last
  read -ra words <<<"$line"
  [[ $line == *' ' ]] && words+=('')
  last=${words[${#words[@]}-1]}
  COMPREPLY=($(keygrant __complete "${words[@]:1:${#words[@]}-2}" "x$last" 2>/dev/null))
  COMPREPLY=("${COMPREPLY[@]##*=}")
}
complete -o default -F _keygrant keygrant
`,
		"zsh": `_keygrant() {
  local -a found
  found=(${(f)"$(keygrant __complete "${(@)words[2,CURRENT-1]}" "x${words[CURRENT]}" 2>/dev/null)"})
  if (( $#found )); then compadd -Q -- $found; else _files; fi
}
(( $+functions[compdef] )) || { autoload -U compinit && compinit }
compdef _keygrant keygrant
`,
		"fish": `function __keygrant
    set -l last (commandline -ct)
    set -l words (commandline -opc)
    keygrant __complete $words[2..-1] "x$last" 2>/dev/null
end
complete -c keygrant -f -n '__keygrant | string length -q' -a '(__keygrant)'
`,
		"powershell": `Register-ArgumentCompleter -Native -CommandName keygrant -ScriptBlock {
    param($last, $ast, $cursor)
    $words = @($ast.CommandElements | Select-Object -Skip 1 |
        Where-Object { $_.Extent.EndOffset -lt $cursor } | ForEach-Object { $_.Extent.Text })
    keygrant __complete @words "x$last" 2>$null | ForEach-Object { [System.Management.Automation.CompletionResult]::new($_) }
}
`,
	}[c.Shell])
	return err
}

// complete prints the completions of the last word. If it prints none, the shell offers files.
func complete(node *kong.Node, words []string) {
	if len(words) == 0 || slices.Contains(words[:len(words)-1], "--") {
		return
	}
	last, home := strings.TrimPrefix(words[len(words)-1], "x"), ""
	var pending *kong.Value // the flag whose value comes next
	for _, word := range words[:len(words)-1] {
		if pending != nil {
			if pending.Name == "home" {
				home = word
			}
			pending = nil
		} else if at := slices.IndexFunc(node.Children, func(child *kong.Node) bool { return child.Name == word }); at >= 0 {
			node = node.Children[at]
		} else if flag := flagsOf(node)[word]; flag != nil && !flag.IsBool() {
			pending = flag
		}
	}
	var options []string
	front := ""
	switch {
	case pending != nil:
		options = valuesOf(node, pending, home)
	case strings.HasPrefix(last, "-"):
		options = slices.Sorted(maps.Keys(flagsOf(node)))
	case len(node.Positional) > 0:
		front = last[:strings.LastIndexAny(last, ",=")+1]
		options = valuesOf(node, node.Positional[0], home)
	default:
		for _, child := range node.Children {
			options = append(options, child.Name)
		}
	}
	for _, option := range options {
		if option != "" && strings.HasPrefix(front+option, last) {
			fmt.Println(front + option)
		}
	}
}

func flagsOf(node *kong.Node) map[string]*kong.Value {
	flags := map[string]*kong.Value{}
	for _, group := range cmp.Or(node.DefaultCmd, node).AllFlags(true) {
		for _, flag := range group {
			flags["--"+flag.Name] = flag.Value
			if flag.Tag.Negatable != "" {
				flags["--no-"+flag.Name] = flag.Value
			}
		}
	}
	return flags
}

func valuesOf(node *kong.Node, value *kong.Value, homeFlag string) (options []string) {
	switch {
	case value.Enum != "":
		return value.EnumSlice()
	case value.Name == "AGENT":
		return agents.Names(agents.Machine{Getenv: os.Getenv}.Agents())
	case strings.HasPrefix(value.Name, "NAME"), value.Name == "secret" && node.Name != "import":
		home, _ := homedir.Find(context.Background(), homeFlag, noteLine)
		list, _, _ := broker.New(broker.Config{Home: home}).Admin.List(".", false)
		for _, secret := range list {
			// The shell will expand the name, and store.json could have been edited.
			if varname.Check(secret.Name) == nil && !slices.Contains(options, secret.Name) {
				options = append(options, secret.Name)
			}
		}
	}
	return options
}
