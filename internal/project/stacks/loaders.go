package stacks

// loaders are the rows for programs that read env files.
var loaders = []Stack{
	{Name: "Vite", Packages: []string{"npm:vite"}, Order: Order{".env", ".env.local", ".env.ENV", ".env.ENV.local"}},
	{Name: "Terraform", Files: []string{"*.tf"}},
}
