//go:build unix

package agentshell

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"keygrant/internal/project"
	"keygrant/internal/project/dotenv"
	"keygrant/internal/redact/keyshape"
	"keygrant/internal/run/confine"
)

const (
	// excerptSize is how much is kept of each end of the output.
	excerptSize = 32 << 10
	// maxNamed is how many variables a hint names.
	maxNamed = 3
)

// An excerpt keeps the beginning and the end of a command's output, to explain a failure by. Nothing of it is printed.
type excerpt struct {
	mu         sync.Mutex
	head, tail []byte
}

func (e *excerpt) add(piece []byte) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.head = append(e.head, piece[:min(len(piece), excerptSize-len(e.head))]...)
	if len(e.tail) > 2*excerptSize {
		e.tail = append(e.tail[:0], e.tail[len(e.tail)-excerptSize:]...)
	}
	e.tail = append(e.tail, piece[max(0, len(piece)-excerptSize):]...)
}

// explain prints what a command that failed seems to have lacked.
func (e *excerpt) explain(level confine.Level) {
	e.mu.Lock()
	defer e.mu.Unlock()
	var notes []string
	if names := movedVariables(string(e.head) + "\n" + string(e.tail)); names != nil {
		notes = append(notes, "this shell does not have "+strings.Join(names[:min(len(names), maxNamed)], ", ")+
			", which keygrant keeps for this project. If the command needs that, run it with the MCP tool run_with_secrets.")
	}
	if needs := level.Explain(string(e.tail)); needs != "" {
		notes = append(notes, "this shell is confined, and the command seems to need "+needs+". "+
			confine.Remedy(needs, `If so, use run_with_secrets with "unconfined": true, or ask the user.`))
	}
	if notes != nil && e.tail[len(e.tail)-1] != '\n' {
		_, _ = os.Stderr.WriteString("\n")
	}
	for _, text := range notes {
		note(text)
	}
}

// movedVariables returns the variables that output names, of those that import moved out of this project's env files.
func movedVariables(output string) (names []string) {
	here, _ := os.Getwd()
	here, err := filepath.EvalSymlinks(here)
	if err != nil {
		return nil
	}
	p := project.Find(here)
	words := strings.FieldsFunc(colourCode().ReplaceAllString(output, ""), func(r rune) bool {
		return r > '~' || r != '_' && !keyshape.IsAlphanumeric(byte(r))
	})
	if p.ID == "" || len(words) == 0 {
		return nil
	}
	slices.Sort(words)
	for _, path := range envFiles(here, p.Root, p.Main) {
		text, _ := dotenv.ReadFile(path) // a hint can do without one
		for name, entry := range dotenv.InForce(dotenv.Parse(text)) {
			_, isMoved := entry.Reference()
			if _, isNamed := slices.BinarySearch(words, name); isMoved && isNamed && os.Getenv(name) == "" {
				names = append(names, name)
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

var colourCode = keyshape.Pattern("\x1b\\[[0-9;]*m")

// envFiles returns those in dirs, and as far below them as a monorepo keeps its packages. A whole walk would slow every failure.
func envFiles(dirs ...string) (paths []string) {
	const depth = 2
	for _, dir := range slices.Compact(dirs) {
		project.WalkTo(depth, dir, func(path string) {
			if project.HoldsSecrets(path) {
				paths = append(paths, path)
			}
		})
	}
	return paths
}
