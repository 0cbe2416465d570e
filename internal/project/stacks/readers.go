package stacks

// needsEquals rules out the lines that have no =.
const needsEquals = NotExport | NotBare

// readers are the rows for programs that need more than a variable.
var readers = []Stack{
	{Name: "a loader for Node", Packages: []string{"npm:dotenv", "npm:dotenv-cli", "npm:vite", "npm:next"}, Needs: NotSelf},
	{
		Name: "python-dotenv", Packages: []string{"pypi:python-dotenv"}, Needs: NotComment | needsEquals | Overrides,
		Question: "Does the code call dotenv_values, or load_dotenv with override?",
	},
	{
		Name: "dotenv", Packages: []string{"npm:dotenv"}, Direct: true, Needs: File,
		Question: "Does the code take a secret from dotenv.parse or .parsed alone, and not from process.env?",
	},
	{Name: "godotenv", Packages: []string{"go:github.com/joho/godotenv"}, Needs: File, Question: "Does the code call Read or Parse?"},
	{Name: "godotenv", Packages: []string{"go:github.com/joho/godotenv"}, Needs: needsEquals | ExpandsAlone},
	{Name: "godotenv", Packages: []string{"go:github.com/joho/godotenv"}, Needs: NotSelf, Question: "Does the code call Overload?"},
	{Name: "Ruby's dotenv", Packages: []string{"gem:dotenv", "gem:dotenv-rails"}, Needs: NotExport},
	{
		Name: "Ruby's dotenv", Packages: []string{"gem:dotenv", "gem:dotenv-rails"}, Needs: NotComment | needsEquals | Overrides,
		Question: "Does the code call Dotenv.parse, overload or overwrite?",
	},
	{Name: "phpdotenv", Packages: []string{"composer:vlucas/phpdotenv", "composer:laravel/framework"}, Needs: File | SkipsSet},
	{Name: "direnv", Files: []string{".envrc"}, Needs: needsEquals | Overrides},
	{Name: "mise", Files: []string{"mise.toml", ".mise.toml", "mise.*.toml"}, Needs: needsEquals | Overrides | JoinsQuotes},
	{Name: "uv", Files: []string{"uv.lock", "uv.toml"}, Needs: needsEquals | JoinsQuotes},
	{Name: "wrangler", Files: []string{"wrangler.toml", "wrangler.json*"}, Needs: File,
		Question: "Does a Worker get its secrets from .env?", Unbound: ignoresProxy},
	{Name: "tox", Files: []string{"tox.ini", "tox.toml"}, Needs: File, Question: "Do its tests use a secret that passenv does not list?",
		Programs: words("tox"), Only: HTTPS, Unbound: dropsProxy},
	{Name: "Turborepo", Files: []string{"turbo.json*"}, Needs: File, Question: "Does a task use a secret that its env does not list?",
		Programs: words("turbo"), Only: HTTPS, Unbound: dropsProxy},
}

// Compose is the row for a Compose file that names an env file under env_file.
var Compose = Stack{Name: "Compose", Needs: NotComment | Container}

// Volume is the row for a Compose file that mounts its own directory, and does not name the env file there.
var Volume = Stack{Name: "a container", Needs: File | Outside, Question: "Does it read the env file from its volume?"}

// Scripted are the rows that are detected by their Line pattern. A row with Files applies only to those files.
var Scripted = []Stack{
	{Name: "a shell", Line: `(?:^|[\s;&|("'@])(?:source|\.)[ \t]+[^;&|\n]+`, Needs: NotBare | Overrides | ShellSyntax},
	{
		Name: "a shell", Needs: needsEquals | NotSelf | Overrides | ShellSyntax,
		Line: `(?:export|env|eval)[ \t]+"?\$+\((?:e?grep|sed|cat [^)\n]*\|\s*(?:e?grep|sed)).*`,
	},
	{
		Name: "a shell command that fails on a comment", Needs: File,
		Line: `(?:export|env)[ \t]+\$+\((?:cat [^|)\n]*(?:\|\s*xargs\s*)?|xargs\s*<[^)\n]*)\)`,
	},
	{Name: "dotenv -o", Line: `dotenv[ \t].*(?:-o|--override)\b.*`, Needs: NotSelf | Overrides},
	{Name: "uv", Line: `\buv[ \t].*--env-file.*`, Needs: needsEquals | JoinsQuotes},
	{Name: "Node", Line: `\b(?:node|tsx)[ \t].*--env-file.*`, Needs: NotSelf},
	{
		Name: "make", Files: []string{"*akefile", "*.mk"}, Needs: NotBare | NotSelf | Overrides | KeepsQuotes,
		Line: `^[ \t]*[-s]?include[ \t].*`,
	},
	{
		Name: "docker run", Needs: NotComment | NotExport | NotSelf | KeepsQuotes | Container,
		Line: `(?:docker|podman)[ \t]+(?:container[ \t]+)?(?:run|create|exec)\b(?:.|\\\r?\n)*--env-file[= ]+\S+`,
	},
	{Name: "an editor or MCP client, which keygrant does not start", Line: `\benvFile"\s*:\s*".*`, Needs: File | Outside},
	{
		Name: "a daemon or another machine", Needs: File | Outside,
		Line: `EnvironmentFile=.*|--from-env-file[= ]\S+|^[ \t]*(?:COPY|ADD)[ \t].*|\bscp[ \t].*|` +
			`(?:^[ \t]*-|[ \t]-v|--volume)[ \t=]+["']?\S+:/\S*|^[ \t-]*source:.*`,
	},
}
