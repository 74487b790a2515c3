package api

import (
	"context"
	"iter"

	"github.com/holdfast-metrics/holdfast/pkg/api/encoding"
	"github.com/holdfast-metrics/holdfast/pkg/api/overload"
)

// listing is one request for a list.
type listing struct {
	kind string
	// limit is the size of a page. 0 or less means all.
	limit int64
	// expected is about how many candidates there are, or 0 if only a search can tell.
	expected   int64
	candidates func(*reply) iter.Seq[candidate]
}

// list gathers a list. One that turns out to be large waits for its turn, and is then gathered anew.
func (a *API) list(ctx context.Context, l listing) (*encoding.List, error) {
	if l.limit <= 0 || l.limit > overload.LargeList {
		small := l
		small.limit = overload.LargeList
		r, page, err := a.gather(ctx, small)
		if err != nil {
			return nil, err
		}
		if page.Continue == "" {
			r.finish(ctx)
			return page, nil
		}
		if err := a.turns.Take(ctx); err != nil {
			return nil, err
		}
	}
	r, page, err := a.gather(ctx, l)
	if err == nil {
		r.finish(ctx)
	}
	return page, err
}

func (a *API) gather(ctx context.Context, l listing) (*reply, *encoding.List, error) {
	r, err := a.newReply(ctx)
	if err != nil {
		return nil, nil, err
	}
	// Growing to the size of a full list would take three times its memory.
	room := l.expected
	if l.limit > 0 {
		room = min(room, l.limit)
	}
	r.items, r.ages = make([]encoding.Item, 0, room), make([]float64, 0, room)

	page := &encoding.List{ItemKind: l.kind, Shape: shapeOf(ctx)}
	for c := range l.candidates(r) {
		if l.limit > 0 && int64(len(r.items)) == l.limit && r.audience.sees(c.view) {
			page.Continue = encodeToken(l.kind, r.items[l.limit-1].Meta())
			break
		}
		r.add(&c)
	}
	page.Items = r.items
	return r, page, nil
}
