package mcpserver

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"keygrant/broker"
	"keygrant/broker/admin"
	"keygrant/internal/approval"
	"keygrant/internal/project/dotenv"
	"keygrant/internal/project/layers"
	"keygrant/internal/run"
)

const (
	maxLimit = 24 * time.Hour
	maxWait  = time.Hour
)

func (s *service) tools() []server.ServerTool {
	system := run.SystemShell()
	shell, variable := system.Title, system.Variable("NAME")
	job := mcp.WithString("job", mcp.Required(), mcp.Description("The job id from an earlier result."))
	wait := mcp.WithNumber("wait_seconds",
		mcp.Description("How long this call waits before it returns a job id. The default fits your client's deadline."))
	cwd := mcp.WithString("cwd", mcp.Description("Absolute path of the directory that you are working in."))
	env := mcp.WithString("env",
		mcp.Description("The project's environment that the command is for, such as development, test or production. "+
			"Give it whenever the project has several, and test for a test run. It overrides what the command says."))
	local := func(t *mcp.Tool) { t.Annotations.DestructiveHint, t.Annotations.OpenWorldHint = new(false), new(false) }
	readOnly := mcp.WithReadOnlyHintAnnotation(true)
	return []server.ServerTool{
		{Handler: handler(s.listSecrets), Tool: mcp.NewTool("list_secrets", local, readOnly, cwd,
			mcp.WithDescription("List this project's secrets and the user's shared ones, with their environments. "+
				"Values are never shown."))},
		{Handler: handler(s.runWithSecrets), Tool: mcp.NewTool("run_with_secrets",
			mcp.WithDescription("Run a command in "+shell+" with secrets as environment variables, once the user has approved it. "+
				"Returns the exit status and the output, with values masked. The command cannot reach the desktop or other processes. "+
				"It has no standard input, and what it leaves in the background is stopped."),
			mcp.WithString("command", mcp.Required(),
				mcp.Description("At most 2000 characters, run by "+shell+"; write a secret as "+variable+".")),
			mcp.WithArray("secrets", mcp.Required(), mcp.WithStringItems(),
				mcp.Description("NAME, or VAR=NAME to use another variable. "+
					"[] means those that the command mentions and that the project's env files refer to.")),
			cwd, env,
			mcp.WithArray("env_files", mcp.WithStringItems(),
				mcp.Description("Take references from exactly these files. Later files override earlier ones.")),
			mcp.WithString("store_as",
				mcp.Description("A new secret's name. If the command succeeds, its standard output is stored under it and not shown. "+
					"Print only the value.")),
			mcp.WithString("reason", mcp.Description("One sentence for the user on why this is needed.")),
			mcp.WithArray("raw", mcp.WithStringItems(),
				mcp.Description("Bound secrets whose real value the command needs, as for signing. "+
					"Only for those listed as raw on request.")),
			mcp.WithBoolean("unconfined",
				mcp.Description("Only for a command that needs sudo, a window, a keyring login, or what a pass blocks. "+
					"The user is warned.")),
			mcp.WithNumber("timeout_seconds",
				mcp.Description("Stop the command after this long, whether or not you wait for it. "+
					"Without it, the command runs until no call has waited for it for 10 minutes.")),
			wait)},
		{Handler: handler(s.requestSecret), Tool: mcp.NewTool("request_secret", local,
			mcp.WithDescription("Ask the user to store a secret that list_secrets does not have. "+
				"They type it into a private dialog, and you never see it."),
			mcp.WithString("name", mcp.Required(), mcp.Description("Its name, as an environment variable, such as SENDGRID_API_KEY.")),
			mcp.WithString("description", mcp.Required(), mcp.Description("What it is, and where the user can get it.")), cwd, env)},
		{Handler: handler(s.waitForJob), Tool: mcp.NewTool("wait_for_job", local, readOnly, job, wait,
			mcp.WithDescription("Wait for a job that is awaiting approval or still running. Returns its state and any new output. "+
				"Each call keeps a command with no timeout_seconds, such as a dev server, running for 10 more minutes."))},
		{Handler: handler(s.stopJob), Tool: mcp.NewTool("stop_job", job, local,
			mcp.WithDescription("Stop a job: withdraw its request, or end its command."))},
	}
}

type listArguments struct {
	Cwd string `json:"cwd"`
}

func (s *service) listSecrets(ctx context.Context, _ *call, args listArguments) (*mcp.CallToolResult, error) {
	if err := s.broker.Supervisor.ProbeLost(ctx); err != nil {
		return nil, err
	}
	list, _, err := s.broker.Admin.List(args.Cwd, false)
	if err != nil {
		return nil, err
	}
	var text strings.Builder
	if s.broker.Admin.AttachHint(args.Cwd) != "" {
		text.WriteString("This directory may belong to a stored project. run_with_secrets asks the user to attach its secrets.\n")
	} else if len(list) == 0 {
		text.WriteString("No secrets are stored for this directory. request_secret asks the user for one.")
	}
	for _, secret := range list {
		line := secret.Label()
		if secret.Limits() != "" {
			line += " (" + secret.Limits() + ")"
		}
		if secret.Description != "" {
			line += ": " + secret.Description
		}
		text.WriteString(approval.Line(line) + "\n")
	}
	return mcp.NewToolResultText(text.String()), nil
}

