package keyshape

// A Provider is a service that issues a well-known key, and takes it in a header.
type Provider struct {
	// Hosts are where its keys are meant to go.
	Hosts []string
	// Headers lists the headers in which it accepts a credential.
	Headers []string
	// Subprotocol, if set, is the prefix of a WebSocket subprotocol that can carry a credential.
	Subprotocol string
	// FormField, if set, is a form field that can carry a credential.
	FormField string
	// KeyIsUser is set if it reads the key from the user name of Basic authentication, and not from the password.
	KeyIsUser bool
	// CredentialRoutes lists the requests that create or return a long-lived credential. Each is a method and a path suffix,
	// so that it matches under any API version or prefix. A * matches one segment.
	CredentialRoutes []string
}

const authorization = "Authorization"

var (
	stripe = Provider{
		Hosts:     []string{"api.stripe.com", "files.stripe.com", "connect.stripe.com", "meter-events.stripe.com"},
		Headers:   []string{authorization},
		KeyIsUser: true,
		CredentialRoutes: []string{
			"POST /iam/api_keys", "POST /iam/api_keys/*/rotate", "GET /iam/api_keys", "GET /iam/api_keys/*",
		},
	}
	anthropic = Provider{
		Hosts:   []string{"api.anthropic.com"},
		Headers: []string{"X-Api-Key", authorization},
		CredentialRoutes: []string{
			"POST /claude_cli/create_api_key",
			"POST /organizations/federation_issuers", "POST /organizations/federation_issuers/*",
			"POST /organizations/federation_rules", "POST /organizations/federation_rules/*",
		},
	}
	openRouter = Provider{
		Hosts:            []string{"openrouter.ai"},
		Headers:          []string{authorization, "X-Api-Key"},
		CredentialRoutes: []string{"POST /v1/keys", "POST /auth/keys", "POST /auth/keys/code"},
	}
	openAI = Provider{
		Hosts:       []string{"api.openai.com", "*.api.openai.com"},
		Headers:     []string{authorization},
		Subprotocol: "openai-insecure-api-key.",
		CredentialRoutes: []string{
			"POST /organization/admin_api_keys", "POST /projects/*/service_accounts", "POST /service_accounts/*/api_keys",
		},
	}
	gitHub = Provider{
		Hosts:   []string{"github.com", "*.github.com", "raw.githubusercontent.com", "api.githubcopilot.com", "models.github.ai"},
		Headers: []string{authorization, "X-NuGet-ApiKey"},
		CredentialRoutes: []string{
			"POST /user/keys", "POST /user/gpg_keys", "POST /user/ssh_signing_keys",
			"POST /repos/*/*/keys", "POST /repositories/*/keys",
			"POST /actions/runners/registration-token", "POST /actions/runners/generate-jitconfig",
			"POST /authorizations", "POST /app-manifests/*/conversions",
		},
	}
	gitLab = Provider{
		Hosts:   []string{"gitlab.com"},
		Headers: []string{"Private-Token", authorization, "Job-Token", "Deploy-Token", "X-NuGet-ApiKey"},
		CredentialRoutes: []string{
			"POST /user/keys", "POST /users/*/keys", "POST /user/gpg_keys", "POST /users/*/gpg_keys",
			"POST /personal_access_tokens", "POST /personal_access_tokens/*/rotate", "POST /users/*/impersonation_tokens",
			"POST /access_tokens", "POST /access_tokens/*/rotate", "POST /deploy_tokens", "POST /deploy_keys",
			"POST /projects/*/triggers", "POST /cluster_agents/*/tokens",
			"POST /user/runners", "POST /runners/*/reset_authentication_token", "POST /runners/reset_registration_token",
		},
	}
	sendGrid = Provider{
		Hosts:            []string{"api.sendgrid.com"},
		Headers:          []string{authorization},
		CredentialRoutes: []string{"POST /v3/api_keys", "POST /v3/subusers", "POST /v3/teammates", "POST /sso/teammates"},
	}
	huggingFace = Provider{
		Hosts:            []string{"huggingface.co", "*.huggingface.co"},
		Headers:          []string{authorization},
		CredentialRoutes: []string{"POST /service-accounts/*/tokens", "POST /service-accounts/*/tokens/*/rotate"},
	}
	npm = Provider{
		Hosts:            []string{"registry.npmjs.org"},
		Headers:          []string{authorization},
		CredentialRoutes: []string{"POST /npm/v1/tokens", "POST /-/package/*/trust"},
	}
	digitalOcean = Provider{
		Hosts:     []string{"api.digitalocean.com"},
		Headers:   []string{authorization},
		KeyIsUser: true,
		CredentialRoutes: []string{
			"POST /account/keys", "POST /spaces/keys", "POST /databases/*/users", "POST /databases/*/users/*/reset_auth",
			"GET /docker-credentials", "GET /clusters/*/kubeconfig", "GET /clusters/*/credentials",
		},
	}
	slack  = Provider{Hosts: []string{"slack.com", "files.slack.com"}, Headers: []string{authorization}, FormField: "token"}
	groq   = Provider{Hosts: []string{"api.groq.com"}, Headers: []string{authorization}}
	linear = Provider{Hosts: []string{"api.linear.app"}, Headers: []string{authorization}}
	notion = Provider{Hosts: []string{"api.notion.com"}, Headers: []string{authorization}}
)

// KindOf returns the kind of a value that is one well-known key and nothing more, or else the zero Kind.
func KindOf(value string) Kind {
	found := Find(value)
	if len(found) != 1 || found[0].Start != 0 || found[0].End != len(value) {
		return Kind{}
	}
	return found[0].Kind
}

// CredentialRoutes returns the CredentialRoutes of every provider.
func CredentialRoutes() (routes []string) {
	for _, kind := range kinds {
		routes = append(routes, kind.CredentialRoutes...)
	}
	return routes
}

// GitHubHosts returns the hosts that accept a token for github.com.
func GitHubHosts() []string { return gitHub.Hosts }
