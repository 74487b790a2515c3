package transport

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/source"
)

// Progress shows how far one request has got, while it is in flight. It is safe for concurrent use.
type Progress struct {
	stage       atomic.Uint32
	connectTook atomic.Int64 // a time.Duration
}

type progressKey struct{}

// WithProgress returns a context whose request reports to progress.
func WithProgress(ctx context.Context, progress *Progress) context.Context {
	return context.WithValue(ctx, progressKey{}, progress)
}

// ProgressOf returns what a request with this context reports to.
func ProgressOf(ctx context.Context) *Progress {
	if progress, ok := ctx.Value(progressKey{}).(*Progress); ok {
		return progress
	}
	return &Progress{}
}

// Reach records the stage that the request is at.
func (p *Progress) Reach(stage source.Stage) { p.stage.Store(uint32(stage)) }

// Stage returns the stage that was last reached.
func (p *Progress) Stage() source.Stage { return source.Stage(p.stage.Load()) }

// Connected records how long a new connection took to open, with its handshake.
func (p *Progress) Connected(took time.Duration) { p.connectTook.Store(int64(took)) }

// ConnectTook returns what Connected was told. It is 0 if the request has opened no connection.
func (p *Progress) ConnectTook() time.Duration { return time.Duration(p.connectTook.Load()) }
