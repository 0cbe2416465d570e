package stacks

import (
	"slices"
	"strings"
)

// An Order lists the env files that a loader reads. Later files win. ENV stands for the environment's name.
type Order []string

// The orders that several loaders share. OwnFiles is what a chosen environment adds to a program's named files.
var (
	plain     = Order{".env"}
	envWins   = Order{".env", ".env.local", ".env.ENV", ".env.ENV.local"}
	localWins = Order{".env", ".env.ENV", ".env.local", ".env.ENV.local"}
	OwnFiles  = Order{".env", ".env.ENV", ".env.ENV.local"}
	Direnv    = Order{".envrc", ".envrc.local", ".envrc.private"}

	devVars = []Order{{".dev.vars"}, {".dev.vars", ".dev.vars.ENV"}}
)

// Unknown is used for a project with no known loader.
// Undeclared is for a loader that no manifest lists, such as one inside a dependency.
var (
	Unknown    = &Stack{Orders: []Order{envWins, localWins}}
	Undeclared = &Stack{Orders: []Order{plain}}
)

// loaders are the rows for programs that find their own env files.
var loaders = []Stack{
	{
		Name: "Vite", Packages: []string{"npm:vite"}, Programs: words("vite"), Orders: []Order{envWins}, OnlyLoader: true,
		Modes: map[string]string{"": "development", "build": "production", "preview": "production"}, ModeOptions: words("--mode -m"),
	},
	{
		Name: "Vitest", Programs: words("vitest"), Orders: []Order{envWins},
		Modes: map[string]string{"": "test"}, ModeOptions: words("--mode"),
	},
	{
		Name: "Next", Packages: []string{"npm:next", "npm:@next/env"}, Programs: words("next"),
		Orders: []Order{localWins}, OnlyLoader: true,
		Modes:        map[string]string{"": "development", "build": "production", "start": "production", "typegen": "production"},
		TestVariable: "NODE_ENV", TestsSkipLocal: true,
	},
	{Name: "Bun", Programs: words("bun"), Orders: []Order{localWins}, TestsSkipLocal: true},
	{
		Name: "Rails or Symfony", Packages: []string{"gem:dotenv-rails", "gem:rails", "composer:symfony/dotenv"},
		Orders: []Order{localWins, envWins}, TestsSkipLocal: true,
	},
	// The application's code tells these which files to read.
	{
		Name: "a dotenv library", Orders: []Order{envWins, localWins, plain},
		Packages: []string{
			"npm:dotenv", "pypi:python-dotenv", "gem:dotenv", "go:github.com/joho/godotenv",
			"composer:vlucas/phpdotenv", "composer:laravel/framework",
		},
	},
	{Name: "godotenv", Programs: words("godotenv"), Orders: []Order{plain}, OnlyLoader: true},
	{Name: "a task runner", Programs: words("direnv mise tox"), Orders: []Order{plain}},
	{Name: "wrangler", Programs: words("wrangler"), Orders: devVars, Needs: File},
	{Name: "a tool that starts a Worker", Files: []string{"wrangler.toml", "wrangler.json*"}, Orders: devVars},
	{Name: "Terraform", Programs: words("terraform tofu terragrunt"), Orders: []Order{{"terraform.tfvars", "*.auto.tfvars"}}, Needs: File},
}

var (
	// EnvironmentVariables name the environment of a program that has no Modes.
	EnvironmentVariables = strings.Fields(`NODE_ENV APP_ENV RAILS_ENV RACK_ENV MIX_ENV FLASK_ENV DJANGO_ENV CLOUDFLARE_ENV
		ENVIRONMENT STAGE`)
	// TestWords suggest that a command runs tests.
	TestWords = strings.Fields("test tests spec rspec pytest unittest tox nox jest vitest mocha ava phpunit pest e2e cucumber")
	// TestConfigs can set variables for tests.
	TestConfigs = strings.Fields("phpunit.xml phpunit.xml.dist phpunit.dist.xml pytest.ini pyproject.toml setup.cfg")
	// TestDirs can hold env files for tests.
	TestDirs = strings.Fields("test tests spec")
	// EnvDirs can hold the env files of the directory above, which a config or the code then names.
	EnvDirs = strings.Fields("env envs environments config")
)

// ForProgram returns the loader that a program belongs to, or nil.
func ForProgram(program string) *Stack {
	for i, row := range loaders {
		if slices.Contains(row.Programs, program) {
			return &loaders[i]
		}
	}
	return nil
}

// IsCascade reports whether an order reads an environment's own .env file.
func (o Order) IsCascade() bool { return slices.Contains(o, ".env.ENV") }
