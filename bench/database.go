package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/internal/postgres"
)

// The name on a card that no snapshot has reached, so that the first one changes every search document.
const enteredFirstName, enteredLastName = "Клиент", "Новый"

// dsn returns the URL of a database, with settings for the session as name=value.
func (b *bench) dsn(database string, settings ...string) string {
	dsn := *b.postgresURL
	dsn.Path, dsn.RawQuery = database, strings.Join(append(settings, dsn.RawQuery), "&")
	return dsn.String()
}

func (b *bench) createDatabase(ctx context.Context, undo *undoList, name, template string) error {
	if _, err := b.postgres.Exec(ctx, "create database "+name+" strategy file_copy template "+template); err != nil {
		return err
	}
	undo.onClose(func(ctx context.Context) error {
		_, err := b.postgres.Exec(ctx, "drop database "+name+" with (force)")
		return err
	})
	return nil
}

func (b *bench) inDatabase(ctx context.Context, name string, do func(*pgx.Conn) error) error {
	conn, err := pgx.Connect(ctx, b.dsn(name))
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	return do(conn)
}

// fill makes a database with `usersync migrate --reference-schema` and calls
// load. It builds the indices afterwards, which is many times quicker.
func (s *site) fill(ctx context.Context, name string, load func(*pgx.Conn) error) error {
	if err := s.createDatabase(ctx, &s.undoList, name, "template0"); err != nil {
		return err
	}
	migrate := s.usersync(ctx, "migrate", "--reference-schema", "--only", "crm", "--crm-dsn", s.dsn(name), "--identity-dsn", s.dsn(name))
	migrate.Path = s.Binary // every contender gets today's schema
	if err := finish(migrate); err != nil {
		return err
	}
	return s.inDatabase(ctx, name, func(conn *pgx.Conn) error {
		var drop, create string
		err := conn.QueryRow(ctx, `
			select string_agg(coalesce('alter table ' || i.indrelid::regclass || ' drop constraint ' || quote_ident(k.conname),
			                           'drop index ' || i.indexrelid::regclass), ';'),
			       string_agg(coalesce('alter table ' || i.indrelid::regclass || ' add ' || pg_get_constraintdef(k.oid),
			                           pg_get_indexdef(i.indexrelid)), ';')
			from pg_index i
			join pg_class t on t.oid = i.indrelid and t.relnamespace::regnamespace::text in ('crm', 'identity')
			left join pg_constraint k on k.conindid = i.indexrelid`).Scan(&drop, &create)
		if err != nil {
			return err
		}
		if _, err := conn.Exec(ctx, drop); err != nil {
			return err
		}
		if err := load(conn); err != nil {
			return err
		}
		if _, err := conn.Exec(ctx, create); err != nil {
			return err
		}
		// usersync's own tables stay unanalysed, as they are after a real migration.
		_, err = conn.Exec(ctx, "vacuum (freeze, analyze) crm.clients, crm.client_search_documents, identity.users")
		return err
	})
}

// copyUsers copies into a table the rows that rowsOf gives for each user.
func copyUsers(ctx context.Context, conn *pgx.Conn, table, columns string, users int, rowsOf func(user int) [][]any) error {
	var (
		user    int
		pending [][]any
	)
	_, err := conn.CopyFrom(ctx, strings.Split(table, "."), strings.Fields(columns), pgx.CopyFromFunc(func() (row []any, _ error) {
		for ; len(pending) == 0; user++ {
			if user == users {
				return nil, nil
			}
			pending = rowsOf(user)
		}
		row, pending = pending[0], pending[1:]
		return row, nil
	}))
	return err
}

func (c clientele) load(ctx context.Context, conn *pgx.Conn) error {
	err := copyUsers(ctx, conn, "crm.clients", "tenant_id investor_user_id phone_number first_name last_name middle_name", c.users, func(user int) (rows [][]any) {
		id, phone, name := postgres.ID(userID(user)), phoneAt(user, enteredVersion), events.User{FirstName: enteredFirstName, LastName: enteredLastName}
		if c.spread == current {
			name = person(user, enteredVersion)
		}
		for card := range c.cardsOf(user) {
			rows = append(rows, []any{postgres.ID(companyID(user + card)), id, phone, name.FirstName, name.LastName, orNull(name.MiddleName)})
		}
		if phone, taken := c.takenPhone(user); taken {
			rows = append(rows, []any{postgres.ID(companyID(user)), nil, phone, enteredFirstName, enteredLastName, nil})
		}
		return rows
	})
	if err != nil {
		return err
	}
	if c.spread == recorded || c.spread == current {
		if _, err := conn.Exec(ctx, "update crm.clients set identity_synced_user_id = investor_user_id"); err != nil {
			return err
		}
		if _, err := conn.Exec(ctx, "vacuum full crm.clients"); err != nil {
			return err
		}
	}
	_, err = conn.Exec(ctx, `insert into crm.client_search_documents (client_id, tenant_id, full_name, phone_digits)
		select id, tenant_id, concat_ws(' ', last_name, first_name, middle_name), ltrim(phone_number, '+') from crm.clients`)
	return err
}

