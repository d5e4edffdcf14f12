package search

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/text/collate"
	"golang.org/x/text/language"

	"github.com/usersync/usersync/events"
)

// ranked is a hit with its place in the alphabet.
type ranked struct {
	hit
	name []byte
}

func (r ranked) nameHash() uint16 { return uint16(xxhash.Sum64(r.name)) }

// byName sorts here, since the index stores no name.
func (r round) byName(ctx context.Context, at position) (Page, error) {
	all, err := r.rankAll(ctx)
	if err != nil {
		return Page{}, err
	}
	from := min(int(at.Passed), len(all))
	if i := slices.IndexFunc(all, func(other ranked) bool { return other.id == at.User && other.nameHash() == at.Name }); i >= 0 {
		from = i + 1
	} else if from > 0 {
		from-- // the last user shown has left that place
	}
	to := min(from+r.req.Limit, len(all))
	var hits []hit
	for _, user := range all[from:to] {
		hits = append(hits, user.hit)
	}
	users, err := r.confirm(ctx, hits)
	if err != nil {
		return Page{}, err
	}
	page := Page{Items: []Item{}, Total: len(all)}
	for _, h := range hits {
		if user, ok := users[h.id]; ok {
			page.Items = append(page.Items, r.item(h, user))
		}
	}
	if to < len(all) {
		page.NextCursor = position{Wide: at.Wide, User: all[to-1].id, Name: all[to-1].nameHash(), Passed: uint32(to)}.cursor(r.scope, r.req)
	}
	return page, nil
}

func (r round) rankAll(ctx context.Context) (all []ranked, _ error) {
	const batch = 5000
	alphabet := newAlphabet()
	for at := (position{}); ; {
		hits, total, err := r.engine.find(ctx, r.scope, r.query, at, batch)
		if err != nil {
			return nil, err
		}
		if total > MaxSorted {
			return nil, invalid(CodeTooManyToSort, "%d users fit, and at most %d can be sorted by name: add a term or a filter", total, MaxSorted)
		}
		users, err := r.confirm(ctx, hits)
		if err != nil {
			return nil, err
		}
		for _, h := range hits {
			if user, ok := users[h.id]; ok {
				all = append(all, ranked{h, alphabet.key(&user)})
			}
			at.Score, at.User = h.score, h.id
		}
		if len(hits) < batch {
			slices.SortFunc(all, func(a, b ranked) int { return cmp.Or(bytes.Compare(a.name, b.name), a.id.Compare(b.id)) })
			return all, nil
		}
	}
}

// alphabet orders names as a Russian dictionary does: letter case and the dots of ё do not count.
type alphabet struct {
	collator *collate.Collator
	known    map[string][]byte
}

func newAlphabet() alphabet {
	return alphabet{collate.New(language.Russian, collate.Loose), map[string][]byte{}}
}

func (a alphabet) key(u *events.User) (key []byte) {
	for _, part := range []string{u.LastName, u.FirstName, u.MiddleName} {
		if a.known[part] == nil {
			a.known[part] = slices.Clone(a.collator.KeyFromString(new(collate.Buffer), part))
		}
		key = append(append(key, a.known[part]...), 0, 0)
	}
	return key
}
