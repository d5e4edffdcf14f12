package heal

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"
	"uuid"

	"github.com/usersync/usersync/internal/pause"
	"github.com/usersync/usersync/sinks/crm"
)

// followLinks names the users of the cards that are newly linked, linked to someone else or restored.
func (h *Healer) followLinks(ctx context.Context, cards *crm.Sink) {
	warned := false
	for rest := h.LinkInterval / 10; pause.For(ctx, rest) == nil && h.giveWay(ctx) == nil; {
		started := time.Now()
		more, err := h.followPage(ctx, cards)
		if err != nil && (!warned || !errors.Is(err, crm.ErrNoLinks)) {
			h.warn(ctx, "new links could not be followed", err)
		}
		// A long list, as after an upgrade, gets half of the time.
		if rest, warned = h.LinkInterval, errors.Is(err, crm.ErrNoLinks); more && err == nil {
			rest = min(rest, time.Since(started))
		}
	}
}

func (h *Healer) followPage(ctx context.Context, cards *crm.Sink) (more bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, retryLife)
	defer cancel()
	links, err := cards.NewLinks(ctx, chunkSize)
	if err != nil || len(links) == 0 {
		return false, err
	}
	users := map[uuid.UUID]bool{}
	for _, link := range links {
		users[link.User] = true
	}
	request := Request{Cause: NewLink, Users: slices.Collect(maps.Keys(users))}
	if obstacle, err := h.Replicas.Ask(ctx, request); err != nil {
		return false, err
	} else if obstacle != "" {
		return false, errors.New(obstacle)
	}
	if h.Source != nil {
		// For the users whose record the topic no longer has.
		quick, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		o, err := mender{projection: h.Projection, source: h.Source}.mend(quick, request)
		if h.count(NewLink, len(o.mended)); err != nil {
			h.warn(ctx, "the source could not be asked about new links", err)
		}
	}
	return len(links) == chunkSize, cards.AcceptLinks(ctx, links)
}