// loadSource fills identity.users, which the search processor consults when it doubts a write.
func (d dataset) loadSource(ctx context.Context, conn *pgx.Conn) error {
	versions, _ := d.newest()
	return d.traffic.copyToSource(ctx, conn, len(versions), func(user int) event { return event{user: user, version: max(versions[user], enteredVersion)} })
}

func (t traffic) copyToSource(ctx context.Context, conn *pgx.Conn, n int, eventAt func(int) event) error {
	const columns = "id company_id first_name middle_name last_name phone_number email type status version updated_at"
	return copyUsers(ctx, conn, "identity.users", columns, n, func(i int) [][]any {
		u := t.snapshot(eventAt(i).user, eventAt(i).version)
		return [][]any{{
			postgres.ID(u.ID), postgres.ID(u.CompanyID), u.FirstName, orNull(u.MiddleName), u.LastName,
			u.Phone, u.Email, u.Type, u.Status, u.Version, u.UpdatedAt,
		}}
	})
}

// cardText is what a card and its search document say.
type cardText struct {
	version                    int64
	first, middle, last, phone string
	fullName, digits           string
}

func (d dataset) wantedCard(user int, version int64, isFirstCard bool) cardText {
	want := cardText{first: enteredFirstName, last: enteredLastName, phone: phoneAt(user, enteredVersion)}
	if version > 0 {
		u := d.traffic.snapshot(user, version)
		want.version, want.first, want.middle, want.last = version, u.FirstName, u.MiddleName, u.LastName
		if _, taken := d.clientele.takenPhone(user); !taken || !isFirstCard {
			want.phone = u.Phone
		}
	}
	want.fullName, want.digits = strings.TrimSpace(want.last+" "+want.first+" "+want.middle), want.phone[1:]
	return want
}

// checkCards compares every linked card and its search document with the events, and counts marks and conflicts.
func (d dataset) checkCards(ctx context.Context, conn *pgx.Conn) error {
	versions, _ := d.newest()
	var (
		id, tenant pgtype.UUID
		got        cardText
		cards      int
	)
	rows, _ := conn.Query(ctx, `
		select c.investor_user_id, c.tenant_id, coalesce(c.identity_user_version, 0),
		       c.first_name, coalesce(c.middle_name, ''), c.last_name, c.phone_number, d.full_name, d.phone_digits
		from crm.clients c join crm.client_search_documents d on d.client_id = c.id
		where c.investor_user_id is not null`)
	columns := []any{&id, &tenant, &got.version, &got.first, &got.middle, &got.last, &got.phone, &got.fullName, &got.digits}
	_, err := pgx.ForEachRow(rows, columns, func() error {
		cards++
		user := numberOf(id.Bytes)
		// Healing may have given a user with no event what the source has.
		version := max(versions[user], min(got.version, enteredVersion))
		if want := d.wantedCard(user, version, tenant.Bytes == companyID(user)); got != want {
			return fmt.Errorf("a card of user %s is %+v and should be %+v", userID(user), got, want)
		}
		return nil
	})
	if err != nil {
		return err
	}

	var wantCards, wantMarks, wantConflicts, marks, conflicts int
	for user, version := range versions {
		wantCards += d.clientele.cardsOf(user)
		if version > 0 && d.clientele.cardsOf(user) > 0 {
			wantMarks++
		}
		if _, taken := d.clientele.takenPhone(user); taken && version > 0 {
			wantConflicts++
		}
	}
	err = conn.QueryRow(ctx, "select (select count(*) from usersync.inbox), (select count(*) from usersync.phone_conflicts)").Scan(&marks, &conflicts)
	if err == nil && (cards != wantCards || marks < wantMarks || conflicts != wantConflicts) {
		return fmt.Errorf("there are %d cards, %d inbox marks and %d conflicts, and should be %d, at least %d, and %d",
			cards, marks, conflicts, wantCards, wantMarks, wantConflicts)
	}
	return err
}
