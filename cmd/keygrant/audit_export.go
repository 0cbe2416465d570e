package main

import (
	"context"
	"os"

	"keygrant/internal/audit/otlp"
)

type auditExportCmd struct {
	URL       string `arg:"" name:"URL" help:"The collector's address for OTLP over HTTP, such as https://otel.example.com:4318."`
	Follow    bool   `short:"f" help:"Keep sending new records, and wait for a collector that is down."`
	FromStart bool   `help:"Send the whole log again."`
}

func (auditExportCmd) Help() string {
	return "It sends what this collector has not had yet. Headers, such as a token, come from " + otlp.HeadersVariable + "."
}

func (c auditExportCmd) Run(ctx context.Context, a *app) error {
	collector, err := otlp.NewCollector(c.URL, os.Getenv(otlp.HeadersVariable))
	if err != nil {
		return err
	}
	export := otlp.Export{Home: a.broker.Home, Version: a.version, To: collector, Follow: c.Follow, FromStart: c.FromStart}
	export.Tell = func(err error) { noteLine(err.Error()) }
	sent, err := export.Run(ctx)
	if err == nil || sent > 0 {
		note("sent %s", count(sent, "record"))
	}
	return err
}