type runArguments struct {
	Command    string   `json:"command"`
	Secrets    []string `json:"secrets"`
	Raw        []string `json:"raw"`
	Cwd        string   `json:"cwd"`
	Env        string   `json:"env"`
	EnvFiles   []string `json:"env_files"`
	StoreAs    string   `json:"store_as"`
	Unconfined bool     `json:"unconfined"`
	Reason     string   `json:"reason"`
	Timeout    *float64 `json:"timeout_seconds"`
	Wait       *float64 `json:"wait_seconds"`
}

func (s *service) runWithSecrets(ctx context.Context, c *call, args runArguments) (*mcp.CallToolResult, error) {
	limit, err := seconds("timeout_seconds", args.Timeout, 0, time.Millisecond, maxLimit)
	if err != nil {
		return nil, err
	}
	wait, err := c.waitTime(args.Wait)
	if err != nil {
		return nil, err
	}
	return s.runJob(ctx, c, args.identity(), wait, func(ctx context.Context, j *job) (outcome, error) {
		ctx = j.limitTo(ctx, limit)
		launcher := run.Captured{Stdout: &j.stdout, Stderr: &j.stderr, Limit: limit}
		request := broker.AgentRequest{
			Script: args.Command, Names: args.Secrets, Raw: args.Raw, Dir: args.Cwd, Env: s.env, Unconfined: args.Unconfined,
			Choice:   layers.Choice{Env: args.Env, Files: append([]string(nil), args.EnvFiles...)},
			Launcher: launcher, Caller: c.caller(j, args.Reason),
		}
		err := s.broker.OfferAttach(ctx, request, request.Dir, request.Caller)
		if err != nil {
			return outcome{}, err
		}
		var exit run.Exit
		if args.StoreAs == "" {
			exit, j.reading, err = s.broker.RunAgent(ctx, request)
		} else {
			exit, j.reading, err = s.broker.RunAndStore(ctx, broker.StoreRequest{
				AgentRequest: request, Address: args.StoreAs, Launcher: launcher,
			})
		}
		return exitOutcome(exit, limit), err
	})
}

// identity returns a key that is the same for a call and its repeat.
func (args runArguments) identity() string {
	dir, _ := filepath.Abs(args.Cwd)
	secrets := slices.Compact(slices.Sorted(slices.Values(args.Secrets)))
	return fmt.Sprintf("%t %q %q %q %q %q %q %q",
		args.Unconfined, args.Command, dir, args.Env, args.EnvFiles, args.StoreAs, args.Raw, secrets)
}

type requestArguments struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Cwd         string `json:"cwd"`
	Env         string `json:"env"`
}

func (s *service) requestSecret(ctx context.Context, c *call, args requestArguments) (*mcp.CallToolResult, error) {
	wait, _ := c.waitTime(nil)
	identity := fmt.Sprintf("request %q %q %q", args.Name, args.Cwd, args.Env)
	return s.runJob(ctx, c, identity, wait, func(ctx context.Context, j *job) (outcome, error) {
		where := admin.Where{Dir: args.Cwd, Env: args.Env}
		request := admin.SecretRequest{Address: args.Name, Description: args.Description, Where: where, Caller: c.caller(j, "")}
		done, err := s.broker.Admin.Apply(ctx, request)
		if err != nil {
			return outcome{}, err
		}
		return outcome{text: "stored " + approval.Line(done.Secrets[0].Summary()) + "; use it with run_with_secrets"}, nil
	})
}

type jobArguments struct {
	Job  string   `json:"job"`
	Wait *float64 `json:"wait_seconds"`
}

func (s *service) waitForJob(ctx context.Context, c *call, args jobArguments) (*mcp.CallToolResult, error) {
	wait, err := c.waitTime(args.Wait)
	if err != nil {
		return nil, err
	}
	j, err := s.resume(c)
	if j == nil {
		j, err = s.jobs.find(args.Job)
	}
	if err != nil {
		return nil, err
	}
	return c.await(ctx, j, wait), nil
}

func (s *service) stopJob(ctx context.Context, c *call, args jobArguments) (*mcp.CallToolResult, error) {
	j, err := s.jobs.find(args.Job)
	if err != nil {
		return nil, err
	}
	j.stop()
	result := c.await(ctx, j, 10*time.Second)
	result.IsError = false // stopping is what was asked for
	return result, nil
}

// commandEnv returns environ without the agent's own credentials, which some clients pass to their servers.
func commandEnv(environ []string) []string {
	return slices.DeleteFunc(slices.Clone(environ), func(pair string) bool {
		name, value, _ := strings.Cut(pair, "=")
		isClaudeToken := strings.HasPrefix(name, "CLAUDE_CODE_") && strings.HasSuffix(name, "TOKEN")
		own := isClaudeToken || name == "ANTHROPIC_API_KEY" || name == "ANTHROPIC_AUTH_TOKEN"
		return own && !strings.HasPrefix(value, dotenv.Scheme)
	})
}
