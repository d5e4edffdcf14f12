package load

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// A few users are active at a time, each for a few events. So a quarter of all
	// snapshots are their user's last, and no later one hides their loss.
	activeUsers = 1500
	meanTurns   = 3
	// There are more companies than shards, so moves go both within a shard and between two.
	companies = 12
	tenants   = 3
	// recent is how many snapshots back a duplicate or a late version reaches.
	recent = 30_000
)

// person is a row of identity.users. An empty Company means none.
type person struct {
	ID, Company, First, Middle, Last, Phone, Email, Type, Status string
	Version                                                      int64
	UpdatedAt                                                    time.Time
	Erased                                                       bool

	cards []card
}

type card struct {
	ID, Tenant, User, Phone string
	Deleted                 bool
}

// edit is what an agent does to one card.
type edit struct {
	card, comment, phone, user string
	remove, restore            bool
}

// batch is what to store and then publish.
type batch struct {
	users   map[string]*person
	cards   []card
	edits   []edit
	records []*kgo.Record
}

// population decides what happens next. It touches no service.
type population struct {
	random             *rand.Rand
	companies, tenants []string
	serial             int

	active [activeUsers]*person
	quiet  []*person
	past   []*event
	// squatters are unlinked cards that hold a user's number.
	squatters []card

	mischief Mischief
	batch
}

func newPopulation(seed uint64) *population {
	p := &population{random: rand.New(rand.NewPCG(seed, 1))}
	for range companies {
		p.companies = append(p.companies, p.id())
	}
	for range tenants {
		p.tenants = append(p.tenants, p.id())
	}
	return p
}

// next returns a batch of at least that many records, which is valid until the next call.
func (p *population) next(records int) batch {
	p.batch = batch{users: map[string]*person{}}
	for len(p.records) < records {
		seat := &p.active[p.random.IntN(activeUsers)]
		switch {
		case *seat != nil:
			p.act(*seat)
		case len(p.quiet) > 0 && p.oneIn(8):
			// Someone returns whose row has been through other replicas since.
			*seat = pick(p, p.quiet...)
			p.act(*seat)
		default:
			*seat = p.register()
		}
		if p.oneIn(meanTurns) {
			p.quiet, *seat = append(p.quiet, *seat), nil
		}
		p.misbehave()
	}
	return p.batch
}

// misbehave does to quiet users, whose next event may never come, what the mischief asks for.
func (p *population) misbehave() {
	if p.mischief == 0 || len(p.quiet) == 0 {
		return
	}
	u := pick(p, p.quiet...)
	if p.mischief&WildVersions != 0 && p.oneIn(200) {
		e := u.event(p.id())
		e.Payload.Version = 638_712_000_000_000_000
		p.records = append(p.records, e.record())
	}
	if p.mischief&ChangeLinks != 0 && p.oneIn(20) {
		switch other := pick(p, p.quiet...); {
		case len(other.cards) == 0:
			p.cards = append(p.cards, card{ID: p.id(), Tenant: pick(p, p.tenants...), User: u.ID, Phone: p.phone()})
		case other.cards[0].Deleted:
			p.edits = append(p.edits, edit{card: other.cards[0].ID, comment: "restored", restore: true})
		default:
			p.edits = append(p.edits, edit{card: other.cards[0].ID, comment: "relinked", user: u.ID})
		}
	}
}

func (p *population) register() *person {
	u := &person{
		ID: p.id(), First: pick(p, "Юлия", "Пётр", "Анна", "Maria"), Middle: pick(p, "", "Сергеевна", "Ильич"), Last: p.surname(),
		Phone: p.phone(), Email: fmt.Sprintf("user%d@example.com", p.serial), Type: pick(p, "Agent", "Investor"), Status: "Active",
	}
	if !p.oneIn(8) {
		u.Company = pick(p, p.companies...)
	}
	for _, tenant := range p.random.Perm(tenants)[:pick(p, 0, 1, 1, 1, 1, 2)] {
		u.cards = append(u.cards, card{ID: p.id(), Tenant: p.tenants[tenant], User: u.ID, Phone: p.phone(), Deleted: p.oneIn(25)})
	}
	p.cards = append(p.cards, u.cards...)
	p.publish(u)
	return u
}

