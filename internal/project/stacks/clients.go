package stacks

// clients are the rows for runtimes and libraries that send keys.
var clients = []Stack{
	{Name: "aiohttp", Packages: []string{"pypi:aiohttp"}, Unbound: "it ignores the proxy"},
}
