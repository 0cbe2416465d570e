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

// HeadersVariable holds the headers that a collector wants.
const HeadersVariable = "OTEL_EXPORTER_OTLP_HEADERS"

// An Export sends one home's log to one collector, from where the last left off.
type Export struct {
	Home, Version string
	To            *Collector
	// Follow goes on until its context ends, and waits out a collector that is down.
	Follow bool
	// FromStart forgets what has been sent.
	FromStart bool
	// Tell is given each trouble that does not end the export.
	Tell func(error)
}

// remembered is what is stored for each collector.
type remembered struct {
	Version int `json:"version"`
	audit.Position
}

// Run returns how many records the collector has taken.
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
		err = log.StillHolds(at)
	}
	for err == nil && ctx.Err() == nil {
		var entries []audit.Entry
		if entries, err = log.After(at); err != nil || len(entries) == 0 && !e.Follow {
			break
		} else if len(entries) == 0 {
			proc.Sleep(ctx, audit.PollTime)
		} else if err = e.deliver(ctx, entries); err == nil {
			sent, at = sent+len(entries), entries[len(entries)-1].Next
			err = remember(file, at)
		}
	}
	if errors.Is(err, audit.ErrRewritten) {
		_ = e.deliver(ctx, []audit.Entry{{Broken: err}}) // the person hears of it either way
		err = fmt.Errorf("%w; if you know why, send all of the present log with --from-start", err)
	} else if errors.Is(err, context.Canceled) {
		err = nil
	}
	return sent, err
}

func remember(file string, at audit.Position) error {
	data, _ := json.Marshal(remembered{1, at}) // it is plain data
	return disk.Write(file, append(data, '\n'))
}

func (e *Export) position(file string) (audit.Position, error) {
	var stored remembered
	data, err := disk.Read(file, 4<<10)
	if e.FromStart || errors.Is(err, fs.ErrNotExist) {
		return audit.Position{}, remember(file, audit.Position{})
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
		busy, mayRetry := errors.AsType[*busyError](err)
		if rejected > 0 {
			e.Tell(fmt.Errorf("the collector rejected %d of the records up to number %d", rejected, entries[len(entries)-1].Next.Seq))
		}
		if !mayRetry || !e.Follow {
			return err
		}
		if tries == 0 {
			e.Tell(fmt.Errorf("%w; trying again until it answers", err))
		}
		proc.Sleep(ctx, max(busy.wait, time.Second/2<<min(tries, 6)))
	}
	return ctx.Err()
}
