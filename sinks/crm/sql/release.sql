-- Gives each of the cards $1 the number that it waits for, if that is free and the card is not locked. Where
-- several wait for one number, the oldest conflict wins. Returns the cards that got theirs.
with due as materialized (
    select distinct on (k.tenant_id, k.phone_number) k.*
    from unnest($1::uuid[]) as card (id)
    join usersync.phone_conflicts k on k.client_id = card.id
    where {{template "holder" .}} is null and (select true from {{.Clients}} c where {{template "open" .}} for no key update skip locked)
    order by k.tenant_id, k.phone_number, k.opened_at, k.client_id
),
changed as (
    update {{.Clients}} c
    set {{.SetAwaitedPhone}}
    from due k
    where {{template "open" .}}
    returning {{template "card" .}}
),
{{template "documents" .}},
closed as (
    delete from usersync.phone_conflicts k using changed where k.client_id = changed.id
)
select id from changed