// act makes one thing happen to u. The cases are percentages.
func (p *population) act(u *person) {
	if len(u.cards) > 0 && p.oneIn(25) {
		p.edits = append(p.edits, edit{card: pick(p, u.cards...).ID, comment: p.id()})
	}
	switch n := p.random.IntN(100); {
	case n < 22:
		u.Last = p.surname()
		p.publish(u)
	case n < 28:
		u.Status = pick(p, "Active", "Invited", "Blocked", "Archived")
		p.publish(u)
	case n < 50:
		u.Company = pick(p, p.companies...)
		p.publish(u)
	case n < 58:
		u.Company = ""
		p.publish(u)
	case n < 63:
		p.users[u.ID] = &person{ID: u.ID, Erased: true}
		p.records = append(p.records, &kgo.Record{Key: []byte(u.ID)})
	case n < 67: // a version is overtaken, and comes late or never
		u.Company, u.Last = pick(p, p.companies...), p.surname()
		p.past = append(p.past, p.advance(u))
		u.Company, u.Last = pick(p, "", pick(p, p.companies...)), p.surname()
		p.publish(u)
	case n < 85:
		p.echo()
	case n < 91:
		p.passPhone(u)
	case n < 94:
		p.meetSquatter(u)
	case n < 97:
		p.records = append(p.records, p.useless(u))
	default:
		p.halfValid(u)
	}
}

// echo sends an earlier snapshot again, as the same message or a new one.
func (p *population) echo() {
	p.past = p.past[max(0, len(p.past)-recent):]
	e := *pick(p, p.past...)
	if p.oneIn(2) {
		e.MessageID = p.id()
	}
	p.records = append(p.records, e.record())
}

// passPhone hands u's number to someone else, and half of the time takes theirs.
func (p *population) passPhone(u *person) {
	number := u.Phone
	u.Phone = p.phone()
	p.publish(u)
	other := pick(p, p.active[:]...)
	if other == nil || other == u {
		return
	}
	number, other.Phone = other.Phone, number
	p.publish(other)
	if p.oneIn(2) {
		u.Phone = number
		p.publish(u)
	}
}

// meetSquatter gives u a number that an unlinked card has. Agents free most such numbers later.
func (p *population) meetSquatter(u *person) {
	if len(p.squatters) > 20 && !p.oneIn(4) {
		free := edit{card: p.squatters[0].ID, comment: "freed", remove: p.oneIn(2)}
		if !free.remove {
			free.phone = p.phone()
		}
		p.edits, p.squatters = append(p.edits, free), p.squatters[1:]
	}
	u.Phone = p.phone()
	if len(u.cards) > 0 {
		squatter := card{ID: p.id(), Tenant: u.cards[0].Tenant, Phone: u.Phone}
		if p.cards = append(p.cards, squatter); !p.oneIn(3) {
			p.squatters = append(p.squatters, squatter)
		}
	}
	p.publish(u)
}

// halfValid sends a new version that one processor must refuse and the other apply.
func (p *population) halfValid(u *person) {
	u.Last = p.surname()
	e := p.advance(u)
	switch p.random.IntN(3) {
	case 0:
		e.Payload.Name.FirstName, p.users[u.ID].First = "", ""
	case 1:
		e.Payload.PhoneNumber, p.users[u.ID].Phone = "unknown", "unknown"
	default:
		// It is sent again, mended. Otherwise the index could rightly hold either
		// version, since healing reads identity.users.
		e.Payload.Status = json.RawMessage("1")
		p.records = append(p.records, e.record())
		e = u.event(p.id())
	}
	p.records = append(p.records, e.record())
}

// advance saves u as its next version, and returns the event.
func (p *population) advance(u *person) *event {
	u.Version++
	u.UpdatedAt = time.Now().UTC().Truncate(time.Millisecond)
	p.users[u.ID] = new(*u)
	return u.event(p.id())
}

func (p *population) publish(u *person) {
	e := p.advance(u)
	p.past, p.records = append(p.past, e), append(p.records, e.record())
}

func (p *population) id() string {
	high, low := p.random.Uint64(), p.random.Uint64()
	return fmt.Sprintf("%08x-%04x-4%03x-8%03x-%012x", high>>32, high>>16&0xffff, high&0xfff, low>>52, low&(1<<48-1))
}

func (p *population) phone() string {
	p.serial++
	return fmt.Sprintf("+79%09d", 160_000_000+p.serial)
}

// surname returns a single word that no other call returns.
func (p *population) surname() string {
	syllables := [...]string{"ба", "ве", "го", "ду", "жи", "за", "ки", "ло", "му", "не", "по", "ра", "се", "ти", "фу", "ша"}
	p.serial++
	var name strings.Builder
	name.WriteString("Ко")
	for n := p.serial; n > 0; n /= len(syllables) {
		name.WriteString(syllables[n%len(syllables)])
	}
	return name.String() + "нов"
}

func (p *population) oneIn(n int) bool { return p.random.IntN(n) == 0 }

func pick[T any](p *population, choices ...T) T { return choices[p.random.IntN(len(choices))] }
