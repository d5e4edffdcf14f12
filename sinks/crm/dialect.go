package crm

import (
	"cmp"
	"slices"
	"strings"

	"github.com/usersync/usersync/internal/host"
)

// dialect is what the files of the sql folder can ask about the host's tables. Every name that it gives is quoted.
type dialect struct {
	clients, documents *host.Bound
	// Unseen is set for messages that the inbox is not expected to know.
	Unseen bool
}

func (d dialect) Clients() string   { return d.clients.SQL() }
func (d dialect) Documents() string { return d.documents.SQL() }

// Column is the host's name for one of the cards' columns.
func (d dialect) Column(ours string) string { return d.clients.Ours[ours].SQL() }

// HasLinks reports whether the cards record the user whose version they have, and Synced is that user.
func (d dialect) HasLinks() bool             { return d.clients.Ours[host.SyncedUser].Name != "" }
func (d dialect) Synced(alias string) string { return d.clients.Of(alias, host.SyncedUser, "uuid") }

// NewLink is the condition that a card is live and linked, and has not been written for that user.
// Away is that it has been written for a user whose events no longer reach it. Each has a partial index.
func (d dialect) NewLink(alias string) string {
	user := d.Card(alias + ".investor_user_id")
	return d.Live(alias) + " and " + user + " is not null and " + user + " is distinct from " + d.Synced(alias)
}

func (d dialect) Away(alias string) string {
	return d.Synced(alias) + " is not null and (not (" + d.Live(alias) + ") or " + d.Card(alias+".investor_user_id") + " is distinct from " + d.Synced(alias) + ")"
}

// MayBeLocked is a condition that spares most cards a lock of their own before the update: no transaction has ever marked this version of the row.
func (d dialect) MayBeLocked(alias string) string {
	if !d.clients.ShowsXmax {
		return "true"
	}
	return alias + ".xmax <> '0'"
}

// Card turns alias.column, in usersync's name, into the host's.
func (d dialect) Card(reference string) string {
	alias, column, _ := strings.Cut(reference, ".")
	if column == host.Version {
		return d.clients.Of(alias, column, "bigint")
	}
	return d.clients.Of(alias, column, "text")
}

// Live is the condition that a card is not deleted, as the host's partial indexes would spell it.
func (d dialect) Live(alias string) string {
	switch deleted, has := d.clients.Ours[host.Deleted]; {
	case !has:
		return "true"
	case deleted.Category != "B":
		return alias + "." + deleted.SQL() + " is null"
	case deleted.NotNull:
		return "not " + alias + "." + deleted.SQL()
	default:
		return alias + "." + deleted.SQL() + " is not true"
	}
}

// SetSnapshot writes snapshot s to card c.
func (d dialect) SetSnapshot() string {
	middle := "nullif(s.middle_name, '')"
	if d.clients.Ours["middle_name"].NotNull {
		middle = "s.middle_name"
	}
	return d.setCard(map[string]string{
		"first_name": "s.first_name", "middle_name": middle, "last_name": "s.last_name", "phone_number": render("phone", d),
		host.Version: "s.version", host.SyncedUser: "s.user_id",
	})
}

// SetAwaitedPhone writes the number of conflict k to card c.
func (d dialect) SetAwaitedPhone() string {
	return d.setCard(map[string]string{"phone_number": "k.phone_number"})
}

func (d dialect) setCard(written map[string]string) string {
	written["updated_at"] = "now()"
	return join(d.clients.Assignments(written, in("c")), set)
}

// documentOfCard is a search document's columns, from a row called card that has usersync's own names.
func (d dialect) documentOfCard() map[string]string {
	email := "card.email"
	if d.documents.Ours["email"].NotNull {
		email = "coalesce(card.email, '')"
	}
	return map[string]string{
		"client_id": "card.id", "tenant_id": "card.tenant_id", "email": email,
		"full_name":    "concat_ws(' ', nullif(card.last_name, ''), card.first_name, nullif(card.middle_name, ''))",
		"phone_digits": `regexp_replace(card.phone_number, '\D', '', 'g')`,
	}
}

// inserted is a new search document. A column's value before that is its default, or zero for a number.
func (d dialect) inserted() []host.Assignment {
	return d.documents.Assignments(d.documentOfCard(), func(c host.Column) string {
		if c.IsNumber() {
			return cmp.Or(c.Default, "0")
		}
		return cmp.Or(c.Default, "null::"+c.Type)
	})
}

func (d dialect) DocumentColumns() string { return join(d.inserted(), host.Assignment.SQL) }

func (d dialect) NewDocument() string {
	return join(d.inserted(), func(a host.Assignment) string { return a.Value })
}

// SetDocument writes the excluded row to document d.
func (d dialect) SetDocument() string {
	written := map[string]string{}
	for _, ours := range d.textColumns() {
		written[ours] = d.documents.Of("excluded", ours, "")
	}
	return join(d.documents.Assignments(written, in("d")), set)
}

// DocumentKey is the card's id, with its tenant where the table has no key without, as when it is partitioned by tenant.
func (d dialect) DocumentKey() string {
	card, tenant := d.documents.Ours["client_id"], d.documents.Ours["tenant_id"]
	hasKey := func(columns ...string) bool {
		slices.Sort(columns)
		return slices.ContainsFunc(d.documents.Indexes, func(i host.Index) bool {
			return i.IsKey && slices.Equal(slices.Sorted(slices.Values(i.Columns)), columns)
		})
	}
	if !hasKey(card.Name) && hasKey(card.Name, tenant.Name) {
		return card.SQL() + ", " + tenant.SQL()
	}
	return card.SQL()
}

func (d dialect) DocumentsCard() string { return d.documents.Of("d", "client_id", "") }

// DocumentText is a row of all that a document says of its card, and CardText what it should say.
func (d dialect) DocumentText(alias string) string {
	return "row(" + join(d.textColumns(), func(ours string) string { return d.documents.Of(alias, ours, "") }) + ")"
}

func (d dialect) CardText() string {
	return "row(" + join(d.textColumns(), func(ours string) string { return d.documentOfCard()[ours] }) + ")"
}

func (d dialect) textColumns() []string {
	return slices.DeleteFunc(slices.Clone(host.Documents.Columns), func(ours string) bool {
		_, has := d.documents.Ours[ours]
		return !has || ours == "client_id"
	})
}

func in(alias string) func(host.Column) string {
	return func(c host.Column) string { return alias + "." + c.SQL() }
}

func set(a host.Assignment) string { return a.SQL() + " = " + a.Value }

func join[T any](items []T, sql func(T) string) string {
	parts := make([]string, len(items))
	for i, item := range items {
		parts[i] = sql(item)
	}
	return strings.Join(parts, ", ")
}
