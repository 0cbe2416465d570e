package stacks

import "strings"

// These are the kinds of keys for Stack.Only. Other kinds have the names that keyshape gives them.
const (
	HTTPS    = "any key that goes over HTTPS"
	Database = "a PostgreSQL URL"
	stripe   = "a Stripe key"
)

// Bundlers are the programs that may write a variable into a bundle.
// Shippers are the commands that pass a variable to a container or a service.
var (
	Bundlers = words(`vite next nuxt nuxi astro remix react-router svelte-kit gatsby ng react-scripts expo
		webpack rspack rsbuild rollup rolldown esbuild parcel tsup turbo nx lerna`)
	Shippers = strings.Split("docker run,docker create,docker exec,docker build,docker buildx,docker login,docker compose run,"+
		"podman run,podman create,podman exec,podman build,podman login,"+
		"kubectl create secret,gh secret set,glab variable set,vercel env add,netlify env:set,"+
		"fly secrets set,flyctl secrets set,heroku config:set,wrangler secret put,supabase secrets set,railway variables", ",")
)

const (
	unproven     = "is not proven to work with a bound key"
	ignoresProxy = "ignores the proxy"
	dropsProxy   = "may drop the proxy's variables"
	mayBundle    = "may put it in a bundle"
	mayPassOn    = "may pass it to a container or a service"
)

var (
	words = strings.Fields
	linux = words("linux")
)

// clients are the rows for runtimes, libraries that send keys, bundlers and containers.
// Node has no row, as a bound key works on every system, whichever library sends it.
var clients = []Stack{
	{Name: "Bun", Files: words("bun.lock bun.lockb bunfig.toml"), Packages: words("npm:@types/bun"), Direct: true, Proven: linux},
	{Name: "Deno", Files: words("deno.json deno.jsonc deno.lock"), Proven: linux},
	{Name: "Python", Files: words("*.py *.ipynb pyproject.toml requirements.txt"), Proven: linux},
	{Name: "Ruby", Files: words("*.rb Gemfile"), Proven: linux},
	{Name: "PHP", Files: words("*.php composer.json"), Proven: linux},
	{Name: "Go", Files: words("*.go go.mod"), Proven: linux},
	{Name: "Rust", Files: words("*.rs Cargo.toml"), Unbound: unproven},
	{Name: ".NET", Files: words("*.cs *.fs *.vb *.csproj *.fsproj *.ps1"), Unbound: unproven},
	{Name: "Elixir", Files: words("*.ex *.exs"), Unbound: unproven},
	{Name: "the JVM", Files: words("*.java *.kt *.kts *.scala *.clj *.groovy *.gradle pom.xml"), Unbound: unproven},
	{Name: "other code", Unbound: unproven, Files: words(`*.c *.cc *.cpp *.m *.swift *.dart *.zig *.nim *.cr *.d *.v *.erl *.gleam
		*.hs *.ml *.lua *.pl *.R *.jl *.lisp *.rkt *.tcl *.pas *.gd *.tf`)},

	// A Stripe key nearly always goes through the SDK, which many other packages depend on.
	{Name: "Stripe's SDK for Python, Ruby or PHP", Only: stripe, Unbound: "may be in use, and trusts only its own certificates",
		Files: words("*.py *.ipynb *.rb *.php"), Packages: words("pypi:stripe gem:stripe composer:stripe/stripe-php")},
	{Name: "Stripe's SDK", Packages: words("npm:stripe"), With: words("Bun Deno"), Only: stripe, Unbound: ignoresProxy},
	{Name: "a library for Node", Packages: words("npm:axios npm:got npm:node-fetch"), With: words("Bun Deno"),
		Only: HTTPS, Unbound: unproven},
	{Name: "aiohttp", Packages: words("pypi:aiohttp"), Only: HTTPS, Unbound: ignoresProxy},
	{Name: "urllib3", Packages: words("pypi:urllib3"), Direct: true, Only: HTTPS, Unbound: ignoresProxy},
	{Name: "an HTTP library", Only: HTTPS, Direct: true, Unbound: unproven, Packages: words(`pypi:pycurl pypi:tornado pypi:twisted
		pypi:litellm gem:http gem:httpclient gem:excon gem:typhoeus composer:amphp/http-client composer:react/http
		go:github.com/valyala/fasthttp`)},
	{Name: "a mailer", Only: "a SendGrid key", Unbound: "may send it by SMTP", Packages: words(`npm:nodemailer pypi:django
		pypi:flask-mail gem:mail gem:rails composer:symfony/mailer composer:laravel/framework composer:phpmailer/phpmailer`)},
	{Name: "Neon's driver", Direct: true, Only: Database, Unbound: "sends the URL over HTTPS",
		Packages: words("npm:@neondatabase/serverless npm:@neon/serverless npm:@vercel/postgres npm:@prisma/adapter-neon")},
	{Name: "workerd", Files: words(".dev.vars*"), Packages: words("npm:wrangler npm:workerd"), Direct: true, Unbound: ignoresProxy},
	{Name: "Laravel's server", Files: words("artisan"), Only: HTTPS, Unbound: dropsProxy},

	// These three take any variable that the source names.
	{Name: "a bundler", Packages: words("npm:@sveltejs/kit npm:astro npm:parcel"), Direct: true, Unbound: mayBundle},
	{Name: "a bundler", Unbound: mayBundle,
		Files: words(`vite.config.* electron.vite.config.* next.config.* nuxt.config.* webpack.* rollup.config.* rspack.config.*
			rsbuild.config.* esbuild.* tsup.config.* app.config.* babel.config.*`),
		PassesOn: &PassesOn{All: words("define: define, define[ define. env: envPrefix DefinePlugin dotenv-webpack plugin-environment")}},
	{Name: "a container's config", Unbound: mayPassOn, PassesOn: &PassesOn{All: words("--env-file")},
		Files: words("Dockerfile* Containerfile* *.dockerfile *devcontainer.json serverless.* sst.config.* skaffold.yaml Tiltfile")},
	{Name: "Compose", Files: words("*.yml *.yaml"), Unbound: mayPassOn, PassesOn: &PassesOn{If: words("services"), All: words("env_file")}},
	{Name: "a script", Files: words("*.sh *.mk Makefile justfile Taskfile.yml package.json"), Unbound: mayPassOn,
		PassesOn: &PassesOn{If: Shippers, All: words("--env-file")}},
}
