// Package otlp sends the audit log to an OpenTelemetry collector, as OTLP's JSON over HTTP.
package otlp

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"time"

	"keygrant/internal/audit"
	"keygrant/internal/sys/disk"
	"keygrant/internal/sys/proc"
)

// HeadersVariable is the environment variable that holds the headers for a collector.
const HeadersVariable = "OTEL_EXPORTER_OTLP_HEADERS"

// An Export sends one home's log to one collector, starting where the last export stopped.
type Export struct {
	Home, Version string
	To            *Collector
	// Follow keeps sending until the context ends, and retries while the collector is down.
	Follow bool
	// FromStart sends the whole log again.
	FromStart bool
	// Warn is called for each problem that does not end the export.
	Warn func(error)
}

// A checkpoint is the stored position of the export to one collector.
type checkpoint struct {
	Version int `json:"version"`
	audit.Position
}

// Run sends the records, and returns how many the collector received.
func (e *Export) Run(ctx context.Context) (sent int, err error) {
	file := filepath.Join(e.Home, "export", fmt.Sprintf("%.8x.json", sha256.Sum256([]byte(e.To.url))))
	unlock, err := disk.Lock(ctx, file+".lock", time.Second)
	if errors.Is(err, disk.ErrBusy) {
		return 0, errors.New("another export to this collector is running")
	} else if err != nil {
		return 0, err
	}
	defer unlock()
	log := audit.Open(e.Home)
	at, err := e.position(file)
	if err == nil {
		err = log.VerifyUnchanged(at)
	}
	for err == nil && ctx.Err() == nil {
		var entries []audit.Entry
		if entries, err = log.After(at); err != nil || len(entries) == 0 && !e.Follow {
			break
		} else if len(entries) == 0 {
			proc.Sleep(ctx, audit.PollTime)
		} else if err = e.deliver(ctx, entries); err == nil {
			sent, at = sent+len(entries), entries[len(entries)-1].Next
			err = saveCheckpoint(file, at)
		}
	}
	if errors.Is(err, audit.ErrRewritten) {
		_ = e.deliver(ctx, []audit.Entry{{Broken: err}}) // the user gets err even if this fails
		err = fmt.Errorf("%w; if you know why, send all of the current log with --from-start", err)
	} else if errors.Is(err, context.Canceled) {
		err = nil
	}
	return sent, err
}

func saveCheckpoint(file string, at audit.Position) error {
	data, _ := json.Marshal(checkpoint{1, at}) // it is plain data
	return disk.Write(file, append(data, '\n'))
}

func (e *Export) position(file string) (audit.Position, error) {
	var stored checkpoint
	data, err := disk.Read(file, 4<<10)
	if e.FromStart || errors.Is(err, fs.ErrNotExist) {
		return audit.Position{}, saveCheckpoint(file, audit.Position{})
	}
	if err == nil && (json.Unmarshal(data, &stored) != nil || stored.Version != 1) {
		err = fmt.Errorf("%s is damaged, or from a newer keygrant: upgrade, or send everything again with --from-start", file)
	}
	return stored.Position, err
}

func (e *Export) deliver(ctx context.Context, entries []audit.Entry) error {
	body := encode(e.Version, entries)
	for tries := 0; ctx.Err() == nil; tries++ {
		rejected, err := e.To.send(ctx, body)
		retryable, mayRetry := errors.AsType[*retryableError](err)
		if rejected > 0 {
			e.Warn(fmt.Errorf("the collector rejected %d of the records up to number %d", rejected, entries[len(entries)-1].Next.Seq))
		}
		if !mayRetry || !e.Follow {
			return err
		}
		if tries == 0 {
			e.Warn(fmt.Errorf("%w; trying again until it answers", err))
		}
		proc.Sleep(ctx, max(retryable.wait, time.Second/2<<min(tries, 6)))
	}
	return ctx.Err()
}
