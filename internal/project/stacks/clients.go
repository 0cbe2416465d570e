package stacks

import "strings"

// Kinds of keys, as Stack.Only names them. Any other is named as keyshape does.
const (
	HTTPS    = "any key that goes over HTTPS"
	Database = "a PostgreSQL URL"
	stripe   = "a Stripe key"
)

// Bundlers are the programs that may write a variable into a bundle, and Shippers the commands that hand one to a container or a service.
var (
	Bundlers = strings.Fields(`vite next nuxt nuxi astro remix react-router svelte-kit gatsby ng react-scripts expo
		webpack rspack rsbuild rollup rolldown esbuild parcel tsup turbo nx lerna`)
	Shippers = strings.Split("docker run,docker create,docker exec,docker build,docker buildx,docker login,docker compose run,"+
		"podman run,podman create,podman exec,podman build,podman login,"+
		"kubectl create secret,gh secret set,glab variable set,vercel env add,netlify env:set,"+
		"fly secrets set,flyctl secrets set,heroku config:set,wrangler secret put,supabase secrets set,railway variables", ",")
)

const (
	unproven     = "is not proven to work with a bound key"
	ignoresProxy = "ignores the proxy"
	mayBundle    = "may put it in a bundle"
	mayPassOn    = "may pass it to a container or a service"
)

var linux = []string{"linux"}

// clients are the rows for runtimes, libraries that send keys, bundlers and containers.
// Node has no row, as a bound key works on every system, whichever library sends it.
var clients = []Stack{
	{Name: "Bun", Files: strings.Fields("bun.lock bun.lockb bunfig.toml"), Packages: []string{"npm:@types/bun"}, Direct: true, Proven: linux},
	{Name: "Deno", Files: strings.Fields("deno.json deno.jsonc deno.lock"), Proven: linux},
	{Name: "Python", Files: strings.Fields("*.py *.ipynb pyproject.toml requirements.txt"), Proven: linux},
	{Name: "Ruby", Files: strings.Fields("*.rb Gemfile"), Proven: linux},
	{Name: "PHP", Files: strings.Fields("*.php composer.json"), Proven: linux},
	{Name: "Go", Files: strings.Fields("*.go go.mod"), Proven: linux},
	{Name: "Rust", Files: strings.Fields("*.rs Cargo.toml"), Unbound: unproven},
	{Name: ".NET", Files: strings.Fields("*.cs *.fs *.vb *.csproj *.fsproj *.ps1"), Unbound: unproven},
	{Name: "Elixir", Files: strings.Fields("*.ex *.exs"), Unbound: unproven},
	{Name: "the JVM", Files: strings.Fields("*.java *.kt *.kts *.scala *.clj *.groovy *.gradle pom.xml"), Unbound: unproven},
	{Name: "other code", Unbound: unproven, Files: strings.Fields(`*.c *.cc *.cpp *.m *.swift *.dart *.zig *.nim *.cr *.d *.v *.erl *.gleam
		*.hs *.ml *.lua *.pl *.R *.jl *.lisp *.rkt *.tcl *.pas *.gd *.tf`)},

	{Name: "Stripe's SDK", Packages: strings.Fields("pypi:stripe gem:stripe composer:stripe/stripe-php composer:laravel/cashier"),
		Only: stripe, Unbound: "trusts only its own certificates"},
	{Name: "Stripe's SDK", Packages: []string{"npm:stripe"}, With: []string{"Bun", "Deno"}, Only: stripe, Unbound: ignoresProxy},
	{Name: "a library for Node", Packages: strings.Fields("npm:axios npm:got npm:node-fetch"), With: []string{"Bun", "Deno"},
		Only: HTTPS, Unbound: unproven},
	{Name: "aiohttp", Packages: []string{"pypi:aiohttp"}, Only: HTTPS, Unbound: ignoresProxy},
	{Name: "urllib3", Packages: []string{"pypi:urllib3"}, Direct: true, Only: HTTPS, Unbound: ignoresProxy},
	{Name: "an HTTP library", Only: HTTPS, Direct: true, Unbound: unproven, Packages: strings.Fields(`pypi:pycurl pypi:tornado pypi:twisted
		gem:http gem:httpclient gem:excon gem:typhoeus composer:amphp/http-client composer:react/http go:github.com/valyala/fasthttp`)},
	{Name: "a mailer", Only: "a SendGrid key", Unbound: "may send it by SMTP", Packages: strings.Fields(`npm:nodemailer pypi:django
		pypi:flask-mail gem:mail gem:rails composer:symfony/mailer composer:laravel/framework composer:phpmailer/phpmailer`)},
	{Name: "Neon's driver", Packages: strings.Fields("npm:@neondatabase/serverless npm:@vercel/postgres npm:@prisma/adapter-neon"),
		Direct: true, Only: Database, Unbound: "sends the URL over HTTPS"},
	{Name: "workerd", Files: strings.Fields("wrangler.toml wrangler.json wrangler.jsonc"), Packages: strings.Fields("npm:wrangler npm:workerd"),
		Direct: true, Unbound: ignoresProxy},
	{Name: "a task runner", Files: strings.Fields("turbo.json turbo.jsonc tox.ini artisan"), Only: HTTPS,
		Unbound: "may drop the proxy's variables"},

	// These three take any variable that the source names.
	{Name: "a bundler", Packages: strings.Fields("npm:@sveltejs/kit npm:astro npm:parcel"), Direct: true, Unbound: mayBundle},
	{Name: "a bundler", Unbound: mayBundle,
		Files: strings.Fields(`vite.config.* electron.vite.config.* next.config.* nuxt.config.* webpack.* rollup.config.* rspack.config.*
			rsbuild.config.* esbuild.* tsup.config.* app.config.* babel.config.*`),
		Takes: &Takes{All: strings.Fields("define: define, define[ define. env: envPrefix DefinePlugin dotenv-webpack plugin-environment")}},
	{Name: "a container's config", Unbound: mayPassOn, Takes: &Takes{All: []string{"--env-file"}},
		Files: strings.Fields("Dockerfile* Containerfile* *.dockerfile *devcontainer.json serverless.* sst.config.* skaffold.yaml Tiltfile")},
	{Name: "Compose", Files: strings.Fields("*.yml *.yaml"), Unbound: mayPassOn, Takes: &Takes{If: []string{"services"}, All: []string{"env_file"}}},
	{Name: "a script", Files: strings.Fields("*.sh *.mk Makefile justfile Taskfile.yml package.json"), Unbound: mayPassOn,
		Takes: &Takes{If: Shippers, All: []string{"--env-file"}}},
}
