package wrap

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"

	"keygrant/internal/approval"
	"keygrant/internal/redact"
	"keygrant/internal/run"
	"keygrant/mcpserver/remote"
)

// connect has a remote server look like a process. It ends only when its input or ctx does.
func (p *proxy) connect(ctx context.Context, c run.Command, mask *redact.Set) streams {
	theirIn, ourIn := io.Pipe()
	ourOut, theirOut := io.Pipe()
	config := remote.Config{
		Transport: c.Remote.(http.RoundTripper), Host: p.Host, Secrets: c.Sends, Limit: maxMessage, Mask: mask.String,
		Warn: func(text string) { fmt.Fprintln(os.Stderr, "keygrant:", approval.Line(mask.String(text))) },
	}
	return streams{in: ourIn, out: ourOut, exited: func() run.Exit {
		defer theirOut.Close()
		defer theirIn.Close()
		remote.Serve(ctx, config, theirIn, theirOut)
		return run.Exit{Stopped: ctx.Err() != nil}
	}}
}
