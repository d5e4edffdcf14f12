package sinks

import "uuid"

// pageEntries makes a page of 32 KB.
const pageEntries = 128

// line is the waiting changes in the order they came, at most one a user.
// Each has a place, which counts from the first that the line ever held.
type line struct {
	pages       []*[pageEntries]entry
	first, next int
	places      map[uuid.UUID]int
	extras      map[int]extras
}

func newLine() line { return line{places: map[uuid.UUID]int{}, extras: map[int]extras{}} }

func (l *line) len() int { return l.next - l.first }

func (l *line) at(place int) *entry {
	return &l.pages[place/pageEntries-l.first/pageEntries][place%pageEntries]
}

func (l *line) load(place int, p *packed) {
	p.entry, p.extras = *l.at(place), extras{}
	if p.hasExtras {
		p.extras = l.extras[place]
		delete(l.extras, place)
	}
}

func (l *line) store(place int, p *packed) {
	x := &p.extras
	if p.hasExtras = x.vacated != nil || x.span != nil || x.text != ""; p.hasExtras {
		l.extras[place] = *x
	}
	*l.at(place) = p.entry
}

// add appends p, or has the user's waiting change absorb it and reports true.
func (l *line) add(p *packed) (absorbed bool) {
	if place, waits := l.places[p.user]; waits {
		var kept packed
		l.load(place, &kept)
		kept.absorb(p)
		l.store(place, &kept)
		return true
	}
	if l.next%pageEntries == 0 {
		l.pages = append(l.pages, new([pageEntries]entry))
	}
	l.places[p.user] = l.next
	l.store(l.next, p)
	l.next++
	return false
}

// pop moves the first change into p.
func (l *line) pop(p *packed) {
	l.load(l.first, p)
	delete(l.places, p.user)
	if l.first++; l.first%pageEntries == 0 {
		l.pages[0], l.pages = nil, l.pages[1:]
	}
}
