package main

import (
	"context"
	"fmt"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/internal/host"
	"github.com/usersync/usersync/internal/identity"
	"github.com/usersync/usersync/internal/postgres"
)

// Users have random ids, 500 colleagues each, and one of some 50,000 surnames.
const insertUsers = `
with parts as (
    select string_to_array('Елена Ольга Наталья Татьяна Анна Ирина Мария Екатерина Светлана Юлия Анастасия Марина', ' ') as first,
           string_to_array('Александровна Сергеевна Дмитриевна Андреевна Ивановна Петровна Юрьевна Олеговна', ' ') as middle,
           string_to_array('Ба Ве Го Ду Жи За Ки Ло Му Не По Ра Си Ту Фе Хо Це Чу Ша Щу', ' ') as head,
           string_to_array('бр вк гл др жн зд кр лк мн нк пл рк ст тр хв шк б в г д ж з к л м н п р с т ф х ц ч ш', ' ') as root,
           string_to_array('ан ар ел ен ер ик ил ин ол он ор ук ун ыш як як ат ет ит от ут аш еш иш', ' ') as tail
)
insert into identity.users (id, company_id, first_name, middle_name, last_name, phone_number, email, type, status, version)
select md5('user' || n)::uuid, md5('company' || n / 500)::uuid, first[1 + n % 12], middle[1 + n / 12 % 8],
       head[1 + h % 20] || root[1 + h / 20 % 35] || tail[1 + h / 700 % 24] || (array['ова', 'ина', 'ская'])[1 + h / 16800 % 3],
       '+79' || lpad((n * 7919::bigint % 1000000000)::text, 9, '0'), left(md5('mail' || n), 10) || '@example.com', 'Agent', 'Active', 1 + n % 5
from parts, generate_series(1, $1::int) n, lateral (select hashint4(n) & 2147483647 as h) hash`

const insertCards = `
with card as (
    insert into crm.clients (tenant_id, investor_user_id, first_name, middle_name, last_name, phone_number, identity_user_version, identity_synced_user_id)
    select company_id, id, first_name, middle_name, last_name, phone_number, version, id from identity.users limit $1::int
    returning *
)
insert into crm.client_search_documents (client_id, tenant_id, full_name, phone_digits)
select id, tenant_id, concat_ws(' ', last_name, first_name, middle_name), substr(phone_number, 2) from card`

// populate fills the source and the cards, and returns the same users as bulk requests, in the order of a backfill.
func populate(ctx context.Context, dsn string, users, cards int) (*bulks, error) {
	pool, err := postgres.Open(ctx, dsn, postgres.Writing)
	if err != nil {
		return nil, err
	}
	defer pool.Close()
	for _, statement := range []struct {
		sql  string
		args []any
	}{{insertUsers, []any{users}}, {insertCards, []any{cards}}, {sql: "vacuum analyze"}, {sql: "checkpoint"}} {
		if _, err := pool.Exec(ctx, statement.sql, statement.args...); err != nil {
			return nil, fmt.Errorf("load the database: %w", err)
		}
	}
	rules, err := events.NewRules("RU", events.Mapping{})
	if err != nil {
		return nil, err
	}
	prepared, err := newBulks()
	if err != nil {
		return nil, err
	}
	_, err = identity.NewUsers(pool, host.Table{Name: "identity.users"}, host.Access{}, rules).Walk(ctx, identity.Stretch{Size: bulkSize}, 1, func(_ context.Context, page identity.Page) error {
		if len(page.Users) == 0 {
			return nil
		}
		return prepared.add(page.Users)
	})
	return prepared, err
}
