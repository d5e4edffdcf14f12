package main

import (
	"math/rand/v2"

	"github.com/usersync/usersync/events"
)

// traffic says what a topic holds. Workloads with equal traffic share the topic.
type traffic struct {
	users, events int
	twist         twist
	// Each record is padded to size bytes, if that is set, and the batches are compressed with codec.
	size  int
	codec string
}

type twist uint8

const (
	even      twist = iota // the events are spread evenly over the users
	hotUser                // half of them are one user's
	spoiled                // a tenth are bad records
	moves                  // a tenth of the users have left the company that the index has them under
	live                   // each user's next version follows while the consumer runs
	scattered              // the topic has 48 partitions
	quiet                  // no event changes a name or a phone
	healed                 // as even, and the run changes the source
)

// clientele says what the CRM holds. Workloads with equal clientele share a template database.
type clientele struct {
	users  int
	spread spread
}

type spread uint8

const (
	twoCards  spread = iota
	wideUsers        // one user in a thousand has 200 cards
	fewCards         // nine users in ten have none
	contested        // each new phone number is taken in the tenant of its user's first card
	recorded         // as twoCards, and each card has its user recorded, as all have some seconds after they are linked
	current          // as recorded, and the cards show the version before the topic's first
)

func (c clientele) cardsOf(user int) int {
	switch {
	case c.spread == wideUsers && user%1000 == 0:
		return 200
	case c.spread == fewCards && user%10 != 0:
		return 0
	}
	return 2
}

// takenPhone returns the number that a stranger's card keeps from the user's first card, if any.
func (c clientele) takenPhone(user int) (phone string, taken bool) {
	if c.spread != contested {
		return "", false
	}
	phone = phoneAt(user, enteredVersion+1)
	return phone, phone != phoneAt(user, enteredVersion)
}

// event is one record of a topic.
type event struct {
	user    int
	version int64
	bad     bool
}

// dataset is a workload's input, and so what the sinks must hold after it.
type dataset struct {
	traffic   traffic
	clientele clientele
	// backlog is in the topic before a run starts, and stream is produced during it.
	backlog, stream []event
	// unpublished are changes that only the source has.
	unpublished []event
}

func newDataset(t traffic, s spread) dataset {
	d := dataset{traffic: t, clientele: clientele{t.users, s}, backlog: make([]event, t.events)}
	for i := range d.backlog {
		if t.twist != hotUser || i%2 == 1 {
			d.backlog[i] = event{user: i % t.users, bad: t.twist == spoiled && i%10 == 0}
		}
	}
	rand.New(rand.NewPCG(1, 1)).Shuffle(t.events, func(i, j int) { d.backlog[i], d.backlog[j] = d.backlog[j], d.backlog[i] })
	seen := make([]int64, t.users)
	for i := range d.backlog {
		e := &d.backlog[i]
		seen[e.user]++
		e.version = enteredVersion + seen[e.user]
		if t.twist == live {
			d.stream = append(d.stream, event{user: e.user, version: e.version + 1})
		}
	}
	return d
}

func (t traffic) hasMoved(user int) bool { return t.twist == moves && user%10 == 0 }

func (t traffic) snapshot(user int, version int64) events.User {
	u := person(user, version)
	if t.twist == quiet {
		entered := person(user, enteredVersion)
		u.LastName, u.Phone = entered.LastName, entered.Phone
	}
	if t.hasMoved(user) && version > enteredVersion {
		u.CompanyID = companyID(user + 1)
	}
	return u
}

// newest returns each user's last valid version, 0 for a user who has none, and the number of bad records.
func (d dataset) newest() (versions []int64, bad int) {
	versions = make([]int64, d.traffic.users)
	for _, part := range [][]event{d.backlog, d.stream} {
		for _, e := range part {
			if e.bad {
				bad++
			} else {
				versions[e.user] = e.version
			}
		}
	}
	return versions, bad
}
