package pipeline_test

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/usersync/usersync/sinks"
)

// newest returns the offset of the record that decides what a user is after the first n, or -1, with no help from the product.
func (s *simulation) newest(p *partition, user int, n int64) (offset int64) {
	var highest int64
	offset = -1
	for i, record := range p.snapshots[:n] {
		if record.user == user && (record.version > highest || record.version == 0 && s.sink.isIndex) {
			offset, highest = int64(i), max(highest, record.version)
		}
	}
	return offset
}

func (p *partition) hasLetter(offset int64) bool {
	return slices.ContainsFunc(p.letters, func(l sinks.Letter) bool { return l.Origin.Offset == offset })
}

// checkCommit holds invariant 1.
func (o *owner) checkCommit(commit int64) {
	for offset, record := range o.snapshots[:commit] {
		if record.user < 0 && !o.hasLetter(int64(offset)) {
			o.fail("1: the commit passes a bad record that has no dead letter")
		}
	}
	for user := range users {
		offset := o.newest(o.partition, user, commit)
		if offset < 0 {
			continue
		}
		record, row := o.snapshots[offset], o.row(userID(user))
		v := version{userID(user), record.version}
		if record.version == 0 {
			v.n = -1 - offset
		}
		switch {
		case row.Offset < offset:
			o.fail("1: the commit passes a record whose row is not in its partition of the table topic")
		case row.Offset > offset: // a later record stands for it
		case !o.written[v] && !slices.ContainsFunc(o.letters, func(l sinks.Letter) bool {
			lettered := o.snapshots[l.Origin.Offset]
			return lettered.user == user && lettered.version == record.version
		}):
			o.fail("1: the commit passes a record that is neither written nor a dead letter")
		}
	}
}

// checkNoneHidden holds invariant 3 as a record becomes a dead letter: the card has the user's newest good snapshot from before it.
func (o *owner) checkNoneHidden(offset int64) {
	refused, highest, good := o.snapshots[offset], int64(0), int64(0)
	for _, record := range o.snapshots[:offset] {
		if record.user == refused.user && record.version > highest && record.version < refused.version {
			if highest = record.version; !o.everRefused[version{userID(record.user), highest}] {
				good = highest
			}
		}
	}
	if card := o.sink.users[userID(refused.user)]; !o.sink.isIndex && good > 0 && card[0].version < good {
		o.fail("3: a refused snapshot hides version %d", good)
	}
}

// checkAtRest holds invariants 3 and 4 for a partition's users.
func (s *simulation) checkAtRest(i int) {
	p := &s.partitions[i]
	if open := p.openRefusals(); len(open) > 0 {
		s.fail("5: the letter of offset %d is open, though its cause is gone", open[0].Origin.Offset)
	}
	for user := range users {
		offset := s.newest(p, user, int64(len(p.snapshots)))
		if offset < 0 {
			continue
		}
		var got, want [2]stored
		if copies := s.sink.users[userID(user)]; copies != nil {
			got = *copies
		}
		switch record := p.snapshots[offset]; {
		case !s.sink.isIndex:
			want[0] = stored{version: record.version, name: nameAt(record.version)}
		case record.version > 0 && record.company > 0:
			want[shardOf(companyID(record.company))] = stored{record.version, nameAt(record.version), companyID(record.company)}
		}
		if got != want {
			s.fail("3 or 4: at rest user %d has %v in place of %v", user, got, want)
		}
	}
}

// checkImpersonal holds invariant 6 for what the pipeline itself writes.
func (s *simulation) checkImpersonal(data []byte) {
	if bytes.Contains(data, []byte(personalName)) || bytes.Contains(data, []byte(personalPhone)) {
		s.fail("6: personal data is in a row or an error header")
	}
}

func nameAt(version int64) string { return "v" + strconv.FormatInt(version, 10) }
