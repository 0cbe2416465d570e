package mcpserver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"keygrant/broker"
	"keygrant/internal/approval"
	"keygrant/internal/project/layers"
	"keygrant/internal/redact"
	"keygrant/internal/run"
	"keygrant/internal/run/confine"
)

// maxOutput keeps a result under 9 KB, which every client passes on without cutting it.
const maxOutput = 8000

// An outcome is the status of a finished job. Its text begins the result.
type outcome struct {
	text   string
	failed bool
	// confinement is the level that a command ran under.
	confinement confine.Level
	underPass   bool
}

// confinementHint says what confinement seems to have blocked, judging by the command's output, or returns "".
func (o outcome) confinementHint(output string) string {
	how, needs := "confined", o.confinement.Explain(output)
	if underPass := o.confinement.ExplainUnderPass(output); o.underPass && underPass != "" {
		how, needs = "under the user's pass", underPass
	}
	if !o.failed && o.confinement != "" {
		how, needs = "confined", confine.ExplainDefinite(output)
	}
	if needs == "" {
		return ""
	}
	return "\nkeygrant: the command ran " + how + ", and seems to need " + needs + ". " +
		confine.Remedy(needs, `If so, call again with "unconfined": true, which warns the user.`)
}

func exitOutcome(exit run.Exit, limit time.Duration) outcome {
	o := outcome{
		text: fmt.Sprintf("exit status %d", exit.Status), failed: exit.Status != 0 || exit.Damaged,
		confinement: exit.Confinement, underPass: exit.UnderPass,
	}
	switch {
	case exit.TimedOut:
		o = outcome{text: timeoutText(limit), failed: true}
	case exit.Revoked:
		o = outcome{text: "stopped: its secrets were revoked. Do not run it again unless the user asks.", failed: true}
	case exit.Stopped:
		o = outcome{text: "stopped: the command was ended before it finished", failed: true}
	case exit.LeftRunning:
		o.text += "\nkeygrant: the command's background processes were stopped, including any server that it started. " +
			"To keep a server running, run it in the foreground with a small wait_seconds. " +
			"It then continues as a job, for wait_for_job and stop_job."
	}
	for _, note := range exit.Notes {
		o.text += "\nkeygrant: " + approval.Line(note)
	}
	return o
}

// report returns the job's status, and the output that has not been reported while it ran.
// Results are only text, because each client shows the model only one form of a result.
func (j *job) report(finished bool) *mcp.CallToolResult {
	if finished && j.err != nil {
		return errorResult(j.err)
	}
	var first outcome
	if finished {
		first = j.outcome
	} else {
		first.text = j.progressText()
	}
	stdout, stderr := j.stdout.take(!finished), j.stderr.take(!finished)
	output := stdout.truncate(maxOutput) + stderr.truncate(maxOutput)
	first.failed = first.failed || finished && first.confinement.GitSkippedFile(output)
	first.text += j.takeWarnings(finished) + first.confinementHint(output)
	text := first.text + "\n"
	section := func(title string, mine, other excerpt) {
		if mine.size > 0 {
			room := maxOutput - min(len(first.text), maxOutput/4) - int(min(other.size, maxOutput/2))
			text += "\n" + title + ":\n" + strings.TrimSuffix(mine.truncate(room), "\n") + "\n"
		}
	}
	section("stdout", stdout, stderr)
	section("stderr", stderr, stdout)
	result := mcp.NewToolResultText(text)
	result.IsError = first.failed
	return result
}

// formatChoices writes choices as arguments of run_with_secrets.
func formatChoices(choices []layers.Choice) string {
	var words []string
	for _, choice := range choices {
		word := fmt.Sprintf(`"env": %q`, choice.Env)
		if choice.Files != nil {
			files, _ := json.Marshal(choice.Files) // it is plain data
			word = `"env_files": ` + string(files)
		}
		words = append(words, word)
	}
	return strings.Join(words, ", or ")
}

func errorResult(err error) *mcp.CallToolResult { return mcp.NewToolResultError(Explain(err)) }

// Explain returns an error's text for an agent, with what the agent should do next.
func Explain(err error) string {
	text := approval.Line(redact.Scrub(err.Error()))
	_, nobody := errors.AsType[*broker.NoChannelError](err)
	_, missing := errors.AsType[*broker.MissingError](err)
	unsure, isUnsure := errors.AsType[*layers.AmbiguousError](err)
	note, hasNote := errors.AsType[*approval.NoteError](err)
	switch {
	case hasNote:
		text = redact.Scrub(note.Error()) + "\nNothing ran. Do not retry this request; follow what the user says."
	case isUnsure:
		text = "error: " + text + ". Nothing ran. Call again with " + approval.Line(formatChoices(unsure.Choices)) +
			". If the task does not say which, ask the user."
	case errors.Is(err, broker.ErrNothingToRelease):
		text = "error: " + text + ". Run it with your own shell."
	case errors.Is(err, approval.ErrDenied):
		text += ". Nothing ran. Do not retry this request or work around the refusal; ask the user what they want instead."
	case errors.Is(err, approval.ErrSilence):
		text += ". Nothing ran. The user may be away: tell them what you need, and ask again when they reply."
	case nobody:
		text += ". Nothing ran, and repeating the call will not help. Pass this message on to the user."
	case errors.Is(err, context.Canceled):
		text = "cancelled: the request was withdrawn"
	case errors.Is(err, broker.ErrLost):
		text = "error: " + text + ". Pass this on to the user, who must do it themselves. Never ask for the recovery key."
	case missing:
		text = "error: " + text + ". list_secrets gives the names, and request_secret asks the user for a new one."
	default:
		text = "error: " + text
	}
	return text
}
