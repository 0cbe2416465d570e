package main

import (
	"errors"
	"fmt"

	"github.com/dop251/goja"
	"github.com/dop251/goja/parser"
	"github.com/evanw/esbuild/pkg/api"
)

const maxResult = 1 << 20

const (
	prelude = `var module = {exports: {}}, exports = module.exports;
function require(name) {
	if (/^@?(knotrust|keygrant|c12)(\/|$)/.test(name)) return {defineConfig: config => config, defineKnotrustConfig: config => config};
	throw new Error("a config cannot import " + name);
}`
	// export refuses anything that JSON would silently drop or change, because it could be a restriction.
	export = `JSON.stringify(module.exports.default ?? module.exports, function (key, value) {
	const isObject = typeof value == "object" && value !== null && !Array.isArray(value);
	const plain = !isObject || Object.getPrototypeOf(value) === Object.prototype;
	if (!plain || ["undefined", "function", "symbol"].includes(typeof value))
		throw new Error((key || "the default export") + " is not plain data");
	return value;
})`
)

func evaluate(name, source string) (string, error) {
	built := api.Transform(source, api.TransformOptions{
		Loader: api.LoaderTS, Format: api.FormatCommonJS, Target: api.ES2020, Sourcefile: name, Sourcemap: api.SourceMapInline,
		LogOverride: map[string]api.LogLevel{"duplicate-object-key": api.LogLevelError},
	})
	if len(built.Errors) > 0 {
		line := 1
		if at := built.Errors[0].Location; at != nil {
			line = at.Line
		}
		return "", fmt.Errorf("%s:%d: %s", name, line, built.Errors[0].Text)
	}
	// The parser would read a source map from any file that the script names.
	noFiles := parser.WithSourceMapLoader(func(string) ([]byte, error) { return nil, errors.New("a config cannot read files") })
	vm := goja.New()
	vm.SetParserOptions(noFiles)
	vm.SetMaxCallStackSize(500)
	var result goja.Value
	var err error
	for _, script := range [][2]string{{"", prelude}, {name, string(built.Code)}, {"", export}} {
		result, err = vm.RunScript(script[0], script[1])
		if err != nil {
			return "", withLocation(name, err)
		}
	}
	if text := result.String(); len(text) <= maxResult {
		return text, nil
	}
	return "", fmt.Errorf("%s: its export is over the limit of %d MiB", name, maxResult>>20)
}

func withLocation(name string, err error) error {
	thrown, ok := errors.AsType[*goja.Exception](err)
	if !ok {
		return fmt.Errorf("%s: %w", name, err)
	}
	for _, frame := range thrown.Stack() {
		if frame.SrcName() == name {
			return fmt.Errorf("%s:%d: %s", name, frame.Position().Line, thrown.Value())
		}
	}
	return fmt.Errorf("%s: %s", name, thrown.Value())
}
